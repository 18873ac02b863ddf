//! Every result other than success, and its code.

use std::ffi::{c_char, c_int};

use mpiscope_abi::plugin::{Misuse, Panicked};
use mpiscope_abi::sys::{mqs_end_of_list, mqs_no_information};

use crate::messages;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no information")]
    NoInformation,
    #[error("end of list")]
    EndOfList,
    #[error("the debugger asked for queue {0}, but the queues are numbered 0 to 2")]
    NoSuchQueue(c_int),
    #[error(transparent)]
    Inspect(#[from] mpiscope_inspect::Error),
    #[error(transparent)]
    Misuse(#[from] Misuse),
    #[error(transparent)]
    Panicked(#[from] Panicked),
}

impl Error {
    pub fn code(&self) -> c_int {
        match self {
            Self::NoInformation => mqs_no_information,
            Self::EndOfList => mqs_end_of_list,
            _ => messages::keep(&self.to_string()),
        }
    }

    /// The message as a format that prints itself.
    pub fn printf_format(&self) -> *const c_char {
        messages::text(messages::keep(&self.to_string().replace('%', "%%")))
    }
}
