//! Decodes an MPI library's state from the little that a debugger can offer.
//!
//! A [`Target`] supplies type sizes, member offsets, symbol addresses and bytes. The decoders turn
//! those into the [`model`], which the plugins and the command present.

#![forbid(unsafe_code)]

pub mod claim;
mod error;
mod handles;
mod inspector;
mod layout;
mod memory;
pub mod model;
mod openmpi;
pub mod recorder;
pub mod roll_call;
mod target;

pub use error::Error;
pub use handles::{Handles, Variable};
pub use inspector::Inspector;
pub use memory::{MAX_ENTRIES, text_before_nul};
pub use target::{Address, ByteOrder, DataModel, ReadError, Target};
