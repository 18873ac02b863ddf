//! The files that come with the command, and where its libraries lie on disk.

use std::borrow::Cow;
use std::env::consts::ARCH;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use mpiscope_host::launch::fits_ld_preload;

use crate::Result;

include!(concat!(env!("OUT_DIR"), "/bundle.rs"));

pub const QUEUES_PLUGIN: &str = "libmpiscope_msgq.so";
pub const PRELOAD_LIBRARY: &str = "libmpiscope_preload.so";
pub const LIBRARIES: [&str; 3] = [QUEUES_PLUGIN, "libmpiscope_handles.so", PRELOAD_LIBRARY];

/// It finds the plugins when installed in `share/mpiscope/`, with them in `lib/`.
pub const GDB_SCRIPT: &[u8] = include_bytes!("../../handles/mpiscope-gdb.py");

/// The name and content of each file of the package `mpiscope_gdb`, which lies beside that script.
pub fn gdb_modules() -> &'static [(&'static str, &'static [u8])] {
    GDB_MODULES
}

/// The name and content of each C header.
pub fn headers() -> &'static [(&'static str, &'static [u8])] {
    HEADERS
}

/// The content of one of the [`LIBRARIES`].
pub fn library(name: &str) -> Result<Cow<'static, [u8]>> {
    match EMBEDDED_LIBRARIES.iter().find(|library| library.0 == name) {
        Some(&(_, content)) => Ok(content.into()),
        None => Ok(fs::read(beside_executable(name)?)?.into()),
    }
}

/// The path of the preload library, with the plugins beside it. They are unpacked into `private`
/// unless they are installed with the command.
pub fn preload_library(private: &Path) -> Result<PathBuf> {
    if !cfg!(target_arch = "x86_64") {
        let help = "help: launch the job directly; `mpiscope queues` reads Open MPI without it";
        return Err(format!("`mpiscope run` needs x86-64, not {ARCH}\n{help}").into());
    }
    if EMBEDDED_LIBRARIES.is_empty() {
        return beside_executable(PRELOAD_LIBRARY);
    }
    let executable = std::env::current_exe()?;
    let commands = executable.parent().filter(|it| it.ends_with("bin"));
    let installed = commands.map(|it| it.with_file_name("lib"));
    let owner = executable.metadata()?.uid();
    if let Some(directory) = installed.filter(|it| fits_ld_preload(it) && is_installed(it, owner)) {
        return Ok(directory.join(PRELOAD_LIBRARY));
    }
    let directory = private.join(format!("lib-{}-{DIGEST}", env!("CARGO_PKG_VERSION")));
    for (name, content) in EMBEDDED_LIBRARIES {
        let path = directory.join(name);
        if !has_size_of(&path, content) {
            write(&path, content)?;
        }
    }
    Ok(directory.join(PRELOAD_LIBRARY))
}

/// Whether `directory` holds this very build's preload library, with plugins of the right size.
/// Only the command's `owner` may be able to change them.
fn is_installed(directory: &Path, owner: u32) -> bool {
    let is_safe = |path: &Path| {
        path.metadata()
            .is_ok_and(|it| it.uid() == owner && it.mode() & 0o022 == 0)
    };
    is_safe(directory)
        && EMBEDDED_LIBRARIES.iter().all(|&(name, content)| {
            let path = directory.join(name);
            let identical = || fs::read(&path).is_ok_and(|found| found == content);
            is_safe(&path)
                && has_size_of(&path, content)
                && (name != PRELOAD_LIBRARY || identical())
        })
}

fn has_size_of(path: &Path, content: &[u8]) -> bool {
    fs::metadata(path).is_ok_and(|found| found.len() == content.len() as u64)
}

fn beside_executable(name: &str) -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name(name);
    if path.is_file() {
        return Ok(path);
    }
    let help = "help: a debug build needs `cargo build --workspace`; a release build has it inside";
    Err(format!("{} is missing\n{help}", path.display()).into())
}

/// Puts a file in place whole. A job that has the old one mapped goes on with the old one.
pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let directory = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let mut directories = fs::DirBuilder::new();
        directories.recursive(true).mode(0o755).create(directory)?;
        let mut file = tempfile::NamedTempFile::with_prefix_in(".mpiscope", directory)?;
        file.write_all(content)?;
        file.as_file()
            .set_permissions(PermissionsExt::from_mode(0o644))?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| format!("cannot write {}: {error}", path.display()).into())
}
