//! `mpiscope run` stands between a user and a launcher without being noticed.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use mpiscope_tests::{
    Background, Family, Finished, Mpi, Sandbox, lines_after, on_mpis, product, wait_for,
};
use tempfile::TempDir;

/// `mpiscope run -- sh -c SCRIPT`, with its files in `scratch`.
fn shell(scratch: &TempDir, script: &str) -> Command {
    let mut run = Command::new(product("mpiscope"));
    run.args(["run", "--", "sh", "-c", script])
        .env("XDG_CACHE_HOME", scratch.path());
    run
}

fn signal(target: &str, signal: &str) {
    Finished::run(Command::new("sh").args(["-c", &format!("kill -{signal} {target}")])).success();
}

#[test]
fn streams_and_exit_status_are_the_launchers_own() {
    let scratch = TempDir::new().unwrap();
    let input = scratch.path().join("input");
    fs::write(&input, "\nin\n").unwrap();
    let mut run = shell(&scratch, "cat; echo err >&2; ls /proc/$$/fd; exit 41");
    let finished = Finished::run(run.stdin(fs::File::open(input).unwrap()));
    let descriptors = Finished::run(Command::new("sh").args(["-c", "ls /proc/$$/fd; exit"]));
    assert_eq!(finished.stdout, format!("\nin\n{}", descriptors.success()));
    assert_eq!(
        (&*finished.stderr, finished.status.code()),
        ("err\n", Some(41))
    );

    let killed = Finished::run(&mut shell(&scratch, "kill -SEGV $$")).status;
    assert_eq!(
        (killed.signal(), killed.core_dumped()),
        (Some(libc::SIGSEGV), false)
    );
    let left = fs::read_dir(scratch.path().join("mpiscope"))
        .unwrap()
        .flatten();
    assert_eq!(
        left.filter(|it| it.file_name().to_string_lossy().starts_with("job"))
            .count(),
        0
    );
}

#[test]
fn each_signal_reaches_the_launcher_once() {
    let scratch = TempDir::new().unwrap();
    let mut run = shell(&scratch, r#"exec "$0""#);
    let mut job = Background::start(run.arg(signal_counter(&scratch)).process_group(0));
    let starter = job.lines("child of ", 1).remove(0);
    let mut sent = Vec::new();
    for number in [libc::SIGINT, libc::SIGUSR1, libc::SIGRTMIN(), libc::SIGTERM] {
        // The witness is replaced after each signal to the group; a second one shows that it works.
        for target in [format!("-{starter}"), starter.clone(), starter.clone()] {
            signal(&target, &number.to_string());
            sent.push(number.to_string());
            assert_eq!(job.lines("signal ", sent.len()), sent);
            signal(&starter, "WINCH");
            sent.push(libc::SIGWINCH.to_string());
            assert_eq!(job.lines("signal ", sent.len()), sent);
        }
    }
    signal(&starter, "KILL");
    sent.push(libc::SIGTERM.to_string());
    let heard = || Some(lines_after("signal ", &job.output())).filter(|it| it.len() == sent.len());
    wait_for(|| heard().ok_or_else(|| job.output()));
}

#[test]
fn a_launcher_that_leaves_the_group_still_gets_its_signals() {
    let scratch = TempDir::new().unwrap();
    let mut run = shell(
        &scratch,
        "exec timeout 60 sh -c 'echo group $0; exec sleep 60' $PPID",
    );
    let mut job = Background::start(run.process_group(0));
    signal(&format!("-{}", job.lines("group ", 1)[0]), "TERM");
    let status = job.wait();
    assert_eq!(
        status.code().unwrap_or(128 + libc::SIGTERM),
        128 + libc::SIGTERM
    );
}

fn signal_counter(scratch: &TempDir) -> std::path::PathBuf {
    let program = scratch.path().join("signals");
    let source = mpiscope_tests::repository().join("tests/programs/signals.c");
    Finished::run(Command::new("cc").arg(source).arg("-o").arg(&program)).success();
    program
}

#[test]
fn a_launcher_that_cannot_start_is_reported_as_a_shell_would() {
    let scratch = TempDir::new().unwrap();
    for (launcher, status) in [("no-such-mpirun", 127), ("/", 126)] {
        let mut run = Command::new(product("mpiscope"));
        run.args(["run", "--hold", "--", launcher])
            .env("XDG_CACHE_HOME", scratch.path());
        let finished = Finished::run(&mut run);
        assert_eq!(finished.status.code(), Some(status));
        assert!(
            finished
                .stderr
                .starts_with(&format!("error: cannot run {launcher}: "))
        );
    }
}

#[test]
fn a_directory_that_nodes_may_not_share_is_used_with_a_notice() {
    let scratch = TempDir::new().unwrap();
    let mut run = shell(&scratch, "echo $MPISCOPE_JOB");
    run.env_remove("XDG_CACHE_HOME").env_remove("MPISCOPE_DIR");
    let finished = Finished::run(run.env("HOME", "/dev/null").env("TMPDIR", scratch.path()));
    let notice = finished.stderr.clone();
    assert!(
        notice.contains("other nodes may not share")
            && notice.contains("/dev/null/.cache/mpiscope: Not a directory")
            && notice.contains("help: set MPISCOPE_DIR"),
        "{notice}"
    );
    assert!(
        finished
            .success()
            .starts_with(scratch.path().to_str().unwrap())
    );
}

fn a_scripts_profile_is_of_its_last_launch_and_names_absent_ranks(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let hello = mpi.compile("hello.c").display().to_string();
    let script = format!(
        "{}; {} : -n 1 env MPISCOPE_PROFILE=0 {hello}",
        mpi.in_shell(3, "whoami.c", ""),
        mpi.in_shell(2, "hello.c", "")
    );
    let job = Finished::run(&mut mpi.run_script(&sandbox, &["--profile=saved"], &script));
    assert!(job.stderr.contains("2 launches left figures"), "{job:?}");
    job.success();
    let listing = sandbox.mpiscope(&["ps", "saved"]).success();
    assert!(
        listing.contains("hello") && !listing.contains("whoami"),
        "{listing}"
    );
    let profile = sandbox.mpiscope(&["profile", "saved"]).success();
    assert!(profile.contains("rank 2: left no figures"), "{profile}");
}
on_mpis!(a_scripts_profile_is_of_its_last_launch_and_names_absent_ranks: debian_mpich);

fn it_opens_no_socket(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut run = mpi.run(&sandbox, &["--hold", "--watch", "1s", "--profile"], 2);
    let mut job = Background::start(run.arg(mpi.compile("whoami.c")));
    job.lines("Attach with", 1);
    let descriptors = format!("/proc/{}/fd", job.pid());
    let open = Finished::run(sandbox.command("ls").args(["-l", &descriptors])).success();
    assert!(
        open.contains("pipe:") && !open.contains("socket:"),
        "{open}"
    );
}
on_mpis!(it_opens_no_socket: debian_mpich);

fn the_users_own_preloads_and_exports_stand(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let directory = sandbox.directory();
    fs::write(
        directory.join("tune"),
        "-x LD_PRELOAD=libm.so.6\n-x MINE=yes\n",
    )
    .unwrap();
    let list = "LD_PRELOAD=libm.so.6;MINE=yes";
    let mut ways = vec![
        ("LD_PRELOAD=libm.so.6 MINE=yes".to_owned(), String::new()),
        ("MINE=yes".into(), "env LD_PRELOAD=libm.so.6".into()),
    ];
    let options: &[&str] = match mpi.family {
        Family::OpenMpi => &["-x LD_PRELOAD=libm.so.6 -x MINE=yes"],
        Family::Mpich => &[
            "-genv LD_PRELOAD libm.so.6 -genv MINE=yes",
            "-genvnone -genv LD_PRELOAD=libm.so.6 -env MINE yes",
        ],
    };
    ways.extend(
        options
            .iter()
            .map(|&options| (String::new(), options.to_owned())),
    );
    if mpi == Mpi::named("openmpi_4_1_6") {
        fs::create_dir(directory.join(".openmpi")).unwrap();
        let settings = format!("mca_base_env_list = {list}\n");
        fs::write(directory.join(".openmpi/mca-params.conf"), settings).unwrap();
        ways.extend([
            (format!("OMPI_MCA_mca_base_env_list={list}"), String::new()),
            (format!("HOME={}", directory.display()), String::new()),
            (String::new(), format!("--mca mca_base_env_list {list}")),
            (String::new(), "--tune tune".into()),
        ]);
    }
    for (variables, options) in ways {
        let mut run = mpi.run(&sandbox, &[], 1);
        run.envs(
            variables
                .split(' ')
                .filter_map(|setting| setting.split_once('=')),
        );
        run.args(options.split_whitespace());
        run.args([
            "/bin/sh",
            "-c",
            "echo $LD_PRELOAD $MINE ${MPISCOPE_JOB:+reached}",
        ]);
        let printed = Finished::run(&mut run).success();
        let expected = "/libmpiscope_preload.so:libm.so.6 yes reached\n";
        assert!(
            printed.ends_with(expected),
            "{variables} {options}: {printed}"
        );
    }
}
on_mpis!(the_users_own_preloads_and_exports_stand: openmpi_4_1_6, openmpi_5_0_11, debian_mpich);

fn a_sanitized_program_still_runs(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut run = mpi.run(&sandbox, &[], 1);
    run.arg(mpi.compile_with("hello.c", &["-fsanitize=address"]));
    let printed = Finished::run(run.env("ASAN_OPTIONS", "detect_leaks=0")).success();
    assert_eq!(printed, "hello from 0\n");
}
on_mpis!(a_sanitized_program_still_runs: debian_openmpi);

/// Left to themselves, these launchers wait for ever.
fn a_rank_that_ends_before_mpi_init_is_an_error(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut run = mpi.run(&sandbox, &["--hold"], 3);
    run.args(["sh", "-c", r#"[ "$PMI_RANK$PMIX_RANK" = 1 ] || exec "$0""#]);
    let mut job = Background::start(run.arg(mpi.compile("hello.c")));
    assert!(!job.wait().success());
    let output = job.output();
    // Open MPI notices by itself if another rank has got as far as MPI_Init by then.
    let ours = output.contains("error: rank 1 ended without finishing MPI_Init");
    assert!(
        ours || output.contains("the launcher failed before all ranks had finished MPI_Init"),
        "{output}"
    );
    assert!(sandbox.mpiscope(&["ps"]).success().contains("no MPI job"));
}
on_mpis!(a_rank_that_ends_before_mpi_init_is_an_error: openmpi_4_1_6, debian_mpich);

fn a_launcher_that_fails_silently_in_mpi_init_is_mentioned(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let launch = mpi.in_shell(1, "hello.c", ": -n 1 sleep 1000");
    let has_entered = r#"[ -n "$(find "$MPISCOPE_JOB" -type f -size +1c)" ]"#;
    let script = format!("{launch} & until {has_entered}; do sleep 0.1; done; exit 3");
    let mut job = Background::start(&mut mpi.run_script(&sandbox, &["--hold"], &script));
    job.lines("mpiscope: the launcher failed before all ranks", 1);
    assert_eq!(job.wait().code(), Some(3));
}
on_mpis!(a_launcher_that_fails_silently_in_mpi_init_is_mentioned: debian_mpich);

fn a_launch_that_cannot_start_spares_the_others_but_fails_the_script(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let script = format!(
        "mkfifo input; {} <input & {{ {} : -n 1 true; echo alive; }} >input; wait",
        mpi.in_shell(1, "whoami.c", "echo"),
        mpi.in_shell(1, "hello.c", ">/dev/null")
    );
    let mut job = Background::start(&mut mpi.run_script(&sandbox, &[], &script));
    assert_eq!(job.wait().code(), Some(2), "{}", job.output());
    assert_eq!(job.lines("read ", 1), ["alive"]);
}
on_mpis!(a_launch_that_cannot_start_spares_the_others_but_fails_the_script: debian_mpich);

#[test]
fn an_emptied_environment_has_only_ours_and_the_users_settings() {
    let scratch = TempDir::new().unwrap();
    let mut run = std::process::Command::new(product("mpiscope"));
    run.args("run -- env -i LD_PRELOAD=libm.so.6 A=1 printenv".split(' '));
    let printed = Finished::run(run.env("MPISCOPE_DIR", scratch.path())).success();
    let is_ours = |line: &&str| {
        ["MPISCOPE_JOB=", "ASAN_", "PMIX_MCA_"]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let preload = format!(
        "LD_PRELOAD={}:libm.so.6",
        product("libmpiscope_preload.so").display()
    );
    assert_eq!(
        Vec::from_iter(printed.lines().filter(|line| !is_ours(line))),
        [&preload, "A=1"]
    );
}

fn a_static_program_runs_with_a_notice(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let source = sandbox.directory().join("static.c");
    fs::write(
        &source,
        "int pause(void); int main(int n) { return n > 1 && pause(); }",
    )
    .unwrap();
    Finished::run(
        sandbox
            .command("cc")
            .args(["-static", "-o", "static"])
            .arg(source),
    )
    .success();

    let brief = Finished::run(mpi.run(&sandbox, &[], 2).arg("./static"));
    assert!(
        brief.status.success() && brief.stderr.contains("static is statically linked"),
        "{brief:?}"
    );

    let mut run = mpi.run(&sandbox, &["--hold"], 2);
    let mut job = Background::start(run.args(["sh", "-c", "exec ./static wait"]));
    job.lines("mpiscope: ranks 0-1 did not load the preload library", 1);
}
on_mpis!(a_static_program_runs_with_a_notice: debian_mpich);
