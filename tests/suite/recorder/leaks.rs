//! `mpiscope run --leaks`.

use mpiscope_tests::{Finished, Mpi, Sandbox, on_mpis};
use serde_json::{Value, json};

use super::{preloaded, run, source_lines};
use crate::why::UCX;

const PROGRAM: &str = "recorder/leaky.c";

fn check(mpi: Mpi, flags: &[&str], settings: &[(&str, &str)]) {
    let (sandbox, program) = (Sandbox::new(), mpi.compile_with(PROGRAM, flags));
    Finished::run(
        preloaded(mpi, &sandbox, 2)
            .envs(settings.iter().copied())
            .arg("MPISCOPE_LEAKS=out")
            .arg(&program),
    )
    .success();
    let report = sandbox
        .mpiscope(&["profile", "out", "--format", "json"])
        .json();
    let mut found = report["leaks"]["found"].as_array().unwrap().clone();
    found.sort_by_key(|leak| leak["line"].as_u64());

    // A comment gives the kind, and how many each rank makes there.
    let marked = source_lines(PROGRAM)
        .into_iter()
        .filter_map(|(line, number)| {
            let (kind, count) = line
                .split_once("; /* ")?
                .1
                .strip_suffix(" */")?
                .split_once(' ')?;
            Some(json!([kind, number, 2 * count.parse::<u32>().ok()?, "0-1"]))
        });
    let summary = |leak: &Value| json!([leak["kind"], leak["line"], leak["count"], leak["ranks"]]);
    assert_eq!(
        Vec::from_iter(found.iter().map(summary)),
        Vec::from_iter(marked)
    );
    assert_eq!(
        json!([found[0]["entries"], found[1]["entries"]]),
        json!([[["colour", "deep red"]], []])
    );
    let text = sandbox.mpiscope(&["profile", "out"]).success();
    assert!(
        text.contains("colour = deep red") && text.contains("no keys"),
        "{text}"
    );

    let clean = Finished::run(run(mpi, &sandbox, &["--leaks"], 2, &program).arg("tidy"));
    let last = clean.stderr.lines().last();
    assert_eq!(last, Some("No leaks: ranks 0-1 freed every MPI object."));
    clean.success();
}

fn every_kind_is_listed(mpi: Mpi) {
    check(mpi, &["-g", "-O1"], &[]);
}
// Debian's MPICH aborts in `MPI_Finalize` if a window is left.
on_mpis!(every_kind_is_listed: mpich_4_3_2, mpich_5_0_2, debian_openmpi, openmpi_5_0_11);

fn over_ucx(mpi: Mpi) {
    check(mpi, &["-g", "-O1"], UCX);
}
on_mpis!(over_ucx: openmpi_5_0_11);

fn with_the_standard_abi(mpi: Mpi) {
    check(mpi, &["-g", "-O1", "-mpi-abi"], &[]);
}
on_mpis!(with_the_standard_abi: mpich_5_0_2);
