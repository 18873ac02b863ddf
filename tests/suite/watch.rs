//! `mpiscope run --watch` ends a deadlocked job, and no other.

use std::fs;

use mpiscope_tests::{Background, Mpi, Sandbox, on_mpis};

fn watched(mpi: Mpi, sandbox: &Sandbox, scenario: &str) -> Background {
    let mut run = mpi.run(sandbox, &["--watch", "0.3s"], 3);
    Background::start(run.arg(mpi.compile("across.c")).arg(scenario))
}

fn a_deadlock_is_explained_saved_and_ended(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let earlier = sandbox.directory().join("mpiscope-1.snapshot");
    fs::write(&earlier, "an earlier one").unwrap();
    let mut job = watched(mpi, &sandbox, "tag");
    assert_eq!(job.wait().code(), Some(124), "{}", job.output());

    let output = job.output();
    assert!(
        output.contains("tag 43") && output.contains("across.c:"),
        "{output}"
    );
    assert!(
        output.contains("`mpiscope why mpiscope-2.snapshot`"),
        "{output}"
    );
    assert_eq!(fs::read_to_string(earlier).unwrap(), "an earlier one");
    let report = sandbox
        .mpiscope(&["why", "--format", "json", "mpiscope-2.snapshot"])
        .json();
    assert_eq!(report["findings"][0]["kind"], "near_miss");
    assert!(sandbox.mpiscope(&["ps"]).success().contains("no MPI job"));
}
on_mpis!(a_deadlock_is_explained_saved_and_ended: openmpi_4_1_6, openmpi_5_0_11, debian_mpich);

/// A shell dies at once on SIGTERM, and would leave its launcher behind.
fn a_job_inside_a_script_is_ended_whole(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let (launcher, program) = (mpi.launcher(2).join(" "), mpi.compile("across.c"));
    let hello = mpi.compile("hello.c");
    let script = format!(
        "{launcher} {}; {launcher} {} ring; exit",
        hello.display(),
        program.display()
    );
    let mut run = sandbox.command(mpiscope_tests::product("mpiscope"));
    run.args(["run", "--watch", "0.3s", "--", "sh", "-c", &script]);
    let mut job = Background::start(run.envs(mpi.environment()));
    assert_eq!(job.wait().code(), Some(124), "{}", job.output());
    assert!(sandbox.mpiscope(&["ps"]).success().contains("no MPI job"));
}
on_mpis!(a_job_inside_a_script_is_ended_whole: debian_openmpi);

fn a_slow_job_finishes_undisturbed(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut job = watched(mpi, &sandbox, "slow");
    assert!(job.wait().success(), "{}", job.output());
    assert!(!job.output().contains("mpiscope"), "{}", job.output());
}
on_mpis!(a_slow_job_finishes_undisturbed: openmpi_5_0_11, debian_mpich);

/// Without the recorder, nothing shows whom MPICH's ranks wait for.
fn an_unproved_hang_is_reported_and_left_running(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut run = mpi.run(&sandbox, &["--watch", "0.3s"], 2);
    run.args(["env", "-u", "LD_PRELOAD"])
        .arg(mpi.compile("across.c"));
    let mut job = Background::start(run.arg("ring"));
    job.lines("mpiscope: saved a snapshot", 1);
    assert!(
        job.output().contains("That is no proof"),
        "{}",
        job.output()
    );
    sandbox.signal(job.pid(), "TERM");
    assert_ne!(job.wait().code(), Some(124));
}
on_mpis!(an_unproved_hang_is_reported_and_left_running: debian_mpich);
