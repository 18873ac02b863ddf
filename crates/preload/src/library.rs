//! Finding the real MPI's functions and variables.

use std::ffi::{CStr, c_int, c_void};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use crate::modules::Module;
use crate::trampoline::{self, MAX_ARGUMENTS, Word};

/// The definition that a call would have reached without this library.
pub fn function(name: &CStr) -> Option<Word> {
    let is_fortran = name.to_bytes().ends_with(b"_") || name.to_bytes().ends_with(b"_f");
    // A Fortran binding may have been loaded locally too, and apart from the rest.
    find(libc::RTLD_NEXT, name).or_else(|| symbol(is_fortran.then(|| provider(name))??, name))
}

/// A variable's address. The executable may hold the copy that counts, so it is searched too.
pub fn variable(name: &CStr) -> Option<Word> {
    find(libc::RTLD_DEFAULT, name)
}

/// Calls the real function of that name, unrecorded. `None` if this MPI has no such function.
///
/// # Safety
/// The arguments suit the function.
pub unsafe fn call(name: &CStr, arguments: &[Word]) -> Option<c_int> {
    // SAFETY: the caller vouches for the arguments.
    unsafe { Real::new(name).call(arguments) }
}

/// A function of the real MPI, looked up at its first use.
pub struct Real<'a> {
    /// Its name.
    pub name: &'a CStr,
    address: AtomicU64,
}

impl<'a> Real<'a> {
    /// The function of that name.
    pub const fn new(name: &'a CStr) -> Self {
        let address = AtomicU64::new(0);
        Self { name, address }
    }

    /// Where it is, or `None` if this MPI lacks it.
    #[inline(always)]
    pub fn address(&self) -> Option<Word> {
        match self.address.load(Ordering::Relaxed) {
            0 => self.look_up(),
            address => Some(address),
        }
    }

    #[cold]
    fn look_up(&self) -> Option<Word> {
        function(self.name).inspect(|&address| self.address.store(address, Ordering::Relaxed))
    }

    /// Calls it.
    ///
    /// # Safety
    /// The arguments suit it.
    pub unsafe fn call(&self, arguments: &[Word]) -> Option<c_int> {
        let mut padded = [0; MAX_ARGUMENTS];
        padded[..arguments.len()].copy_from_slice(arguments);
        // SAFETY: the caller vouches for the arguments, and C functions ignore further ones.
        Some(unsafe { trampoline::call(self.address()?, padded) })
    }
}

fn find(scope: *mut c_void, name: &CStr) -> Option<Word> {
    symbol(scope, name).or_else(|| symbol(locally_loaded_mpi()?, name))
}

fn symbol(scope: *mut c_void, name: &CStr) -> Option<Word> {
    // SAFETY: `scope` is a pseudo-handle or a library that stays open.
    let address = unsafe { libc::dlsym(scope, name.as_ptr()) };
    if address.is_null() {
        // SAFETY: it only clears the message, which the program would take for its own.
        unsafe { libc::dlerror() };
    }
    (!address.is_null()).then_some(address as Word)
}

/// Python loads MPI with `RTLD_LOCAL`, which hides it from the pseudo-handles.
fn locally_loaded_mpi() -> Option<*mut c_void> {
    static FOUND: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    if FOUND.load(Ordering::Relaxed).is_null() {
        // Sequential stand-ins for MPI have no profiling interface.
        let found = provider(c"PMPI_Init").or_else(|| provider(c"MPI_Init"));
        FOUND.store(found?, Ordering::Relaxed);
    }
    Some(FOUND.load(Ordering::Relaxed))
}

/// A handle for the first loaded library through which a definition other than ours is found.
fn provider(name: &CStr) -> Option<*mut c_void> {
    let ours = Module::containing(provider as *const () as Word)?;
    let mut paths = Vec::new();
    find_module(|path, _| {
        paths.extend((!path.is_empty()).then(|| path.to_owned()));
        None::<()>
    });
    let provides = |it| symbol(it, name).is_some_and(|at| ours.bytes_from(at).is_none());
    paths.iter().find_map(|path| open_if(path, provides))
}

/// A handle for a library that is loaded already, if it is `wanted`.
fn open_if(path: &CStr, wanted: impl Fn(*mut c_void) -> bool) -> Option<*mut c_void> {
    // SAFETY: with `RTLD_NOLOAD` no initialiser runs, and closing only undoes the opening.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if handle.is_null() {
            libc::dlerror();
        } else if wanted(handle) {
            return Some(handle);
        } else {
            libc::dlclose(handle);
        }
    }
    None
}

/// The first answer that `examine` gives for a loaded module and its path.
pub fn find_module<T>(
    mut examine: impl FnMut(&CStr, &libc::dl_phdr_info) -> Option<T>,
) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> ControlFlow<()>;
    unsafe extern "C" fn visit(
        module: *mut libc::dl_phdr_info,
        _: usize,
        visitor: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid module, and the pointer that we gave it.
        let flow = unsafe { (*visitor.cast::<Visitor>())(&*module) };
        flow.is_break().into()
    }
    let mut answer = None;
    let mut visitor: Visitor = &mut |module| {
        // SAFETY: the loader names every module, the executable with an empty string.
        answer = examine(unsafe { CStr::from_ptr(module.dlpi_name) }, module);
        match answer {
            Some(_) => ControlFlow::Break(()),
            None => ControlFlow::Continue(()),
        }
    };
    // SAFETY: `visit` expects this pointer, and does not keep it.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut visitor).cast()) };
    answer
}
