//! `mpiscope run --watch` ends a deadlocked job, and no other.

use std::fs;
use std::io::Write;

use mpiscope_tests::{Background, Mpi, Sandbox, on_mpis, wait_for};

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
    let hello = mpi.in_shell(2, "hello.c", "");
    let script = format!("{hello}; {}; exit", mpi.in_shell(2, "across.c", "ring"));
    let options = ["--watch", "0.3s", "--profile=first"];
    let mut job = Background::start(&mut mpi.run_script(&sandbox, &options, &script));
    job.lines("mpiscope: these figures are of a launch that finished", 1);
    assert_eq!(job.wait().code(), Some(124), "{}", job.output());
    assert!(sandbox.mpiscope(&["ps"]).success().contains("no MPI job"));
    assert!(
        sandbox
            .mpiscope(&["ps", "first"])
            .success()
            .contains("hello")
    );
}
on_mpis!(a_job_inside_a_script_is_ended_whole: debian_openmpi);

fn of_launches_at_once_all_are_held_and_only_the_deadlocked_is_ended(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let (input, mut keyboard) = std::io::pipe().unwrap();
    // Open MPI's launchers race to make a directory that they share.
    let script = format!(
        "mkdir own; TMPDIR=$PWD/own {} & {}; echo healthy: $?",
        mpi.in_shell(2, "across.c", "ring"),
        mpi.in_shell(2, "whoami.c", "echo")
    );
    let mut run = mpi.run_script(&sandbox, &["--hold", "--watch", "0.3s"], &script);
    let mut job = Background::start(run.stdin(input));
    job.lines("Attach with", 2);
    let held = job.output();
    let listings = Vec::from_iter(held.split("Holding 2 ranks").skip(1));
    for program in ["/across\n", "/whoami\n"] {
        let is_its_own = |listing: &&str| listing.matches(program).count() == 2;
        assert!(listings.iter().any(is_its_own), "{held}");
    }
    assert!(!held.contains("I am"), "{held}");

    keyboard.write_all(b"\n").unwrap();
    job.lines("Deadlock: ", 1);
    wait_for(|| {
        let listed = sandbox.mpiscope(&["ps"]).success();
        (!listed.contains("across")).ok_or(listed)
    });
    keyboard.write_all(b"alive\n").unwrap();
    drop(keyboard);
    assert_eq!(job.wait().code(), Some(124), "{}", job.output());
    assert_eq!(job.lines("read ", 1), ["alive"]);
    assert_eq!(job.lines("healthy: ", 1), ["0"]);
}
on_mpis!(of_launches_at_once_all_are_held_and_only_the_deadlocked_is_ended: openmpi_5_0_11, debian_mpich);

fn a_program_without_a_launcher_outlives_a_deadlock_beside_it(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let script = format!(
        "mkfifo input; {} echo <input & {{ {}; echo alive; }} >input; wait",
        mpi.compile("whoami.c").display(),
        mpi.in_shell(2, "across.c", "ring >/dev/null")
    );
    let mut run = mpi.run_script(&sandbox, &["--watch", "0.3s", "--profile"], &script);
    let mut job = Background::start(&mut run);
    assert_eq!(job.wait().code(), Some(124), "{}", job.output());
    assert_eq!(job.lines("read ", 1), ["alive"]);
    job.lines("MPI took ", 1);
}
on_mpis!(a_program_without_a_launcher_outlives_a_deadlock_beside_it: debian_mpich);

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
