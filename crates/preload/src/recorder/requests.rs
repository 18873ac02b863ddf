//! The life of a request, and the counting of the message that it carries.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::Ordering;

use mpiscope_inspect::Address;
use mpiscope_inspect::recorder::table::{Doubt, Kind, Request, Transfer};

use super::handle_table::Found;
use super::{LISTS_LEAKS, Recorder, ScopeRef};
use crate::abi::abi;
use crate::call::Call;
use crate::trampoline::Word;
use crate::{mpi, profile};

/// The address of a status that MPI has filled in.
#[derive(Clone, Copy)]
pub struct Envelope(pub Word);

impl Envelope {
    /// The source and the tag.
    #[inline(always)]
    fn read(self) -> (i64, i32) {
        let fields = self.0 as usize + abi().status_source;
        // SAFETY: MPI has just written both.
        let [source, tag] = unsafe { (fields as *const [c_int; 2]).read() };
        (source.into(), tag)
    }

    /// Counts the message as received.
    #[inline(always)]
    pub fn count_on(self, mut scope: ScopeRef) {
        let (source, tag) = self.read();
        if let Some(channel) = scope.channel(source) {
            channel.received(tag);
        }
    }
}

#[inline(always)]
fn is_send(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::Send | Kind::SynchronousSend | Kind::BufferedSend | Kind::ReadySend
    )
}

/// The scope that a request counts among the users of.
#[inline(always)]
fn scope_of(request: &Request) -> Option<ScopeRef> {
    let scope = request.transfer.scope.non_null()?;
    // SAFETY: `add_request` made the request a user.
    Some(unsafe { ScopeRef::at(scope) })
}

impl Recorder {
    /// Counts the beginning of a transfer that `call` makes.
    #[inline(always)]
    pub fn begin_transfer(call: Call, transfer: &Transfer, scope: ScopeRef) {
        if is_send(transfer.kind) {
            Self::count_send(transfer, scope);
            Self::profile_send(call, transfer, scope);
        }
    }

    /// Counts a send in its channel.
    #[inline(always)]
    pub fn count_send(send: &Transfer, mut scope: ScopeRef) {
        if let Some(channel) = scope.channel(send.peer) {
            channel.sent(send.tag as i32, send.bytes());
        }
    }

    /// Counts a send in the profile, if `call` belongs to one.
    #[inline(always)]
    pub fn profile_send(call: Call, send: &Transfer, mut scope: ScopeRef) {
        if call.is_timed()
            && let Some(channel) = scope.channel(send.peer)
        {
            profile::count_message(call.thread(), channel.destination(), send.bytes());
        }
    }

    /// Adds the request that `call` has stored through its argument `at`. The caller describes it.
    #[inline(always)]
    pub fn add_request(
        &mut self,
        call: Call,
        at: usize,
        flags: u64,
        scope: Option<ScopeRef>,
    ) -> &mut Request {
        // SAFETY: MPI has just written the handle.
        let handle = unsafe { abi().handle_at(call.word(at), 0) };
        let sequence = self.event();
        let request = self
            .requests
            .insert(&mut self.record.requests, handle, sequence);
        (request.flags, request.function) = (flags, call.entry.address());
        if !call.is_plain() {
            (request.site, request.variable) = (call.site(), Address(call.word(at)));
        }
        request.transfer.scope = scope.map_or_default(ScopeRef::address);
        if let Some(mut scope) = scope {
            scope.users += 1;
        }
        request
    }

    /// Once MPI has freed a request, another thread may be given its handle before we hear of it.
    /// So look only at those made before the call, whose `horizon` this is.
    #[inline(always)]
    fn request(&mut self, handle: Word, horizon: u64) -> Option<Found<'_, Request>> {
        self.requests.find(handle, |slot| slot.sequence < horizon)
    }

    /// Requests that finish at once share a handle. So that a leak is blamed on the right line,
    /// this picks the one that was stored in `variable`: it gives a horizon that puts that first.
    #[inline(always)]
    pub fn horizon_for(&mut self, handle: Word, variable: Word, horizon: u64) -> u64 {
        const MOST_SEARCHED: usize = 64;
        if !LISTS_LEAKS.load(Ordering::Relaxed) {
            return horizon;
        }
        let searched = Cell::new(0);
        let found = self.requests.find(handle, |slot| {
            slot.sequence < horizon
                && (slot.value.variable.0 == variable
                    || searched.replace(searched.get() + 1) == MOST_SEARCHED)
        });
        found.map_or(horizon, |found| found.slot.sequence + 1)
    }

    /// Notes that a wait or test has ended a request.
    #[inline(always)]
    pub fn complete(&mut self, handle: Word, horizon: u64, status: Envelope) {
        let Some(found) = self.request(handle, horizon) else {
            return;
        };
        let request = &found.slot.value;
        if request.flags != 0 {
            return self.complete_flagged(handle, horizon, status);
        }
        if let Some(mut scope) = scope_of(request) {
            if request.transfer.kind == Kind::Receive {
                status.count_on(scope);
            }
            scope.users -= 1;
        }
        found.remove();
        self.event();
    }

    #[inline(never)]
    fn complete_flagged(&mut self, handle: Word, horizon: u64, status: Envelope) {
        let Some(found) = self.request(handle, horizon) else {
            return;
        };
        let request = &mut found.slot.value;
        if request.flags & Request::INACTIVE != 0 {
            return;
        }
        // This only reads the status, so it cannot come back into the recorder.
        let cancelled = request.flags & Request::CANCELLING != 0 && mpi::cancelled(status.0);
        let transfer = request.transfer;
        if let Some(mut scope) = scope_of(request) {
            let tag = transfer.tag as i32;
            match (transfer.kind, cancelled) {
                (Kind::Receive, false) if request.flags & Request::NO_STATUS != 0 => {
                    scope
                        .channel(transfer.peer)
                        .into_iter()
                        .for_each(|channel| channel.received(tag));
                }
                (Kind::Receive, false) => status.count_on(scope),
                (kind, true) if is_send(kind) => {
                    scope
                        .channel(transfer.peer)
                        .into_iter()
                        .for_each(|channel| channel.unsent(tag));
                }
                _ => {}
            }
        }
        self.retire(handle, horizon, false);
        self.event();
    }

    /// Removes a request, or makes it inactive if it is persistent and not `freed`.
    fn retire(&mut self, handle: Word, horizon: u64, freed: bool) {
        let Some(found) = self.request(handle, horizon) else {
            return;
        };
        let (sequence, request) = (found.slot.sequence, &mut found.slot.value);
        if request.flags & Request::PERSISTENT != 0 && !freed {
            request.flags = Request::PERSISTENT | Request::INACTIVE;
            return;
        }
        if let Some(mut scope) = scope_of(request) {
            scope.users -= 1;
        }
        let is_exchange = request.flags & Request::NO_STATUS != 0;
        found.remove();
        if is_exchange {
            self.retire(handle, sequence, freed);
        }
    }

    /// Notes that a call on a request has failed, after which MPI may have `freed` it.
    #[cold]
    pub fn fail(&mut self, handle: Word, horizon: u64, freed: bool) {
        if let Some(found) = self.request(handle, horizon) {
            if let Some(mut scope) = scope_of(&found.slot.value) {
                scope.doubt(Doubt::FailedCall);
            }
            if freed {
                self.retire(handle, horizon, true);
            }
        }
    }

    /// Notes `MPI_Request_free`.
    pub fn abandon(&mut self, handle: Word, horizon: u64) {
        if let Some(found) = self.request(handle, horizon) {
            let request = &found.slot.value;
            let active = request.flags & Request::INACTIVE == 0;
            let open =
                request.transfer.kind == Kind::Receive || request.flags & Request::CANCELLING != 0;
            if active
                && open
                && let Some(mut scope) = scope_of(request)
            {
                scope.doubt(Doubt::UnseenReceive);
            }
            self.retire(handle, horizon, true);
        }
    }

    /// Notes `MPI_Cancel`.
    pub fn cancel(&mut self, handle: Word) {
        if let Some(found) = self.request(handle, u64::MAX) {
            found.slot.value.flags |= Request::CANCELLING;
        }
    }

    /// Notes that `call` has started a persistent request. Open MPI may have `renamed` it.
    pub fn start(&mut self, call: Call, handle: Word, renamed: Word) {
        let sequence = self.event();
        let Some(found) = self.request(handle, u64::MAX) else {
            return;
        };
        let request = Request {
            flags: Request::PERSISTENT,
            ..found.slot.value
        };
        found.remove();
        // Its place in the matching order is that of this start.
        *self
            .requests
            .insert(&mut self.record.requests, renamed, sequence) = request;
        let (transfer, Some(scope)) = (request.transfer, scope_of(&request)) else {
            return;
        };
        match transfer.kind {
            Kind::PersistentCollective if call.is_timed() => {
                profile::count_contribution(call.thread(), transfer.count);
            }
            Kind::PartitionedSend => Self::profile_send(call, &transfer, scope),
            _ => Self::begin_transfer(call, &transfer, scope),
        }
    }
}
