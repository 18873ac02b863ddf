//! The local questions that the recorder puts to the real MPI.
//!
//! Handles given here are ones that the program has passed to MPI, or that MPI has returned.

use std::ffi::{CStr, c_int};

use mpiscope_inspect::model::{Group, Member};
use mpiscope_inspect::recorder::table::ObjectName;

use crate::abi::{Family, abi};
use crate::library;
use crate::trampoline::{Word, out};

/// Calls `PMPI_$name`, and gives `Some(())` if it exists and succeeds. Needs an `unsafe` block.
macro_rules! pmpi {
    ($name:ident($($argument:expr),*)) => {{
        static REAL: $crate::library::Real =
            $crate::library::Real::new($crate::function::symbol!("PMPI_", $name));
        (REAL.call(&[$($argument as $crate::trampoline::Word),*]) == Some(0)).then_some(())
    }};
}
pub(crate) use pmpi;

/// The result of a function that takes the given arguments and then a place for one.
macro_rules! ask {
    ($name:ident($($argument:expr),*) -> $type:ty) => {{
        let mut answer: $type = 0;
        // SAFETY: the signature is the standard's, and the handles are the MPI's own.
        unsafe { pmpi!($name($($argument,)* out(&mut answer))) }.map(|()| answer)
    }};
}

/// Longer than `MPI_MAX_OBJECT_NAME` and `MPI_MAX_INFO_KEY` in every interface.
const NAME_CAPACITY: usize = 512;
const UNDEFINED: c_int = -32766;

fn until_nul(buffer: &[u8]) -> &[u8] {
    CStr::from_bytes_until_nul(buffer).map_or(buffer, CStr::to_bytes)
}

/// The library and its release, such as `MPICH 4.3.2`.
pub fn library() -> String {
    let mut text = vec![0; 8192];
    ask!(Get_library_version(out(&mut text[..])) -> c_int);
    let text = String::from_utf8_lossy(until_nul(&text));
    let first = text.split([',', '\n']).next().unwrap_or_default();
    let first = first.replace("Version:", "").replace("MPI v", "MPI ");
    first.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The thread level granted, as the interface numbers it.
pub fn thread_level() -> Option<c_int> {
    ask!(Query_thread() -> c_int)
}

/// A datatype's size and name.
pub fn datatype(handle: Word) -> Option<(u64, ObjectName)> {
    if !abi().may_be_datatype(handle) {
        return None;
    }
    let size = ask!(Type_size_x(handle) -> i64)?.try_into().ok()?;
    let mut name = [0; NAME_CAPACITY];
    ask!(Type_get_name(handle, out(&mut name)) -> c_int)?;
    Some((size, ObjectName::new(until_nul(&name))))
}

/// How many datatypes this one was made from: none, if it is predefined.
pub fn datatypes_within(handle: Word) -> usize {
    // The older function, whose counts fill half of these words, fails on a type with large counts.
    let mut counts = [0_u64; 4];
    let [integers, addresses, large, datatypes] = counts.each_mut().map(out);
    ask!(Type_get_envelope_c(handle, integers, addresses, large, datatypes) -> c_int)
        .or_else(|| ask!(Type_get_envelope(handle, integers, addresses, datatypes) -> c_int));
    counts[3] as usize
}

/// The C handle of an error handler that Fortran knows by this number.
pub fn error_handler_from_fortran(number: c_int) -> Option<Word> {
    if abi().family == Family::Mpich {
        return Some(number.cast_unsigned().into());
    }
    let address = library::function(c"PMPI_Errhandler_f2c")?;
    // SAFETY: the signature is the standard's, and these interfaces' handles are pointers.
    Some(unsafe {
        std::mem::transmute::<Word, extern "C" fn(c_int) -> Word>(address)
    }(number))
}

/// A communicator's name.
pub fn communicator_name(handle: Word) -> ObjectName {
    let mut name = [0; NAME_CAPACITY];
    ask!(Comm_get_name(handle, out(&mut name)) -> c_int);
    ObjectName::new(until_nul(&name))
}

/// Whether the status at `address` is that of a cancelled operation.
pub fn cancelled(address: Word) -> bool {
    ask!(Test_cancelled(address) -> c_int).is_some_and(|flag| flag != 0)
}

/// How many neighbours this process sends to, in a communicator that has a topology.
pub fn neighbours(handle: Word, rank: u64) -> Option<c_int> {
    let [cartesian, graph] = abi().topologies;
    match ask!(Topo_test(handle) -> c_int)? {
        UNDEFINED => None,
        kind if kind == cartesian => Some(2 * ask!(Cartdim_get(handle) -> c_int)?),
        kind if kind == graph => ask!(Graph_neighbors_count(handle, rank) -> c_int),
        _ => {
            let (mut sources, mut destinations): (c_int, c_int) = (0, 0);
            let degrees = (out(&mut sources), out(&mut destinations));
            ask!(Dist_graph_neighbors_count(handle, degrees.0, degrees.1) -> c_int)?;
            Some(destinations)
        }
    }
}

/// An info object's keys and values.
pub fn info_entries(handle: Word) -> Option<Vec<(String, String)>> {
    let entry = |index: c_int| {
        let mut key = [0; NAME_CAPACITY];
        // SAFETY: the buffer is longer than any key.
        unsafe { pmpi!(Info_get_nthkey(handle, index, out(&mut key))) }?;
        let mut length: c_int = 0;
        ask!(Info_get_valuelen(handle, key.as_ptr(), out(&mut length)) -> c_int)?;
        let mut value = vec![0; usize::try_from(length).ok()? + 2];
        ask!(Info_get(handle, key.as_ptr(), length + 1, out(&mut value[..])) -> c_int)?;
        let text = |bytes| String::from_utf8_lossy(until_nul(bytes)).into_owned();
        Some((text(&key), text(&value)))
    };
    (0..ask!(Info_get_nkeys(handle) -> c_int)?)
        .map(entry)
        .collect()
}

/// A group that the recorder has asked for, and frees.
pub struct OwnedGroup(Word);

impl Drop for OwnedGroup {
    fn drop(&mut self) {
        // SAFETY: it takes a pointer to a group.
        unsafe { pmpi!(Group_free(out(&mut self.0))) };
    }
}

impl OwnedGroup {
    /// A communicator's local group.
    pub fn of(communicator: Word) -> Option<Self> {
        ask!(Comm_group(communicator) -> Word).map(Self)
    }

    /// An intercommunicator's remote group.
    pub fn remote_of(communicator: Word) -> Option<Self> {
        (ask!(Comm_test_inter(communicator) -> c_int)? != 0).then_some(())?;
        ask!(Comm_remote_group(communicator) -> Word).map(Self)
    }

    /// The whole job, as a session sees it.
    pub fn world_of(session: Word) -> Option<Self> {
        ask!(Group_from_session_pset(session, c"mpi://WORLD".as_ptr()) -> Word).map(Self)
    }

    /// This process's rank in it, and its size.
    pub fn place(&self) -> Option<(u32, u32)> {
        let rank = ask!(Group_rank(self.0) -> c_int)?;
        Some((rank.try_into().ok()?, self.size()?.try_into().ok()?))
    }

    fn size(&self) -> Option<c_int> {
        ask!(Group_size(self.0) -> c_int)
    }

    /// Its members, by their ranks in `world`.
    pub fn members(&self, world: &Self) -> Option<Group> {
        let size = self.size()?;
        let ranks: Vec<c_int> = (0..size).collect();
        let mut translated = ranks.clone();
        if !std::ptr::eq(self, world) {
            let (from, to) = (ranks.as_ptr(), out(&mut translated[..]));
            // SAFETY: both arrays have `size` elements.
            unsafe { pmpi!(Group_translate_ranks(self.0, size, from, world.0, to)) }?;
        }
        let member = |(own, in_world): (c_int, c_int)| Member {
            foreign_job: (in_world < 0).then_some(0),
            rank: if in_world < 0 { own } else { in_world }.cast_unsigned(),
        };
        Some(ranks.into_iter().zip(translated).map(member).collect())
    }
}

/// Has `callback` run when `MPI_Finalize` deletes the communicator's attributes.
///
/// They are deleted newest first, so it runs after those that the program sets later.
pub fn on_finalize(communicator: Word, callback: extern "C" fn() -> c_int) -> Option<()> {
    extern "C" fn never_copy(
        _: Word,
        _: Word,
        _: Word,
        _: Word,
        _: Word,
        copy: &mut c_int,
    ) -> c_int {
        *copy = 0;
        0
    }
    let copy = never_copy as *const ();
    let mut key = ask_keyval(copy as Word, callback as *const () as Word)?;
    // SAFETY: the signatures are the standard's. The attribute keeps the key alive.
    unsafe {
        pmpi!(Comm_set_attr(communicator, key, 0))?;
        pmpi!(Comm_free_keyval(out(&mut key)))
    }
}

fn ask_keyval(copy: Word, delete: Word) -> Option<c_int> {
    let mut key: c_int = 0;
    // SAFETY: the callbacks ignore the arguments that they do not declare.
    unsafe { pmpi!(Comm_create_keyval(copy, delete, out(&mut key), 0)) }.map(|()| key)
}
