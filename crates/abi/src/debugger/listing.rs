//! What a message-queue plugin reports, as plain data.

use std::ffi::c_char;

use mpiscope_inspect::model::Status;
use mpiscope_inspect::{Address, text_before_nul};
use serde::{Deserialize, Serialize};

use crate::sys::*;

/// A communicator, as a plugin lists it. A list is `None` where the plugin has no information.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedCommunicator {
    /// What tells it from the process's other communicators.
    pub id: u64,
    /// Its name.
    pub name: String,
    /// The process's rank in it.
    pub rank: i64,
    /// The size of its local group.
    pub size: i64,
    /// Its members' world ranks, with -1 for those that have none.
    pub group: Option<Vec<i32>>,
    /// Its pending sends.
    pub sends: Option<Vec<ListedOperation>>,
    /// Its pending receives.
    pub receives: Option<Vec<ListedOperation>>,
    /// Its unexpected messages.
    pub unexpected: Option<Vec<ListedOperation>>,
}

/// An operation, as a plugin lists it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedOperation {
    /// Pending, matched or complete.
    pub status: Status,
    /// What the program asked for.
    pub desired: ListedEnvelope,
    /// The message, for a send and for a receive that has matched.
    pub actual: Option<ListedEnvelope>,
    /// The program's buffer, unless the data is in the library's memory.
    pub buffer: Option<Address>,
    /// The plugin's remarks.
    pub text: Vec<String>,
}

/// A peer, a tag and a length. `None` is a wildcard, or a rank that does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedEnvelope {
    /// The peer's rank in the communicator.
    pub local_rank: Option<u32>,
    /// The peer's rank in `MPI_COMM_WORLD`.
    pub world_rank: Option<u32>,
    /// The tag.
    pub tag: Option<i64>,
    /// The length in bytes.
    pub bytes: i64,
}

/// The text in one of the interface's arrays.
pub fn text_of(array: &[c_char; 64]) -> String {
    text_before_nul(&array.map(|byte| byte as u8))
}

impl ListedOperation {
    /// `None` if the status is not one of the interface's.
    pub fn new(raw: &mqs_pending_operation, queue: mqs_op_class) -> Option<Self> {
        #[expect(non_upper_case_globals, reason = "the interface's own names")]
        let status = match u32::try_from(raw.status).ok()? {
            mqs_st_pending => Status::Pending,
            mqs_st_matched => Status::Matched,
            mqs_st_complete => Status::Complete,
            _ => return None,
        };
        let envelope = |local: i64, world: i64, tag, bytes| ListedEnvelope {
            local_rank: local.try_into().ok(),
            world_rank: world.try_into().ok().filter(|_| local >= 0),
            tag,
            bytes,
        };
        let desired_tag = (raw.tag_wild == 0).then_some(raw.desired_tag);
        let actual = envelope(
            raw.actual_local_rank,
            raw.actual_global_rank,
            Some(raw.actual_tag),
            raw.actual_length,
        );
        let has_message = queue == mqs_pending_sends || status != Status::Pending;
        let lines = raw.extra_text.iter().map(text_of);
        Some(Self {
            status,
            desired: envelope(
                raw.desired_local_rank,
                raw.desired_global_rank,
                desired_tag,
                raw.desired_length,
            ),
            actual: has_message.then_some(actual),
            buffer: (raw.system_buffer == 0).then_some(Address(raw.buffer)),
            text: lines.take_while(|line| !line.is_empty()).collect(),
        })
    }
}
