//! The table of wrapped functions. See [`wrappers`] for how a row reads.

mod collectives;
mod files;
mod messages;
mod objects;
mod windows;

use crate::function::wrappers;
use crate::{lifecycle, weak_references};

wrappers! {
    Init => lifecycle::init [] any_abi via_fortran;
    Init_thread => lifecycle::init [] any_abi via_fortran;
    Session_init => lifecycle::session_init [] any_abi;
    Session_finalize => lifecycle::session_finalize [] calls_back;
    Abort => lifecycle::abort [] any_abi;
    Finalize => lifecycle::finalize [] calls_back;
    Initialized => weak_references::initialized;
    Pcontrol => lifecycle::pcontrol;
}
