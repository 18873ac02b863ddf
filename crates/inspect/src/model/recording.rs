//! What the preload library's recorder knows, beyond the queues.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Communicator, LocalRank, Profile, is_default};
use crate::Address;

/// The recorder's view of one rank.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recording {
    /// How many operations have begun or ended. A test or probe that finds nothing is not one.
    pub events: u64,
    /// The call that each thread inside MPI is making.
    pub calls: Vec<RecordedCall>,
    /// Whether the queues are the recorder's, and not read from the library.
    ///
    /// The recorder sees an operation begin, and sees a wait or test end it. In between it stays
    /// `Pending`, unless a comparison with its peer's [`Traffic`] shows that it has a match.
    pub supplies_queues: bool,
    /// Windows, files and the latest freed communicators, whose ledgers peers may still need.
    #[serde(default, skip_serializing_if = "is_default")]
    pub others: Vec<Communicator>,
    /// Its call sites, if it keeps them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub profile: Option<Profile>,
}

/// An MPI call that has not returned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RecordedCall {
    /// The function as spelled in C, without the `_c` of a large-count form.
    pub function: String,
    /// Its place on its thread's stack. What it waits for has this as its `Waiter::Call`.
    pub id: Address,
    /// What must happen for it to return.
    pub returns: Returns,
    /// The collective that it is, or the non-blocking ones that it waits for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub collectives: Vec<AwaitedCollective>,
    /// Why the recorder cannot say all that it waits for, if it cannot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unmodelled: Option<String>,
}

/// When a call returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Returns {
    /// It needs no other rank: it is local, it polls, or what it waited for has happened.
    Unaided,
    /// When all that it waits for has finished.
    AfterAll,
    /// When any of that has.
    AfterAny,
}

/// A collective that a call waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AwaitedCollective {
    /// The [`Ledger::id`] of its communicator, window or file.
    pub ledger: u64,
    /// The operation.
    pub collective: Collective,
}

/// One member's part in a collective operation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Collective {
    /// Its place among the communicator's collectives, from 1. Members must agree on the order.
    pub number: u64,
    /// The function that began it.
    pub function: String,
    /// The root that this member named, on an intracommunicator.
    #[serde(default, skip_serializing_if = "is_default")]
    pub root: Option<LocalRank>,
    /// Whether it cannot end on this member before all have begun it.
    pub needs_everyone: bool,
}

/// What the recorder has counted on one communicator, window or file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ledger {
    /// Tells it from this rank's other ledgers. Handles cannot, because MPI reuses them.
    pub id: u64,
    /// How many collectives this rank has begun on it.
    pub collectives: u64,
    /// The last few of them, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recent: Vec<Collective>,
    /// The messages exchanged with each peer that has been used, in rank order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub traffic: Vec<Traffic>,
    /// Why the counts cannot be trusted, if they cannot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unmodelled: Option<String>,
}

/// The messages between this rank and one peer on one communicator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Traffic {
    /// The peer.
    pub peer: LocalRank,
    /// The classes of tags that have been used.
    pub classes: Vec<TagClass>,
}

/// The messages whose tags leave the same remainder. Classes keep memory flat as tags change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TagClass {
    /// The remainder.
    pub class: u32,
    /// Sends that have begun.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sent: Tally,
    /// Receives that the program knows to have ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub received: Tally,
    /// The tag of the latest send.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_tag: i32,
    /// Its size.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_bytes: u64,
}

/// Sums over messages, modulo 2⁶⁴. Sender's minus receiver's describes the unreceived ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[repr(C)]
pub struct Tally {
    /// How many messages.
    pub count: u64,
    /// The sum of their tags.
    pub tags: u64,
    /// The sum of their tags' hashes, against which a guess at the tags can be tested.
    pub check: u64,
}

impl Tally {
    /// Adds `messages` with this tag, or takes them away if that is negative.
    #[inline]
    pub fn add(&mut self, messages: i64, tag: i32) {
        let (messages, tag) = (messages.cast_unsigned(), u64::from(tag.cast_unsigned()));
        let spread = tag * 0x61c8_8647;
        let hash = spread.wrapping_mul(spread.swap_bytes());
        self.count = self.count.wrapping_add(messages);
        // Otherwise the recorder's two additions become seven vector instructions.
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
        self.tags = self.tags.wrapping_add(messages.wrapping_mul(tag));
        self.check = self.check.wrapping_add(messages.wrapping_mul(hash));
    }
}
