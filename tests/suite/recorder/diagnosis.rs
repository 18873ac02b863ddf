//! The scenes of `why`, played through `mpiscope run` where the library's queues cannot be read.
//!
//! By default the set-ups share the scenes out. With `MPISCOPE_MATRIX=all`, each plays every one.

use mpiscope_tests::{Mpi, on_mpis};

use crate::why::UCX;
use crate::why::scenes::{COLLECTIVES, EXCHANGES, HEALTHY, MESSAGES, MISTAKES, PEERS, named};
use crate::why::stage::Stage;

const SET_UPS: usize = 7;

fn play(stage: Stage, set_up: usize) {
    let stage = stage.recorded();
    let all = std::env::var("MPISCOPE_MATRIX").is_ok_and(|matrix| matrix == "all");
    let (first, step) = if all { (0, 1) } else { (set_up, SET_UPS) };
    let hangs = [MESSAGES, COLLECTIVES, PEERS, MISTAKES].concat();
    stage.check(
        &hangs
            .into_iter()
            .skip(first)
            .step_by(step)
            .collect::<Vec<_>>(),
    );
    for &(scene, ranks) in HEALTHY.iter().skip(first).step_by(step) {
        stage.check_healthy(scene, ranks);
    }
}

fn mpich(mpi: Mpi) {
    let releases = [None, Some("4.3.2"), Some("5.0.2")];
    let position = releases.iter().position(|&release| release == mpi.release);
    play(Stage::new(mpi), 2 + position.unwrap());
}
on_mpis!(mpich: debian_mpich, mpich_4_3_2, mpich_5_0_2);

fn standard_abi(mpi: Mpi) {
    let mut stage = Stage::new(mpi);
    stage.flags.push("-mpi-abi");
    play(stage, 5);
}
on_mpis!(standard_abi: mpich_5_0_2);

fn ucx(mpi: Mpi) {
    play(Stage::new(mpi).with(UCX), 0);
}
on_mpis!(ucx: openmpi_5_0_11);

fn cm(mpi: Mpi) {
    let settings = [
        ("OMPI_MCA_pml", "cm"),
        ("OMPI_MCA_mtl", "ofi"),
        ("OMPI_MCA_opal_common_ofi_provider_include", "tcp;ofi_rxm"),
        ("OMPI_MCA_mtl_ofi_provider_include", "tcp;ofi_rxm"),
    ];
    play(Stage::new(mpi).with(&settings), 6);
}
on_mpis!(cm: openmpi_5_0_11);

fn beside_native_queues(mpi: Mpi) {
    play(Stage::new(mpi), 1);
}
on_mpis!(beside_native_queues: openmpi_5_0_11);

fn both_halves_of_an_exchange_count(mpi: Mpi) {
    Stage::new(mpi).recorded().check(EXCHANGES);
}
on_mpis!(both_halves_of_an_exchange_count: mpich_4_3_2);

fn an_unfollowed_call_names_its_window_and_target(mpi: Mpi) {
    let hang = named("held_lock");
    let playing = Stage::new(mpi)
        .recorded()
        .start(hang.program, hang.scene, hang.ranks);
    let report = playing.judge(&hang).unwrap().to_string();
    assert!(report.contains("on rank 0 of MPI_Win_"), "{report}");
}
on_mpis!(an_unfollowed_call_names_its_window_and_target: debian_mpich);
