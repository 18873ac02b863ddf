//! How much data a collective, I/O or RMA call moves.

use std::ffi::c_int;

use mpiscope_inspect::recorder::table::ObjectKind;

use crate::abi::abi;
use crate::call::Call;
use crate::recorder::{Datatype, ScopeRef, update};
use crate::signature::{Payload, Role};
use crate::{mpi, profile};

/// This rank's share of a call's data.
pub struct Data {
    call: Call,
    scope: ScopeRef,
    payload: Payload,
}

impl Data {
    /// `None` if it has none. MPI ignores the arguments then, and so must we.
    pub fn of(call: Call, scope: ScopeRef) -> Option<Self> {
        let signature = call.entry.signature;
        // `MPI_ROOT` and `MPI_PROC_NULL` are negative in every interface.
        if signature
            .root
            .or(signature.target.map(|(at, _)| at))
            .is_some_and(|at| call.int(at) < 0)
        {
            return None;
        }
        let in_place = signature
            .buffer
            .is_some_and(|at| call.word(at) == abi().in_place);
        let payload = signature.payloads[usize::from(in_place)]?;
        Some(Self {
            call,
            scope,
            payload,
        })
    }

    /// Whether some member may have nothing to contribute.
    pub fn may_be_empty(&self) -> bool {
        let (at, role) = self.payload.count;
        !matches!(role, Role::Count | Role::CountEach) || self.call.count(at) == 0
    }

    /// Adds it to the profile. The call has succeeded, so its arguments are valid.
    pub fn count_in_profile(mut self) {
        let signature = self.call.entry.signature;
        let (bytes, thread) = (self.bytes(), self.call.thread());
        if self.scope.record.kind == ObjectKind::Communicator {
            return profile::count_contribution(thread, bytes);
        }
        profile::count_bytes(thread, bytes);
        if let Some((at, Role::Target)) = signature.target {
            let _recorder = update();
            let channel = self.scope.channel(self.call.int(at).into());
            if let Some(destination) = channel.and_then(|channel| channel.destination()) {
                profile::add_to(destination, bytes);
            }
        }
    }

    /// Its size. The call has succeeded.
    pub fn bytes(&self) -> u64 {
        let Payload {
            count: (at, role), ..
        } = self.payload;
        let rank = self.scope.members.rank as usize;
        match role {
            Role::CountEach => self
                .size(0, self.call.count(at))
                .wrapping_mul(self.peers() as u64),
            Role::Counts => (0..self.peers())
                .map(|peer| self.size(peer, self.count_for(peer)))
                .fold(0, u64::wrapping_add),
            Role::X => self.size(0, 1),
            Role::OwnCount => self.size(rank, self.count_for(rank)),
            _ => self.size(0, self.call.count(at)),
        }
    }

    fn peers(&self) -> usize {
        let (signature, members) = (self.call.entry.signature, &self.scope.members);
        if signature.neighbours {
            let neighbours = mpi::neighbours(self.scope.record.handle, members.rank.into());
            return neighbours
                .and_then(|count| count.try_into().ok())
                .unwrap_or(0);
        }
        // The reduce-scatters, which name no buffer here, have counts for the local group.
        let group = if signature.buffer.is_some() {
            members.peers()
        } else {
            &members.groups[0]
        };
        group.size() as usize
    }

    fn count_for(&self, peer: usize) -> u64 {
        let counts = self.call.word(self.payload.count.0);
        // SAFETY: MPI has accepted the array, which has an entry for each peer.
        unsafe {
            match self.call.entry.has_large_counts() {
                true => (counts as *const u64).add(peer).read(),
                false => (counts as *const c_int).add(peer).read() as u64,
            }
        }
    }

    fn size(&self, peer: usize, count: u64) -> u64 {
        let datatype = match self.payload.datatype {
            _ if count == 0 => return 0,
            // SAFETY: as for the counts.
            (at, Role::Types) => unsafe { abi().handle_at(self.call.word(at), peer) },
            (at, _) => self.call.handle(at),
        };
        Datatype::of(datatype).size.wrapping_mul(count)
    }
}
