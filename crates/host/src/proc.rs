//! The files under `/proc`, as proc(5) describes them. Names in them need not be UTF-8.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

use mpiscope_inspect::model::Usage;

/// A process, or one of its threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Proc(pub u32);

/// The fields of `stat` that we use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stat {
    pub name: String,
    pub state: u8,
    pub parent: Proc,
    pub threads: u32,
    /// In clock ticks since boot. With the id, it tells a process from a later one.
    pub started: u64,
}

impl Stat {
    fn parse(text: &str) -> Option<Self> {
        // The name may itself hold spaces and parentheses.
        let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = rest.splitn(21, ' ').collect();
        Some(Self {
            name: name.to_owned(),
            state: *fields.first()?.as_bytes().first()?,
            parent: Proc(fields.get(1)?.parse().ok()?),
            threads: fields.get(17)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    }

    /// Whether this thread has ended, though the rest of its process may live.
    pub fn is_dead(&self) -> bool {
        matches!(self.state, b'Z' | b'X')
    }

    /// Whether the whole process has ended.
    pub fn has_exited(&self) -> bool {
        self.is_dead() && self.threads <= 1
    }
}

/// A range of addresses that shows part of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub offset: u64,
    /// As the process saw it, without the kernel's mark for a deleted file.
    pub path: PathBuf,
}

/// A line of `maps` that has a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MapsLine {
    pub mapping: Mapping,
    pub executable: bool,
    /// The device and the inode.
    pub file: (u64, u64),
}

impl MapsLine {
    fn parse(line: &[u8]) -> Option<Self> {
        let hex = |field: &[u8]| u64::from_str_radix(str::from_utf8(field).ok()?, 16).ok();
        let pair = |field: &[u8], separator| {
            let mut halves = field.split(|&byte| byte == separator);
            Some((hex(halves.next()?)?, hex(halves.next()?)?))
        };
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let (start, end) = pair(fields.next()?, b'-')?;
        let executable = fields.next()?.contains(&b'x');
        let offset = hex(fields.next()?)?;
        let (major, minor) = pair(fields.next()?, b':')?;
        let inode = str::from_utf8(fields.next()?).ok()?.parse().ok()?;
        let name = fields.next()?.trim_ascii_start();
        let path = undeleted(&with_newlines(name));
        (!name.is_empty()).then_some(Self {
            mapping: Mapping {
                start,
                end,
                offset,
                path,
            },
            executable,
            file: (major << 32 | minor, inode),
        })
    }
}

/// Undoes the only escape in `maps`. A name that truly holds `\012` is misread, and then not found.
fn with_newlines(mut name: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(name.len());
    while let Some(&first) = name.first() {
        let escape = name.strip_prefix(br"\012").map(|rest| (b'\n', rest));
        let (byte, rest) = escape.unwrap_or((first, &name[1..]));
        plain.push(byte);
        name = rest;
    }
    plain
}

/// A path from the kernel, without the mark that it adds to a deleted file's.
pub fn undeleted(path: &[u8]) -> PathBuf {
    OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).into()
}

impl Proc {
    /// Every process that we can see.
    pub fn all() -> Vec<Self> {
        numbered("/proc".into()).unwrap_or_default()
    }

    pub fn path(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    pub fn read(self, name: &str) -> io::Result<Vec<u8>> {
        // These files claim to be empty, which would make `fs::read` begin with tiny reads.
        let mut bytes = Vec::with_capacity(8192);
        let mut file = File::open(self.path(name))?.take(u64::MAX);
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn text(self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy_owned(self.read(name).ok()?))
    }

    pub fn stat(self) -> Option<Stat> {
        Stat::parse(&self.text("stat")?)
    }

    pub fn name(self) -> String {
        self.stat().map_or_default(|stat| stat.name)
    }

    pub fn has_exited(self) -> bool {
        self.stat().is_none_or(|stat| stat.has_exited())
    }

    /// The thread through which its memory and files show: not the main one, once that has ended.
    pub fn spokesman(self) -> Self {
        let is_alive = |thread: &Self| thread.stat().is_some_and(|stat| !stat.is_dead());
        let other = || self.threads().ok()?.into_iter().find(is_alive);
        Some(self).filter(is_alive).or_else(other).unwrap_or(self)
    }

    /// What it was started with, as `NAME=value` strings that each end with a zero byte.
    pub fn environment(self) -> io::Result<Vec<u8>> {
        self.spokesman().read("environ")
    }

    /// Whether it may be running, even where `hidepid` keeps it out of `/proc`.
    pub fn may_exist(self) -> bool {
        let probe =
            || nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.0.cast_signed()), None);
        self.stat().map_or_else(
            || probe() != Err(nix::errno::Errno::ESRCH),
            |stat| !stat.has_exited(),
        )
    }

    /// The first value on a line of `status`.
    pub fn status<T: FromStr>(self, key: &str) -> Option<T> {
        labelled(&self.text("status")?, key)
    }

    /// Whether it catches a signal that timers, children or its own I/O raise, with nobody's help.
    /// The handler could wake a sleeping thread, through `sem_post`.
    pub fn handles_its_own_events(self) -> bool {
        let caught = self.status::<String>("SigCgt");
        let caught = caught.and_then(|mask| u64::from_str_radix(&mask, 16).ok());
        let events = [
            libc::SIGALRM,
            libc::SIGVTALRM,
            libc::SIGPROF,
            libc::SIGIO,
            libc::SIGCHLD,
        ];
        let mut events = events
            .into_iter()
            .chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
        caught.is_none_or(|caught| events.any(|signal| caught >> (signal - 1) & 1 == 1))
    }

    pub fn executable(self) -> io::Result<PathBuf> {
        let path = self.spokesman().path("exe").read_link()?;
        Ok(undeleted(path.as_os_str().as_bytes()))
    }

    pub fn arguments(self) -> Vec<String> {
        let words = self.text("cmdline").unwrap_or_default();
        words.split_terminator('\0').map(str::to_owned).collect()
    }

    pub fn threads(self) -> io::Result<Vec<Self>> {
        numbered(self.path("task"))
    }

    /// Whether it runs a program with the same name as ours.
    pub fn is_like_us(self) -> bool {
        let name = |process: Self| Some(process.executable().ok()?.file_name()?.to_owned());
        name(self) == name(Self(std::process::id()))
    }

    /// What the scheduler has counted for this thread alone.
    pub fn usage(self) -> Option<Usage> {
        let text = self.text(&format!("task/{}/schedstat", self.0))?;
        let mut counts = text
            .split_whitespace()
            .map_while(|count| count.parse().ok());
        Some(Usage {
            cpu_ns: counts.next()?,
            sleeps: counts.nth(1)?,
        })
    }

    /// How many bytes its system calls have read and written.
    pub fn io_bytes(self) -> Option<u64> {
        let io = self.spokesman().text("io")?;
        labelled::<u64>(&io, "rchar")?.checked_add(labelled(&io, "wchar")?)
    }

    pub fn maps(self) -> io::Result<Vec<MapsLine>> {
        let text = self.spokesman().read("maps")?;
        let lines = text.split(|&byte| byte == b'\n');
        Ok(lines.filter_map(MapsLine::parse).collect())
    }
}

/// The first value on the line that begins with `key` and a colon.
fn labelled<T: FromStr>(text: &str, key: &str) -> Option<T> {
    let mut lines = text.lines();
    let values = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    values.split_whitespace().next()?.parse().ok()
}

fn numbered(directory: PathBuf) -> io::Result<Vec<Proc>> {
    let names = directory
        .read_dir()?
        .flatten()
        .map(|entry| entry.file_name());
    let ids = names.filter_map(|name| name.to_str()?.parse().ok());
    Ok(ids.map(Proc).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_imitate_the_fields_after_it() {
        let stat = Stat::parse("7 (a) Z 1 (b) S 5 7 7 0 -1 4 1 0 0 0 2 3 0 0 20 0 4 0 991 8 9");
        let stat = stat.unwrap();
        assert_eq!((&*stat.name, stat.state), ("a) Z 1 (b", b'S'));
        assert_eq!((stat.parent, stat.threads, stat.started), (Proc(5), 4, 991));
    }

    #[test]
    fn a_mapped_path_may_hold_spaces_and_any_bytes() {
        let line = MapsLine::parse(b"1000-3000 r-xp 00002000 fe:01 77   /a b/\xff\\012 (deleted)");
        let line = line.unwrap();
        assert_eq!(line.mapping.path.as_os_str().as_bytes(), b"/a b/\xff\n");
        assert_eq!((line.mapping.end, line.mapping.offset), (0x3000, 0x2000));
        assert_eq!((line.executable, line.file.1), (true, 77));
        assert_eq!(MapsLine::parse(b"1000-3000 rw-p 00000000 00:00 0 "), None);
    }
}
