//! A debugger's callbacks as a [`Target`].

use std::ffi::{CString, c_int, c_void};
use std::ptr::NonNull;

use mpiscope_inspect::{Address, ByteOrder, DataModel, ReadError, Target};

use crate::sys::*;

/// A call that breaks the interface's rules.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Misuse {
    /// An argument, or an entry of a callback table, is null.
    #[error("the debugger passed a null `{0}` to the plugin")]
    Null(&'static str),
    /// A call came before the one that prepares for it.
    #[error("the debugger must call `{0}` first")]
    TooEarly(&'static str),
    /// The debugger describes a machine that MPI does not run on.
    #[error("the debugger says that an int has {int} bytes and a pointer {pointer}")]
    TypeSizes {
        /// The size given for an `int`.
        int: c_int,
        /// The size given for a pointer.
        pointer: c_int,
    },
}

/// Takes a callback from its table.
macro_rules! callback {
    ($table:expr, $name:ident) => {
        $table.$name.ok_or(Misuse::Null(stringify!($name)))
    };
}

/// Copies a table, so that it need not outlive the call.
///
/// # Safety
/// `table` is null or points to a table.
unsafe fn copied<T: Copy>(table: *const T) -> Result<T, Misuse> {
    // SAFETY: the caller's promise.
    unsafe { table.as_ref() }
        .copied()
        .ok_or(Misuse::Null("callback table"))
}

/// The callbacks that belong to no image or process.
#[derive(Clone, Copy)]
pub struct Debugger(mqs_basic_callbacks);

impl Debugger {
    /// # Safety
    /// `table` is null or points to callbacks that keep to the interface and stay callable.
    pub unsafe fn new(table: *const mqs_basic_callbacks) -> Result<Self, Misuse> {
        // SAFETY: the caller's promise.
        unsafe { copied(table) }.map(Self)
    }

    /// A block for the debugger to free, or `None` if it has no memory left.
    pub fn allocate(&self, size: usize) -> Result<Option<NonNull<c_void>>, Misuse> {
        callback!(self.0, mqs_free_fp)?;
        let allocate = callback!(self.0, mqs_malloc_fp)?;
        // SAFETY: the callback takes any size.
        Ok(NonNull::new(unsafe { allocate(size) }))
    }

    /// # Safety
    /// `block` came from [`Self::allocate`], and is not used again.
    pub unsafe fn free(&self, block: NonNull<c_void>) {
        if let Some(free) = self.0.mqs_free_fp {
            // SAFETY: the caller's promise.
            unsafe { free(block.as_ptr()) };
        }
    }

    /// Writes to the debugger's log, if it has one.
    pub fn print(&self, text: &str) {
        if let (Some(print), Ok(text)) = (self.0.mqs_dprints_fp, CString::new(text)) {
            // SAFETY: the text is a C string.
            unsafe { print(text.as_ptr()) };
        }
    }

    /// Hangs `info` on an image. The debugger gives it back to be destroyed.
    pub fn put_image_info<T>(&self, image: &Image, info: T) -> Result<(), Misuse> {
        let put = callback!(self.0, mqs_put_image_info_fp)?;
        // SAFETY: an `Image` holds an image of this debugger.
        unsafe { put(image.handle.as_ptr(), Box::into_raw(Box::new(info)).cast()) };
        Ok(())
    }

    /// Hangs `info` on a process. The debugger gives it back to be destroyed.
    ///
    /// # Safety
    /// `process` is a process of this debugger.
    pub unsafe fn put_process_info<T>(
        &self,
        process: *mut mqs_process,
        info: T,
    ) -> Result<(), Misuse> {
        let put = callback!(self.0, mqs_put_process_info_fp)?;
        // SAFETY: the caller's promise.
        unsafe { put(process, Box::into_raw(Box::new(info)).cast()) };
        Ok(())
    }

    /// What was hung on an image, if anything.
    ///
    /// # Safety
    /// `image` is null or an image of this debugger, on which only a `T` is ever hung.
    pub unsafe fn image_info<'a, T>(&self, image: *mut mqs_image) -> Result<Option<&'a T>, Misuse> {
        let get = callback!(self.0, mqs_get_image_info_fp)?;
        let image = NonNull::new(image).ok_or(Misuse::Null("image"))?;
        // SAFETY: the caller's promise.
        Ok(unsafe { get(image.as_ptr()).cast::<T>().as_ref() })
    }

    /// What was hung on a process, if anything.
    ///
    /// # Safety
    /// `process` is null or a process of this debugger, on which only a `T` is ever hung. The
    /// debugger makes one call at a time for it.
    pub unsafe fn process_info<'a, T>(
        &self,
        process: *mut mqs_process,
    ) -> Result<Option<&'a mut T>, Misuse> {
        let get = callback!(self.0, mqs_get_process_info_fp)?;
        let process = NonNull::new(process).ok_or(Misuse::Null("process"))?;
        // SAFETY: the caller's promise.
        Ok(unsafe { get(process.as_ptr()).cast::<T>().as_mut() })
    }
}

/// Frees what was hung on an image or a process.
///
/// # Safety
/// `info` is null, or was hung there as a `T` and is not used again.
pub unsafe fn destroy<T>(info: *mut T) {
    if !info.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(info) });
    }
}

/// Checks where a result is to go.
pub fn out<T>(pointer: *mut T) -> Result<NonNull<T>, Misuse> {
    NonNull::new(pointer).ok_or(Misuse::Null("result pointer"))
}

/// An executable, with the callbacks that know its symbols and types.
#[derive(Clone, Copy)]
pub struct Image {
    handle: NonNull<mqs_image>,
    callbacks: mqs_image_callbacks,
}

impl Image {
    /// # Safety
    /// Each pointer is null, or is the debugger's and stays usable while the result is.
    pub unsafe fn new(
        image: *mut mqs_image,
        table: *const mqs_image_callbacks,
    ) -> Result<Self, Misuse> {
        Ok(Self {
            handle: NonNull::new(image).ok_or(Misuse::Null("image"))?,
            // SAFETY: the caller's promise.
            callbacks: unsafe { copied(table) }?,
        })
    }

    /// The debugger's handle for a type.
    pub fn find_type(&self, name: &str, language: mqs_lang_code) -> Option<NonNull<mqs_type>> {
        let (find, name) = (self.callbacks.mqs_find_type_fp?, CString::new(name).ok()?);
        // SAFETY: the image is the debugger's, and the name is a C string.
        NonNull::new(unsafe { find(self.handle.as_ptr(), name.as_ptr().cast_mut(), language) })
    }
}

/// A process that the debugger has stopped.
pub struct Process {
    handle: NonNull<mqs_process>,
    callbacks: mqs_process_callbacks,
    image: Image,
    model: DataModel,
}

impl Process {
    /// # Safety
    /// Each pointer is null, or is the debugger's and stays usable while the result is. What this
    /// plugin hangs on an image is an [`Image`].
    pub unsafe fn new(
        debugger: &Debugger,
        process: *mut mqs_process,
        table: *const mqs_process_callbacks,
    ) -> Result<Self, Misuse> {
        let handle = NonNull::new(process).ok_or(Misuse::Null("process"))?;
        // SAFETY: the caller's promise.
        let callbacks = unsafe { copied(table) }?;
        callback!(callbacks, mqs_fetch_data_fp)?;
        let image_of = callback!(callbacks, mqs_get_image_fp)?;
        // SAFETY: the caller's promise.
        let image = unsafe { debugger.image_info::<Image>(image_of(process)) }?;
        let image = *image.ok_or(Misuse::TooEarly("the set-up of the image"))?;

        let type_sizes = callback!(image.callbacks, mqs_get_type_sizes_fp)?;
        let to_host = callback!(callbacks, mqs_target_to_host_fp)?;
        let mut sizes = mqs_target_type_sizes::default();
        let mut converted = 0_u32;
        // SAFETY: the process is the debugger's, and each buffer has the size that it is used at.
        unsafe {
            type_sizes(process, &mut sizes);
            to_host(
                process,
                [1_u8, 0, 0, 0].as_ptr().cast(),
                (&raw mut converted).cast(),
                4,
            );
        }
        let (int, pointer) = (sizes.int_size, sizes.pointer_size);
        if int != 4 || !matches!(pointer, 4 | 8) {
            return Err(Misuse::TypeSizes { int, pointer });
        }
        let model = DataModel {
            pointer_size: pointer as usize,
            byte_order: if converted == 1 {
                ByteOrder::Little
            } else {
                ByteOrder::Big
            },
        };
        Ok(Self {
            handle,
            callbacks,
            image,
            model,
        })
    }

    /// The executable that it runs.
    pub fn image(&self) -> &Image {
        &self.image
    }
}

impl Target for Process {
    fn data_model(&self) -> DataModel {
        self.model
    }

    fn type_size(&self, type_name: &str) -> Option<usize> {
        let size_of = self.image.callbacks.mqs_sizeof_fp?;
        let found = self.image.find_type(type_name, mqs_lang_c)?;
        // SAFETY: the debugger has just given us this type.
        unsafe { size_of(found.as_ptr()) }.try_into().ok()
    }

    fn member_offset(&self, type_name: &str, member: &str) -> Option<usize> {
        let offset_of = self.image.callbacks.mqs_field_offset_fp?;
        let found = self.image.find_type(type_name, mqs_lang_c)?;
        let member = CString::new(member).ok()?;
        // SAFETY: the debugger has just given us this type, and the member is a C string.
        unsafe { offset_of(found.as_ptr(), member.as_ptr().cast_mut()) }
            .try_into()
            .ok()
    }

    fn symbol(&self, name: &str) -> Option<Address> {
        let (find, name) = (
            self.image.callbacks.mqs_find_symbol_fp?,
            CString::new(name).ok()?,
        );
        let mut address = 0;
        // SAFETY: the image is the debugger's, the name is a C string, and `address` is writable.
        let code = unsafe {
            find(
                self.image.handle.as_ptr(),
                name.as_ptr().cast_mut(),
                &mut address,
            )
        };
        Address(address).non_null().filter(|_| code == mqs_ok)
    }

    fn read(&self, address: Address, bytes: &mut [u8]) -> Result<(), ReadError> {
        let length = bytes.len();
        let failed = ReadError { address, length };
        let fetch = self.callbacks.mqs_fetch_data_fp.ok_or(failed)?;
        // A range that wraps around would be the debugger's fault to handle. Spare it that.
        address.0.checked_add(length as u64).ok_or(failed)?;
        let length = length.try_into().map_err(|_| failed)?;
        // SAFETY: the process is the debugger's, and `bytes` has room for `length`.
        let code = unsafe {
            fetch(
                self.handle.as_ptr(),
                address.0,
                length,
                bytes.as_mut_ptr().cast(),
            )
        };
        if code == mqs_ok { Ok(()) } else { Err(failed) }
    }
}
