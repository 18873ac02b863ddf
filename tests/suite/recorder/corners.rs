//! Errors, callbacks, cancels and sessions.

use mpiscope_inspect::recorder;
use mpiscope_tests::{Background, Finished, Mpi, Sandbox, on_mpis, staged_ranks};

use super::preloaded;

fn counts_are_right_or_distrusted(mpi: Mpi) {
    let (sandbox, program) = (Sandbox::new(), mpi.compile("recorder/corners.c"));
    Finished::run(preloaded(mpi, &sandbox, 1).arg(&program).arg("session")).success();

    let mut job = Background::start(preloaded(mpi, &sandbox, 1).arg(program).arg("errors"));
    let state = staged_ranks(&sandbox, &mut job, 1)[0]
        .read(recorder::read)
        .unwrap()
        .unwrap();
    let ledger = |name: &str| {
        let found = state.communicators.iter().find(|it| it.name == name);
        found.unwrap().ledger.as_ref().unwrap()
    };
    assert_eq!(ledger("MPI_COMM_WORLD").unmodelled, None);
    assert_eq!(ledger("MPI_COMM_SELF").traffic[0].classes[0].sent.count, 1);
    assert!(ledger("cancelling").unmodelled.is_some());
}
on_mpis!(counts_are_right_or_distrusted: mpich_4_3_2);
