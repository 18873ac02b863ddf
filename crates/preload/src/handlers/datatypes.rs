//! Calls that rename datatypes, or give out ones that may have to be freed.

use std::ffi::c_int;

use mpiscope_inspect::recorder::table::ObjectKind;

use crate::abi::abi;
use crate::call::{Call, SUCCESS, handlers};
use crate::mpi;
use crate::recorder::{registry, update};
use crate::trampoline::Word;

handlers! {
    rename = |call| {
        let result = call.forward();
        update().forget_datatype(call.handle(0));
        result
    };
    get_contents = |call| give_out(call, || {
        let array = call.word(if call.entry.has_large_counts() { 8 } else { 6 });
        (0..mpi::datatypes_within(call.handle(0))).map(move |index| abi().handle_place(array, index))
    });
    /// `(file, displacement, elementary type, file type, representation)`.
    get_view = |call| give_out(call, || [call.word(2), call.word(3)]);
}

/// Makes a call that stores datatypes in `variables`. The program must free the derived ones.
fn give_out<I: IntoIterator<Item = Word>>(call: Call, variables: impl FnOnce() -> I) -> c_int {
    let result = call.forward();
    if result == SUCCESS {
        for variable in variables() {
            // SAFETY: MPI has just written the handle.
            let handle = unsafe { abi().handle_at(variable, 0) };
            if mpi::datatypes_within(handle) > 0 {
                registry().add_object(ObjectKind::Datatype, handle, variable, call.site());
                update().forget_datatype(handle);
            }
        }
    }
    result
}
