//! A wrapped function: what the table of wrappers says about it.

use std::ffi::c_int;

use mpiscope_inspect::Address;
use mpiscope_inspect::recorder::table::FunctionName;

use crate::library::Real;
use crate::signature::Signature;
use crate::trampoline::Frame;

/// `c"{prefix}{name}"`.
macro_rules! symbol {
    ($prefix:literal, $name:ident) => {
        match std::ffi::CStr::from_bytes_with_nul(
            concat!($prefix, stringify!($name), "\0").as_bytes(),
        ) {
            Ok(symbol) => symbol,
            Err(_) => unreachable!(),
        }
    };
}
pub(crate) use symbol;

/// What a trampoline calls: one handler compiled twice, the second time with no locks or profile.
pub type Handlers = [extern "C-unwind" fn(*const Frame, &'static Entry) -> c_int; 2];

/// One exported name. It is writable, so core files keep it.
#[repr(C)]
pub struct Entry {
    /// The function's name, which `MPI_X`, `PMPI_X` and their large-count forms share.
    pub name: FunctionName,
    /// The next definition of the exported name: another tool's, or MPI's own.
    pub next: Real<'static>,
    /// The bits of a word that hold a count: all for `MPI_Count`, and half for `int`.
    pub count_mask: u64,
    /// What its trampoline calls.
    pub handlers: Handlers,
    /// What its arguments mean.
    pub signature: &'static Signature,
}

impl Entry {
    /// Whether it is the form that ends in `_c`.
    pub fn has_large_counts(&self) -> bool {
        self.count_mask == u64::MAX
    }

    /// Its [`FunctionName`], as the table refers to it.
    #[inline(always)]
    pub fn address(&'static self) -> Address {
        crate::recorder::address_of(self)
    }
}

/// Defines the exported functions.
///
/// A row is `Name, Name_c => handler [roles of the parameters] properties;`. The large-count name
/// is optional, and so are the roles where the handler knows them. After `@fortran`, a row is
/// `Name: its exported symbols => handler [roles];`.
macro_rules! wrappers {
    (@fortran $($name:ident: $($symbol:ident),+ => $handler:path [$($role:expr),*];)*) => {$(
        const _: () = {
            wrappers!(@signature [$($role),*] via_fortran);
            $(wrappers!(@export "", $symbol, $name, false, $handler);)+
        };
    )*};
    (@signature [$($role:expr),*] $($property:ident)*) => {
        #[allow(unused_imports)]
        use {$crate::signature::{Role::*, Origin::*}, mpiscope_inspect::recorder::table::ObjectKind as Object};
        static SIGNATURE: $crate::signature::Signature =
            $crate::signature::Signature::new(&[$($role),*]) $(.$property())*;
    };
    ($($name:ident $(, $large:ident)? => $handler:path
        $([$($role:expr),*] $($property:ident)*)?;)*) => {$(
        const _: () = {
            wrappers!(@signature [$($($role),*)?] $($($property)*)?);
            wrappers!(@export "MPI_", $name, $name, false, $handler);
            wrappers!(@export "PMPI_", $name, $name, false, $handler);
            $(
                wrappers!(@export "MPI_", $large, $name, true, $handler);
                wrappers!(@export "PMPI_", $large, $name, true, $handler);
            )?
        };
    )*};
    (@export $prefix:literal, $symbol:ident, $name:ident, $large:literal, $handler:path) => {
        const _: () = {
            static ENTRY: $crate::function::Entry = $crate::function::Entry {
                name: mpiscope_inspect::recorder::table::FunctionName::new(
                    concat!("MPI_", stringify!($name)).as_bytes(),
                ),
                next: $crate::library::Real::new($crate::function::symbol!($prefix, $symbol)),
                count_mask: if $large { u64::MAX } else { u32::MAX as u64 },
                handlers: $handler(),
                signature: &SIGNATURE,
            };
            $crate::trampoline::trampoline!(concat!($prefix, stringify!($symbol)), ENTRY);
        };
    };
}
pub(crate) use wrappers;
