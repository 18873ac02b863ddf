//! Putting our plugin where an Open MPI installation tells debuggers to look.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use mpiscope_host::launch::plugin_path;

use crate::{Result, bundle};

/// The file that an installation's `MPIR_dll_name` names.
pub struct Plugin {
    path: PathBuf,
    /// Where the installation's own plugin is kept meanwhile.
    original: PathBuf,
}

impl Plugin {
    pub fn of(prefix: &Path) -> Result<Self> {
        const HELP: &str = "help: give the prefix that `ompi_info --path prefix` prints";
        let shown = prefix.display();
        let prefix = prefix.canonicalize();
        let prefix = prefix.map_err(|error| format!("cannot read {shown}: {error}\n{HELP}"))?;
        let mut named = libraries(&prefix).filter_map(|library| plugin_path(&library));
        let path = named.find(|path| path.ends_with("libompi_dbg_msgq.so"));
        let path =
            path.ok_or_else(|| format!("found no Open MPI library under {shown}\n{HELP}"))?;
        // A copied installation still names the first one's plugin, which is not ours to change.
        let mut existing = path.ancestors().skip(1).flat_map(Path::canonicalize);
        if !existing.next().is_some_and(|it| it.starts_with(&prefix)) {
            return Err(format!(
                "the Open MPI in {shown} names {}, which lies outside it\n\
                 help: give the prefix that it was built for, or start jobs with `mpiscope run`",
                path.display()
            )
            .into());
        }
        let original = path.with_added_extension("original");
        Ok(Self { path, original })
    }

    /// Copies our plugin there. A link would break with our prefix, and obey whoever owns that.
    pub fn replace(&self) -> Result<String> {
        let ours = bundle::library(bundle::QUEUES_PLUGIN)?;
        // An upgrade of Open MPI puts a newer original in place, which supersedes the one we kept.
        if self.path.exists() && !self.is_ours()? {
            self.keep().map_err(|error| self.failure(error))?;
        }
        bundle::write(&self.path, &ours)?;
        let mut outcome = format!("{} is now mpiscope's plugin.", self.path.display());
        if self.original.exists() {
            outcome += &format!("\nOpen MPI's own is kept as {}.", self.original.display());
        }
        Ok(outcome)
    }

    /// An original that was kept before gets a number, so that none is ever lost.
    fn keep(&self) -> io::Result<()> {
        let mut numbered =
            (1..).map(|number: u32| self.original.with_added_extension(number.to_string()));
        if self.original.exists()
            && let Some(free) = numbered.find(|path| !path.exists())
        {
            fs::rename(&self.original, free)?;
        }
        fs::hard_link(&self.path, &self.original)
    }

    pub fn restore(&self) -> Result<String> {
        let path = self.path.display();
        let (change, outcome) = match (self.is_ours()?, self.original.exists()) {
            (true, true) => (
                fs::rename(&self.original, &self.path),
                "is Open MPI's own again",
            ),
            (true, false) => (fs::remove_file(&self.path), "is removed: Open MPI had none"),
            (false, true) if !self.path.exists() => (
                fs::rename(&self.original, &self.path),
                "is Open MPI's own again",
            ),
            (false, _) => (Ok(()), "is not mpiscope's plugin, so it is left as it is"),
        };
        change.map_err(|error| self.failure(error))?;
        Ok(format!("{path} {outcome}."))
    }

    /// Every release of our plugin begins its version string alike.
    fn is_ours(&self) -> Result<bool> {
        const MARK: &[u8] = b"mpiscope message queues";
        match fs::read(&self.path) {
            Ok(content) => Ok(content.windows(MARK.len()).any(|bytes| bytes == MARK)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(self.failure(error)),
        }
    }

    fn failure(&self, error: io::Error) -> crate::Error {
        let help = "help: run this as the installation's owner, or start jobs with `mpiscope run`";
        format!("cannot change {}: {error}\n{help}", self.path.display()).into()
    }
}

/// The files named like MPI's C library in the places where distributions put it.
fn libraries(prefix: &Path) -> impl Iterator<Item = PathBuf> {
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let directories = ["lib", "lib64", &multiarch].map(|name| prefix.join(name));
    let entries = directories.into_iter().flat_map(fs::read_dir).flatten();
    (entries.flatten())
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("libmpi.so"))
        .map(|entry| entry.path())
}
