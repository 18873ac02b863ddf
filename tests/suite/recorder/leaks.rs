//! `mpiscope run --leaks`.

use mpiscope_tests::{Finished, Mpi, Sandbox, on_mpis};
use serde_json::{Value, json};

use super::{preloaded, run, source_lines};

const PROGRAM: &str = "recorder/leaky.c";

fn every_kind_is_listed(mpi: Mpi) {
    let (sandbox, program) = (Sandbox::new(), mpi.compile(PROGRAM));
    Finished::run(
        preloaded(mpi, &sandbox, 2)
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
// Debian's MPICH aborts in `MPI_Finalize` if a window is left.
on_mpis!(every_kind_is_listed: mpich_4_3_2, mpich_5_0_2, debian_openmpi, openmpi_5_0_11);
