//! Waits, tests, and the other calls that take requests.

use std::ffi::c_int;

use mpiscope_inspect::recorder::table::Awaits;

use super::point_to_point::{StatusRoom, forward_with_status};
use crate::abi::abi;
use crate::call::{Call, SUCCESS, handlers, noting_throw};
use crate::recorder::{Envelope, Recorder, horizon, update};
use crate::trampoline::{Word, out};

handlers! {
    wait = |call| one::<2>(call, Awaits::AllRequests);
    test = |call| one::<3>(call, Awaits::Nothing);
    waitall = |call| several::<3>(call, Awaits::AllRequests, Ends::All);
    testall = |call| several::<4>(call, Awaits::Nothing, Ends::All);
    waitany = |call| several::<4>(call, Awaits::AnyRequest, Ends::One);
    testany = |call| several::<5>(call, Awaits::Nothing, Ends::One);
    waitsome = |call| several::<5>(call, Awaits::AnyRequest, Ends::Some);
    testsome = |call| several::<5>(call, Awaits::Nothing, Ends::Some);
    start = |call| start_each(call, call.word(0), 1);
    startall = |call| start_each(call, call.word(1), call.int(0));
    cancel = |call| note_cancel(call);
    request_free = |call| note_free(call);
}

/// Which of its requests a call ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ends {
    /// `(count, requests, [flag,] statuses)`.
    All,
    /// `(count, requests, index, [flag,] status)`.
    One,
    /// `(count, requests, outcount, indices, statuses)`.
    Some,
}

/// The request that the first argument points to, unless the pointer is null.
#[inline(always)]
fn first_request(call: Call) -> Option<Word> {
    // SAFETY: the program vouches for a pointer that is not null.
    (call.word(0) != 0).then(|| unsafe { abi().handle_at(call.word(0), 0) })
}

/// `(request, [flag,] status)`.
#[inline(always)]
fn one<const N: usize>(call: Call, awaits: Awaits) -> c_int {
    let Some(handle) = first_request(call) else {
        return call.forward();
    };
    let (handles, horizon) = ([handle], horizon());
    let waiting = call.awaits(awaits, &handles);
    let mut room = StatusRoom::uninit();
    let (result, status) = noting_throw(
        #[inline(always)]
        || forward_with_status::<N>(call, &mut room),
        || fail(call.word(0), &handles, horizon),
    );
    drop(waiting);
    if result != SUCCESS {
        fail(call.word(0), &handles, horizon);
    } else if awaits != Awaits::Nothing || call.result(1) != 0 {
        complete(
            call,
            &mut call.update(),
            (handles[0], call.word(0)),
            horizon,
            status,
        );
    }
    result
}

#[inline(always)]
fn several<const N: usize>(call: Call, awaits: Awaits, ends: Ends) -> c_int {
    let (abi, requests) = (abi(), call.word(1));
    let count = usize::try_from(call.int(0)).unwrap_or(0);
    if count == 0 || requests == 0 {
        return call.forward();
    }
    // A callback's calls get buffers of their own, and these are put back afterwards.
    let (handles, statuses) = (&mut call.thread().handles, &mut call.thread().statuses);
    handles.clear();
    // SAFETY: the program vouches for the array.
    handles.extend((0..count).map(|index| unsafe { abi.handle_at(requests, index) }));
    let mut arguments = call.arguments::<N>();
    if arguments[N - 1] == abi.status_ignore {
        statuses.reserve(if ends == Ends::One { 1 } else { count });
        arguments[N - 1] = out(statuses.spare_capacity_mut());
    }
    let horizon = horizon();
    let waiting = call.awaits(awaits, handles);
    let result = noting_throw(
        || call.forward_with(arguments),
        || fail(requests, handles, horizon),
    );
    drop(waiting);
    if result != SUCCESS {
        fail(requests, handles, horizon);
        return result;
    }

    let found = || awaits != Awaits::Nothing || call.result(N - 2) != 0;
    let (ended, indices) = match ends {
        Ends::All => (if found() { count } else { 0 }, None),
        Ends::One => (found().into(), Some(call.word(2))),
        Ends::Some => (call.result(2).try_into().unwrap_or(0), Some(call.word(3))),
    };
    if ended > 0 {
        let mut recorder = call.update();
        for nth in 0..ended {
            // SAFETY: MPI has written that many indices. `MPI_UNDEFINED` is out of range.
            let read = |indices| unsafe { (indices as *const c_int).add(nth).read() } as usize;
            let index = indices.map_or(nth, read);
            if let Some(&handle) = handles.get(index) {
                let variable = abi.handle_place(requests, index);
                let status = Envelope(arguments[N - 1] + (nth * abi.status_size) as Word);
                complete(call, &mut recorder, (handle, variable), horizon, status);
            }
        }
    }
    SUCCESS
}

/// Ends the request whose handle the program kept in `variable`.
#[inline(always)]
fn complete(
    call: Call,
    recorder: &mut Recorder,
    (handle, variable): (Word, Word),
    mut horizon: u64,
    status: Envelope,
) {
    if !call.is_plain() {
        horizon = recorder.horizon_for(handle, variable, horizon);
    }
    recorder.complete(handle, horizon, status);
}

#[cold]
fn fail(requests: Word, handles: &[Word], horizon: u64) {
    let mut recorder = update();
    for (index, &handle) in handles.iter().enumerate() {
        // SAFETY: the handles were read from this array.
        let freed = unsafe { abi().handle_at(requests, index) } != handle;
        recorder.fail(handle, horizon, freed);
    }
}

fn start_each(call: Call, requests: Word, count: c_int) -> c_int {
    let count = if requests == 0 {
        0
    } else {
        count.try_into().unwrap_or(0)
    };
    // SAFETY: the program vouches for the array.
    let read = |index| unsafe { abi().handle_at(requests, index) };
    let handles = &mut call.thread().handles;
    handles.clear();
    handles.extend((0..count).map(read));
    let result = noting_throw(|| call.forward(), || fail(requests, handles, u64::MAX));
    if result != SUCCESS {
        fail(requests, handles, u64::MAX);
        return result;
    }
    let mut recorder = call.update();
    for (index, &handle) in handles.iter().enumerate() {
        recorder.start(call, handle, read(index));
    }
    SUCCESS
}

fn note_cancel(call: Call) -> c_int {
    // First, because another thread's wait may end as soon as MPI hears of it.
    if let Some(handle) = first_request(call) {
        call.update().cancel(handle);
    }
    call.forward()
}

fn note_free(call: Call) -> c_int {
    let (handle, horizon) = (first_request(call), horizon());
    let result = call.forward();
    if result == SUCCESS
        && let Some(handle) = handle
    {
        let mut recorder = call.update();
        let horizon = recorder.horizon_for(handle, call.word(0), horizon);
        recorder.abandon(handle, horizon);
    }
    result
}
