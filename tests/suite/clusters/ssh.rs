//! Reaching a launcher's nodes through ssh, and what their faults cost.

use mpiscope_tests::{Cluster, Finished, Mpi, Terminal, product, wait_for};
use serde_json::json;

use super::{assert_nothing_is_left, command, deadlock, places, start, through_ssh, why};
use crate::manual::page::{DURATION, Page, without};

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
on_cluster!(a_healthy_job_is_not_accused_however_late_a_node_is: openmpi_4_1_6, openmpi_5_0_11);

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

    // A job on the login node is not the one on the named nodes.
    let mut bystander = mpi.start(&cluster.head, 1, "whoami.c", &["wait"]);
    bystander.lines("I am ", 1);
    assert_eq!(places(cluster, &["--hosts", "n[1-2]"]), job.places);
}
on_cluster!(hydras_nodes_are_found_or_named: debian_mpich);

fn the_manuals_example_of_a_node_that_is_down_is_real(cluster: &Cluster, mpi: Mpi) {
    let job = through_ssh(cluster, mpi, "ring");
    deadlock(cluster, &[&job.pid], "cycle", &[0, 1, 2, 3]);
    Finished::run(cluster.nodes[1].command("pkill").args(["--oldest", "sshd"])).success();
    let run = |command: &&str| {
        let command = command.replace("2893", &job.pid);
        let arguments = Vec::from_iter(command.split(' ').skip(1));
        cluster.mpiscope(&arguments).success()
    };
    Page::read("docs/clusters.md").check(without(DURATION), |commands| {
        commands.iter().map(run).collect()
    });
}
on_cluster!(the_manuals_example_of_a_node_that_is_down_is_real: debian_openmpi);
