//! `mpiscope install`.

mod open_mpi;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;
use mpiscope_report::text::Text;

use crate::{Cli, Result, bundle, output};

/// Where each shell looks for completions under a prefix.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/mpiscope"),
    (Shell::Fish, "share/fish/vendor_completions.d/mpiscope.fish"),
    (Shell::Zsh, "share/zsh/site-functions/_mpiscope"),
];

/// Write out the libraries, headers, gdb script, man pages and shell completions
#[derive(clap::Args)]
pub struct Args {
    /// Where to put lib/, include/ and share/ [default: ~/.local]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
    /// Make the Open MPI installed there give debuggers mpiscope's plugin, keeping its own
    #[arg(long, value_name = "PREFIX")]
    openmpi: Option<PathBuf>,
    /// Give that Open MPI its own plugin back
    #[arg(long, requires = "openmpi", conflicts_with = "prefix")]
    undo: bool,
}

impl Args {
    pub fn run(self) -> Result {
        let mut receipt = Text::default();
        if let Some(installation) = &self.openmpi {
            let plugin = open_mpi::Plugin::of(installation)?;
            let outcome = if self.undo {
                plugin.restore()
            } else {
                plugin.replace()
            };
            receipt.message("", &outcome?);
        }
        if self.prefix.is_some() || self.openmpi.is_none() {
            let home = || Some(std::env::home_dir()?.join(".local"));
            let prefix = self.prefix.or_else(home);
            let prefix = prefix.ok_or("you have no home directory\nhelp: give --prefix")?;
            install(&std::path::absolute(prefix)?, &mut receipt)?;
        }
        output::text(&receipt)?;
        Ok(ExitCode::SUCCESS)
    }
}

fn install(prefix: &Path, receipt: &mut Text) -> Result<()> {
    let mut write = |place: &str, content: &[u8]| -> Result<()> {
        let path = prefix.join(place);
        let help = "help: choose a directory that you can write with --prefix";
        bundle::write(&path, content).map_err(|error| format!("{error}\n{help}"))?;
        receipt.line(path.display().to_string());
        Ok(())
    };
    for name in bundle::LIBRARIES {
        write(&format!("lib/{name}"), &bundle::library(name)?)?;
    }
    for (name, content) in bundle::headers() {
        write(&format!("include/mpiscope/{name}"), content)?;
    }
    write("share/mpiscope/mpiscope-gdb.py", bundle::GDB_SCRIPT)?;
    for (name, content) in bundle::gdb_modules() {
        write(&format!("share/mpiscope/mpiscope_gdb/{name}"), content)?;
    }
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let subcommands = command.get_subcommands().filter(|it| !it.is_hide_set());
    for documented in std::iter::once(&command).chain(subcommands) {
        let source = concat!("mpiscope ", env!("CARGO_PKG_VERSION"));
        let manual = clap_mangen::Man::new(documented.clone()).source(source);
        let mut page = Vec::new();
        manual.render(&mut page)?;
        write(&format!("share/man/man1/{}", manual.get_filename()), &page)?;
    }
    for (shell, place) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "mpiscope", &mut script);
        write(place, &script)?;
    }
    Ok(())
}
