//! Threads, objects and settings: what any thread may change, whatever the thread level.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use mpiscope_inspect::Address;
use mpiscope_inspect::model::WorldRank;
use mpiscope_inspect::recorder::table::{
    self, Destination, Module, Object, ObjectKind, ObjectName,
};
use rustc_hash::FxHashMap;

use super::handle_table::HandleTable;
use super::{address_of, array_of, publish};
use crate::abi::abi;
use crate::thread::Thread;
use crate::trampoline::Word;
use crate::{mpi, profile};

/// The registry.
#[derive(Default)]
pub struct Registry {
    /// What a reader sees.
    pub record: table::Registry,
    threads: Vec<*mut Thread>,
    idle_threads: Vec<*mut Thread>,
    objects: HandleTable<Object>,
    objects_made: u64,
    /// The sequence of the object that each variable of the program was last given, while it lives.
    variables: FxHashMap<Word, u64>,
    /// The same, the other way round.
    holders: FxHashMap<u64, Word>,
    modules: Vec<Module>,
    destinations: FxHashMap<WorldRank, NonNull<Destination>>,
}

// SAFETY: its pointers lead to memory that is never freed and belongs to no thread.
unsafe impl Send for Registry {}

/// Exclusive access to the registry, during which readers distrust it.
pub struct Locked(MutexGuard<'static, Registry>);

/// Locks the registry. It may be locked during an update of the recorder, but not the reverse.
pub fn registry() -> Locked {
    static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);
    let mut guard = REGISTRY.lock().unwrap_or_else(PoisonError::into_inner);
    publish(&mut guard.record.updating, 1);
    Locked(guard)
}

impl Drop for Locked {
    fn drop(&mut self) {
        publish(&mut self.record.updating, 0);
    }
}

impl Deref for Locked {
    type Target = Registry;

    fn deref(&self) -> &Registry {
        &self.0
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut Registry {
        &mut self.0
    }
}

impl Registry {
    /// Fills in what never changes, and gives the record's address.
    pub(super) fn start(&mut self, abi_is_known: bool) -> Address {
        if abi_is_known {
            self.record.library = ObjectName::new(mpi::library().as_bytes());
            self.record.constants = abi().constants;
            self.record.profile = profile::requested();
        }
        address_of(&self.record)
    }

    /// A record for a thread that has none.
    pub fn take_thread(&mut self) -> *mut Thread {
        self.idle_threads.pop().unwrap_or_else(|| {
            let thread = Box::into_raw(Box::default());
            self.threads.push(thread);
            self.record.threads = array_of(&self.threads);
            thread
        })
    }

    /// Takes back the record of a thread that has ended.
    pub fn return_thread(&mut self, thread: *mut Thread) {
        self.idle_threads.push(thread);
    }

    /// Notes that the program has been given an object to free, in `variable`.
    pub fn add_object(&mut self, kind: ObjectKind, handle: Word, variable: Word, site: Address) {
        self.objects_made += 1;
        let view = &mut self.record.objects;
        *self.objects.insert(view, handle, self.objects_made) = Object { kind, site };
        if self.record.profile.leaks != 0 {
            let replaced = self.variables.insert(variable, self.objects_made);
            replaced.and_then(|sequence| self.holders.remove(&sequence));
            self.holders.insert(self.objects_made, variable);
        }
    }

    /// Notes that it is freeing one. Where MPI gave out a handle twice, the variable tells which.
    pub fn remove_object(&mut self, kind: ObjectKind, handle: Word, variable: Word) {
        for wanted in [self.variables.get(&variable).copied(), None] {
            let is_it = |slot: &table::Slot<Object>| {
                slot.value.kind == kind && wanted.is_none_or(|wanted| slot.sequence == wanted)
            };
            if let Some(found) = self.objects.find(handle, is_it) {
                let holder = self.holders.remove(&found.slot.sequence);
                holder.and_then(|holder| self.variables.remove(&holder));
                return found.remove();
            }
        }
    }

    /// Adds the module that `address` lies in, unless it is there already.
    pub fn add_module(&mut self, address: Address, describe: impl FnOnce() -> Module) {
        if !self
            .modules
            .iter()
            .any(|module| (module.start..module.end).contains(&address))
        {
            self.modules.push(describe());
            self.record.modules = array_of(&self.modules);
        }
    }

    /// Where what is sent to `rank` is counted.
    #[cold]
    pub(super) fn destination(rank: WorldRank) -> NonNull<Destination> {
        let registry = &mut *registry();
        *registry.destinations.entry(rank).or_insert_with(|| {
            let first = &mut registry.record.profile.destinations;
            let destination = Destination {
                next: *first,
                rank: rank.0.into(),
                ..Default::default()
            };
            let destination = Box::leak(Box::new(destination));
            *first = address_of(destination);
            NonNull::from(destination)
        })
    }
}
