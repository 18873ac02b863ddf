//! Where one rank's time in MPI went, and what it never freed.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Frame, HandleKind, WorldRank, is_default};
use crate::Address;

/// One rank's call sites, and what was measured at them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    /// How many of the program's frames each site keeps.
    pub depth: u32,
    /// The executables and libraries that the sites lie in.
    pub modules: Vec<LoadedModule>,
    /// The places from which MPI was called. Each thread has its own.
    pub sites: Vec<Site>,
    /// The times and sizes, if they were asked for.
    pub timing: Option<Timing>,
    /// What has been made and not freed, if that was asked for.
    pub leaks: Option<Vec<Leak>>,
}

impl Profile {
    /// The module that an address lies in.
    pub fn module_at(&self, address: Address) -> Option<&LoadedModule> {
        self.modules.iter().rfind(|module| module.holds(address))
    }
}

/// An executable or library in one process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LoadedModule {
    /// Its path on that process's machine.
    pub path: String,
    /// Its build id in hexadecimal; empty if it has none.
    pub build_id: String,
    /// Its lowest address.
    pub start: Address,
    /// The address after its highest.
    pub end: Address,
    /// What the loader added to the addresses in the file.
    pub bias: u64,
}

impl LoadedModule {
    /// Whether an address lies in it.
    pub fn holds(&self, address: Address) -> bool {
        (self.start..self.end).contains(&address)
    }

    /// The file's own address for the last byte of the call that returns to `address`.
    pub fn call_before(&self, address: Address) -> u64 {
        address.0.wrapping_sub(self.bias).wrapping_sub(1)
    }
}

/// A build id as a [`LoadedModule`] holds it.
pub fn build_id_text(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A place from which one function was called.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Site {
    /// The MPI function.
    pub function: String,
    /// The return addresses in the program, innermost first.
    pub callers: Vec<Address>,
    /// Their functions and lines, inlined calls included, once those have been looked up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub frames: Vec<Arc<Frame>>,
    /// How many calls have returned.
    pub calls: u64,
    /// Their total time.
    pub total_ns: u64,
    /// The quickest.
    pub shortest_ns: u64,
    /// The slowest.
    pub longest_ns: u64,
    /// The bytes that they sent, read, wrote or put.
    pub bytes: u64,
    /// When a call that has not returned began, in nanoseconds since 1970.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_progress_since_ns: Option<u64>,
}

/// What is measured for the rank as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    /// The length of the periods of profiling that `MPI_Pcontrol` or `MPI_Finalize` has ended.
    pub elapsed_ns: u64,
    /// When a period that has not ended began, in nanoseconds since 1970.
    pub running_since_ns: Option<u64>,
    /// Point-to-point messages sent, by size.
    pub message_sizes: Vec<SizeClass>,
    /// Contributions to collectives, by size.
    pub collective_sizes: Vec<SizeClass>,
    /// What was sent or put to each rank that has had any, in rank order.
    pub sent_to: Vec<(WorldRank, Volume)>,
}

/// Some messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Volume {
    /// How many.
    pub messages: u64,
    /// Their total size.
    pub bytes: u64,
}

impl std::ops::AddAssign for Volume {
    fn add_assign(&mut self, more: Self) {
        self.messages = self.messages.saturating_add(more.messages);
        self.bytes = self.bytes.saturating_add(more.bytes);
    }
}

/// The messages of at least some size, which is 0 or a power of two, and below the next such.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SizeClass {
    /// That size.
    pub at_least: u64,
    /// The messages.
    pub volume: Volume,
}

/// An object that the program has made and not freed, or a request that it has not completed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Leak {
    /// What it is.
    pub kind: HandleKind,
    /// Its handle.
    pub handle: Address,
    /// Where it was made, as an index into the sites.
    pub site: u32,
    /// An info object's keys and values, if they were read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub entries: Option<Vec<(String, String)>>,
}
