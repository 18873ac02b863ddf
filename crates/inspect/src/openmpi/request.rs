//! What all requests have in common.

use super::build::Build;
use super::query::Query;
use crate::Address;
use crate::error::Result;
use crate::layout::{Field, Part, layout};
use crate::memory::Record;
use crate::model::Waiter;

pub(super) const ANY_SOURCE: i32 = -1;
pub(super) const ANY_TAG: i32 = -1;

layout! {
    pub(super) struct StatusLayout = "ompi_status_public_t", |build: Build| {
        source: Field<i32> = "MPI_SOURCE",
        tag: Field<i32> = "MPI_TAG",
        error: Field<i32> = "MPI_ERROR",
        cancelled: Field<i32> = "_cancelled",
        bytes: Field<usize> = "_ucount",
        ..[]
    }
}

layout! {
    pub(super) struct RequestLayout = "ompi_request_t", |build: Build| {
        [build.pool_item]
        purpose: Field<i32> = "req_type",
        status: Part = "req_status" as StatusLayout::resolve(build)?.whole.shape,
        completion: Field<Address> = "req_complete",
        state: Field<i32> = "req_state",
        persistent: Field<bool> = "req_persistent",
        fortran: Field<i32> = "req_f_to_c_index",
        [build.pointer.times(4)]
        callback_data: Field<Address> = "req_complete_cb_data",
        communicator: Field<Address> = "req_mpi_object",
        ..[]
    }
}

/// Where a request is in its life.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RequestState {
    /// Not in use. Its other members are left over from an earlier use.
    Free,
    Inactive,
    Active,
}

/// Whether a wait for a request would return.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Completion {
    Pending,
    /// Pending, and a thread sleeps or polls on the object at this address.
    Awaited(Address),
    Complete,
}

impl Completion {
    pub fn waiter(self, all_waits_are_marked: bool) -> Waiter {
        match self {
            Self::Awaited(call) => Waiter::Call(call),
            Self::Pending if !all_waits_are_marked => Waiter::Unmarked,
            Self::Pending | Self::Complete => Waiter::Nobody,
        }
    }
}

impl Query<'_> {
    pub fn request_state(&self, request: &Record) -> Result<RequestState> {
        match request.get(self.layouts.request.state) {
            0 => Ok(RequestState::Free),
            1 => Ok(RequestState::Inactive),
            // A cancelled request still has to be waited for.
            2 | 3 => Ok(RequestState::Active),
            _ => Err(request.inconsistent("is in an unknown state")),
        }
    }

    pub fn completion(&self, request: &Record) -> Completion {
        match request.get(self.layouts.request.completion) {
            Address(0) => Completion::Pending,
            Address(1) => Completion::Complete,
            call => Completion::Awaited(call),
        }
    }

    /// Without threads, a wait for one request just polls, and leaves no mark on it.
    pub fn all_waits_are_marked(&self) -> Result<bool> {
        let flag = self.layouts.symbols.uses_threads;
        self.memory.scalar("opal_uses_threads", flag)
    }
}
