//! Words for what a debugger has got from a message-queue plugin.

use std::ffi::c_int;

use mpiscope_abi::debugger::{ListedCommunicator, ListedOperation, listed_state, text_of};
use mpiscope_abi::plugin::Misuse;
use mpiscope_abi::sys::*;
use mpiscope_inspect::MAX_ENTRIES;
use mpiscope_inspect::model::WorldRank;
use mpiscope_report::queues::Queues;

use crate::error::{Error, Result};
use crate::extension::array;

/// # Safety
/// Each listing's pointers are null or what the header says.
pub unsafe fn text(world_rank: c_int, listings: &[mpiscope_listing]) -> Result<String> {
    let rank = world_rank.try_into().map(WorldRank);
    let rank = rank.map_err(|_| Error::Nonsense("no rank for this process"))?;
    // SAFETY: the caller's promise.
    let listed = listings.iter().map(|it| unsafe { communicator(it) });
    let state = listed_state(String::new(), rank, listed.collect::<Result<_>>()?);
    Ok(Queues::of_process(rank, &state).text().to_string())
}

/// # Safety
/// As for [`text`].
unsafe fn communicator(listing: &mpiscope_listing) -> Result<ListedCommunicator> {
    // SAFETY: the caller's promise.
    let raw = unsafe { listing.communicator.as_ref() }.ok_or(Misuse::Null("communicator"))?;
    let size = usize::try_from(raw.size)
        .ok()
        .filter(|&size| size <= MAX_ENTRIES);
    let size = size.ok_or(Error::Nonsense("an impossible size"))?;
    // SAFETY: the caller's promise.
    let group = unsafe { array(listing.world_ranks, size) }.ok();
    let queue = |class: mqs_op_class| {
        let Ok(count) = listing.counts[class as usize].try_into() else {
            return Ok(None);
        };
        // SAFETY: the caller's promise.
        let operations = unsafe { array(listing.operations[class as usize], count) }?;
        let operations = operations.iter().map(|it| ListedOperation::new(it, class));
        let operations: Option<Vec<_>> = operations.collect();
        (operations.map(Some)).ok_or(Error::Nonsense("an unknown status"))
    };
    Ok(ListedCommunicator {
        id: raw.unique_id,
        name: text_of(&raw.name),
        rank: raw.local_rank,
        size: raw.size,
        group: group.map(<[_]>::to_vec),
        sends: queue(mqs_pending_sends)?,
        receives: queue(mqs_pending_receives)?,
        unexpected: queue(mqs_unexpected_messages)?,
    })
}
