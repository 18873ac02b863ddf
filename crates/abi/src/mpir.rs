//! What a starter and a rank both need of the MPIR interface, by which a debugger acquires a job.

use std::ffi::c_int;

/// The `MPIR_debug_state` once the process table is filled.
pub const SPAWNED: c_int = 1;
/// The `MPIR_debug_state` once `MPI_Abort` has been called.
pub const ABORTING: c_int = 2;

/// Lets the owner of this process attach to it and read it where Yama would forbid that.
pub fn allow_attaching() {
    // SAFETY: this option takes no pointer. It fails without Yama, where nothing needs allowing.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY, 0, 0, 0) };
}
