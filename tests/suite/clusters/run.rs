//! `mpiscope run` with ranks on other nodes.

use mpiscope_tests::{
    Background, Cluster, Family, Finished, Mpi, acquire, as_mpir_client, lines_after, wait_for,
};

use super::{command, deadlock, places, start};

/// A login that admits the launcher, but not mpiscope.
const REFUSE_VISITS: &str = "case $SSH_ORIGINAL_COMMAND in *collect*) exit 1; esac; run";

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
    cluster.set_login("n2", REFUSE_VISITS);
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

fn without_rank_3(cluster: &Cluster, mpi: Mpi) -> Background {
    let mut run = command(cluster, mpi, &["run", "--"], &Cluster::launcher(mpi));
    // The others start late, or Open MPI would notice by itself.
    let script = "#!/bin/sh\n[ $PMI_RANK$PMIX_RANK = 3 ] || { sleep 1; exec \"$1\"; }\n";
    Background::start(
        run.arg(cluster.write("wrapper", script))
            .arg(mpi.compile("hello.c")),
    )
}

fn a_rank_that_ends_early_on_another_node_is_noticed(cluster: &Cluster, mpi: Mpi) {
    let mut job = without_rank_3(cluster, mpi);
    job.lines("error: rank 3 ended without finishing MPI_Init", 1);
    assert_eq!(job.wait().code(), Some(2));
}
on_cluster!(a_rank_that_ends_early_on_another_node_is_noticed: openmpi_5_0_11, debian_mpich);

fn a_stuck_launch_whose_nodes_cannot_be_searched_is_mentioned(cluster: &Cluster, mpi: Mpi) {
    for node in ["n1", "n2"] {
        cluster.set_login(node, REFUSE_VISITS);
    }
    without_rank_3(cluster, mpi).lines("mpiscope: the job waits in MPI_Init for ranks that", 1);
}
on_cluster!(a_stuck_launch_whose_nodes_cannot_be_searched_is_mentioned: openmpi_5_0_11);

pub fn holds_and_watches(cluster: &Cluster, mpi: Mpi, launcher: &[String]) {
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
            .ok_or(format!("{all:?}"))
    });
}
