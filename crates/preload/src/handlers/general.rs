//! Every call that its signature describes: collectives, I/O, RMA, constructors and destructors.

use std::ffi::c_int;

use mpiscope_inspect::recorder::table::{
    Awaits, Collective, Doubt, Kind, ObjectKind, Request, Transfer,
};

use super::constructors::{self, adopt_unseen};
use super::payload::Data;
use crate::abi::abi;
use crate::call::{Call, SUCCESS, handlers, noting_throw};
use crate::mpi;
use crate::nesting::forward_with_callbacks;
use crate::recorder::{ScopeRef, registry, update};
use crate::signature::Blocks;
use crate::trampoline::Word;

handlers! {
    /// A call that changes nothing in the table but the thread's current call.
    local = |call| call.forward();
    general = |call| record(call);
    set_communicator_name = |call| rename_communicator(call);
}

/// The object that a destructor is about to free.
fn doomed(call: Call) -> Option<(ObjectKind, Word)> {
    let (at, kind) = call.entry.signature.frees?;
    // SAFETY: the program vouches for a pointer that is not null.
    (call.word(at) != 0).then(|| (kind, unsafe { abi().object_at(kind, call.word(at)) }))
}

/// The communicator, window or file that the call acts on, kept alive as long as this is.
struct Held(ScopeRef);

impl Held {
    fn new(kind: ObjectKind, handle: Word) -> Option<Self> {
        let find = || {
            let mut recorder = update();
            let mut scope = match kind {
                ObjectKind::Communicator => recorder.communicator(handle),
                _ => recorder.scope(kind, handle),
            }?;
            scope.users += 1;
            Some(Self(scope))
        };
        find().or_else(|| {
            (kind == ObjectKind::Communicator).then(|| adopt_unseen(handle))??;
            find()
        })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let _recorder = update();
        self.0.users -= 1;
    }
}

fn record(call: Call) -> c_int {
    let signature = call.entry.signature;
    let doomed = doomed(call);
    let named = signature.scope.map(|(at, kind)| match kind {
        ObjectKind::File => (kind, call.word(at)),
        _ => (kind, call.handle(at)),
    });
    let is_scope = |(kind, _): &_| {
        matches!(
            kind,
            ObjectKind::Communicator | ObjectKind::Window | ObjectKind::File
        )
    };
    let held = named
        .or(doomed.filter(is_scope))
        .and_then(|(kind, handle)| Held::new(kind, handle));
    let scope = held.as_ref().map(|held| held.0);
    // Beforehand, because afterwards another thread may be given the same handle.
    if let Some((kind, handle)) = doomed {
        registry().remove_object(kind, handle, call.word(0));
        if kind == ObjectKind::Datatype {
            update().forget_datatype(handle);
        }
    }

    let collective = scope.and_then(|scope| begin_collective(call, scope));
    let followed =
        !signature.unmodelled && (collective.is_some() || signature.blocks == Blocks::Never);
    let subject = scope.map(|scope| Transfer {
        scope: scope.address(),
        peer: signature.target.map_or(-1, |(at, _)| call.int(at).into()),
        ..Default::default()
    });
    let waiting = match signature.request {
        Some((_, false)) => None,
        _ if !followed => Some(call.awaits(Awaits::Unmodelled, subject.as_slice())),
        _ if collective.is_some() => Some(call.awaits(Awaits::Collective, collective.as_slice())),
        _ => None,
    };
    let failed = || {
        if let Some(mut scope) =
            scope.filter(|&it| collective.is_some() && !concerns_a_file(call, it))
        {
            let _recorder = update();
            scope.doubt(Doubt::FailedCall);
        }
    };
    let result = noting_throw(|| forward_with_callbacks(call), failed);
    drop(waiting);

    if result == SUCCESS {
        if call.is_timed()
            && !matches!(signature.request, Some((_, true)))
            && let Some(scope) = scope
            && let Some(data) = Data::of(call, scope)
        {
            data.count_in_profile();
        }
        if signature.makes.is_some() {
            constructors::made(call, scope, collective);
        }
        if signature.request.is_some()
            || collective.is_some()
            || signature.unmodelled
            || doomed.is_some() && scope.is_some()
        {
            finish(
                call,
                scope,
                collective.filter(|_| followed),
                doomed.is_some(),
            );
        }
    } else {
        failed();
    }
    result
}

/// An error from a file is an everyday result, which leaves the members in step.
fn concerns_a_file(call: Call, scope: ScopeRef) -> bool {
    let opens = matches!(call.entry.signature.makes, Some((_, ObjectKind::File)));
    opens || scope.record.kind == ObjectKind::File
}

fn begin_collective(call: Call, mut scope: ScopeRef) -> Option<Collective> {
    let signature = call.entry.signature;
    let intra = !scope.members.is_inter();
    let root = signature
        .root
        .filter(|_| intra)
        .map(|at| i64::from(call.int(at)));
    let needs_everyone = match signature.blocks {
        Blocks::Never => return None,
        Blocks::Maybe => false,
        Blocks::Always => intra,
        Blocks::ForData => {
            intra
                && root.is_none_or(|root| root == i64::from(scope.members.rank))
                && Data::of(call, scope).is_some_and(|data| !data.may_be_empty())
        }
    };
    let mut recorder = update();
    recorder.event();
    Some(scope.begin_collective(call.entry.address(), root.unwrap_or(-1), needs_everyone))
}

fn finish(call: Call, scope: Option<ScopeRef>, collective: Option<Collective>, frees: bool) {
    let request = call.entry.signature.request;
    // Sizes are asked of MPI, which cannot be done during an update.
    let bytes_each_start = scope
        .filter(|_| !call.is_plain() && matches!(request, Some((_, true))))
        .and_then(|scope| Some(Data::of(call, scope)?.bytes()));
    let mut recorder = update();
    recorder.event();
    if let Some((at, persistent)) = request {
        let flags = if persistent {
            Request::PERSISTENT | Request::INACTIVE
        } else {
            0
        };
        let request = recorder.add_request(call, at, flags, scope);
        // Members may start persistent collectives in any order, so those have no number.
        (request.transfer.kind, request.collective) = match (collective, bytes_each_start) {
            (Some(collective), _) if !persistent => (Kind::Collective, collective),
            (_, Some(_)) => (Kind::PersistentCollective, Collective::default()),
            _ => (Kind::Unmodelled, Collective::default()),
        };
        request.transfer.count = bytes_each_start.unwrap_or(0);
    }
    if frees && let Some(scope) = scope {
        recorder.free_scope(scope);
    }
}

fn rename_communicator(call: Call) -> c_int {
    let result = call.forward();
    if result == SUCCESS {
        let name = mpi::communicator_name(call.handle(0));
        if let Some(mut scope) = update().communicator(call.handle(0)) {
            scope.record.name = name;
        }
    }
    result
}
