//! Asking Open MPI 5's launcher for its ranks, through the PMIx tool interface.
//!
//! A careless client crashes the launcher: prterun does not survive one that vanishes while it is
//! stopped, and orterun does not survive the connection. So we ask only a prterun that is running,
//! and from a process of its own that is left to finish.

use std::ffi::{CStr, CString, OsString, c_char, c_int, c_void};
use std::io::{self, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{ptr, slice};

use libloading::Library;
use mpiscope_inspect::claim::Environment;
use mpiscope_inspect::model::Process;

use super::LauncherKind;
use crate::job::age;
use crate::proc::Proc;

/// The hidden subcommand that calls [`print_pmix_table`].
pub const PMIX_SUBCOMMAND: &str = "pmix-table";

/// A launcher is left alone until it is this old: before, it has no table to give.
const START_UP: Duration = Duration::from_secs(1);

/// The table of a prterun's first job, by rank.
pub(super) fn table(launcher: Proc, patience: Duration) -> Result<Vec<Process>, String> {
    std::thread::sleep(START_UP.saturating_sub(age(launcher).unwrap_or(START_UP)));
    may_ask(launcher)?;
    let mut client = Command::new("/proc/self/exe");
    client.args([PMIX_SUBCOMMAND, &launcher.0.to_string()]);
    // The launcher announces itself under its own temporary directory.
    let environment = launcher.read("environ").unwrap_or_default();
    client.env_clear();
    for name in [
        "TMPDIR",
        "TEMP",
        "TMP",
        "HOME",
        "LD_LIBRARY_PATH",
        "PMIX_INSTALL_PREFIX",
    ] {
        client.envs(
            Environment(&environment)
                .get(name)
                .map(|value| (name, value)),
        );
    }
    client
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    // SAFETY: `setsid` is one system call. It keeps Ctrl-C and a hang-up from the client.
    unsafe { client.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
    let mut client = client.spawn().map_err(|error| error.to_string())?;

    let (sender, answer) = mpsc::channel();
    std::thread::spawn(move || {
        let output = client.stdout.take().map(BufReader::new);
        let mut values = output.map(|it| serde_json::Deserializer::from_reader(it).into_iter());
        let _ = sender.send(values.as_mut().and_then(|values| values.next()?.ok()));
        client.wait()
    });
    match answer.recv_timeout(patience) {
        Ok(Some(answer)) => answer,
        Ok(None) => Err("its PMIx library failed".into()),
        Err(_) => Err("it did not answer in time".into()),
    }
}

fn may_ask(launcher: Proc) -> Result<(), String> {
    let obstacle = if launcher.status("Uid") != Some(nix::unistd::geteuid().as_raw()) {
        // We would be running a library that its owner chose.
        "it belongs to another user"
    } else if LauncherKind::of(launcher) != Some(LauncherKind::Prterun) {
        "it is not prterun"
    } else if launcher.status("TracerPid") != Some(0) {
        "a debugger is attached to it"
    } else if launcher
        .stat()
        .is_none_or(|stat| !b"RSD".contains(&stat.state))
    {
        "it is stopped"
    } else {
        return Ok(());
    };
    Err(obstacle.into())
}

/// The body of the client process: prints the table, or why there is none, as JSON.
pub fn print_pmix_table(launcher: u32) -> io::Result<()> {
    let answer = may_ask(Proc(launcher)).and_then(|()| ask(Proc(launcher)));
    let mut output = io::stdout().lock();
    serde_json::to_writer(&mut output, &answer)?;
    output.flush()
}

fn ask(launcher: Proc) -> Result<Vec<Process>, String> {
    let maps = launcher.maps().map_err(|error| error.to_string())?;
    let is_pmix = |path: &PathBuf| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"libpmix.so.2"))
    };
    let library = maps.into_iter().map(|line| line.mapping.path).find(is_pmix);
    let client = Client::connect(library.ok_or("it has no PMIx library")?.into(), launcher)?;

    let namespaces = client
        .query(c"pmix.qry.ns", None)?
        .text()
        .unwrap_or_default();
    // Every tool that ever connected is listed too. The launcher's own job is number 1.
    let namespace = namespaces.split(',').find(|name| name.ends_with("@1"));
    let namespace = CString::new(namespace.ok_or("it runs no job")?).unwrap_or_default();
    let qualifier = Info::new(c"pmix.nspace", STRING, namespace.as_ptr() as usize);
    let table = client.query(c"pmix.qry.ptable", Some(&qualifier))?;
    table
        .processes()
        .ok_or_else(|| "its table of processes is incomplete".into())
}

const STRING: u16 = 3;
const PID: u16 = 5;
const PROCESS_INFO: u16 = 38;
const DATA_ARRAY: u16 = 39;

/// `pmix_proc_t`.
#[repr(C)]
struct ProcessName {
    namespace: [u8; 256],
    rank: u32,
}

/// `pmix_info_t`, with its `pmix_value_t` written out.
#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

#[repr(C)]
struct Value {
    kind: u16,
    data: [usize; 3],
}

/// `pmix_query_t`.
#[repr(C)]
struct Query {
    keys: *const *const c_char,
    qualifiers: *const Info,
    count: usize,
}

/// `pmix_data_array_t`.
#[repr(C)]
struct DataArray {
    kind: u16,
    count: usize,
    elements: *const ProcessInfo,
}

/// `pmix_proc_info_t`.
#[repr(C)]
struct ProcessInfo {
    name: ProcessName,
    host: *const c_char,
    program: *const c_char,
    pid: c_int,
    exit_code: c_int,
    state: u8,
}

impl Info {
    fn new(name: &CStr, kind: u16, data: usize) -> Self {
        let mut key = [0; 512];
        key[..name.count_bytes()].copy_from_slice(name.to_bytes());
        let value = Value {
            kind,
            data: [data, 0, 0],
        };
        Self {
            key,
            flags: 0,
            value,
        }
    }
}

/// A value that the library returned. It is never freed.
struct Answer(&'static Value);

impl Answer {
    fn text(&self) -> Option<String> {
        // SAFETY: a value of this kind holds a string or null.
        (self.0.kind == STRING).then(|| unsafe { text(self.0.data[0] as _) })?
    }

    fn processes(&self) -> Option<Vec<Process>> {
        let array = (self.0.kind == DATA_ARRAY).then_some(self.0.data[0] as *const DataArray)?;
        // SAFETY: a value of this kind holds an array or null.
        let array = unsafe { array.as_ref() }?;
        let array = (array.kind == PROCESS_INFO && !array.elements.is_null()).then_some(array)?;
        // SAFETY: the array says what and how many its elements are.
        let mut entries =
            Vec::from_iter(unsafe { slice::from_raw_parts(array.elements, array.count) });
        entries.sort_by_key(|entry| entry.name.rank);
        let process = |(rank, entry): (u32, &ProcessInfo)| {
            // SAFETY: both are strings or null.
            let (host, program) = unsafe { (text(entry.host)?, text(entry.program)) };
            (entry.name.rank == rank).then(|| Process {
                host,
                pid: entry.pid.cast_unsigned(),
                program: program.unwrap_or_default(),
            })
        };
        (0..).zip(entries).map(process).collect()
    }
}

/// # Safety
/// `pointer` is null or points to a C string.
unsafe fn text(pointer: *const c_char) -> Option<String> {
    // SAFETY: the caller vouches for it.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })?;
    Some(text.to_string_lossy().into_owned())
}

/// A connection to the launcher, which is closed in good order on drop.
struct Client {
    query: unsafe extern "C" fn(*const Query, usize, *mut *const Info, *mut usize) -> c_int,
    finalize: unsafe extern "C" fn() -> c_int,
}

impl Client {
    fn connect(library: OsString, launcher: Proc) -> Result<Self, String> {
        type Init = unsafe extern "C" fn(*mut c_void, *const Info, usize) -> c_int;
        let load = || -> Result<_, libloading::Error> {
            // SAFETY: this is the launcher's own PMIx, whose functions have these types. The
            // library is never unloaded.
            unsafe {
                let library = Box::leak(Box::new(Library::new(library)?));
                let init: Init = *library.get(c"PMIx_tool_init")?;
                let query = *library.get(c"PMIx_Query_info")?;
                Ok((init, query, *library.get(c"PMIx_tool_finalize")?))
            }
        };
        let (init, query, finalize) = load().map_err(|error| error.to_string())?;
        let mut own_name = ProcessName {
            namespace: [0; _],
            rank: 0,
        };
        // The pid is the first four bytes of the value's union, on either byte order.
        let mut pid = [0; size_of::<usize>()];
        pid[..4].copy_from_slice(&launcher.0.to_ne_bytes());
        let server = Info::new(c"pmix.srvr.pidinfo", PID, usize::from_ne_bytes(pid));
        // SAFETY: the name is writable, and there is one `Info`.
        match unsafe { init((&raw mut own_name).cast(), &server, 1) } {
            0 => Ok(Self { query, finalize }),
            status => Err(format!("connecting to it gave PMIx error {status}")),
        }
    }

    fn query(&self, key: &CStr, qualifier: Option<&Info>) -> Result<Answer, String> {
        let keys = [key.as_ptr(), ptr::null()];
        let query = Query {
            keys: keys.as_ptr(),
            qualifiers: qualifier.map_or(ptr::null(), ptr::from_ref),
            count: qualifier.iter().len(),
        };
        let (mut results, mut count) = (ptr::null(), 0);
        // SAFETY: the query is complete, and both results are writable.
        let status = unsafe { (self.query)(&query, 1, &mut results, &mut count) };
        if status != 0 || count == 0 || results.is_null() {
            return Err(format!("asking it gave PMIx error {status}"));
        }
        // SAFETY: the pointer leads to `count` results.
        Ok(Answer(unsafe { &(*results).value }))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // SAFETY: the connection is open, and nothing uses it afterwards.
        unsafe { (self.finalize)() };
    }
}
