//! A failure here means that an MPI is badly installed, not that mpiscope is wrong.

use mpiscope_tests::{Mpi, Sandbox, on_mpis};

fn runs_a_job(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut job = mpi.start(&sandbox, 2, "hello.c", &[]);
    let mut ranks = job.lines("hello from ", 2);
    ranks.sort();
    assert_eq!(ranks, ["0", "1"]);
    assert!(job.wait().success(), "{}", job.output());
}
on_mpis!(runs_a_job: debian_openmpi, openmpi_3_1_4, openmpi_4_0_5, openmpi_4_1_6, openmpi_5_0_0,
    openmpi_5_0_11, debian_mpich, mpich_4_3_2, mpich_5_0_2);
