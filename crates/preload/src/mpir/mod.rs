//! A rank's side of MPIR: naming the plugins, waiting at the gate, and announcing an abort.

mod starter;
mod symbols;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;

pub use mpiscope_abi::mpir::allow_attaching;
use mpiscope_inspect::roll_call::Event;

use starter::Starter;

/// This process's rank, once `MPI_Init` has succeeded.
static RANK: OnceLock<u32> = OnceLock::new();

/// The launcher's name for this job, if `mpiscope run` started it and it has one.
pub fn job_name() -> Option<String> {
    Some(Starter::find()?.job.clone()).filter(|name| !name.is_empty())
}

/// Runs before an `MPI_Init` that [`after_init`] will follow.
pub fn before_init() {
    if let Some(starter) = Starter::of_first_world() {
        // If this fails, so will the next report, and that says so.
        let _ = starter.report(starter.entered());
    }
}

/// Runs when `MPI_Init` has succeeded, and returns when this rank may go on.
pub fn after_init(rank: u32, size: u32) {
    // Open MPI 4 empties the lists of plugins when it starts under a debugger.
    symbols::name_plugins();
    let Some(starter) = Starter::of_first_world().filter(|_| RANK.set(rank).is_ok()) else {
        return;
    };
    let program = std::env::current_exe().unwrap_or_default();
    let ready = Event::Ready {
        rank,
        size,
        program: program.to_string_lossy().into_owned(),
    };
    match starter.report(ready) {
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
    let rank = RANK.get().copied();
    if let Some(starter) = Starter::find()
        && starter.report(Event::Aborting { rank, code }).is_ok()
    {
        starter.wait_while(|orders| orders.delay_abort);
    }
}
