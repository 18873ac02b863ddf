//! Finds debug information where gdb would: in the file, by build id, or by debug link.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gimli::{EndianSlice, NativeEndian, SectionId};
use object::Object;

use super::elf::Elf;

pub type Slice = EndianSlice<'static, NativeEndian>;
pub type Dwarf = gimli::Dwarf<Slice>;

/// Names more directories like `/usr/lib/debug`, separated by colons.
const SEARCH_PATH: &str = "MPISCOPE_DEBUG_PATH";

/// Where a file is, as its process sees it.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The process's root directory, as we see it.
    pub root: PathBuf,
    pub path: PathBuf,
}

impl Origin {
    /// A path of the process's, as we see it.
    pub fn reach(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    fn debug_directories(&self) -> Vec<PathBuf> {
        let system = Path::new("/usr/lib/debug");
        let chosen = std::env::var_os(SEARCH_PATH);
        let chosen = chosen.iter().flat_map(std::env::split_paths);
        chosen.chain([self.reach(system), system.into()]).collect()
    }

    fn by_build_id(&self, id: &[u8]) -> Vec<PathBuf> {
        let digits = mpiscope_inspect::model::build_id_text(id);
        let (directory, name) = digits.split_at(digits.len().min(2));
        let name = format!(".build-id/{directory}/{name}.debug");
        let directories = self.debug_directories();
        directories.iter().map(|under| under.join(&name)).collect()
    }

    fn by_link(&self, name: &OsStr) -> Vec<PathBuf> {
        let directory = self.path.parent().unwrap_or(&self.path);
        let relative = directory.strip_prefix("/").unwrap_or(directory);
        let beside = self.reach(directory);
        let mirrors = self.debug_directories();
        let mirrors = mirrors.iter().map(|under| under.join(relative));
        let directories = [beside.join(".debug"), beside].into_iter().chain(mirrors);
        directories.map(|directory| directory.join(name)).collect()
    }
}

/// The file that holds a binary's debug information, which may be the binary itself.
#[derive(Clone)]
pub struct DebugFile {
    pub elf: Elf<'static>,
    path: PathBuf,
}

impl DebugFile {
    pub fn find(elf: Elf<'static>, origin: &Origin) -> Self {
        let separate = || Self::by_build_id(elf, origin).or_else(|| Self::by_link(elf, origin));
        let separate = (!elf.has_section(".debug_info")).then(separate).flatten();
        separate.unwrap_or_else(|| Self {
            elf,
            path: origin.reach(&origin.path),
        })
    }

    fn by_build_id(elf: Elf<'_>, origin: &Origin) -> Option<Self> {
        let id = elf.build_id()?;
        Self::first(origin.by_build_id(id), |file| file.build_id() == Some(id))
    }

    fn by_link(elf: Elf<'_>, origin: &Origin) -> Option<Self> {
        let (name, checksum) = elf.sections()?.gnu_debuglink().ok()??;
        Self::first(origin.by_link(OsStr::from_bytes(name)), |file| {
            // The checksum reads the whole file, so it is only for those with no id.
            let matches = match elf.build_id() {
                Some(id) => file.build_id() == Some(id),
                None => crc32(file.data) == checksum,
            };
            matches && file.has_section(".debug_info")
        })
    }

    /// The file into which dwz moved what this one has in common with others.
    fn supplement(&self, origin: &Origin) -> Option<Self> {
        let (name, id) = self.elf.sections()?.gnu_debugaltlink().ok()??;
        let name = Path::new(OsStr::from_bytes(name));
        let mut paths = origin.by_build_id(id);
        if name.is_absolute() {
            paths.push(origin.reach(name));
        }
        // A relative name starts from the file itself, not from a link to it under `.build-id`.
        let own = [self.path.canonicalize().ok(), Some(self.path.clone())];
        paths.extend(own.iter().flatten().map(|own| own.with_file_name(name)));
        Self::first(paths, |file| file.build_id() == Some(id))
    }

    fn first(paths: Vec<PathBuf>, wanted: impl Fn(Elf<'_>) -> bool) -> Option<Self> {
        paths.into_iter().find_map(|path| {
            let elf = Elf::open_if(&path, &wanted)?;
            Some(Self { elf, path })
        })
    }

    /// The sections that types and source lines need.
    pub fn load(&self, origin: &Origin) -> Option<Dwarf> {
        if !self.elf.has_section(".debug_info") {
            return None;
        }
        let mut dwarf = self.sections();
        if let Some(supplement) = self.supplement(origin) {
            dwarf.set_sup(supplement.sections());
        }
        Some(dwarf)
    }

    fn sections(&self) -> Dwarf {
        use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames};
        let Ok(dwarf) = Dwarf::load(|id| {
            let bytes = match id {
                DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro | DebugNames => None,
                _ => self.elf.section(id.name()),
            };
            let slice = Slice::new(bytes.unwrap_or_default(), NativeEndian);
            Ok::<_, !>(slice)
        });
        dwarf
    }
}

fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
