//! Starting and ending MPI.

use std::ffi::c_int;

use crate::function::Call;
use crate::mpir;

/// `MPI_Init` and `MPI_Init_thread`.
pub fn init(call: &Call) -> c_int {
    mpir::allow_attaching();
    if crate::abi::abi().is_some() {
        mpir::before_init();
    }
    let result = call.forward();
    if let Some((rank, size)) = (result == 0).then(place_in_world).flatten() {
        mpir::after_init(rank, size);
    }
    result
}

/// `MPI_Session_init`.
pub fn session_init(call: &Call) -> c_int {
    mpir::allow_attaching();
    call.forward()
}

/// `MPI_Abort`.
pub fn abort(call: &Call) -> c_int {
    mpir::before_abort(call.int(1));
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
