//! The debugger, and each process that it has set up.

use std::ffi::{CStr, c_char};

use mpiscope_abi::plugin::{DebuggerSlot, Misuse, Process};
use mpiscope_abi::sys::{mqs_process, mqs_taddr_t};
use mpiscope_inspect::model::{Callback, HandleKind, Object};
use mpiscope_inspect::{Address, Handles, Inspector};

use crate::error::{Error, Result};

pub static DEBUGGER: DebuggerSlot = DebuggerSlot::new("mpidbg_init_once");

pub type FunctionNamer = unsafe extern "C" fn(*mut mqs_process, mqs_taddr_t) -> *const c_char;

/// What is hung on a process.
pub struct Subject {
    pub process: Process,
    pub inspector: Inspector,
    /// The debugger's callback, and the process to give it.
    pub namer: Option<(FunctionNamer, *mut mqs_process)>,
}

impl Subject {
    /// # Safety
    /// `process` is null or one of the debugger's.
    pub unsafe fn of<'a>(process: *mut mqs_process) -> Result<&'a mut Self, Misuse> {
        // SAFETY: the caller's promise, and `mpidbg_init_per_process` hangs nothing but a `Subject`.
        let subject = unsafe { DEBUGGER.get()?.process_info(process) }?;
        subject.ok_or(Misuse::TooEarly("mpidbg_init_per_process"))
    }

    pub fn handles(&self) -> Result<Handles<'_>> {
        Ok(self.inspector.handles(&self.process)?)
    }

    pub fn name(&self, callback: &mut Callback) {
        let Some((name, process)) = self.namer else {
            return;
        };
        // SAFETY: the debugger gave this callback for this process, and it gives null or a string.
        unsafe {
            let name = name(process, callback.address.0);
            callback.name =
                (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into());
        }
    }
}

/// How a debugger names an object.
#[derive(Clone, Copy)]
pub enum Reference {
    C(mqs_taddr_t),
    /// A handle, or the address of a status.
    Fortran(mqs_taddr_t),
    /// The address of an `MPI::` object.
    Cxx(mqs_taddr_t),
}

impl Reference {
    pub fn find(self, handles: &Handles, kind: HandleKind) -> Result<Object> {
        let found = match (self, kind) {
            // A Fortran status is an array with the layout of a C one.
            (Self::C(handle), _) | (Self::Fortran(handle), HandleKind::Status) => {
                handles.object(kind, Address(handle))?
            }
            // MPICH's handles may have the top bit set, and come with or without its extension.
            (Self::Fortran(bits), _) if bits >> 32 == 0 || bits as i32 as mqs_taddr_t == bits => {
                handles.fortran_object(kind, bits as i32)?
            }
            (Self::Fortran(_), _) => None,
            (Self::Cxx(address), _) => handles.cxx_object(kind, Address(address))?,
        };
        found.ok_or(Error::NotFound(kind))
    }
}
