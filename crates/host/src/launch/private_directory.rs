//! A place for libraries and job files that no other user can change.

use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{Group, User, geteuid};

/// The environment variable with which a user chooses the directory.
const CHOICE: &str = "MPISCOPE_DIR";

const HELP: &str =
    "help: set MPISCOPE_DIR to a directory that all nodes share and only you can change";

/// No directory was fit for use.
#[derive(Debug, thiserror::Error)]
#[error("found no directory for mpiscope's own files: {}\n{HELP}", .0.join("; "))]
pub struct DirectoryError(Vec<String>);

/// The directory that was found.
pub struct PrivateDirectory {
    /// Where it is.
    pub path: PathBuf,
    /// What the user should know, if it is a last resort.
    pub warning: Option<String>,
}

/// Makes or finds the directory. The home directory comes first, since nodes usually share it.
pub fn private_directory() -> Result<PrivateDirectory, DirectoryError> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let last_resort = env::temp_dir().join(format!("mpiscope-{}", geteuid()));
    let candidates = match variable(CHOICE) {
        Some(chosen) => vec![PathBuf::from(chosen)],
        None => [
            variable("XDG_CACHE_HOME").map(|cache| Path::new(&cache).join("mpiscope")),
            env::home_dir().map(|home| home.join(".cache/mpiscope")),
            Some(last_resort.clone()),
        ]
        .into_iter()
        .flatten()
        .collect(),
    };
    let mut objections = Vec::new();
    for candidate in candidates {
        match claim(&candidate) {
            Ok(path) => {
                let warning = (candidate == last_resort && !objections.is_empty()).then(|| {
                    let (path, objections) = (path.display(), objections.join("; "));
                    format!("using {path}, which other nodes may not share\n{objections}\n{HELP}")
                });
                return Ok(PrivateDirectory { path, warning });
            }
            Err(error) => objections.push(format!("{}: {error}", candidate.display())),
        }
    }
    Err(DirectoryError(objections))
}

fn claim(candidate: &Path) -> io::Result<PathBuf> {
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(0o700).create(candidate)?;
    // Links are resolved once, so that changing one later redirects nothing.
    let directory = candidate.canonicalize()?;
    // In a user namespace root's files have another owner, which `/` reveals.
    let trusted = [geteuid().as_raw(), Path::new("/").metadata()?.uid()];
    for part in Vec::from_iter(directory.ancestors()).into_iter().rev() {
        let metadata = part.metadata()?;
        let sticky_parent = part != directory && metadata.mode() & libc::S_ISVTX != 0;
        // Looking a group up may ask a server.
        let by_group = || metadata.mode() & 0o020 != 0 && !is_own_group(metadata.gid());
        let writable_by_others = !sticky_parent && (metadata.mode() & 0o002 != 0 || by_group());
        if writable_by_others || !trusted.contains(&metadata.uid()) {
            let objection = format!("another user can change {}", part.display());
            return Err(io::Error::other(objection));
        }
        // Nobody else can get past this one.
        if metadata.mode() & 0o011 == 0 {
            break;
        }
    }
    // Only a write tells of a full disk or quota.
    tempfile::tempfile_in(&directory)?.write_all(b"\n")?;
    if statvfs(&directory)?.flags().contains(FsFlags::ST_NOEXEC) {
        return Err(io::Error::other("its file system is mounted noexec"));
    }
    if !fits_ld_preload(&directory) {
        return Err(io::Error::other("LD_PRELOAD cannot name such a path"));
    }
    Ok(directory)
}

/// Many systems give each user a group of that name, and make directories that it may write.
fn is_own_group(gid: u32) -> bool {
    let (user, group) = (User::from_uid(geteuid()), Group::from_gid(gid.into()));
    matches!((user, group), (Ok(Some(user)), Ok(Some(group)))
        if group.name == user.name && group.mem.iter().all(|member| *member == user.name))
}

/// Whether a path has nothing that the loader, or a launcher's list of variables, would act on.
pub fn fits_ld_preload(path: &Path) -> bool {
    let mut bytes = path.as_os_str().as_bytes().iter();
    !bytes.any(|byte| b" :;,$=".contains(byte))
}

#[cfg(test)]
mod tests {
    use std::fs::{Permissions, set_permissions};
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_directory_that_others_can_replace_is_refused() {
        let parent = tempfile::tempdir().unwrap();
        let candidate = parent.path().join("a/b");
        let claim_with = |path: &Path, mode| {
            set_permissions(path, Permissions::from_mode(mode)).unwrap();
            claim(&candidate).map_err(|error| error.to_string())
        };
        assert!(claim_with(parent.path(), 0o755).is_ok());
        assert_eq!(candidate.metadata().unwrap().mode() & 0o777, 0o700);
        for mode in [0o777, 0o757] {
            let objection = claim_with(parent.path(), mode).unwrap_err();
            assert!(objection.starts_with("another user can change"));
        }
        assert!(claim_with(parent.path(), 0o1777).is_ok());
        claim_with(&parent.path().join("a"), 0o755).unwrap();
        assert!(claim_with(&candidate, 0o1777).is_err());
        assert!(claim_with(parent.path(), 0o700).is_ok());
    }
}
