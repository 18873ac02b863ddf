//! Sends, receives and probes.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use mpiscope_inspect::Address;
use mpiscope_inspect::recorder::table::{Awaits, Doubt, Kind, Request, Transfer};

use super::constructors::{adopt_unseen, is_running};
use crate::abi::abi;
use crate::call::{Call, SUCCESS, handlers, noting_throw};
use crate::recorder::{Datatype, Envelope, Recorder, ScopeRef, Update, update};
use crate::trampoline::{MAX_ARGUMENTS, Word, out};

/// The positions of one transfer's arguments. The count and the datatype follow the buffer.
#[derive(Clone, Copy)]
struct Positions {
    buffer: usize,
    peer: usize,
    communicator: usize,
}

/// `(buffer, count, datatype, peer, tag, communicator)`.
const PLAIN: Positions = Positions {
    buffer: 0,
    peer: 3,
    communicator: 5,
};
const SENDRECV: [Positions; 2] = [
    Positions {
        buffer: 0,
        peer: 3,
        communicator: 10,
    },
    Positions {
        buffer: 5,
        peer: 8,
        communicator: 10,
    },
];
const REPLACE: [Positions; 2] = [
    Positions {
        buffer: 0,
        peer: 3,
        communicator: 7,
    },
    Positions {
        buffer: 0,
        peer: 5,
        communicator: 7,
    },
];
const NEW_PERSISTENT: u64 = Request::PERSISTENT | Request::INACTIVE;

handlers! {
    send = |call| blocking_send(call, Kind::Send);
    ssend = |call| blocking_send(call, Kind::SynchronousSend);
    bsend = |call| blocking_send(call, Kind::BufferedSend);
    rsend = |call| blocking_send(call, Kind::ReadySend);
    recv = |call| blocking_receive(call);
    isend = |call| with_request(call, Kind::Send, 0);
    issend = |call| with_request(call, Kind::SynchronousSend, 0);
    ibsend = |call| with_request(call, Kind::BufferedSend, 0);
    irsend = |call| with_request(call, Kind::ReadySend, 0);
    irecv = |call| with_request(call, Kind::Receive, 0);
    send_init = |call| with_request(call, Kind::Send, NEW_PERSISTENT);
    ssend_init = |call| with_request(call, Kind::SynchronousSend, NEW_PERSISTENT);
    bsend_init = |call| with_request(call, Kind::BufferedSend, NEW_PERSISTENT);
    rsend_init = |call| with_request(call, Kind::ReadySend, NEW_PERSISTENT);
    recv_init = |call| with_request(call, Kind::Receive, NEW_PERSISTENT);
    sendrecv = |call| blocking_exchange::<12>(call, SENDRECV);
    sendrecv_replace = |call| blocking_exchange::<9>(call, REPLACE);
    isendrecv = |call| exchange_with_request(call, SENDRECV);
    isendrecv_replace = |call| exchange_with_request(call, REPLACE);
    probe = |call| blocking_probe::<4>(call, Kind::Probe);
    mprobe = |call| blocking_probe::<5>(call, Kind::MatchedProbe);
    improbe = |call| polling_matched_probe(call);
    psend_init = |call| partitioned_send(call);
}

/// Room for a status in any interface.
pub type StatusRoom = MaybeUninit<[u64; 4]>;

/// Makes a call whose last argument is a status, supplying `room` if the program ignores that.
#[inline(always)]
pub fn forward_with_status<const N: usize>(call: Call, room: &mut StatusRoom) -> (c_int, Envelope) {
    let mut arguments = call.arguments::<N>();
    if arguments[N - 1] == abi().status_ignore {
        arguments[N - 1] = out(room);
    }
    (call.forward_with(arguments), Envelope(arguments[N - 1]))
}

/// Begins an unmarked update that knows the call's communicator and datatype. `None` if they are invalid.
#[inline(always)]
fn prepare(call: Call, at: Positions) -> Option<(Update, ScopeRef, Datatype)> {
    // `or_else` is not inlined here, which costs a quarter of the recorder's instructions.
    if let found @ Some(_) = known(call, at) {
        return found;
    }
    learn(call.handle(at.communicator), call.handle(at.buffer + 2))?;
    known(call, at)
}

#[inline(always)]
fn known(call: Call, at: Positions) -> Option<(Update, ScopeRef, Datatype)> {
    let mut recorder = call.access();
    let datatype = recorder.datatype(call.word(at.buffer + 2))?;
    let scope = recorder.communicator(call.word(at.communicator))?;
    Some((recorder, scope, datatype))
}

#[cold]
fn learn(communicator: Word, datatype: Word) -> Option<()> {
    is_running()
        .then(|| Datatype::of(datatype))?
        .name
        .non_null()?;
    adopt_unseen(communicator)
}

#[inline(always)]
fn transfer(
    call: Call,
    kind: Kind,
    at: Positions,
    scope: ScopeRef,
    datatype: Datatype,
) -> Transfer {
    Transfer {
        kind,
        scope: scope.address(),
        peer: call.int(at.peer).into(),
        tag: call.int(at.peer + 1).into(),
        buffer: Address(call.word(at.buffer)),
        count: call.count(at.buffer + 1),
        element_size: datatype.size,
        datatype: datatype.name,
    }
}

/// Passes on a call that cannot be described, which MPI will most likely reject.
#[inline(always)]
fn undescribed(call: Call, communicator: usize) -> c_int {
    let _waiting = call.awaits::<()>(Awaits::Unmodelled, &[]);
    let result = call.forward_with::<MAX_ARGUMENTS>(call.arguments());
    if result == SUCCESS {
        failed(call.handle(communicator));
    }
    result
}

/// After an error, whether a message was sent or taken is anybody's guess.
#[cold]
fn failed(communicator: Word) {
    if let Some(mut scope) = update().communicator(communicator) {
        scope.doubt(Doubt::FailedCall);
    }
}

/// Ends the update, and makes a call that waits for `transfers`. If it succeeds, `count` is given
/// its result during another update.
#[inline(always)]
fn await_transfers<T>(
    call: Call,
    (recorder, mut scope): (Update, ScopeRef),
    (awaits, transfers): (Awaits, &[Transfer]),
    forward: impl FnOnce() -> (c_int, T),
    count: impl FnOnce(T),
) -> c_int {
    let waiting = call.awaits(awaits, transfers);
    scope.users += 1;
    drop(recorder);
    let (result, outcome) = noting_throw(forward, move || {
        let _recorder = update();
        scope.users -= 1;
        scope.doubt(Doubt::FailedCall);
    });
    let mut recorder = call.update();
    drop(waiting);
    recorder.event();
    scope.users -= 1;
    match result {
        SUCCESS => count(outcome),
        _ => scope.doubt(Doubt::FailedCall),
    }
    result
}

/// The message is counted once it is on its way, so that the counting does not delay it.
#[inline(always)]
fn blocking_send(call: Call, kind: Kind) -> c_int {
    let Some((recorder, scope, datatype)) = prepare(call, PLAIN) else {
        return undescribed(call, PLAIN.communicator);
    };
    let send = [transfer(call, kind, PLAIN, scope, datatype)];
    // A profile of a hung job has the send in progress.
    let recorder = if call.is_timed() {
        recorder.marked()
    } else {
        recorder
    };
    Recorder::profile_send(call, &send[0], scope);
    await_transfers(
        call,
        (recorder, scope),
        (Awaits::UncountedSend, &send),
        #[inline(always)]
        || (call.forward_with::<6>(call.arguments()), ()),
        #[inline(always)]
        |()| Recorder::count_send(&send[0], scope),
    )
}

/// Ends the update, waits for `transfers`, and counts the message if the call `takes` one.
#[inline(always)]
fn await_message<const N: usize>(
    call: Call,
    recorder: Update,
    scope: ScopeRef,
    transfers: &[Transfer],
    takes: bool,
) -> c_int {
    let mut room = StatusRoom::uninit();
    await_transfers(
        call,
        (recorder, scope),
        (Awaits::Transfers, transfers),
        #[inline(always)]
        || forward_with_status::<N>(call, &mut room),
        #[inline(always)]
        |status| {
            if takes {
                status.count_on(scope);
            }
        },
    )
}

#[inline(always)]
fn blocking_receive(call: Call) -> c_int {
    let Some((recorder, scope, datatype)) = prepare(call, PLAIN) else {
        return undescribed(call, PLAIN.communicator);
    };
    let receive = [transfer(call, Kind::Receive, PLAIN, scope, datatype)];
    await_message::<7>(call, recorder, scope, &receive, true)
}

#[inline(always)]
fn with_request(call: Call, kind: Kind, flags: u64) -> c_int {
    let result = call.forward_with::<7>(call.arguments());
    if result != SUCCESS {
        return result;
    }
    match prepare(call, PLAIN) {
        Some((recorder, scope, datatype)) => {
            let mut recorder = recorder.marked();
            let transfer = transfer(call, kind, PLAIN, scope, datatype);
            recorder.add_request(call, 6, flags, Some(scope)).transfer = transfer;
            if flags == 0 {
                Recorder::begin_transfer(call, &transfer, scope);
            }
        }
        None => failed(call.handle(PLAIN.communicator)),
    }
    SUCCESS
}

/// Counts the send of an exchange, and describes both halves.
#[inline(always)]
fn begin_exchange(
    call: Call,
    [to, from]: [Positions; 2],
) -> Option<(Update, ScopeRef, [Transfer; 2])> {
    let incoming = prepare(call, from)?.2;
    let (recorder, scope, outgoing) = prepare(call, to)?;
    let recorder = recorder.marked();
    let send = transfer(call, Kind::Send, to, scope, outgoing);
    Recorder::begin_transfer(call, &send, scope);
    Some((
        recorder,
        scope,
        [send, transfer(call, Kind::Receive, from, scope, incoming)],
    ))
}

#[inline(always)]
fn blocking_exchange<const N: usize>(call: Call, at: [Positions; 2]) -> c_int {
    match begin_exchange(call, at) {
        Some((recorder, scope, halves)) => await_message::<N>(call, recorder, scope, &halves, true),
        None => undescribed(call, at[0].communicator),
    }
}

fn exchange_with_request(call: Call, at: [Positions; 2]) -> c_int {
    let result = call.forward();
    if result == SUCCESS
        && let Some((mut recorder, mut scope, [send, receive])) = begin_exchange(call, at)
    {
        let constants = &abi().constants;
        if receive.peer == constants.any_source || receive.tag == constants.any_tag {
            scope.doubt(Doubt::UnseenReceive);
        }
        let request = at[0].communicator + 1;
        for (half, flag) in [(send, Request::SENDING_HALF), (receive, Request::NO_STATUS)] {
            recorder
                .add_request(call, request, flag, Some(scope))
                .transfer = half;
        }
    }
    result
}

/// `(buffer, partitions, count, datatype, destination, tag, communicator, info, request)`.
fn partitioned_send(call: Call) -> c_int {
    let result = call.forward();
    if result == SUCCESS {
        adopt_unseen(call.handle(6));
        // The count is an `MPI_Count`, although the name does not end in `_c`.
        let partition = Datatype::of(call.handle(3)).size.wrapping_mul(call.word(2));
        let mut recorder = call.update();
        let scope = recorder.communicator(call.handle(6));
        let send = &mut recorder
            .add_request(call, 8, NEW_PERSISTENT, scope)
            .transfer;
        (send.kind, send.peer) = (Kind::PartitionedSend, call.int(4).into());
        (send.count, send.element_size) = (call.count(1), partition);
    }
    result
}

/// `(source, tag, communicator, ..., status)`.
fn blocking_probe<const N: usize>(call: Call, kind: Kind) -> c_int {
    adopt_unseen(call.handle(2));
    let mut recorder = call.update();
    let Some(scope) = recorder.communicator(call.handle(2)) else {
        drop(recorder);
        return undescribed(call, 2);
    };
    let (peer, tag) = (call.int(0).into(), call.int(1).into());
    let probe = [Transfer {
        kind,
        scope: scope.address(),
        peer,
        tag,
        ..Default::default()
    }];
    await_message::<N>(call, recorder, scope, &probe, kind == Kind::MatchedProbe)
}

/// `(source, tag, communicator, flag, message, status)`.
fn polling_matched_probe(call: Call) -> c_int {
    let mut room = StatusRoom::uninit();
    let (result, status) = forward_with_status::<6>(call, &mut room);
    if result == SUCCESS && call.result(3) != 0 {
        let mut recorder = call.update();
        recorder.event();
        if let Some(scope) = recorder.communicator(call.handle(2)) {
            status.count_on(scope);
        }
    }
    result
}
