//! Which binary interface the MPI has, and the values that its `mpi.h` would have supplied.

use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;
use std::sync::LazyLock;

use mpiscope_inspect::recorder::table::{Constants, ObjectKind, ThreadLevel};

use crate::library;
use crate::shared::Shared;
use crate::trampoline::{Word, out};

/// The three interfaces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// Open MPI's, whose handles are addresses.
    OpenMpi,
    /// MPICH's, whose handles are `int`s.
    Mpich,
    /// The one that MPI 5 standardised.
    Standard,
}

/// A binary interface.
pub struct Abi {
    /// Which one.
    pub family: Family,
    /// The values that the table's reader needs too.
    pub constants: Constants,
    /// The bits of a word that hold a handle.
    pub handle_mask: Word,
    /// The size of `MPI_Status`.
    pub status_size: usize,
    /// The offset of `MPI_SOURCE` in it. `MPI_TAG` follows.
    pub status_source: usize,
    /// `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`.
    pub status_ignore: Word,
    /// `MPI_IN_PLACE`.
    pub in_place: Word,
    /// `MPI_DATATYPE_NULL`.
    pub datatype_null: Word,
    /// `MPI_BYTE`.
    pub byte: Word,
    /// `MPI_CART` and `MPI_GRAPH`.
    pub topologies: [c_int; 2],
    /// Open MPI's predefined objects that a constructor may return.
    predefined: Vec<Word>,
}

static ABI: Shared<MaybeUninit<Abi>> = Shared::new(MaybeUninit::uninit());

/// The MPI's interface, or `None` if it is not one that we know. Legal before `MPI_Init`.
pub fn detect() -> Option<&'static Abi> {
    static KNOWN: LazyLock<bool> = LazyLock::new(|| {
        let found = standard().or_else(open_mpi).or_else(mpich);
        // SAFETY: nothing reads it before this has finished.
        found
            .map(|found| unsafe { (*ABI.get()).write(found) })
            .is_some()
    });
    KNOWN.then(abi)
}

/// The interface, for code that runs only if [`detect`] has found one.
#[inline(always)]
pub fn abi() -> &'static Abi {
    // SAFETY: with an unknown interface, no handler that records is ever run.
    unsafe { (*ABI.get()).assume_init_ref() }
}

fn standard() -> Option<Abi> {
    // MPICH's own interface has this function too, and answers -1.
    let (mut major, mut minor): (c_int, c_int) = (-1, -1);
    // SAFETY: the function takes two pointers to `int`.
    unsafe { library::call(c"PMPI_Abi_get_version", &[out(&mut major), out(&mut minor)]) };
    (major == 1).then(|| Abi {
        family: Family::Standard,
        constants: Constants {
            any_source: -1,
            any_tag: -2,
            proc_null: -3,
            comm_world: 0x101,
            comm_self: 0x102,
            comm_null: 0x100,
            request_null: 0x180,
            finished_mask: 0,
            finished_value: 1,
        },
        handle_mask: Word::MAX,
        status_size: 32,
        status_source: 0,
        status_ignore: 0,
        in_place: 1,
        datatype_null: 0x200,
        byte: 0x247,
        topologies: [211, 212],
        predefined: Vec::new(),
    })
}

fn open_mpi() -> Option<Abi> {
    const PREDEFINED: [&CStr; 8] = [
        c"ompi_mpi_comm_null",
        c"ompi_mpi_group_empty",
        c"ompi_mpi_group_null",
        c"ompi_mpi_info_null",
        c"ompi_mpi_errhandler_null",
        c"ompi_mpi_errors_abort",
        c"ompi_mpi_errors_are_fatal",
        c"ompi_mpi_errors_return",
    ];
    Some(Abi {
        family: Family::OpenMpi,
        constants: Constants {
            any_source: -1,
            any_tag: -1,
            proc_null: -2,
            comm_world: library::variable(c"ompi_mpi_comm_world")?,
            comm_self: library::variable(c"ompi_mpi_comm_self")?,
            comm_null: library::variable(c"ompi_mpi_comm_null")?,
            request_null: library::variable(c"ompi_request_null")?,
            finished_mask: Word::MAX,
            finished_value: library::variable(c"ompi_request_empty").unwrap_or(0),
        },
        handle_mask: Word::MAX,
        status_size: 24,
        status_source: 0,
        status_ignore: 0,
        in_place: 1,
        datatype_null: library::variable(c"ompi_mpi_datatype_null")?,
        byte: library::variable(c"ompi_mpi_byte")?,
        topologies: [1, 2],
        predefined: PREDEFINED
            .into_iter()
            .filter_map(library::variable)
            .collect(),
    })
}

fn mpich() -> Option<Abi> {
    // `MPI_COMM_DUP_FN` expands to this, so every library of the family exports it.
    library::function(c"MPIR_Dup_fn")?;
    Some(Abi {
        family: Family::Mpich,
        constants: Constants {
            any_source: -2,
            any_tag: -1,
            proc_null: -1,
            comm_world: 0x4400_0000,
            comm_self: 0x4400_0001,
            comm_null: 0x0400_0000,
            request_null: 0x2c00_0000,
            finished_mask: 0xc000_0000,
            finished_value: 0x4000_0000,
        },
        handle_mask: u32::MAX.into(),
        status_size: 20,
        status_source: 8,
        status_ignore: 1,
        in_place: Word::MAX,
        datatype_null: 0x0c00_0000,
        byte: 0x4c00_010d,
        topologies: [2, 1],
        predefined: Vec::new(),
    })
}

impl Abi {
    /// The handle at `index` in the array at `address`.
    ///
    /// # Safety
    /// The array is that long, and does not hold files.
    #[inline(always)]
    pub unsafe fn handle_at(&self, address: Word, index: usize) -> Word {
        // SAFETY: the caller vouches for the array.
        unsafe {
            match self.family {
                Family::Mpich => (address as *const u32).add(index).read().into(),
                _ => (address as *const Word).add(index).read(),
            }
        }
    }

    /// Where the handle at `index` is, in the array at `address`.
    #[inline(always)]
    pub fn handle_place(&self, address: Word, index: usize) -> Word {
        address + index as Word * Word::from(self.handle_mask.count_ones() / 8)
    }

    /// The handle of this kind at `address`.
    ///
    /// # Safety
    /// There is one.
    pub unsafe fn object_at(&self, kind: ObjectKind, address: Word) -> Word {
        // SAFETY: the caller vouches for the address. `MPI_File` is a pointer in every interface.
        unsafe {
            match kind {
                ObjectKind::File => (address as *const Word).read(),
                _ => self.handle_at(address, 0),
            }
        }
    }

    /// Whether the handle is null or predefined, and so need not be freed.
    pub fn is_predefined(&self, kind: ObjectKind, handle: Word) -> bool {
        match self.family {
            _ if kind == ObjectKind::File => false,
            Family::OpenMpi => self.predefined.contains(&handle),
            // MPICH 5 has built-in groups for its built-in communicators, after `MPI_GROUP_EMPTY`.
            Family::Mpich if kind == ObjectKind::Group => handle <= 0x4800_0000,
            Family::Mpich => handle >> 31 == 0,
            Family::Standard => handle < 0x1000,
        }
    }

    /// False if asking about the handle would surely raise an error, and on the wrong communicator.
    pub fn may_be_datatype(&self, handle: Word) -> bool {
        handle != self.datatype_null
            && match self.family {
                Family::Mpich => handle >> 30 != 0 && handle >> 26 & 0xf == 3,
                Family::Standard if handle < 0x1000 => (0x200..0x400).contains(&handle),
                _ => handle != 0,
            }
    }

    /// What a value such as `MPI_THREAD_FUNNELED` means.
    pub fn thread_level(&self, value: c_int) -> ThreadLevel {
        match (self.family, value) {
            (_, 0) => ThreadLevel::Single,
            (Family::Standard, 1024) | (Family::OpenMpi | Family::Mpich, 1) => {
                ThreadLevel::Funneled
            }
            (Family::Standard, 2048) | (Family::OpenMpi | Family::Mpich, 2) => {
                ThreadLevel::Serialized
            }
            _ => ThreadLevel::Multiple,
        }
    }
}
