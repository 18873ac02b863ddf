//! Call stacks, and what they say about MPI.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::Address;

/// One thread's calls in progress.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stack {
    /// The frames, innermost first, with inlined calls as frames of their own.
    pub frames: Vec<Arc<Frame>>,
    /// Why the outer frames are missing, if they are.
    #[serde(default, skip_serializing_if = "is_default")]
    pub truncated: Option<String>,
    /// The MPI call that the program made and that has not returned.
    #[serde(default, skip_serializing_if = "is_default")]
    pub call: Option<MpiCall>,
    /// Whether a library started the thread for its own work, and no program code is on it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub helper: bool,
}

impl Stack {
    /// The frames of the program's own code, innermost first.
    pub fn program_frames(&self) -> impl Iterator<Item = &Arc<Frame>> {
        self.frames
            .iter()
            .filter(|frame| frame.owner == Owner::Program)
    }
}

/// One call in progress.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Frame {
    /// The function, demangled, if it has a name.
    pub function: Option<String>,
    /// The file name of the executable or library.
    pub module: Option<String>,
    /// The address, relative to the module.
    pub offset: u64,
    /// Its place in the source, given debug information.
    pub location: Option<Location>,
    /// Whose code it is.
    pub owner: Owner,
}

/// A line of source code.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Location {
    /// The file's path when it was compiled.
    pub file: String,
    /// The line, counting from 1.
    pub line: u32,
}

/// Whose code a frame runs.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    /// The user's program, or a library that it chose.
    Program,
    /// MPI, its language bindings, or a library beneath it.
    Mpi,
    /// The C library or a language's run-time support.
    System,
}

/// An MPI call in progress.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MpiCall {
    /// The function as spelled in C, or null if the thread is in MPI but nothing names the call.
    pub name: Option<String>,
    /// Whether it was seen doing nothing but polling or sleeping.
    pub idle: bool,
    /// Pending requests whose addresses its wait loop holds in registers: a hint, not a fact.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held_requests: Vec<Address>,
}
