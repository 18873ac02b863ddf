//! The table that readers decode, and the rules for changing it.
//!
//! A reader stops the whole process first, so stores need only reach memory in program order.

mod datatypes;
mod handle_table;
mod registry;
mod requests;
mod scope;
mod scopes;

use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering, compiler_fence};

use mpiscope_inspect::Address;
use mpiscope_inspect::recorder::table::{self, Array, Status, Table};

pub use self::datatypes::Datatype;
use self::datatypes::Datatypes;
use self::handle_table::HandleTable;
pub use self::registry::registry;
pub use self::requests::Envelope;
pub use self::scope::{Members, Scope, ScopeRef};
use self::scopes::Scopes;
use crate::shared::Shared;

#[unsafe(export_name = "mpiscope_recorder")]
static TABLE: Shared<Table> = Shared::new(Table {
    magic: table::MAGIC,
    version: table::VERSION,
    status: Status::Unused,
    communication: Address::NULL,
    registry: Address::NULL,
});

static RECORDER: Shared<MaybeUninit<Recorder>> = Shared::new(MaybeUninit::uninit());
static LOCK: Shared<libc::pthread_mutex_t> = Shared::new(libc::PTHREAD_MUTEX_INITIALIZER);

/// Whether threads may communicate at the same time. If not, the program's own order protects us.
static CONCURRENT: AtomicBool = AtomicBool::new(true);

/// Whether calls need neither a lock nor a call site. Trampolines choose their handler by it.
pub static PLAIN: AtomicBool = AtomicBool::new(false);

/// Whether leaks are to be listed.
static LISTS_LEAKS: AtomicBool = AtomicBool::new(false);

/// The communicators, requests and datatypes.
#[derive(Default)]
#[repr(C)]
pub struct Recorder {
    record: table::Communication,
    requests: HandleTable<table::Request>,
    scopes: Scopes,
    datatypes: Datatypes,
}

/// Fills in the table, at the first call of any wrapper.
pub fn start(abi_is_known: bool) {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        crate::weak_references::clear_unbacked();
        // SAFETY: nothing else touches either before the `Once` has finished.
        let (table, recorder) = unsafe { (&mut *TABLE.get(), &mut *RECORDER.get()) };
        let recorder = recorder.write(Recorder::default());
        recorder.record.events = 1;
        table.communication = address_of(recorder);
        table.registry = registry().start(abi_is_known);
        let status = if abi_is_known {
            Status::Recording
        } else {
            Status::UnknownAbi
        };
        publish(&mut table.status, status);
    });
}

/// Where the table is.
pub fn table_address() -> Address {
    address_of(&TABLE)
}

/// Says whether threads may communicate at the same time from now on.
pub fn set_concurrent(concurrent: bool) {
    let profile = registry().record.profile;
    let keeps_sites = profile.depth != 0;
    LISTS_LEAKS.store(profile.leaks != 0, Ordering::Relaxed);
    CONCURRENT.store(concurrent, Ordering::Relaxed);
    PLAIN.store(!concurrent && !keeps_sites, Ordering::Relaxed);
}

/// Exclusive access to the recorder, during which readers distrust it. Never call MPI with one.
pub struct Update {
    locked: bool,
    /// Whether readers are warned off. They need not be while only caches change.
    marked: bool,
}

/// Begins an update.
#[inline(always)]
pub fn update() -> Update {
    access().marked()
}

/// Begins an update that may change only what readers do not see, until it is [`Update::marked`].
#[inline(always)]
pub fn access() -> Update {
    Update::begin(CONCURRENT.load(Ordering::Relaxed))
}

impl Update {
    /// Begins one, unmarked. It must be `locked` if threads may communicate at the same time.
    #[inline(always)]
    pub fn begin(locked: bool) -> Self {
        if locked {
            // SAFETY: the mutex is initialised, and updates do not nest.
            unsafe { libc::pthread_mutex_lock(LOCK.get()) };
        }
        Self {
            locked,
            marked: false,
        }
    }

    /// Tells readers that the table is changing.
    #[inline(always)]
    pub fn marked(mut self) -> Self {
        publish(&mut self.record.updating, 1);
        self.marked = true;
        self
    }
}

/// A number that is above the sequence of every request made so far, and of none made later.
#[inline(always)]
pub fn horizon() -> u64 {
    // SAFETY: the recorder has started, and an aligned word is read whole even while it changes.
    unsafe { (&raw const (*RECORDER.get().cast::<Recorder>()).record.events).read_volatile() }
}

impl Drop for Update {
    #[inline(always)]
    fn drop(&mut self) {
        if self.marked {
            publish(&mut self.record.updating, 0);
        }
        if self.locked {
            // SAFETY: this thread locked it.
            unsafe { libc::pthread_mutex_unlock(LOCK.get()) };
        }
    }
}

impl Deref for Update {
    type Target = Recorder;

    #[inline(always)]
    fn deref(&self) -> &Recorder {
        // SAFETY: handlers run only after `start`, and the lock or the thread level excludes others.
        unsafe { (*RECORDER.get()).assume_init_ref() }
    }
}

impl DerefMut for Update {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Recorder {
        // SAFETY: as for `deref`.
        unsafe { (*RECORDER.get()).assume_init_mut() }
    }
}

impl Recorder {
    /// Counts the beginning or end of an operation, and gives it a sequence number.
    #[inline(always)]
    pub fn event(&mut self) -> u64 {
        self.record.events += 1;
        self.record.events - 1
    }
}

/// Stores a value for readers, after every earlier store and before every later one.
#[inline(always)]
pub fn publish<T: Copy>(place: &mut T, value: T) {
    compiler_fence(Ordering::SeqCst);
    *place = value;
    compiler_fence(Ordering::SeqCst);
}

/// A pointer as the table holds it.
#[inline(always)]
pub fn address_of<T>(pointer: *const T) -> Address {
    Address(pointer as u64)
}

/// A slice as the table holds it.
#[inline(always)]
pub fn array_of<T>(items: &[T]) -> Array {
    Array {
        address: address_of(items.as_ptr()),
        length: items.len() as u64,
    }
}
