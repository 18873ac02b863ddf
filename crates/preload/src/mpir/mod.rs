//! A rank's side of MPIR: naming the plugins, waiting at the gate, and announcing an abort.

mod starter;
mod symbols;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use mpiscope_inspect::roll_call::Event;

use starter::Starter;

/// Lets the job's owner attach where Yama would forbid it.
pub fn allow_attaching() {
    // SAFETY: this option takes no pointer. It fails without Yama, where nothing needs allowing.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY, 0, 0, 0) };
}

/// Runs before an `MPI_Init` that [`after_init`] will follow.
pub fn before_init() {
    if let Some(starter) = Starter::of_first_world() {
        // If this fails, so will the next report, and that says so.
        let _ = starter.report([Some(starter::entered()), starter::daemon()]);
    }
}

/// Runs when `MPI_Init` has succeeded, and returns when this rank may go on.
pub fn after_init(rank: u32, size: u32) {
    static DONE: AtomicBool = AtomicBool::new(false);
    // Open MPI 4 empties the lists of plugins when it starts under a debugger.
    symbols::name_plugins();
    let Some(starter) = Starter::of_first_world().filter(|_| !DONE.swap(true, SeqCst)) else {
        return;
    };
    let program = std::env::current_exe().unwrap_or_default();
    let ready = Event::Ready {
        rank,
        size,
        program: program.to_string_lossy().into_owned(),
    };
    match starter.report([Some(ready)]) {
        Ok(()) => {
            let gate = &symbols::MPIR_debug_gate;
            starter.wait_while(|orders| orders.hold && gate.load(SeqCst) == 0);
            gate.store(1, SeqCst);
        }
        Err(error) if rank == 0 => starter.complain(&error),
        Err(_) => {}
    }
}

/// Runs before `MPI_Abort` ends the job.
pub fn before_abort(code: i32) {
    symbols::announce_abort(format!("MPI_Abort was called with error code {code}"));
    if let Some(starter) = Starter::find()
        && starter.report([Some(Event::Aborting { code })]).is_ok()
    {
        starter.wait_while(|orders| orders.delay_abort);
    }
}
