//! Core files, written by the kernel or by gcore.

mod notes;

use std::fmt;
use std::io;
use std::mem::offset_of;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use object::elf::{ELFMAG, EM_X86_64, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};

use crate::Wanted;
use crate::binary::elf::{self, ENDIAN, Elf};
use crate::binary::{Binary, Identity, Origin, owner};
use crate::look::{Capture, Reader};
use crate::proc::Mapping;
use crate::space::{AddressSpace, Module, Source, copy_from_memory};
use notes::Notes;

/// More than a program's arguments and environment can take up.
const MAX_ENVIRONMENT: u64 = 64 << 20;

/// Why a file cannot serve as a rank's core.
#[derive(Debug, thiserror::Error)]
pub enum CoreProblem {
    /// It cannot be opened.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is something else.
    #[error("not a core file\nhelp: give core files, or snapshots, but nothing else beside them")]
    NotACore,
    /// It is from another kind of machine.
    #[error(
        "not the core of an x86-64 process, the only kind that mpiscope reads\n\
         help: load it in a debugger with mpiscope's plugins instead"
    )]
    Processor,
    /// Its end is missing.
    #[error(
        "the core is truncated, at {0} bytes\n\
         help: check `ulimit -c` and the disk's free space; leave it out to read the other ranks"
    )]
    Truncated(usize),
    /// It lacks the notes that say what its memory is.
    #[error(
        "the core lists no threads or no libraries\n\
         help: it is damaged, or /proc/PID/coredump_filter lacked the default bits 0x33"
    )]
    Incomplete,
    /// Its process was no rank.
    #[error("the core of {0}, which is not an MPI process\nhelp: leave it out")]
    NotMpi(String),
    /// Its process was in another job than the others.
    #[error("the core is of another job than {0}\nhelp: give the cores of one job at a time")]
    OtherJob(PathBuf),
    /// Another core is of the same rank.
    #[error("the core is of rank {0}, and so is {1}\nhelp: give one core for each rank")]
    SameRank(u32, PathBuf),
}

/// An open core file.
#[derive(Clone)]
pub struct Core(Arc<Contents>);

struct Contents {
    path: PathBuf,
    sysroot: PathBuf,
    written: SystemTime,
    file: memmap2::Mmap,
    /// Each range of addresses that was dumped, in order, and where it is in the file.
    segments: Vec<(Range<u64>, usize)>,
    notes: Notes,
}

impl Core {
    pub(crate) fn open(path: &Path, sysroot: Option<&Path>) -> Result<Self, CoreProblem> {
        let file = elf::map(path)?;
        let core = check(&file)?;
        let segments = core.segments_of(PT_LOAD).map(|segment| {
            let (start, (offset, size)) = (segment.p_vaddr(ENDIAN), segment.file_range(ENDIAN));
            (start..start.saturating_add(size), offset as usize)
        });
        let mut segments: Vec<_> = segments.filter(|(range, _)| !range.is_empty()).collect();
        segments.sort_by_key(|(range, _)| range.start);
        let core = Self(Arc::new(Contents {
            path: path.to_owned(),
            sysroot: sysroot.unwrap_or("/".as_ref()).to_owned(),
            written: path.metadata()?.modified()?,
            notes: Notes::parse(core),
            segments,
            file,
        }));
        if core.0.notes.threads.is_empty() || core.program().is_none() {
            return Err(CoreProblem::Incomplete);
        }
        Ok(core)
    }

    /// Where the file is.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub(crate) fn sysroot(&self) -> &Path {
        &self.0.sysroot
    }

    pub(crate) fn pid(&self) -> u32 {
        self.0.notes.pid
    }

    pub(crate) fn program(&self) -> Option<PathBuf> {
        let entry = self.0.notes.auxiliary(libc::AT_ENTRY)?;
        Some(self.space().module_at(entry)?.path.clone())
    }

    /// The arguments and the environment, which the kernel puts between these two strings.
    pub(crate) fn environment(&self) -> Option<Vec<u8>> {
        let start = self.0.notes.auxiliary(libc::AT_PLATFORM)?;
        let length = self
            .0
            .notes
            .auxiliary(libc::AT_EXECFN)?
            .checked_sub(start)?;
        let mut strings = vec![0; length.min(MAX_ENVIRONMENT) as usize];
        self.0.read(start, &mut strings).map(|()| strings)
    }

    pub(crate) fn space(&self) -> AddressSpace {
        let contents = &self.0;
        let is_elf = |mapping: &Mapping| {
            let bytes = contents.at(mapping.start);
            mapping.offset == 0 && bytes.is_some_and(|bytes| bytes.starts_with(&ELFMAG))
        };
        let vdso = contents
            .notes
            .auxiliary(libc::AT_SYSINFO_EHDR)
            .and_then(|start| {
                Some(Mapping {
                    start,
                    end: start.checked_add(contents.at(start)?.len() as u64)?,
                    offset: 0,
                    path: owner::VDSO.into(),
                })
            });
        let lists = [&contents.notes.files[..], vdso.as_slice()];
        let modules = lists.map(|list| Module::all(list, |run| run.iter().any(is_elf)));
        AddressSpace::new(contents.clone(), modules.into_iter().flatten().collect())
    }

    pub(crate) fn capture(&self, wanted: Wanted) -> Capture {
        let threads = wanted.stacks.then_some(&self.0.notes.threads[..]);
        Reader::new(&self.space(), wanted).capture(threads.unwrap_or_default(), self.0.written)
    }
}

impl fmt::Debug for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().fmt(f)
    }
}

/// Makes sure that a file is a whole core of our own kind.
fn check(file: &[u8]) -> Result<Elf<'_>, CoreProblem> {
    let truncated = || CoreProblem::Truncated(file.len());
    if !file.starts_with(&ELFMAG) {
        return Err(CoreProblem::NotACore);
    }
    if file.len() < size_of::<elf::Header>() {
        return Err(truncated());
    }
    // The type lies at one place in files of either width, and `ET_CORE` is 4 in either byte order.
    if !matches!(
        file[offset_of!(elf::Header, e_type)..],
        [4, 0, ..] | [0, 4, ..]
    ) {
        return Err(CoreProblem::NotACore);
    }
    let header = elf::Header::parse(file)
        .ok()
        .filter(|header| header.endian().is_ok());
    let header = header.ok_or(CoreProblem::Processor)?;
    if header.e_machine(ENDIAN) != EM_X86_64 {
        return Err(CoreProblem::Processor);
    }
    let is_whole = |core: &Elf<'_>| core.segments.iter().all(|s| s.data(ENDIAN, file).is_ok());
    Elf::parse(file).filter(is_whole).ok_or_else(truncated)
}

impl Contents {
    /// The dumped bytes from `address` to the end of its segment.
    fn at(&self, address: u64) -> Option<&[u8]> {
        let after = self
            .segments
            .partition_point(|(range, _)| range.start <= address);
        let (range, offset) = &self.segments[after.checked_sub(1)?];
        let bytes = self
            .file
            .get(*offset..)?
            .get(..(range.end - range.start) as usize)?;
        bytes
            .get((address - range.start) as usize..)
            .filter(|rest| !rest.is_empty())
    }
}

impl Source for Contents {
    fn read(&self, mut address: u64, mut bytes: &mut [u8]) -> Option<()> {
        while !bytes.is_empty() {
            let dumped = self.at(address)?;
            let (filled, rest) = bytes.split_at_mut(dumped.len().min(bytes.len()));
            filled.copy_from_slice(&dumped[..filled.len()]);
            (address, bytes) = (address + filled.len() as u64, rest);
        }
        Some(())
    }

    fn open(&self, module: &Module) -> Result<&'static Binary, String> {
        let damaged = || format!("the core's record of {} is damaged", module.name());
        let page = self.first_page(module).ok_or_else(damaged)?;
        let loaded = Elf::parse(&page).ok_or_else(damaged)?;
        Binary::shared(Identity::FirstPage(page.clone()), || {
            let origin = |root: &Path| Origin {
                root: root.to_owned(),
                path: module.path.clone(),
            };
            let origins = [origin(&self.sysroot), origin("/".as_ref())];
            let on_disk = origins.iter().find_map(|origin| {
                let path = origin.reach(&module.path);
                let elf = Elf::open_if(&path, |file| loaded.is_same_build(file))?;
                Some(Binary::new(elf, origin.clone(), 0))
            });
            let [origin, _] = origins;
            let sought = origin.reach(&module.path);
            on_disk.or_else(|| copy_from_memory(self, module, origin)).ok_or_else(|| {
                let problem = if sought.exists() { "is not the build that the core used" } else { "is missing" };
                format!(
                    "{} {problem}\nhelp: copy the job's files under a directory, and name that with --sysroot",
                    sought.display()
                )
            })
        })
    }
}
