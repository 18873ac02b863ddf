//! What a decoder may ask of a stopped process.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A stopped process or a core file, offering no more than an `mqs` debugger does.
pub trait Target {
    /// The sizes of the target's C types, and its byte order.
    fn data_model(&self) -> DataModel;

    /// The size of the complete type with this typedef name or struct tag.
    fn type_size(&self, type_name: &str) -> Option<usize>;

    /// The offset of a direct member of that type.
    ///
    /// A member of a nested struct that has no type name is asked for as `outer.inner`. A debugger
    /// may refuse such a path, and the decoder then reports that it has no information.
    fn member_offset(&self, type_name: &str, member: &str) -> Option<usize>;

    /// Where a global lies. The executable's copy comes before any library's.
    fn symbol(&self, name: &str) -> Option<Address>;

    /// Fills the whole of `bytes` from `address`, or fails.
    fn read(&self, address: Address, bytes: &mut [u8]) -> Result<(), ReadError>;
}

/// Target memory that could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read {length} bytes at {address}")]
pub struct ReadError {
    /// Where the read began.
    pub address: Address,
    /// How many bytes it asked for.
    pub length: usize,
}

/// The widths, in bytes, that differ between targets. An `int` is 4 wherever MPI runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataModel {
    /// The size of a pointer, and so of `size_t` and `ptrdiff_t`.
    pub pointer_size: usize,
    /// How integers are stored.
    pub byte_order: ByteOrder,
}

impl DataModel {
    /// The data model of this process.
    pub const NATIVE: Self = Self {
        pointer_size: size_of::<usize>(),
        byte_order: if cfg!(target_endian = "big") {
            ByteOrder::Big
        } else {
            ByteOrder::Little
        },
    };
}

/// The order of an integer's bytes in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ByteOrder {
    /// Least significant byte first.
    Little,
    /// Most significant byte first.
    Big,
}

/// An address in the target, never to be dereferenced here.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
#[repr(transparent)]
pub struct Address(pub u64);

impl Address {
    /// The null pointer.
    pub const NULL: Self = Self(0);

    /// Whether this is the null pointer.
    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    /// `None` for the null pointer.
    pub fn non_null(self) -> Option<Self> {
        (!self.is_null()).then_some(self)
    }

    /// The address `bytes` further on. It saturates, so a wild pointer stays unreadable.
    pub fn offset(self, bytes: usize) -> Self {
        Self(self.0.saturating_add(bytes as u64))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
