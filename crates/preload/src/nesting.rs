//! Calls from inside another: by MPI itself, by another tool, or by a callback of the program.

use std::ffi::c_int;
use std::mem::take;

use mpiscope_inspect::recorder::table;

use crate::call::Call;
use crate::function::Entry;
use crate::modules::{Module, Owner};
use crate::recorder::publish;
use crate::trampoline::{self, Frame, Word};
use crate::{abi, profile};

/// Records the call if it is the program's, and else passes it on.
#[cold]
pub fn nested_call(frame: *const Frame, entry: &'static Entry) -> c_int {
    let call = Call::new(frame, entry, false);
    // SAFETY: the trampoline's frame outlives the call.
    let return_address = unsafe { (*frame).return_address };
    if !is_from_attribute_callback(call) && !is_from_program(call, return_address) {
        return call.forward();
    }
    let _outer = Suspended::new(call);
    entry.handlers[0](frame, entry)
}

fn is_from_attribute_callback(call: Call) -> bool {
    // A tool passes the program's call on unchanged, but a callback may free another object.
    call.thread().calling_back.is_some_and(|(outer, argument)| {
        outer.name != call.entry.name
            || (call.entry.signature.frees.is_some() && argument != call.word(0))
    })
}

/// Whether it comes from an error handler, an operator or another of the program's callbacks.
fn is_from_program(call: Call, return_address: Word) -> bool {
    let thread = call.thread();
    // SAFETY: a thread that is inside a call points to its entry.
    let outer = unsafe { &*(thread.record.call.function.0 as *const Entry) };
    if abi::detect().is_none() || (outer.signature.via_fortran && outer.name == call.entry.name) {
        return false;
    }
    let caller = thread.nested_callers.entry(return_address);
    // Tools and MPI use the `PMPI_` names, except in some implementations of I/O.
    let by_own_name = call.entry.next.name.to_bytes().starts_with(b"MPI_");
    match caller.or_insert_with(|| caller_at(return_address)) {
        Owner::Binding => true,
        Owner::Mpi => false,
        Owner::CLibrary | Owner::Other => by_own_name,
    }
}

/// Whose code made the call that returns to this address.
fn caller_at(return_address: Word) -> Owner {
    let Some(module) = Module::containing(return_address) else {
        return Owner::Other;
    };
    // A callback that ends with a call leaves MPI's return address, after a call through a pointer.
    let before = module.bytes_from(return_address - 6);
    match module.owner() {
        Owner::Mpi if !before.is_some_and(trampoline::is_call_by_name) => Owner::Other,
        owner => owner,
    }
}

/// The call in which a callback runs, put aside while the callback calls MPI.
struct Suspended {
    inner: Call,
    outer: table::Call,
    calling_back: Option<(&'static Entry, Word)>,
    buffers: (Vec<Word>, Vec<[u64; 4]>),
    since: u64,
}

impl Suspended {
    fn new(inner: Call) -> Self {
        let thread = inner.thread();
        let outer = thread.record.call;
        inner.awaits_nothing();
        thread.record.call = table::Call::default();
        Self {
            inner,
            outer,
            calling_back: thread.calling_back.take(),
            buffers: (take(&mut thread.handles), take(&mut thread.statuses)),
            since: profile::now(),
        }
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        if self.outer.began != 0 {
            // The inner call's time is charged to its own site.
            self.outer.began += profile::now().saturating_sub(self.since);
        }
        let thread = self.inner.thread();
        thread.calling_back = self.calling_back;
        (thread.handles, thread.statuses) = take(&mut self.buffers);
        let awaits = take(&mut self.outer.awaits);
        publish(&mut thread.record.call, self.outer);
        publish(&mut thread.record.call.awaits, awaits);
    }
}

/// Makes the call, and records the calls of any attribute callbacks that it may run.
pub fn forward_with_callbacks(call: Call) -> c_int {
    struct Reset(Call);
    impl Drop for Reset {
        fn drop(&mut self) {
            self.0.thread().calling_back = None;
        }
    }
    if call.entry.signature.calls_back {
        call.thread().calling_back = Some((call.entry, call.word(0)));
    }
    let reset = Reset(call);
    reset.0.forward()
}
