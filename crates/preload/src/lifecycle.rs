//! Starting and ending MPI.

use std::ffi::c_int;

use mpiscope_inspect::recorder::table::{Awaits, Phase, ThreadLevel};

use crate::abi::{self, Family, abi};
use crate::call::{Call, SUCCESS, handlers};
use crate::handlers::{adopt_session, adopt_world, has_sessions, release_session};
use crate::nesting::forward_with_callbacks;
use crate::recorder::{registry, set_concurrent};
use crate::{mpi, mpir, profile};

handlers! {
    /// `MPI_Init` and `MPI_Init_thread`.
    init = |call| start_world(call);
    session_init = |call| start_session(call);
    session_finalize = |call| end_session(call);
    finalize = |call| end_world(call);
    abort = |call| {
        mpir::before_abort(call.int(1));
        call.forward()
    };
    pcontrol = |call| {
        // Level 2 asks for buffers to be flushed, and we have none.
        if call.int(0) != 2 {
            profile::set_running(call.int(0) != 0);
        }
        call.forward()
    };
}

/// Enters a phase, and gives the one before.
fn enter(phase: Phase) -> Phase {
    std::mem::replace(&mut registry().record.phase, phase)
}

fn start_world(call: Call) -> c_int {
    mpir::allow_attaching();
    if abi::detect().is_none() {
        return call.forward();
    }
    mpir::before_init();
    let (before, calibration) = (enter(Phase::Initializing), profile::Calibration::begin());
    let result = call.forward();
    let Some((rank, size)) = (result == SUCCESS).then(adopt_world).flatten() else {
        enter(before);
        return result;
    };
    // If a session came first, its threads may do anything.
    if before == Phase::NotInitialized {
        let level = mpi::thread_level().map(|level| abi().thread_level(level));
        allow_threads(level.unwrap_or(ThreadLevel::Multiple));
    }
    mpi::on_finalize(finalized_last(), after_callbacks);
    profile::prepare_gathering();
    mpir::after_init(rank, size);
    enter(Phase::Running);
    profile::start(calibration);
    SUCCESS
}

fn start_session(call: Call) -> c_int {
    mpir::allow_attaching();
    if abi::detect().is_none() {
        return call.forward();
    }
    allow_threads(ThreadLevel::Multiple);
    let calibration = profile::Calibration::begin();
    let result = call.forward();
    if result == SUCCESS {
        // SAFETY: MPI has just written the session there.
        adopt_session(unsafe { abi().handle_at(call.word(2), 0) });
        enter(Phase::Running);
        profile::start(calibration);
    }
    result
}

fn end_session(call: Call) -> c_int {
    if call.word(0) != 0 {
        // SAFETY: the program vouches for a pointer that is not null.
        release_session(unsafe { abi().handle_at(call.word(0), 0) });
    }
    let _waiting = call.awaits::<()>(Awaits::Unmodelled, &[]);
    forward_with_callbacks(call)
}

fn allow_threads(level: ThreadLevel) {
    registry().record.thread_level = level;
    set_concurrent(level == ThreadLevel::Multiple);
}

/// The last communicator whose attributes are deleted while MPI can still communicate.
fn finalized_last() -> u64 {
    let is_mpich = abi().family == Family::Mpich || mpi::library().starts_with("MPICH");
    match is_mpich {
        true => abi().constants.comm_world,
        false => abi().constants.comm_self,
    }
}

fn end_world(call: Call) -> c_int {
    profile::stop(call.thread());
    enter(Phase::FinalizeCallbacks);
    let result = forward_with_callbacks(call);
    enter(if has_sessions() {
        Phase::Running
    } else {
        Phase::Finalized
    });
    result
}

extern "C" fn after_callbacks() -> c_int {
    enter(Phase::Finalizing);
    profile::gather();
    SUCCESS
}
