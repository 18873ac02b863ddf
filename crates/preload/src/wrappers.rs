//! The table of wrapped functions.

use std::ffi::{CStr, c_int};

use crate::function::{Entry, dispatch};
use crate::lifecycle;
use crate::trampoline::{Frame, trampoline};

macro_rules! wrappers {
    ($($name:ident => $handler:path;)*) => {$(
        wrappers!(@export concat!("MPI_", stringify!($name)), $handler);
        wrappers!(@export concat!("PMPI_", stringify!($name)), $handler);
    )*};
    (@export $symbol:expr, $handler:path) => {
        const _: () = {
            static ENTRY: Entry = Entry {
                symbol: match CStr::from_bytes_with_nul(concat!($symbol, "\0").as_bytes()) {
                    Ok(symbol) => symbol,
                    Err(_) => unreachable!(),
                },
            };
            extern "C-unwind" fn handle(frame: *const Frame, entry: &'static Entry) -> c_int {
                dispatch(frame, entry, $handler)
            }
            trampoline!($symbol, ENTRY, handle);
        };
    };
}

wrappers! {
    Init => lifecycle::init;
    Init_thread => lifecycle::init;
    Session_init => lifecycle::session_init;
    Abort => lifecycle::abort;
}
