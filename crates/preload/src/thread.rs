//! What the recorder keeps for each thread.

use std::ffi::c_void;
use std::sync::LazyLock;

use mpiscope_inspect::recorder::table;
use rustc_hash::FxHashMap;

use crate::function::Entry;
use crate::modules::Owner;
use crate::profile::Profiler;
use crate::recorder::registry;
use crate::trampoline::{Word, set_thread_word, thread_word};

/// One thread's record. When the thread ends, the next new one takes it over.
#[derive(Default)]
#[repr(C)]
pub struct Thread {
    /// What a reader sees.
    pub record: table::Thread,
    /// Its call sites, if they are kept.
    pub profiler: Option<Box<Profiler>>,
    /// The call that it is making and its first argument, if that may run attribute callbacks.
    pub calling_back: Option<(&'static Entry, Word)>,
    /// Whose code each return address is in, for the calls that came from inside others.
    pub nested_callers: FxHashMap<Word, Owner>,
    /// The requests of the wait or test that it is making, which MPI overwrites.
    pub handles: Vec<Word>,
    /// Room for statuses that the program does not want.
    pub statuses: Vec<[u64; 4]>,
}

/// The calling thread's record, or null before its first call.
#[inline(always)]
pub fn current() -> *mut Thread {
    thread_word() as *mut Thread
}

/// Gives the calling thread a record.
pub fn adopt() {
    // Unlike a thread-local's destructor, this does not run in `exit`, before `atexit` handlers.
    static AT_THREAD_END: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
        extern "C" fn ended(_: *mut c_void) {
            release();
        }
        let mut key = 0;
        // SAFETY: `key` is writable, and this library is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(ended)) } == 0).then_some(key)
    });
    let thread = registry().take_thread();
    // SAFETY: the record is now this thread's alone. The key is valid.
    unsafe {
        Profiler::prepare(&mut *thread);
        if let Some(key) = *AT_THREAD_END {
            libc::pthread_setspecific(key, thread.cast());
        }
    }
    set_thread_word(thread as Word);
}

/// Gives up the calling thread's record.
pub fn release() {
    let thread = current();
    set_thread_word(0);
    // SAFETY: records are never freed.
    if let Some(ended) = unsafe { thread.as_mut() } {
        ended.record.call = table::Call::default();
        registry().return_thread(thread);
    }
}
