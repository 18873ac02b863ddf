//! `mpiscope run`.

mod absentees;
mod figures;
mod forwarding;
mod hold;
mod lookout;
mod supervisor;
mod watch;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use mpiscope_host::launch::{
    Launcher, PrivateDirectory, RollCall, exit_as, private_directory, starter,
};
use mpiscope_inspect::roll_call::{DIRECTORY_VARIABLE, Orders};
use mpiscope_report::text::{Style, Text};

use crate::cluster::Access;
use crate::{Result, bundle, output, time};
use absentees::Absentees;
use forwarding::Launch;
use hold::Hold;
use lookout::Lookout;
use supervisor::{Duties, Ending, Supervisor};
use watch::Watcher;

/// The exit status with which timeout(1) says the same.
const ENDED_BY_WATCH: u8 = 124;

/// Run a job with the preload library in each rank, behind an MPIR starter
#[derive(clap::Args)]
pub struct Args {
    /// Once a proved deadlock has lasted this long (30s, 10m), explain it, save a snapshot, end the
    /// job and exit with 124
    #[arg(long, value_name = "TIME", value_parser = time::parse)]
    watch: Option<Duration>,
    #[command(flatten)]
    wishes: figures::Wishes,
    /// List the ranks and keep them in MPI_Init until Enter or SIGUSR1, so that you can attach
    #[arg(long)]
    hold: bool,
    /// List the launcher's daemon on each node in the MPIR table, instead of the ranks
    #[arg(long)]
    daemons: bool,
    #[command(flatten)]
    access: Access,
    /// The launcher and its arguments, such as: mpirun -n 4 ./app
    #[arg(value_name = "LAUNCHER", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> Result {
        let PrivateDirectory {
            path: private,
            warning,
        } = private_directory()?;
        warning.iter().for_each(|warning| notice(warning));
        let library = bundle::preload_library(&private)?;
        let orders = Orders {
            hold: self.hold || starter::being_debugged(),
            delay_abort: starter::being_debugged(),
        };
        let roll_call = RollCall::open(&private, orders).map_err(|error| {
            let help = "help: make room there, or set MPISCOPE_DIR to another shared directory";
            format!("cannot write in {}: {error}\n{help}", private.display())
        })?;

        let mut launch = Launch::new(self.command.clone());
        launch.set(DIRECTORY_VARIABLE, roll_call.directory());
        let figures = self.wishes.ask(&mut launch, &private);
        let lookout = self.lookout(&launch);
        let absentees = Absentees::new(launch.programs(), &lookout);
        let mut command = launch.into_command(&library);
        if self.hold && Hold::can_hear_enter() {
            command.stdin(Stdio::piped());
        }
        let mut launcher = match Launcher::start(&mut command) {
            Ok(launcher) => launcher,
            Err(error) => return Ok(self.cannot_start(&error)),
        };
        starter::allow_attaching();

        let hold = self.hold.then(Hold::default);
        if let Some((hold, input)) = hold.as_ref().zip(launcher.take_stdin()) {
            hold.relay_input(input);
        }
        let duties = Duties {
            hold,
            watch: self
                .watch
                .map(|limit| Watcher::new(limit, lookout, private)),
            list_daemons: self.daemons,
        };
        let supervisor = Supervisor::new(launcher, roll_call, absentees, duties);
        let ending = supervisor.run();
        if let Some(figures) = figures {
            figures.report(!matches!(ending, Ok(Ending::Launcher(_))));
        }
        match ending? {
            Ending::Launcher(status) => exit_as(status),
            Ending::Flawed(code) => Ok(ExitCode::from(code)),
            Ending::Deadlock => Ok(ExitCode::from(ENDED_BY_WATCH)),
        }
    }

    fn lookout(&self, launch: &Launch) -> Lookout {
        let mut access = self.access.clone();
        // What took the launcher to the nodes will take us there.
        access.rsh = access.rsh.or_else(|| launch.remote_shell());
        Lookout::new(&access)
    }

    /// Says why, and gives the status that a shell would.
    fn cannot_start(&self, error: &std::io::Error) -> ExitCode {
        let name = self.command[0].display();
        let help = "help: check its name and PATH; an MPI may need `module load` first";
        output::error(&format!("cannot run {name}: {error}\n{help}").into());
        ExitCode::from(if error.kind() == ErrorKind::NotFound {
            127
        } else {
            126
        })
    }
}

/// Tells the user something among the job's own output.
fn notice(message: &str) {
    let mut text = Text::default();
    text.message(Style::Strong.of("mpiscope: "), message);
    output::tell(&text);
}
