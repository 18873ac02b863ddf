//! `mpiscope run` as an MPIR starter, with gdb as the client, and the gate in each rank.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use mpiscope_tests::{
    Background, Finished, Mpi, Sandbox, Terminal, acquire, as_mpir_client, lines_after, on_mpis,
    product, wait_for,
};

fn gdb_launching(mpi: Mpi, sandbox: &Sandbox, options: &[&str], ranks: usize) -> Command {
    let mut gdb = sandbox.command("gdb");
    as_mpir_client(&mut gdb, options).args(mpi.launcher(ranks));
    gdb.envs(mpi.environment());
    gdb
}

/// What gdb prints for each expression in a running process.
fn values(sandbox: &Sandbox, pid: &str, commands: &[&str]) -> String {
    let mut gdb = sandbox.command("gdb");
    gdb.args(["-q", "-nx", "-batch", "-p", pid, "-ex", "set language c"]);
    Finished::run(gdb.args(commands.iter().flat_map(|command| ["-ex", command]))).success()
}

/// The pids that `--hold` lists, by rank.
fn held_pids(job: &mut Background) -> Vec<String> {
    job.lines("Attach with", 1);
    let output = job.output();
    let rows = output
        .lines()
        .skip_while(|line| !line.contains("rank  host"))
        .skip(1);
    let rows = rows.take_while(|line| line.starts_with(' '));
    rows.map(|row| row.split_whitespace().nth(2).unwrap().to_owned())
        .collect()
}

/// MPISCOPE_LAUNCHES=100 makes a soak of this.
fn gdb_acquires_the_real_ranks_and_releases_them(mpi: Mpi) {
    let launches = std::env::var("MPISCOPE_LAUNCHES").map_or(1, |count| count.parse().unwrap());
    let (first, second) = (
        mpi.compile("whoami.c"),
        mpi.compile_with("whoami.c", &["-DTHREADED"]),
    );
    let sandbox = Sandbox::new();
    for _ in 0..launches {
        let mut gdb = gdb_launching(mpi, &sandbox, &[], 2);
        gdb.args(["sh", "-c", "$0; exit"]).arg(&first);
        let table = acquire(gdb.args([":", "-n", "1"]).arg(&second), 3);
        assert!(table[2].ends_with(second.to_str().unwrap()), "{table:?}");
    }
}
on_mpis!(gdb_acquires_the_real_ranks_and_releases_them: openmpi_3_1_4, openmpi_4_1_6,
    openmpi_5_0_0, openmpi_5_0_11, debian_mpich);

fn daemons_are_listed_and_an_abort_is_announced(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut gdb = gdb_launching(mpi, &sandbox, &["--daemons"], 2);
    gdb.args(["sh", "-c", "$0 abort; exit"])
        .arg(mpi.compile("whoami.c"));
    let stdout = Finished::run(&mut gdb).stdout;
    let [daemon] = &lines_after("table 0 ", &stdout)[..] else {
        panic!("{stdout}")
    };
    assert!(
        daemon.ends_with("/hydra_pmi_proxy") || daemon.ends_with("/prte"),
        "{stdout}"
    );
    assert!(!stdout.contains("table 1"), "{stdout}");
    let announced = lines_after("state 2: ", &stdout);
    assert_eq!(announced, ["rank 1 called MPI_Abort with error code 7"]);
    assert!(stdout.contains("exited with code 07"), "{stdout}");
}
on_mpis!(daemons_are_listed_and_an_abort_is_announced: openmpi_5_0_11, debian_mpich);

fn a_late_debugger_finds_the_table(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut run = mpi.run(&sandbox, &[], 2);
    let mut job = Background::start(run.arg(mpi.compile("whoami.c")).arg("wait"));
    let mut ranks = job.lines("I am ", 2);
    ranks.sort();
    let entry = |rank| {
        let at = format!("MPIR_proctable[{rank}]");
        format!(
            r#"printf "table {rank} %s %d %s\n", {at}.host_name, {at}.pid, {at}.executable_name"#
        )
    };
    let starter = job.pid().to_string();
    wait_for(|| {
        let shown = values(&sandbox, &starter, &[&entry(0), &entry(1), "print 0"]);
        (lines_after("table ", &shown) == ranks).ok_or(shown)
    });
    let listed = sandbox.mpiscope(&["ps", &starter]).success();
    for rank in &ranks {
        assert!(listed.contains(rank.split(' ').nth(2).unwrap()), "{listed}");
    }
}
on_mpis!(a_late_debugger_finds_the_table: openmpi_5_0_11);

fn a_held_rank_names_our_plugins_and_obeys_its_gate(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut run = mpi.run(&sandbox, &["--hold"], 2);
    let mut job = Background::start(run.arg(mpi.compile("whoami.c")).arg("abort"));
    let pids = held_pids(&mut job);
    assert!(!job.output().contains("I am"), "{}", job.output());

    let shown = values(
        &sandbox,
        &pids[1],
        &[
            r#"printf "queues %s\nqueues %s\n", MPIR_dll_name, mpimsgq_dll_locations[0]"#,
            r#"python print("queues", gdb.lookup_global_symbol("MPIR_dll_name").value().string())"#,
            r#"printf "handles %s %ld\n", mpidbg_dll_locations[0], mpidbg_dll_locations[1]"#,
            "set var MPIR_debug_gate = 1",
            "break MPIR_Breakpoint",
            "continue",
            r#"printf "state %d: %s\n", MPIR_debug_state, MPIR_debug_abort_string"#,
        ],
    );
    let named = |prefix| lines_after(prefix, &shown);
    assert_eq!(named("queues ").len(), 3, "{shown}");
    assert!(
        named("queues ")
            .iter()
            .all(|path| path.ends_with("/libmpiscope_msgq.so")),
        "{shown}"
    );
    assert!(
        named("handles ")[0].ends_with("/libmpiscope_handles.so 0"),
        "{shown}"
    );
    assert_eq!(
        named("state 2: "),
        ["MPI_Abort was called with error code 7"]
    );
    assert_eq!(job.wait().code(), Some(7));
    assert!(!job.output().contains("I am 0"), "{}", job.output());
}
on_mpis!(a_held_rank_names_our_plugins_and_obeys_its_gate: openmpi_4_1_6);

fn enter_releases_the_ranks_and_later_input_is_theirs(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let (input, mut keyboard) = std::io::pipe().unwrap();
    let mut run = mpi.run(&sandbox, &["--hold"], 2);
    let mut job = Background::start(run.arg(mpi.compile("whoami.c")).arg("echo").stdin(input));
    let pids = held_pids(&mut job);
    assert!(!job.output().contains("I am"), "{}", job.output());
    keyboard.write_all(b"\n42\n").unwrap();
    drop(keyboard);
    assert!(job.wait().success(), "{}", job.output());
    let pid_of = |place: &String| place.split(' ').nth(2).unwrap().to_owned();
    assert_eq!(
        Vec::from_iter(lines_after("I am ", &job.output()).iter().map(pid_of)),
        pids
    );
    assert_eq!(lines_after("read ", &job.output()), ["42"]);
}
on_mpis!(enter_releases_the_ranks_and_later_input_is_theirs: debian_openmpi, debian_mpich);

fn on_a_terminal_a_job_in_the_background_waits_for_its_own_enter(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let code = format!(
        "set -m; {} run --hold -- {} & read line; echo shell: $line; jobs; fg >/dev/null",
        product("mpiscope").display(),
        mpi.in_shell(2, "whoami.c", "echo")
    );
    let mut terminal = Terminal::open(sandbox.command("script").envs(mpi.environment()), &code);
    terminal.shows("To go on, press Enter");
    terminal.press("mine\r");
    let shown = terminal.shows("Running");
    assert!(
        shown.contains("shell: mine") && !shown.contains("I am"),
        "{shown}"
    );

    terminal.press("\r");
    terminal.shows("I am 0");
    terminal.press("42\r\x04");
    assert!(terminal.session.wait().success());
    assert_eq!(terminal.session.lines("read ", 1), ["42\r"]);
}
on_mpis!(on_a_terminal_a_job_in_the_background_waits_for_its_own_enter: debian_openmpi, debian_mpich);

fn fortran_and_python_are_held_until_the_signal(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let python = "from mpi4py import MPI; print('running in Python', flush=True)";
    let mut run = mpi.run(&sandbox, &["--hold"], 1);
    run.arg(mpi.compile("started.f90"))
        .args([":", "-n", "1", "/usr/bin/python3", "-c", python]);
    let mut job = Background::start(run.stdin(Stdio::null()));
    assert_eq!(held_pids(&mut job).len(), 2);
    assert!(!job.output().contains("running in"), "{}", job.output());
    sandbox.signal(job.pid(), "USR1");
    assert!(job.wait().success(), "{}", job.output());
    assert_eq!(job.output().matches("running in").count(), 2);
}
on_mpis!(fortran_and_python_are_held_until_the_signal: debian_openmpi);

fn killing_the_starter_leaves_no_rank_held(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let script = format!("{}; exit", mpi.in_shell(1, "hello.c", ""));
    let mut job = Background::start(&mut mpi.run_script(&sandbox, &["--hold"], &script));
    held_pids(&mut job);
    sandbox.signal(job.pid(), "KILL");
    wait_for(|| {
        job.output()
            .contains("hello from 0")
            .ok_or_else(|| job.output())
    });
}
on_mpis!(killing_the_starter_leaves_no_rank_held: debian_mpich);

/// Few test machines have Yama, so this watches for the call that satisfies it.
fn only_a_rank_lets_its_owner_attach(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let requests = |program: &Path, preload: &Path| {
        let mut strace = sandbox.command("strace");
        strace.args([
            "-e",
            "trace=prctl",
            "-E",
            &format!("LD_PRELOAD={}", preload.display()),
        ]);
        let trace = Finished::run(strace.arg(program).envs(mpi.environment())).stderr;
        trace
            .matches("prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY")
            .count()
    };
    let (rank, ours) = (mpi.compile("hello.c"), product("libmpiscope_preload.so"));
    assert_eq!(requests(&rank, &ours), requests(&rank, Path::new("")) + 1);
    assert_eq!(requests(Path::new("/bin/true"), &ours), 0);
}
on_mpis!(only_a_rank_lets_its_owner_attach: debian_mpich);
