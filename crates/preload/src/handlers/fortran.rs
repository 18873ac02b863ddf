//! The few Fortran subroutines that do not lead to a C function in every MPI.

use mpiscope_inspect::recorder::table::ObjectKind;

use crate::call::{SUCCESS, handlers};
use crate::mpi;
use crate::recorder::registry;

handlers! {
    /// `(function, error handler, error)`, all by reference.
    create_error_handler = |call| {
        let result = call.forward();
        if call.result(2) == SUCCESS
            && let Some(handle) = mpi::error_handler_from_fortran(call.result(1))
        {
            registry().add_object(ObjectKind::ErrorHandler, handle, call.word(1), call.site());
        }
        result
    };
}
