//! A running process's memory and files.

use std::io::{self, IoSliceMut};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use rustc_hash::FxHashMap;

use crate::binary::elf::Elf;
use crate::binary::{Binary, Identity, Origin, owner};
use crate::proc::Proc;
use crate::space::{AddressSpace, Module, Source, copy_from_memory};

struct Live {
    process: Proc,
    /// The device and inode behind each mapping of code, by its address.
    files: FxHashMap<u64, (u64, u64)>,
}

/// Reads a process's list of mappings, without stopping it.
pub fn address_space(process: Proc) -> io::Result<AddressSpace> {
    let process = process.spokesman();
    let lines = process.maps()?;
    let code = lines.iter().filter(|line| line.executable);
    let files: FxHashMap<_, _> = code.map(|line| (line.mapping.start, line.file)).collect();
    let mappings: Vec<_> = lines.into_iter().map(|line| line.mapping).collect();
    let modules = Module::all(&mappings, |run| {
        run.iter().any(|m| files.contains_key(&m.start))
    });
    Ok(AddressSpace::new(
        Arc::new(Live { process, files }),
        modules,
    ))
}

impl Source for Live {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let (base, len) = (usize::try_from(address).ok()?, bytes.len());
        let (local, remote) = (IoSliceMut::new(bytes), RemoteIoVec { base, len });
        let pid = Pid::from_raw(self.process.0.cast_signed());
        (process_vm_readv(pid, &mut [local], &[remote]).ok()? == len).then_some(())
    }

    fn open(&self, module: &Module) -> Result<&'static Binary, String> {
        let mut files = self.files.iter();
        let file = files.find(|(start, _)| module.range.contains(start));
        let (device, inode) = file.map_or_default(|(_, &file)| file);
        let identity = match module.name().as_str() {
            owner::VDSO => Identity::Vdso,
            _ => Identity::File(device, inode),
        };
        Binary::shared(identity, || {
            let binary = self.find(module, inode);
            binary.ok_or_else(|| format!("{} is not a readable 64-bit ELF file", module.name()))
        })
    }
}

impl Live {
    /// The file at the module's path may have been deleted or rebuilt since it was loaded.
    fn find(&self, module: &Module, inode: u64) -> Option<Binary> {
        let origin = Origin {
            root: self.root(),
            path: module.path.clone(),
        };
        let page = self.first_page(module)?;
        let loaded = Elf::parse(&page)?;
        let link = format!("map_files/{:x}-{:x}", module.first.start, module.first.end);
        let candidates = [
            origin.reach(&module.path),
            self.process.path("exe"),
            // Only root may follow these links.
            self.process.path(&link),
        ];
        let file = candidates.iter().find_map(|path| {
            let is_original = path.metadata().is_ok_and(|file| file.ino() == inode);
            let is_provable = is_original || loaded.build_id().is_some();
            Elf::open_if(path, |file| is_provable && loaded.is_same_build(file))
        });
        Some(match file {
            Some(elf) => Binary::new(elf, origin, 0),
            None => copy_from_memory(self, module, origin)?,
        })
    }

    /// Our own root if it is the same, because that is still there once the process has exited.
    fn root(&self) -> PathBuf {
        let mounts = |process: Proc| process.path("ns/mnt").read_link().ok();
        if mounts(self.process) == mounts(Proc(std::process::id())) {
            "/".into()
        } else {
            self.process.path("root")
        }
    }
}
