//! An ELF file as the loader sees it. Nothing here needs section headers, which a copy taken from a
//! process's memory does not have.

use std::fs::File;
use std::io;
use std::path::Path;

use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{NativeEndian, Object, ObjectSection};

/// The byte order of every file that we read.
pub const ENDIAN: NativeEndian = NativeEndian;

pub type Header = FileHeader64<NativeEndian>;
pub type Segment = ProgramHeader64<NativeEndian>;

/// Maps a regular file. Its pages cost nothing until they are read.
pub fn map(path: &Path) -> io::Result<memmap2::Mmap> {
    // Opening a FIFO would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    // SAFETY: the bytes are only read, and are trusted no more than any other input. Whoever
    // truncates a library meanwhile ends the job that maps it as well.
    unsafe { memmap2::Mmap::map(&File::open(path)?) }
}

/// The bytes of a 64-bit ELF file in our own byte order, or of its beginning.
#[derive(Clone, Copy)]
pub struct Elf<'a> {
    pub data: &'a [u8],
    pub segments: &'a [Segment],
}

impl Elf<'static> {
    /// Maps a file for the rest of this process's life, if it is ELF and is `wanted`.
    pub fn open_if(path: &Path, wanted: impl FnOnce(Elf<'_>) -> bool) -> Option<Self> {
        let mapped = map(path).ok()?;
        wanted(Elf::parse(&mapped)?).then(|| Elf::parse(Box::leak(Box::new(mapped))))?
    }

    /// A section's contents, uncompressed.
    pub fn section(self, name: &str) -> Option<&'static [u8]> {
        let section = self.sections()?.section_by_name(name)?.uncompressed_data();
        let bytes = match section.ok()? {
            std::borrow::Cow::Borrowed(bytes) => bytes,
            std::borrow::Cow::Owned(bytes) => bytes.leak(),
        };
        (!bytes.is_empty()).then_some(bytes)
    }
}

impl<'a> Elf<'a> {
    pub fn parse(data: &'a [u8]) -> Option<Self> {
        let header = Header::parse(data).ok()?;
        let segments = header.program_headers(header.endian().ok()?, data).ok()?;
        Some(Self { data, segments })
    }

    /// The view through section headers, for what the loader has no use for.
    pub fn sections(self) -> Option<ElfFile64<'a, NativeEndian>> {
        ElfFile64::parse(self.data).ok()
    }

    pub fn has_section(self, name: &str) -> bool {
        let has = |file: ElfFile64<'a, _>| Some(file.section_by_name(name)?.file_range()?.1 > 0);
        self.sections().and_then(has).unwrap_or(false)
    }

    pub fn segments_of(self, kind: elf::ProgramType) -> impl Iterator<Item = &'a Segment> {
        self.segments
            .iter()
            .filter(move |s| s.p_type(ENDIAN) == kind)
    }

    /// The address that the file gives to its own first byte.
    pub fn base(self) -> u64 {
        let first = self.segments_of(elf::PT_LOAD).next();
        first.map_or(0, |s| s.p_vaddr(ENDIAN).wrapping_sub(s.p_offset(ENDIAN)))
    }

    /// The bytes from `address` to the end of its segment.
    pub fn at(self, address: u64) -> Option<&'a [u8]> {
        let mut loaded = self.segments_of(elf::PT_LOAD);
        loaded.find_map(|segment| self.within(segment, address))
    }

    /// As [`Self::at`], but only where a process cannot have changed them.
    pub fn constant_at(self, address: u64) -> Option<&'a [u8]> {
        self.segments_of(elf::PT_LOAD)
            .filter(|segment| !segment.p_flags(ENDIAN).contains(elf::PF_W))
            .find_map(|segment| self.within(segment, address))
    }

    pub fn within(self, segment: &Segment, address: u64) -> Option<&'a [u8]> {
        let skip = usize::try_from(address.checked_sub(segment.p_vaddr(ENDIAN))?).ok()?;
        let rest = segment.data(ENDIAN, self.data).ok()?.get(skip..)?;
        (!rest.is_empty()).then_some(rest)
    }

    /// The owner, type and contents of each note.
    pub fn notes(self) -> impl Iterator<Item = (&'a [u8], elf::NoteType, &'a [u8])> {
        self.segments
            .iter()
            .filter_map(move |segment| segment.notes(ENDIAN, self.data).ok()?)
            .flat_map(|notes| notes.map_while(Result::ok))
            .map(|note| (note.name(), note.n_type(ENDIAN), note.desc()))
    }

    pub fn build_id(self) -> Option<&'a [u8]> {
        let is_id = |&(owner, kind, _): &_| owner == b"GNU" && kind == elf::NT_GNU_BUILD_ID;
        // A file of debug information alone may have lost its segments.
        let from_sections = || self.sections()?.build_id().ok()?;
        let from_segments = self.notes().find(is_id).map(|(.., id)| id);
        from_segments.or_else(from_sections)
    }

    /// Whether `self`, of which the first page is enough, was loaded from a file like `other`.
    pub fn is_same_build(self, other: Elf<'_>) -> bool {
        match self.build_id() {
            Some(id) => other.build_id() == Some(id),
            None => object::bytes_of_slice(self.segments) == object::bytes_of_slice(other.segments),
        }
    }
}
