//! Gathering every rank's figures at `MPI_Finalize`: into one snapshot file, or a directory.

use std::error::Error;
use std::ffi::c_int;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use mpiscope_inspect::model::{HandleKind, Look, Observation, Process, Rank};
use mpiscope_inspect::recorder::switches::{LEAKS, PROFILE};
use mpiscope_inspect::recorder::{self, table};
use mpiscope_inspect::{Address, DataModel, ReadError, Target};
use mpiscope_report::snapshot::{Job, Snapshot};

use super::switch;
use crate::abi::abi;
use crate::mpi::{self, pmpi};
use crate::recorder::{registry, table_address};
use crate::trampoline::{Word, out};
use crate::{host, mpir};

/// Where the figures go, and how.
static PLAN: OnceLock<(Route, PathBuf)> = OnceLock::new();

#[derive(Clone, Copy)]
enum Route {
    /// Each rank writes its own. MPICH 4.0 over UCX's TCP hangs in `MPI_Finalize` after some
    /// patterns of messages, so it is safest to add none.
    Directory,
    /// To rank 0, over this copy of `MPI_COMM_WORLD`, on which no call of the program can be matched.
    Messages(Word),
}

/// Gets ready to gather, if that is wanted. All ranks call it together, as MPI starts.
pub fn prepare_gathering() {
    let Some(file) = switch(PROFILE).or_else(|| switch(LEAKS)) else {
        return;
    };
    let mut parent: Word = 0;
    // SAFETY: the signature is the standard's.
    unsafe { pmpi!(Comm_get_parent(out(&mut parent))) };
    if parent != abi().constants.comm_null {
        // A spawned job inherits the variables, but the file is its parent's.
        return;
    }
    let file = match file == "1" {
        true => format!("mpiscope-profile-{}.gz", std::process::id()).into(),
        false => PathBuf::from(file),
    };
    let route = match file.as_os_str().as_bytes() {
        [.., b'/'] => Some(Route::Directory),
        _ => copy_of_world().map(Route::Messages),
    };
    if let Some(route) = route {
        // The program may change its directory.
        PLAN.get_or_init(|| (route, std::path::absolute(&file).unwrap_or(file)));
    }
}

fn copy_of_world() -> Option<Word> {
    let mut communicator: Word = 0;
    // SAFETY: the signatures are the standard's.
    unsafe {
        pmpi!(Comm_dup(abi().constants.comm_world, out(&mut communicator)))?;
        // The name explains it to whoever lists the communicators.
        pmpi!(Comm_set_name(communicator, c"mpiscope profile".as_ptr()));
    }
    Some(communicator)
}

/// Gathers and writes the file. Nothing that goes wrong fails the job.
pub fn gather() {
    let Some((route, file)) = PLAN.get() else {
        return;
    };
    let complain = |error: Box<dyn Error>| {
        let _ = writeln!(
            io::stderr(),
            "mpiscope: cannot write {}: {error}",
            file.display()
        );
    };
    let record = registry().record;
    let job = Job {
        id: mpir::job_name(),
        size: record.world_size as u32,
        ..Default::default()
    };
    // A vector without room has address 1, which is `MPI_IN_PLACE`.
    let own = (own_part(&job).map_err(complain)).unwrap_or_else(|()| Vec::with_capacity(1));
    let Route::Messages(communicator) = *route else {
        return host::append(file, &own).unwrap_or_else(|error| complain(error.into()));
    };
    let parts = exchange(
        communicator,
        &own,
        if record.world_rank == 0 { job.size } else { 0 },
    );
    if record.world_rank == 0 {
        let parts = parts.ok_or_else(|| "the ranks' figures could not be gathered".into());
        parts
            .and_then(|parts| save(job, &parts, file))
            .unwrap_or_else(complain);
    }
}

/// This process, for the decoder that reads others.
struct Myself;

impl Target for Myself {
    fn data_model(&self) -> DataModel {
        DataModel::NATIVE
    }

    fn type_size(&self, _: &str) -> Option<usize> {
        None
    }

    fn member_offset(&self, _: &str, _: &str) -> Option<usize> {
        None
    }

    fn symbol(&self, name: &str) -> Option<Address> {
        (name == table::SYMBOL).then(table_address)
    }

    fn read(&self, address: Address, bytes: &mut [u8]) -> Result<(), ReadError> {
        // SAFETY: the decoder follows only the table's pointers, and no other thread is in MPI.
        unsafe {
            bytes
                .as_mut_ptr()
                .copy_from(address.0 as *const u8, bytes.len())
        };
        Ok(())
    }
}

/// A snapshot of this rank alone.
fn own_part(job: &Job) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut state = recorder::read(&Myself)?.ok_or("nothing was recorded")?;
    state.communicators.clear();
    let recording = state.recording.as_mut().ok_or("nothing was recorded")?;
    recording.others.clear();
    let leaks = recording
        .profile
        .iter_mut()
        .flat_map(|profile| profile.leaks.iter_mut().flatten());
    for leak in leaks.filter(|leak| leak.kind == HandleKind::Info) {
        leak.entries = mpi::info_entries(leak.handle.0);
    }
    let process = Process {
        host: host::name()?,
        pid: std::process::id(),
        program: std::env::current_exe()?.display().to_string(),
    };
    let rank = state.world_rank.ok_or("the rank is unknown")?;
    let look = Look {
        time_ms: SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as u64,
        paused_us: 0,
        stopped: false,
        io_bytes: None,
        threads: Vec::new(),
        mpi: Ok(state),
        objects: None,
    };
    let observation = Observation::Seen {
        earlier: None,
        latest: Box::new(look),
    };
    let rank = Rank {
        rank,
        process: Some(process),
        observation,
    };
    let mut bytes = Vec::new();
    Snapshot::new(job.clone(), vec![rank]).write(&mut bytes)?;
    Ok(bytes)
}

/// Sends `own` to rank 0, which is given the parts of all `senders` in a row.
fn exchange(mut communicator: Word, own: &[u8], senders: u32) -> Option<Vec<u8>> {
    let (byte, length) = (abi().byte, c_int::try_from(own.len()).unwrap_or(0));
    let mut lengths: Vec<c_int> = vec![0; senders as usize];
    // SAFETY: the signatures are the standard's, and each buffer has the size given with it.
    unsafe {
        pmpi!(Gather(
            &raw const length,
            4,
            byte,
            out(&mut lengths[..]),
            4,
            byte,
            0,
            communicator
        ))?;
        let mut total: i64 = lengths.iter().copied().map(i64::from).sum();
        pmpi!(Bcast(out(&mut total), 8, byte, 0, communicator))?;
        c_int::try_from(total).ok()?;
        let start =
            |next: &mut c_int, length: &c_int| Some(std::mem::replace(next, *next + length));
        let starts: Vec<c_int> = lengths.iter().scan(0, start).collect();
        let mut parts = vec![0; if senders > 0 { total as usize } else { 0 }];
        let (counts, starts) = (lengths.as_ptr(), starts.as_ptr());
        pmpi!(Gatherv(
            own.as_ptr(),
            length,
            byte,
            out(&mut parts[..]),
            counts,
            starts,
            byte,
            0,
            communicator
        ))?;
        pmpi!(Comm_free(out(&mut communicator)));
        Some(parts)
    }
}

fn save(job: Job, mut parts: &[u8], file: &Path) -> Result<(), Box<dyn Error>> {
    let mut ranks = Vec::new();
    while !parts.is_empty() {
        ranks.extend(Snapshot::read(&mut parts)?.into_ranks());
    }
    Ok(Snapshot::new(job, ranks).write(File::create(file)?)?)
}
