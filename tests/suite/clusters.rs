//! One command across nodes: through a real sshd, and through real Slurm.

use std::process::Command;

use mpiscope_tests::{
    Background, Cluster, Family, Finished, Mpi, Terminal, acquire, as_mpir_client, lines_after,
    product, wait_for,
};
use serde_json::{Value, json};

/// As `on_mpis!`, for tests that need root as well.
macro_rules! on_cluster {
    ($test:ident: $($mpi:ident),+) => {
        mod $test {$(
            #[test]
            #[cfg_attr(not(feature = "cluster"), ignore = "needs root, and what tests/run installs")]
            fn $mpi() {
                super::$test(&super::Cluster::new(), super::Mpi::named(stringify!($mpi)));
            }
        )+}
    };
}

/// A launch of across.c that has started all four ranks.
struct Job {
    launcher: Background,
    pid: String,
    /// `RANK HOST PID` of each rank.
    places: Vec<String>,
}

fn command(cluster: &Cluster, mpi: Mpi, before: &[&str], launcher: &[String]) -> Command {
    let mut command = cluster.command_for(mpi, "env");
    if !before.is_empty() {
        command.arg(product("mpiscope")).args(before);
    }
    command.args(launcher);
    command
}

fn start(command: &mut Command, mpi: Mpi, scenario: &str) -> Job {
    let mut launcher = Background::start(command.arg(mpi.compile("across.c")).arg(scenario));
    let mut places = launcher.lines("I am ", 4);
    places.sort();
    let pid = launcher.pid().to_string();
    Job {
        launcher,
        pid,
        places,
    }
}

fn through_ssh(cluster: &Cluster, mpi: Mpi, scenario: &str) -> Job {
    start(
        &mut command(cluster, mpi, &[], &Cluster::launcher(mpi)),
        mpi,
        scenario,
    )
}

fn why(cluster: &Cluster, arguments: &[&str]) -> Value {
    cluster
        .mpiscope(&[&["why", "--format", "json"], arguments].concat())
        .json()
}

/// Ranks announce themselves just before they block, so the first answer may be an earlier one.
#[track_caller]
fn deadlock(cluster: &Cluster, arguments: &[&str], kind: &str, ranks: &[u32]) -> Value {
    let report = wait_for(|| {
        let report = why(cluster, arguments);
        if report["verdict"] == "deadlock" {
            Ok(report)
        } else {
            Err(report.to_string())
        }
    });
    let mut findings = report["findings"].as_array().unwrap().iter();
    let found = findings.any(|it| it["kind"] == kind && it["ranks"] == json!(ranks));
    assert!(found, "{report}");
    report
}

/// `RANK HOST PID` of each rank that `ps` places.
fn places(cluster: &Cluster, arguments: &[&str]) -> Vec<String> {
    let listing = cluster
        .mpiscope(&[&["ps", "--format", "json"], arguments].concat())
        .json();
    let ranks = listing["jobs"][0]["ranks"].as_array().unwrap().iter();
    let place = |rank: &Value| {
        Some(format!(
            "{} {} {}",
            rank["rank"],
            rank["host"].as_str()?,
            rank["pid"]
        ))
    };
    ranks.filter_map(place).collect()
}

fn assert_nothing_is_left(cluster: &Cluster, ssh_clients: usize) {
    wait_for(|| {
        let machines = cluster.nodes.iter().chain([&cluster.head]);
        let all = Vec::from_iter(machines.flat_map(Cluster::processes));
        let is_left = |it: &String| it.starts_with(['T', 't']) || it.ends_with(" mpiscope");
        let clients = all.iter().filter(|it| it.ends_with(" ssh")).count();
        (!all.iter().any(is_left) && clients <= ssh_clients)
            .then_some(())
            .ok_or(format!("{all:?}"))
    });
}

fn a_launchers_pid_leads_to_a_ring_of_strangers(cluster: &Cluster, mpi: Mpi) {
    let job = through_ssh(cluster, mpi, "ring");
    let report = deadlock(cluster, &[&job.pid], "cycle", &[0, 1, 2, 3]);
    assert_eq!(report["evidence"], "counted");
    for rank in 0..4 {
        assert_eq!(
            report["ranks"][rank]["waits_for"],
            json!([(rank + 1) % 4]),
            "{report}"
        );
    }
    assert_eq!(places(cluster, &[&job.pid]), job.places);
    let listing = cluster.mpiscope(&["ps", &job.pid]).success();
    assert!(
        listing.contains("daemon on n1: ") && listing.contains("daemon on n2: "),
        "{listing}"
    );
    // The only launcher here is the job, though none of its ranks is here.
    assert_eq!(places(cluster, &[]), job.places);

    for (node, file) in cluster.nodes.iter().zip(["n1.gz", "n2.gz"]) {
        let path = cluster.head.directory().join(file);
        node.mpiscope(&["snapshot", "--local", "-o", path.to_str().unwrap()])
            .success();
    }
    assert_eq!(why(cluster, &["n1.gz", "n2.gz"])["verdict"], "deadlock");
}
on_cluster!(a_launchers_pid_leads_to_a_ring_of_strangers: openmpi_4_1_6, openmpi_5_0_11);

fn a_rank_is_missed_in_a_hierarchical_collective(cluster: &Cluster, mpi: Mpi) {
    let mut launch = command(cluster, mpi, &[], &Cluster::launcher(mpi));
    let job = start(
        launch.env("OMPI_MCA_coll_han_priority", "100"),
        mpi,
        "collective",
    );
    let report = deadlock(cluster, &[&job.pid], "absent_from_collective", &[3]).to_string();
    assert!(
        report.contains("MPI_Allreduce on MPI_COMM_WORLD"),
        "{report}"
    );
    cluster
        .mpiscope(&["snapshot", &job.pid, "-o", "all.gz"])
        .success();
    let unpacked = Finished::run(cluster.command("zcat").arg("all.gz")).success();
    assert!(
        unpacked.contains("mca_coll_han_allreduce"),
        "coll/han was not in use"
    );
}
on_cluster!(a_rank_is_missed_in_a_hierarchical_collective: openmpi_4_1_6, openmpi_5_0_11);

fn a_healthy_job_is_not_accused_however_late_a_node_is(cluster: &Cluster, mpi: Mpi) {
    let job = through_ssh(cluster, mpi, "healthy");
    assert_eq!(why(cluster, &[&job.pid])["verdict"], "running");
    cluster.set_login("n2", "sleep 0.5; run");
    assert_eq!(
        why(cluster, &[&job.pid, "--fanout", "1"])["verdict"],
        "running"
    );
}
on_cluster!(a_healthy_job_is_not_accused_however_late_a_node_is: openmpi_5_0_11);

fn a_failing_node_costs_only_its_own_ranks(cluster: &Cluster, mpi: Mpi) {
    let job = through_ssh(cluster, mpi, "ring");
    deadlock(cluster, &[&job.pid], "cycle", &[0, 1, 2, 3]);
    cluster.set_login(
        "n2",
        r"printf 'Welcome\n\037\213 quota: 3'; echo warning >&2; run; echo bye",
    );
    deadlock(cluster, &[&job.pid], "cycle", &[0, 1, 2, 3]);

    let blames = |seconds: u32, cause: &str| {
        // On a busy machine, the good node may need more time too.
        let mut texts = [seconds, seconds * 4, seconds * 16]
            .into_iter()
            .map(|seconds| {
                let timeout = format!("--timeout={seconds}");
                cluster
                    .mpiscope(&["why", &job.pid, &timeout, "--patience=0"])
                    .stdout
            });
        let text = texts
            .find(|text| text.contains("MPI_Recv"))
            .expect("n1 was never read");
        assert!(
            !text.contains("Deadlock") && text.contains("ranks 2-3"),
            "{text}"
        );
        assert!(
            text.contains("MPI_Recv") && text.contains(&format!("n2: {cause}")),
            "{text}"
        );
    };
    let directory = product("").display().to_string();
    let without_binary =
        format!("unshare -m sh -c \"mount -t tmpfs none {directory}; $SSH_ORIGINAL_COMMAND\"");
    let without_binary = without_binary.replace("$SSH", "eval \\$SSH");
    for (login, cause) in [
        (
            &*without_binary,
            &*format!("{directory}mpiscope cannot be run there"),
        ),
        ("run | sed '2s/[^ ]*$/0.0.1/'", "it has mpiscope 0.0.1"),
        ("run | head -c -20", "its answer was cut short"),
        (
            "echo 'Access denied by pam_slurm' >&2; exit 1",
            "mpiscope did not start there: Access denied",
        ),
    ] {
        cluster.set_login("n2", login);
        blames(60, cause);
    }

    // It never answers, and tells us when it has been called.
    cluster.set_login("n2", "touch called; run | tail -f /dev/null --pid $PPID");
    blames(4, "no answer within");
    assert_nothing_is_left(cluster, 2);
    let called = cluster.head.directory().join("called");
    std::fs::remove_file(&called).unwrap();
    let why = format!("exec {} why {}", product("mpiscope").display(), job.pid);
    let mut terminal = Terminal::open(&mut cluster.command("script"), &why);
    wait_for(|| called.metadata().map_err(|error| error.to_string()));
    terminal.shows("1 of 2 nodes visited");
    terminal.press("\x03");
    assert_eq!(terminal.session.wait().code(), Some(128 + libc::SIGINT));
    assert_nothing_is_left(cluster, 2);

    cluster.set_login("n2", "run");
    Finished::run(
        cluster
            .head
            .command("ip")
            .args(["route", "add", "unreachable", "10.77.0.12"]),
    )
    .success();
    blames(60, "mpiscope did not start there: ssh: connect to host n2");
}
on_cluster!(a_failing_node_costs_only_its_own_ranks: openmpi_4_1_6);

/// A client that gives up on a stopped prterun crashes it.
fn a_stopped_launcher_is_left_alone(cluster: &Cluster, mpi: Mpi) {
    let mut launcher = mpi.launcher(4);
    cluster.write("nodes", "# the job's\r\nn1 slots=2\r\n\r\nn2 slots=2\r\n");
    cluster.write("plain", "n1 slots=2\nn2 slots=2\n");
    launcher.splice(1..1, ["--default-hostfile".into(), "plain".into()]);
    let job = start(&mut command(cluster, mpi, &[], &launcher), mpi, "tag");
    cluster.head.signal(job.launcher.pid(), "STOP");
    let complaint = cluster.mpiscope(&["why", &job.pid]).error();
    assert!(
        complaint.contains("it is stopped") && complaint.contains("--hosts"),
        "{complaint}"
    );
    deadlock(
        cluster,
        &[&job.pid, "--hostfile", "nodes"],
        "near_miss",
        &[0, 2],
    );
    cluster.head.signal(job.launcher.pid(), "CONT");
    assert_eq!(places(cluster, &[&job.pid]), job.places);
}
on_cluster!(a_stopped_launcher_is_left_alone: openmpi_5_0_11);

fn hydras_nodes_are_found_or_named(cluster: &Cluster, mpi: Mpi) {
    let job = through_ssh(cluster, mpi, "ring");
    assert_eq!(places(cluster, &[&job.pid]), job.places);
    let stacks = cluster.mpiscope(&["stacks", &job.pid]).success();
    assert!(
        stacks.contains("0-3") && stacks.contains("MPI_Recv"),
        "{stacks}"
    );

    // From a compute node, where there is no launcher to ask.
    let shell = cluster.write(
        "a shell",
        "#!/bin/sh\necho \"$1\" >>\"$0.log\"; exec ssh \"$@\"\n",
    );
    let rsh = format!("'{}'", shell.display());
    let listing = cluster.nodes[0]
        .mpiscope(&["ps", "--hosts", "n[1-2]:2,n2", "--rsh", &rsh])
        .success();
    assert_eq!(listing.matches(" n2 ").count(), 2, "{listing}");
    assert_eq!(
        std::fs::read_to_string(shell.with_extension("log")).unwrap(),
        "n2\n"
    );
}
on_cluster!(hydras_nodes_are_found_or_named: debian_mpich);

fn run_holds_watches_and_profiles_across_nodes(cluster: &Cluster, mpi: Mpi) {
    let mut gdb = cluster.command_for(mpi, "gdb");
    as_mpir_client(&mut gdb, &[]).args(Cluster::launcher(mpi));
    let table = acquire(gdb.arg(mpi.compile("whoami.c")), 4);
    assert!(
        table[1].starts_with("1 n1 ") && table[2].starts_with("2 n2 "),
        "{table:?}"
    );
    holds_and_watches(cluster, mpi, &Cluster::launcher(mpi));

    // A file of programs has its own rules for passing variables on.
    let (hosts, file) = match mpi.family {
        Family::OpenMpi => (
            ["--host n1:2", "--host n2:2"],
            "--allow-run-as-root --oversubscribe --app",
        ),
        Family::Mpich => (["-hosts n1:2,n2:2", ""], "-configfile"),
    };
    let program = mpi.compile("whoami.c");
    let lines = hosts.map(|host| format!("{host} -n 2 {}\n", program.display()));
    cluster.write("programs", &lines.concat());
    let launcher = [mpi.tool("mpirun").display().to_string()];
    let mut run = command(cluster, mpi, &["run", "--profile", "--"], &launcher);
    let summary = Finished::run(run.args(file.split(' ')).arg("programs")).stderr;
    let hosts = summary
        .lines()
        .filter_map(|row| row.split_whitespace().nth(1));
    assert_eq!(
        Vec::from_iter(hosts.filter(|it| ["n1", "n2"].contains(it))),
        ["n1", "n1", "n2", "n2"],
        "{summary}"
    );
}
on_cluster!(run_holds_watches_and_profiles_across_nodes: openmpi_4_1_6, openmpi_5_0_11, debian_mpich);

fn a_node_that_cannot_be_visited_does_not_end_a_watched_job(cluster: &Cluster, mpi: Mpi) {
    cluster.set_login(
        "n2",
        "case $SSH_ORIGINAL_COMMAND in *collect*) exit 1; esac; run",
    );
    let options = ["run", "--watch", "0.2s", "--"];
    let mut run = command(cluster, mpi, &options, &Cluster::launcher(mpi));
    let mut job = start(&mut run, mpi, "ring").launcher;
    job.lines("mpiscope: saved a snapshot", 1);
    assert!(job.output().contains("no proof"), "{}", job.output());
    cluster.head.signal(job.pid(), "TERM");
    assert_ne!(job.wait().code(), Some(124));
}
on_cluster!(a_node_that_cannot_be_visited_does_not_end_a_watched_job: openmpi_4_1_6);

fn a_scripts_job_is_the_launch_that_still_runs(cluster: &Cluster, mpi: Mpi) {
    let (launcher, across) = (Cluster::launcher(mpi).join(" "), mpi.compile("across.c"));
    let script = format!(
        "{launcher} {} ring >first & until grep -q 'am 3' first; do sleep 0.1; done; {}; wait",
        across.display(),
        mpi.in_shell(1, "hello.c", "; echo ended")
    );
    let mut run = command(cluster, mpi, &["run", "--", "sh", "-c", &script], &[]);
    let mut job = Background::start(&mut run);
    job.lines("ended", 1);
    deadlock(cluster, &[&job.pid().to_string()], "cycle", &[0, 1, 2, 3]);
}
on_cluster!(a_scripts_job_is_the_launch_that_still_runs: openmpi_5_0_11);

fn a_rank_that_ends_early_on_another_node_is_noticed(cluster: &Cluster, mpi: Mpi) {
    let mut run = command(cluster, mpi, &["run", "--"], &Cluster::launcher(mpi));
    // The others start late, or Open MPI would notice by itself.
    let script = "#!/bin/sh\n[ $PMI_RANK$PMIX_RANK = 3 ] || { sleep 1; exec \"$1\"; }\n";
    let mut job = Background::start(
        run.arg(cluster.write("wrapper", script))
            .arg(mpi.compile("hello.c")),
    );
    job.lines("error: rank 3 ended without finishing MPI_Init", 1);
    assert_eq!(job.wait().code(), Some(2));
}
on_cluster!(a_rank_that_ends_early_on_another_node_is_noticed: openmpi_5_0_11, debian_mpich);

fn holds_and_watches(cluster: &Cluster, mpi: Mpi, launcher: &[String]) {
    let mut run = command(
        cluster,
        mpi,
        &["run", "--hold", "--watch", "0.2s", "--"],
        launcher,
    );
    let mut job = Background::start(run.arg(mpi.compile("across.c")).arg("tag"));
    job.lines("Attach with", 1);
    let held = places(cluster, &[&job.pid().to_string()]);
    assert!(!job.output().contains("I am"), "{}", job.output());
    cluster.head.signal(job.pid(), "USR1");
    assert_eq!(job.wait().code(), Some(124), "{}", job.output());
    assert_eq!(lines_after("I am ", &job.output()), held);
    assert!(job.output().contains("tag 43"), "{}", job.output());
    wait_for(|| {
        let all = Vec::from_iter(cluster.nodes.iter().flat_map(Cluster::processes));
        all.iter()
            .all(|it| !it.ends_with(" across"))
            .then_some(())
            .ok_or(format!("{all:?}"))
    });
}

fn slurm_reaches_steps_and_allocations(cluster: &Cluster, mpi: Mpi) {
    cluster.start_slurm();
    cluster.set_login("n1", "exit 1");
    cluster.set_login("n2", "exit 1");
    let srun = ["srun", "--mpi=pmix", "--nodes=2", "--ntasks=4"].map(String::from);
    let cancel =
        |job: &str| Finished::run(cluster.command("scancel").args(["-s", "KILL", job])).success();

    let job = start(&mut command(cluster, mpi, &[], &srun), mpi, "tag");
    deadlock(cluster, &["--slurm", "1"], "near_miss", &[0, 2]);
    assert_eq!(places(cluster, &["--slurm", "1.0"]), job.places);
    assert_eq!(places(cluster, &[&job.pid]), job.places);
    let listing = cluster.mpiscope(&["ps", "--format", "json"]).json();
    let ids = Vec::from_iter(
        listing["slurm"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["id"]),
    );
    assert_eq!(ids, ["1", "1.0"]);
    assert!(
        cluster
            .mpiscope(&["why", "--slurm", "1.99"])
            .error()
            .contains("no running step 1.99")
    );
    cancel("1");

    let mut sbatch = cluster.command_for(mpi, "sbatch");
    let launch = format!(
        "{} {} ring",
        mpi.launcher(4).join(" "),
        mpi.compile("across.c").display()
    );
    Finished::run(sbatch.args(["--nodes=2", "--ntasks=4", "--output=out", "--wrap", &launch]))
        .success();
    wait_for(|| {
        let output =
            std::fs::read_to_string(cluster.head.directory().join("out")).unwrap_or_default();
        (lines_after("I am ", &output).len() == 4)
            .then_some(())
            .ok_or(output)
    });
    deadlock(cluster, &["--slurm", "2"], "cycle", &[0, 1, 2, 3]);
    assert_eq!(places(cluster, &["--slurm", "2.0"]).len(), 4);
    cancel("2");

    holds_and_watches(cluster, mpi, &srun);
}
on_cluster!(slurm_reaches_steps_and_allocations: openmpi_4_1_6, openmpi_5_0_11);
