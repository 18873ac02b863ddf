//! The examples that need a real job. Each command is run as the manual has it.

use std::os::unix::fs::symlink;

use mpiscope_tests::{Background, Finished, Mpi, Sandbox, on_mpis, product, repository};

use super::page::{ADDRESS, DURATION, Page, without};
use crate::handles::gdb::gdb;

/// What the manual calls the working directory.
const HOME: &str = "/home/me";

/// A machine called `node1`, with mpiscope and one MPI's launcher on its `PATH`.
struct Desk {
    sandbox: Sandbox,
    mpi: Mpi,
}

impl Desk {
    fn new(mpi: Mpi) -> Self {
        let desk = Self {
            sandbox: Sandbox::new(),
            mpi,
        };
        for path in [product("mpiscope"), mpi.tool("mpirun")] {
            let link = desk.sandbox.directory().join(path.file_stem().unwrap());
            symlink(&path, link).unwrap();
        }
        desk.run("hostname node1");
        desk
    }

    /// All that a command prints. If it asks, it is answered with Enter.
    fn run(&self, command: &str) -> String {
        let home = self.sandbox.directory().to_str().unwrap();
        let path = format!("{home}:{}", std::env::var("PATH").unwrap());
        let mut shell = self.sandbox.command("bash");
        shell.args(["-c", &format!("exec 2>&1 < <(echo); {command}")]);
        shell.envs(self.mpi.environment()).envs([
            ("PATH", &*path),
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ]);
        Finished::run(&mut shell).stdout.replace(home, HOME)
    }

    fn play(&self, commands: &[&str]) -> Vec<String> {
        commands.iter().map(|command| self.run(command)).collect()
    }

    fn build(&self, source: &str, name: &str) {
        let path = repository().join(source);
        let compiler = self.mpi.tool("mpicc");
        let build = format!("{} -g -O2 -o {name} {}", compiler.display(), path.display());
        assert_eq!(self.run(&build), "");
    }

    fn hang_in_calls(&self, ranks: usize) -> Background {
        self.build("tests/programs/calls.c", "calls");
        let mut job = Background::start(self.mpi.mpirun(&self.sandbox, ranks).arg("./calls"));
        job.lines("pid ", ranks);
        job
    }
}

fn stacks(mpi: Mpi) {
    let desk = Desk::new(mpi);
    let _job = desk.hang_in_calls(10);
    Page::read("docs/stacks.md").check(without(r"\d+ helper"), |commands| desk.play(commands));
}
on_mpis!(stacks: debian_openmpi);

fn jobs(mpi: Mpi) {
    let desk = Desk::new(mpi);
    let _job = desk.hang_in_calls(5);
    let steady = without(&format!(r"{ADDRESS}|pid \d+|\d+  {HOME}"));
    Page::read("docs/jobs.md").check(steady, |commands| desk.play(commands));
}
on_mpis!(jobs: openmpi_5_0_11);

fn handles_and_gdb(mpi: Mpi) {
    let desk = Desk::new(mpi);
    let mut job = mpi.start(&desk.sandbox, 4, "objects.c", &["3"]);
    job.lines("ready ", 4);
    Page::read("docs/handles.md").check(str::to_owned, |commands| desk.play(commands));
    let attach = format!("attach {}", job.lines("ready 0 ", 1)[0]);
    let in_gdb = |commands: &[&str]| {
        let mut outputs = gdb(&desk.sandbox, &attach, &[commands, &["detach"]].concat());
        outputs.truncate(commands.len());
        outputs
    };
    Page::read("docs/gdb.md").check(without(ADDRESS), in_gdb);
}
on_mpis!(handles_and_gdb: debian_openmpi);

fn run(mpi: Mpi) {
    let desk = Desk::new(mpi);
    desk.build("examples/wrong_tag.c", "wrong_tag");
    desk.build("examples/solver.c", "solver");
    let steady = without(&format!(r"{DURATION}|USR1 \d+|\d+  {HOME}"));
    Page::read("docs/run.md").check(steady, |commands| {
        desk.run("rm -f *.snapshot");
        desk.play(commands)
    });
}
on_mpis!(run: debian_openmpi);

fn profile(mpi: Mpi) {
    let desk = Desk::new(mpi);
    desk.build("examples/solver.c", "solver");
    let steady = without(&format!(r"{DURATION}|\d+\.\d+%|  \d\.\d\d  "));
    // Call sites are ranked by time, and a busy machine can make any the slowest.
    let in_any_order = |text: &str| {
        let mut lines = Vec::from_iter(steady(text).iter().map(|line| line.trim().to_owned()));
        lines.sort();
        lines
    };
    Page::read("docs/profile.md").check(in_any_order, |commands| {
        desk.run("rm -f *.gz");
        desk.play(commands)
    });
}
on_mpis!(profile: debian_openmpi);

fn install(mpi: Mpi) {
    const SHOWN: &str = "/opt/openmpi";
    let (desk, prefix) = (Desk::new(mpi), mpi.prefix().display().to_string());
    // Only this sandbox sees what happens to the installation.
    let cover = format!("cp -RL {prefix}/lib/openmpi . && mount -B openmpi {prefix}/lib/openmpi");
    assert_eq!(desk.run(&cover), "");
    let run = |command: &&str| desk.run(&command.replace(SHOWN, &prefix));
    // Where a line breaks depends on the length of the real prefix.
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    Page::read("docs/install.md").check(words, |commands| {
        let outputs = commands.iter().map(run);
        outputs.map(|it| it.replace(&prefix, SHOWN)).collect()
    });
}
on_mpis!(install: openmpi_5_0_11);
