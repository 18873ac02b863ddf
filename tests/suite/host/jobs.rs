//! Which processes are a job's ranks, and what is said when there is no telling.

use mpiscope_tests::{Background, Family, Finished, Mpi, Sandbox, on_mpis, product, wait_for};
use serde_json::Value;

use super::{UNPRIVILEGED, assert_contains, cc, list, lone_rank, pids, shell};

fn listed_pids(job: &Value) -> Vec<u32> {
    let pids = list(&job["ranks"])
        .iter()
        .filter_map(|rank| rank["pid"].as_u64());
    pids.map(|pid| pid as u32).collect()
}

fn jobs(sandbox: &Sandbox, job: &[&str]) -> Vec<Vec<u32>> {
    let report = sandbox
        .mpiscope(&[&["ps", "--format", "json"], job].concat())
        .json();
    list(&report["jobs"]).iter().map(listed_pids).collect()
}

fn two_jobs_are_told_apart_behind_wrappers(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let program = mpi.compile_with("calls.c", &["-g", "-O2"]);
    let mut plain = Background::start(mpi.mpirun(&sandbox, 2).arg(&program));
    let plain_pids = pids(&mut plain, 2);
    let wrapper = ["sh", "-c", "echo wrapper $$; sleep 600 & $0; wait"];
    let mut wrapped = Background::start(mpi.mpirun(&sandbox, 3).args(wrapper).arg(&program));
    let wrapped_pids = pids(&mut wrapped, 3);

    assert_eq!(
        jobs(&sandbox, &[]),
        [plain_pids.clone(), wrapped_pids.clone()]
    );
    let wrapper = wrapped.lines("wrapper ", 3).remove(0);
    for pid in [
        wrapped.pid().to_string(),
        wrapped_pids[2].to_string(),
        wrapper,
    ] {
        assert_eq!(jobs(&sandbox, &[&pid]), std::slice::from_ref(&wrapped_pids));
    }
    if mpi.family == Family::OpenMpi {
        sandbox.signal(wrapped_pids[2], "KILL");
        wait_for(|| {
            let text = sandbox
                .mpiscope(&["queues", &wrapped_pids[0].to_string()])
                .success();
            text.contains("exited").ok_or(text)
        });
    }
    let several = sandbox.mpiscope(&["stacks"]).error();
    assert_contains(
        &several,
        &[
            "2 MPI jobs",
            &format!("{}  2 ranks", plain_pids[0]),
            "help:",
        ],
    );
}
on_mpis!(two_jobs_are_told_apart_behind_wrappers: debian_openmpi, openmpi_5_0_11, debian_mpich);

fn a_spawned_world_is_a_job_of_its_own(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut command = mpi.mpirun(&sandbox, 1);
    // Shared memory does not join two worlds.
    command
        .env("OMPI_MCA_btl", "self,tcp")
        .env("OMPI_MCA_btl_tcp_if_include", "lo");
    let mut job = Background::start(command.arg(mpi.compile("spawner.c")));
    let parent = pids(&mut job, 1);
    let mut children: Vec<u32> = job
        .lines("child ", 2)
        .iter()
        .map(|pid| pid.parse().unwrap())
        .collect();
    assert_eq!(jobs(&sandbox, &[&job.pid().to_string()]), [parent]);
    let mut spawned = jobs(&sandbox, &[&children[0].to_string()]).concat();
    spawned.sort_unstable();
    children.sort_unstable();
    assert_eq!(spawned, children);
}
on_mpis!(a_spawned_world_is_a_job_of_its_own: debian_openmpi, openmpi_5_0_11);

fn a_program_without_a_launcher_is_a_job_too(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let program = mpi.compile_with("calls.c", &["-g", "-O2"]);
    let mut launched = Background::start(mpi.mpirun(&sandbox, 2).arg(&program));
    cc(
        &sandbox,
        "awkward.c",
        "awkward",
        &["-Wl,--no-as-needed", "-lmpich"],
    );
    let mut alone = Background::start(sandbox.command("./awkward").arg("rest"));
    let expected = [pids(&mut launched, 2), pids(&mut alone, 1)];
    assert_eq!(jobs(&sandbox, &[]), expected);
}
on_mpis!(a_program_without_a_launcher_is_a_job_too: debian_mpich);

fn a_killed_rank_is_known_to_have_exited(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let program = mpi.compile_with("calls.c", &["-g", "-O2"]);
    let mut job = Background::start(mpi.mpirun(&sandbox, 2).arg(program));
    let ranks = pids(&mut job, 2);
    // Left alone, the launcher would end the other rank.
    let parent = shell(&sandbox, &format!("cut -d' ' -f4 /proc/{}/stat", ranks[1]));
    sandbox.signal(parent.trim().parse().unwrap(), "STOP");
    sandbox.signal(ranks[1], "KILL");
    wait_for(|| {
        let text = sandbox.mpiscope(&["stacks"]).success();
        text.contains("exited").ok_or(text)
    });
}
on_mpis!(a_killed_rank_is_known_to_have_exited: debian_openmpi, openmpi_5_0_11, debian_mpich);

#[test]
fn a_rank_that_may_be_on_another_node_has_not_exited() {
    let sandbox = Sandbox::new();
    cc(&sandbox, "awkward.c", "awkward", &[]);
    let _job = lone_rank(
        &sandbox,
        &[
            "env",
            "PMI_SIZE=2",
            "MPI_LOCALNRANKS=1",
            "./awkward",
            "rest",
        ],
    );
    let text = sandbox.mpiscope(&["stacks"]).success();
    assert_contains(&text, &["rank 1", "not found", "--hosts"]);
    assert!(!text.contains("exited"), "{text}");
}

#[test]
fn each_way_to_name_no_job_has_its_remedy() {
    let sandbox = Sandbox::new();
    let error = |job: &[&str]| sandbox.mpiscope(&[&["queues"], job].concat()).error();
    assert_contains(&error(&[]), &["no MPI job", "help:"]);
    assert_contains(
        &error(&["1"]),
        &["(bash) is not an MPI process", "mpiscope ps"],
    );
    assert_contains(&error(&["99999"]), &["no process 99999", "mpiscope ps"]);
}

#[test]
fn a_process_that_may_not_be_traced_says_why() {
    let sandbox = Sandbox::new();
    cc(&sandbox, "awkward.c", "awkward", &[]);
    let (_job, pid) = lone_rank(&sandbox, &["./awkward", "rest"]);
    let mut command = sandbox.command(UNPRIVILEGED[0]);
    command.args(&UNPRIVILEGED[1..]).arg(product("mpiscope"));
    let error = Finished::run(command.args(["stacks", &pid.to_string()])).error();
    assert_contains(&error, &["not permitted", "help:"]);
}
