//! One look at one rank: what is read while it is stopped, and what is made of that afterwards.

use std::time::{Duration, SystemTime};

use mpiscope_inspect::model::{
    Callback, Inventory, Look, MpiState, Owner, Queue, Stack, Status, Thread,
};
use mpiscope_inspect::{Address, Inspector};
use rustc_hash::FxHashSet;

use crate::binary::Binary;
use crate::space::{AddressSpace, Loaded};
use crate::stack::{ThreadState, Unwound, unwind};
use crate::{Wanted, call_sites};

const NOT_READ: &str = "its queues were not read";

/// Reads what is wanted from an address space. Making one does all that needs no stop.
pub struct Reader<'a> {
    space: &'a AddressSpace,
    wanted: Wanted,
    inspector: Result<Inspector, String>,
}

/// A look whose stacks have no names yet.
pub struct Capture {
    pub look: Look,
    /// One for each of the look's threads.
    stacks: Vec<Unwound>,
    /// One for each module in the look's profile.
    binaries: Vec<Option<&'static Binary>>,
    /// The binary of each callback among the look's objects.
    callbacks: Vec<Option<Loaded>>,
    /// Whether the stop caught MPI in the middle of a change, so that another may do better.
    pub is_torn: bool,
}

impl<'a> Reader<'a> {
    pub fn new(space: &'a AddressSpace, wanted: Wanted) -> Self {
        let explain = |error: mpiscope_inspect::Error| {
            space.missing_mpi().unwrap_or_else(|| error.to_string())
        };
        let inspector = match wanted.mpi || !wanted.handles.is_empty() {
            true => Inspector::new(space).map_err(explain),
            false => Err(NOT_READ.into()),
        };
        Self {
            space,
            wanted,
            inspector,
        }
    }

    /// Reads the rank, which must not run meanwhile. `threads` is empty unless stacks are wanted.
    pub fn capture(&self, threads: &[ThreadState], time: SystemTime) -> Capture {
        let (mpi, is_torn) = self.mpi();
        let thread = |state: &ThreadState| Thread {
            id: state.id,
            usage: None,
            parked: state.is_parked(threads),
            stack_pointer: state.stack_pointer(),
            stack: Default::default(),
        };
        let mut look = Look {
            objects: (!self.wanted.handles.is_empty()).then(|| self.objects()),
            threads: threads.iter().map(thread).collect(),
            ..empty_look(time, mpi)
        };
        let stacks = threads
            .iter()
            .map(|state| unwind(self.space, state))
            .collect();
        let binary_of = |callback: &mut Callback| self.space.loaded_at(callback.address.0);
        let modules = call_sites::profile_of(&mut look)
            .into_iter()
            .flat_map(|profile| &profile.modules);
        let binaries = modules.map(|module| Some(self.space.loaded_at(module.start.0)?.binary));
        Capture {
            binaries: binaries.collect(),
            callbacks: callbacks(&mut look).map(binary_of).collect(),
            look,
            stacks,
            is_torn,
        }
    }

    fn objects(&self) -> Result<Inventory, String> {
        let handles = self.inspector.as_ref()?.handles(self.space);
        let handles = handles.map_err(|error| error.to_string())?;
        Ok(handles.inventory(self.wanted.handles))
    }

    fn mpi(&self) -> (Result<MpiState, String>, bool) {
        let state = match &self.inspector {
            _ if !self.wanted.mpi => return (Err(NOT_READ.into()), false),
            Ok(inspector) => inspector.state(self.space),
            Err(reason) => return (Err(reason.clone()), false),
        };
        let is_torn = state.as_ref().is_err_and(|error| error.is_transient());
        (state.map_err(|error| error.to_string()), is_torn)
    }
}

impl Capture {
    /// Looks up names and lines, which may be slow, and so waits until the rank runs again.
    pub fn describe(self) -> Look {
        let Self {
            mut look,
            stacks,
            binaries,
            ..
        } = self;
        if let Some(profile) = call_sites::profile_of(&mut look) {
            call_sites::name(profile, &binaries);
        }
        for (callback, loaded) in callbacks(&mut look).zip(self.callbacks) {
            callback.name = loaded.and_then(|loaded| function_at(loaded, callback.address));
        }
        let mut held = FxHashSet::default();
        for (index, (thread, unwound)) in look.threads.iter_mut().zip(stacks).enumerate() {
            thread.stack = unwound.describe(index == 0);
            let call = thread.stack.call.as_ref();
            held.extend(call.into_iter().flat_map(|call| call.held_requests.clone()));
        }
        trust_the_recorder(&mut look);
        let pending = look.mpi.iter().flat_map(pending_requests);
        let requests: Vec<_> = pending.filter(|request| held.contains(request)).collect();
        let threads = look.threads.iter_mut();
        for call in threads.flat_map(|thread| &mut thread.stack.call) {
            call.held_requests.retain(|value| requests.contains(value));
            call.held_requests.sort_unstable();
            call.held_requests.dedup();
        }
        look
    }
}

/// A look that holds nothing but MPI's state.
pub fn empty_look(time: SystemTime, mpi: Result<MpiState, String>) -> Look {
    let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH);
    Look {
        time_ms: since_1970.as_ref().map_or(0, Duration::as_millis) as u64,
        paused_us: 0,
        stopped: false,
        io_bytes: None,
        threads: Vec::new(),
        mpi,
        objects: None,
    }
}

/// A stripped library has no names to know its wait loop by. The recorder says what a call waits
/// for, so there it is enough that the thread runs MPI's own code.
fn trust_the_recorder(look: &mut Look) {
    let recording = look
        .mpi
        .as_ref()
        .ok()
        .and_then(|state| state.recording.as_ref());
    if recording.is_some_and(|recording| recording.supplies_queues) {
        for Stack { frames, call, .. } in look.threads.iter_mut().map(|thread| &mut thread.stack) {
            let in_mpi = frames
                .first()
                .is_some_and(|frame| frame.owner == Owner::Mpi);
            call.iter_mut().for_each(|call| call.idle |= in_mpi);
        }
    }
}

fn callbacks(look: &mut Look) -> impl Iterator<Item = &mut Callback> {
    let inventory = look.objects.iter_mut().flatten();
    inventory.flat_map(Inventory::callbacks_mut)
}

fn function_at(Loaded { binary, bias }: Loaded, address: Address) -> Option<String> {
    let frames = binary.frames(address.0.wrapping_sub(bias));
    frames.last()?.function.as_deref().map(str::to_owned)
}

fn pending_requests(state: &MpiState) -> impl Iterator<Item = Address> {
    state.communicators.iter().flat_map(|communicator| {
        let queues = [&communicator.sends, &communicator.receives];
        let operations = queues.into_iter().filter_map(Queue::operations).flatten();
        let pending = operations.filter(|operation| operation.status != Status::Inactive);
        let collectives = communicator
            .collectives
            .iter()
            .map(|collective| collective.request);
        pending
            .filter_map(|operation| operation.request)
            .chain(collectives)
    })
}
