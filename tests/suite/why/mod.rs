//! `mpiscope why` on live jobs.
//!
//! `MPISCOPE_SCENE=NAME` plays one scene, `MPISCOPE_SHOW=1` prints each report, and
//! `MPISCOPE_LOOKS=N` sets how often each healthy job is looked at.

mod commands;
mod rules;
pub mod scenes;
pub mod stage;

use mpiscope_report::diagnosis::Verdict;
use mpiscope_tests::{Finished, Mpi, on_mpis};

use stage::{Hang, Stage};

const TCP: &[(&str, &str)] = &[
    ("OMPI_MCA_btl", "self,tcp"),
    ("OMPI_MCA_btl_tcp_if_include", "lo"),
];

pub const UCX: &[(&str, &str)] = &[
    ("OMPI_MCA_pml", "ucx"),
    ("OMPI_MCA_pml_ucx_tls", "any"),
    ("OMPI_MCA_pml_ucx_devices", "any"),
];

fn explains_messages(mpi: Mpi) {
    Stage::new(mpi).check(scenes::MESSAGES);
}
on_mpis!(explains_messages: debian_openmpi, openmpi_4_1_6, openmpi_5_0_11);

fn explains_collectives(mpi: Mpi) {
    Stage::new(mpi).check(scenes::COLLECTIVES);
}
on_mpis!(explains_collectives: debian_openmpi, openmpi_4_1_6, openmpi_5_0_11);

fn explains_peers(mpi: Mpi) {
    Stage::new(mpi).check(scenes::PEERS);
}
on_mpis!(explains_peers: debian_openmpi, openmpi_4_1_6, openmpi_5_0_11);

fn explains_mistakes(mpi: Mpi) {
    Stage::new(mpi).check(scenes::MISTAKES);
}
on_mpis!(explains_mistakes: debian_openmpi, openmpi_4_1_6, openmpi_5_0_11);

/// Each takes seconds of silence, so these few stand for all that UCX keeps a record of.
fn explains_ucx_without_the_recorder(mpi: Mpi) {
    let picked = [
        "send_ring",
        "receive_ring",
        "wrong_tag",
        "one_of_waitall",
        "different_collectives",
        "absent_from_barrier",
    ];
    let stage = Stage::new(mpi).with(UCX);
    stage.check(&picked.map(scenes::named));
    stage.check_healthy("ping_pong_beside_idle_receive", 2);
    stage.check_healthy("large_transfer", 2);
}
on_mpis!(explains_ucx_without_the_recorder: openmpi_5_0_11);

fn accuses_no_healthy_job(mpi: Mpi) {
    for &(scene, ranks) in scenes::HEALTHY {
        Stage::new(mpi).check_healthy(scene, ranks);
    }
    Stage::new(mpi).with(TCP).check_healthy("large_transfer", 2);
}
on_mpis!(accuses_no_healthy_job: debian_openmpi, openmpi_4_1_6, openmpi_5_0_11);

/// They play at once, since each only waits.
fn a_long_pause_is_neither_deadlock_nor_stall(mpi: Mpi) {
    let (tcp, ucx) = (Stage::new(mpi).with(TCP), Stage::new(mpi).with(UCX));
    let (both, recorded) = (
        ucx.clone().recorded(),
        Stage::new(Mpi::named("debian_mpich")).recorded(),
    );
    std::thread::scope(|scope| {
        for (stage, scene, ranks, expected) in [
            (&tcp, "pause_in_mid_transfer", 2, Verdict::Waiting),
            (&tcp, "pause_in_reduction_operator", 2, Verdict::Unknown),
            (&ucx, "pause_in_second_thread", 2, Verdict::Waiting),
            (&both, "pause_beside_irregular_tags", 3, Verdict::Waiting),
            (&recorded, "pause_before_receive", 2, Verdict::Waiting),
            (
                &recorded,
                "pause_in_reduction_operator",
                2,
                Verdict::Unknown,
            ),
        ] {
            let verdict = move || stage.verdict_on_pause(scene, ranks);
            scope.spawn(move || assert_eq!(verdict(), expected, "{scene}"));
        }
    });
}
on_mpis!(a_long_pause_is_neither_deadlock_nor_stall: openmpi_5_0_11);

fn a_broken_network_is_a_stall(mpi: Mpi) {
    let hang = Hang {
        program: "peers",
        scene: "broken_network",
        ranks: 2,
        verdict: "stalled",
        kind: "stalled_transfer",
        culprits: "0-1",
    };
    let playing = (Stage::new(mpi).with(TCP)).start(hang.program, hang.scene, hang.ranks);
    let sandbox = &playing.sandbox;
    Finished::run(sandbox.command("ip").args(["link", "set", "lo", "down"])).success();
    std::fs::write(sandbox.directory().join("go"), "").unwrap();
    playing.judge(&hang).unwrap();
}
on_mpis!(a_broken_network_is_a_stall: openmpi_5_0_11);
