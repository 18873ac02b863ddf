//! Which plugin to load.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mpiscope_inspect::{Address, Target};
use serde::{Deserialize, Serialize};

use crate::AddressSpace;

/// More plugins than any library lists.
const MAX_LOCATIONS: usize = 16;

/// Where a plugin's path comes from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PluginChoice {
    /// The user gave it.
    Path(OsString),
    /// Each rank's own symbols name it.
    Auto,
}

impl PluginChoice {
    /// The paths to try, in order. `is_ours` says whether the rank already runs with our rights.
    pub(super) fn candidates(
        &self,
        space: &AddressSpace,
        is_ours: bool,
    ) -> Vec<Result<PathBuf, String>> {
        match self {
            Self::Path(path) => vec![Ok(locate(path.as_ref()))],
            Self::Auto if is_ours => named_by(space).map(Ok).collect(),
            Self::Auto => named_by(space).map(trusted).collect(),
        }
    }
}

/// A bare name is a file here, or beside this program, or else is left to the dynamic linker.
fn locate(path: &Path) -> PathBuf {
    let beside = std::env::current_exe().map(|program| program.with_file_name(path));
    let beside = beside.ok().filter(|_| path.parent() == Some("".as_ref()));
    let mut places = std::path::absolute(path).into_iter().chain(beside);
    places
        .find(|place| place.exists())
        .unwrap_or_else(|| path.to_owned())
}

fn named_by(space: &AddressSpace) -> impl Iterator<Item = PathBuf> {
    let list = space
        .symbol("mpimsgq_dll_locations")
        .and_then(|list| space.pointer(list));
    let entry = move |index| space.pointer(list?.offset(index * size_of::<Address>()));
    let names = (0..MAX_LOCATIONS)
        .map_while(entry)
        .chain(space.symbol("MPIR_dll_name"));
    names
        .filter_map(|name| space.string(name))
        .filter(|name| !name.is_empty())
        .map(PathBuf::from)
}

/// Another user's process, or a core, must not choose code for us to run unless only we or root
/// could have put that code there.
fn trusted(path: PathBuf) -> Result<PathBuf, String> {
    let real = path
        .canonicalize()
        .map_err(|error| format!("cannot find {}: {error}", path.display()))?;
    let us = nix::unistd::geteuid().as_raw();
    let is_safe = |part: &Path| {
        part.metadata().is_ok_and(|file| {
            let is_sticky = file.is_dir() && file.mode() & libc::S_ISVTX != 0;
            let is_shared = file.mode() & (libc::S_IWGRP | libc::S_IWOTH) != 0;
            [0, us].contains(&file.uid()) && (is_sticky || !is_shared)
        })
    };
    if real.ancestors().all(is_safe) {
        return Ok(real);
    }
    Err(format!(
        "the rank names the plugin {}, which another user can change\n\
         help: if you trust that file, give its path to --dll",
        real.display()
    ))
}
