//! Reaching a job's nodes through real Slurm.

use mpiscope_tests::{
    Cluster, Finished, Mpi, acquire, as_mpir_client, lines_after, product, wait_for,
};

use super::run::holds_and_watches;
use super::{assert_nothing_is_left, command, deadlock, places, start, why};

const SRUN: [&str; 4] = ["srun", "--mpi=pmix", "--nodes=2", "--ntasks=4"];

fn start_without_ssh(cluster: &Cluster) {
    cluster.start_slurm();
    cluster.set_login("n1", "exit 1");
    cluster.set_login("n2", "exit 1");
}

fn cancel(cluster: &Cluster, job: &str) {
    Finished::run(cluster.command("scancel").args(["-s", "KILL", job])).success();
}

/// Submits a script that has two processors on each of `nodes`.
fn submit(cluster: &Cluster, mpi: Mpi, nodes: u32, script: &str) {
    let mut sbatch = cluster.command_for(mpi, "sbatch");
    sbatch.args([
        format!("--nodes={nodes}"),
        format!("--ntasks={}", 2 * nodes),
    ]);
    Finished::run(sbatch.args(["--wrap", script])).success();
}

/// Waits until a batch job has printed that many lines with this prefix.
fn await_output(cluster: &Cluster, job: u32, prefix: &str, count: usize) -> Vec<String> {
    let path = cluster.head.directory().join(format!("slurm-{job}.out"));
    wait_for(|| {
        let output = std::fs::read_to_string(&path).unwrap_or_default();
        Some(lines_after(prefix, &output))
            .filter(|it| it.len() == count)
            .ok_or(output)
    })
}

fn slurm_reaches_steps_and_allocations(cluster: &Cluster, mpi: Mpi) {
    start_without_ssh(cluster);
    let srun = SRUN.map(String::from);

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
    cancel(cluster, "1");

    submit(cluster, mpi, 2, &mpi.in_shell(4, "across.c", "ring"));
    await_output(cluster, 2, "I am ", 4);
    deadlock(cluster, &["--slurm", "2"], "cycle", &[0, 1, 2, 3]);
    assert_eq!(places(cluster, &["--slurm", "2.0"]).len(), 4);
    cancel(cluster, "2");

    holds_and_watches(cluster, mpi, &srun);
}
on_cluster!(slurm_reaches_steps_and_allocations: openmpi_4_1_6, openmpi_5_0_11);

fn run_starts_sruns_ranks(cluster: &Cluster, mpi: Mpi) {
    start_without_ssh(cluster);
    let mut gdb = cluster.command_for(mpi, "gdb");
    as_mpir_client(&mut gdb, &["--profile=saved"]).args(SRUN);
    acquire(gdb.arg(mpi.compile("whoami.c")), 4);
    assert_eq!(places(cluster, &["saved"]).len(), 4);

    // The daemons in its table must not be taken for ranks.
    let options = ["run", "--daemons", "--watch", "0.2s", "--"];
    let mut run = command(cluster, mpi, &options, &SRUN.map(String::from));
    let mut job = start(&mut run, mpi, "ring").launcher;
    assert_eq!(job.wait().code(), Some(124), "{}", job.output());
}
on_cluster!(run_starts_sruns_ranks: openmpi_5_0_11);

fn a_healthy_step_is_not_accused_when_a_node_fails(cluster: &Cluster, mpi: Mpi) {
    start_without_ssh(cluster);
    let mut srun = command(cluster, mpi, &[], &SRUN.map(String::from));
    let _job = start(&mut srun, mpi, "healthy");
    assert_eq!(why(cluster, &["--slurm", "1"])["verdict"], "running");

    // Each node has a /run of its own.
    let install = |node: usize, script: &str| {
        let copy = format!(
            "cp {} /run/collector",
            cluster.write("script", script).display()
        );
        Finished::run(cluster.nodes[node].command("sh").args(["-c", &copy])).success();
    };
    let blames = |timeout: &str, cause: &str| {
        let options = ["--slurm=1", "--remote-mpiscope=/run/collector", timeout];
        let text = cluster
            .mpiscope(&[&["ps"], &options[..]].concat())
            .success();
        assert!(
            text.contains(" n1 ") && text.contains(&format!("n2: {cause}")),
            "{text}"
        );
    };
    let mpiscope = product("mpiscope");
    install(0, &format!("#!/bin/sh\nexec {} \"$@\"", mpiscope.display()));
    blames("--timeout=60", "/run/collector cannot be run there");
    install(1, "#!/bin/sh\nexec sleep 1000");
    blames("--timeout=6", "no answer within");
    assert_nothing_is_left(cluster, 0);
    wait_for(|| {
        let left = Cluster::processes(&cluster.nodes[1]);
        let is_gone = !left.iter().any(|it| it.ends_with(" sleep"));
        is_gone.ok_or(format!("{left:?}"))
    });
}
on_cluster!(a_healthy_step_is_not_accused_when_a_node_fails: openmpi_4_1_6);

/// Its srun lists its proxies, and its ranks descend from slurmstepd.
fn hydra_is_followed_through_its_srun(cluster: &Cluster, mpi: Mpi) {
    start_without_ssh(cluster);
    let (mpiscope, launch) = (product("mpiscope"), mpi.in_shell(4, "across.c", "ring"));
    for (job, nodes) in [(1, 1), (2, 2)] {
        let run = format!("{} run --watch 0.2s --", mpiscope.display());
        submit(
            cluster,
            mpi,
            nodes,
            &format!("{run} timeout 600 {launch}; echo status $?"),
        );
        assert_eq!(await_output(cluster, job, "status ", 1), ["124"]);
        assert!(await_output(cluster, job, "Deadlock: ", 1)[0].contains("0-3"));
    }
}
on_cluster!(hydra_is_followed_through_its_srun: debian_mpich);
