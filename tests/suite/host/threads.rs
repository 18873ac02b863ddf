//! What a diagnosis needs to know of each thread.

use mpiscope_inspect::model::{Look, Observation};
use mpiscope_report::Snapshot;
use mpiscope_tests::{Background, Mpi, Sandbox, on_mpis, wait_for};

use super::pids;

fn both_looks(sandbox: &Sandbox) -> Vec<[Look; 2]> {
    let arguments = ["snapshot", "--patience", "0s", "-o", "saved"];
    sandbox.mpiscope(&arguments).success();
    let bytes = std::fs::read(sandbox.directory().join("saved")).unwrap();
    let snapshot = Snapshot::read(&mut &bytes[..]).unwrap();
    let looks = snapshot.ranks().iter().map(|rank| match &rank.observation {
        Observation::Seen {
            earlier: Some(earlier),
            latest,
        } => [*earlier.clone(), *latest.clone()],
        other => panic!("{other:?}"),
    });
    looks.collect()
}

/// What each thread is, in the program's own words. MPI's helpers are left out.
fn roles(look: &Look) -> Vec<String> {
    let is_openmp = |frame: &mpiscope_inspect::model::Frame| {
        frame.module.as_ref().unwrap().starts_with("libgomp")
    };
    let roles = look.threads.iter().filter_map(|thread| {
        Some(match &thread.stack.call {
            Some(call) => format!("{} idle={}", call.name.as_ref()?, call.idle),
            None if thread.stack.helper => thread
                .stack
                .frames
                .iter()
                .any(|frame| is_openmp(frame))
                .then_some("pool")?
                .into(),
            None => format!("parked={}", thread.parked),
        })
    });
    roles.collect()
}

fn waiting_is_told_from_working(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let program = mpi.compile_with("thread_roles.c", &["-g", "-O1", "-fopenmp"]);
    let mut job = Background::start(mpi.mpirun(&sandbox, 2).arg(program));
    pids(&mut job, 2);
    let expected = [
        &[
            "parked=true",
            "pool",
            "parked=true",
            "parked=false",
            "MPI_Recv idle=true",
        ][..],
        &["MPI_Reduce_local idle=false"],
    ];
    wait_for(|| {
        let looks = both_looks(&sandbox);
        let found: Vec<_> = looks
            .iter()
            .map(|pair| pair.each_ref().map(roles))
            .collect();
        let is_right = found
            .iter()
            .zip(expected)
            .all(|(pair, roles)| *pair == [roles; 2]);
        is_right.ok_or(format!("{found:?}"))
    });
}
on_mpis!(waiting_is_told_from_working: debian_openmpi, openmpi_5_0_11, debian_mpich);
