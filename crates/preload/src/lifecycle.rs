//! Starting and ending MPI.

use std::ffi::c_int;

use crate::function::Call;

/// `MPI_Init` and `MPI_Init_thread`.
pub fn init(call: &Call) -> c_int {
    before_start();
    let result = call.forward();
    if result == 0 {
        after_start(place_in_world());
    }
    result
}

/// `MPI_Session_init`.
pub fn session_init(call: &Call) -> c_int {
    before_start();
    let result = call.forward();
    if result == 0 {
        after_start(None);
    }
    result
}

/// `MPI_Abort`.
pub fn abort(call: &Call) -> c_int {
    before_abort(call.int(1));
    call.forward()
}

/// This process's rank, and the number of ranks.
fn place_in_world() -> Option<(u32, u32)> {
    let ask = |function| {
        let mut answer: c_int = -1;
        let arguments = [crate::abi::abi()?.world, &raw mut answer as _];
        // SAFETY: both functions take a communicator and a pointer to `int`.
        unsafe { crate::library::call(function, &arguments) };
        answer.try_into().ok()
    };
    Some((ask(c"PMPI_Comm_rank")?, ask(c"PMPI_Comm_size")?))
}

/// Runs before each call that starts MPI, of which a program with sessions may make several.
fn before_start() {}

/// Runs when such a call has succeeded. Sessions and unknown ABIs give no rank and size.
fn after_start(_place: Option<(u32, u32)>) {}

/// Runs before MPI ends the job.
fn before_abort(_code: c_int) {}
