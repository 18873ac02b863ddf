//! Puts off Ctrl-Z while a rank is stopped: suspended then, we would leave it so until `fg`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};

static ASKED: AtomicBool = AtomicBool::new(false);

/// How many guards exist, and the action that the first of them replaced.
static GUARDS: Mutex<(usize, Option<SigAction>)> = Mutex::new((0, None));

/// While one of these exists, `SIGTSTP` waits.
pub struct Postponed(());

extern "C" fn note(_signal: libc::c_int) {
    ASKED.store(true, Ordering::SeqCst);
}

fn guards() -> MutexGuard<'static, (usize, Option<SigAction>)> {
    GUARDS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn postpone() -> Postponed {
    let (count, replaced) = &mut *guards();
    if *count == 0 {
        let action = SigAction::new(
            SigHandler::Handler(note),
            SaFlags::SA_RESTART,
            SigSet::empty(),
        );
        // SAFETY: the handler only stores to an atomic.
        *replaced = unsafe { sigaction(Signal::SIGTSTP, &action) }.ok();
    }
    *count += 1;
    Postponed(())
}

impl Drop for Postponed {
    fn drop(&mut self) {
        let (count, replaced) = &mut *guards();
        *count -= 1;
        let Some(action) = replaced.take_if(|_| *count == 0) else {
            return;
        };
        // SAFETY: this is the action that was in force before.
        let restored = unsafe { sigaction(Signal::SIGTSTP, &action) };
        if restored.is_ok() && ASKED.swap(false, Ordering::SeqCst) {
            let _ = raise(Signal::SIGTSTP);
        }
    }
}
