//! Core files as a job.

use std::fs::File;
use std::os::unix::fs::FileExt;

use mpiscope_host::{Job, Wanted, observe};
use mpiscope_tests::{Mpi, Sandbox, on_mpis};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, TestRng, TestRunner};
use serde_json::Value;

use super::calls::{assert_lines, await_calls, hang};
use super::{assert_contains, cc, frame, line_of, list, lone_rank, pids, shell};

pub fn gcore(sandbox: &Sandbox, pids: &[u32]) -> Vec<String> {
    let dump = |pid| format!("-ex 'attach {pid}' -ex 'gcore core.{pid}' -ex detach");
    let commands: Vec<_> = pids.iter().map(dump).collect();
    shell(
        sandbox,
        &format!(
            "gdb -nx -batch -readnever -iex 'set auto-solib-add off' {}",
            commands.join(" ")
        ),
    );
    pids.iter().map(|pid| format!("core.{pid}")).collect()
}

fn cores_say_what_the_job_did(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let (mut job, _) = hang(
        mpi,
        &sandbox,
        "fortran_calls.F90",
        &["-g", "-O1", "-DBINDING=1"],
    );
    let queues = |job: &[&str]| {
        sandbox
            .mpiscope(&[&["queues", "--format", "json"], job].concat())
            .json()
    };
    let live = queues(&[]);
    let mut cores = gcore(&sandbox, &pids(&mut job, 3));
    cores.reverse();
    let cores: Vec<_> = cores.iter().map(String::as_str).collect();

    assert_lines(
        &await_calls(&sandbox, "fortran_calls.F90", &cores),
        "fortran_calls.F90",
    );
    assert_eq!(queues(&cores)["ranks"][0], live["ranks"][0]);
    let partial = sandbox.mpiscope(&["stacks", cores[0], cores[2]]).success();
    assert_contains(&partial, &["rank 1", "no core file"]);
    assert!(!partial.contains("exited"), "{partial}");
}
on_mpis!(cores_say_what_the_job_did: debian_openmpi, openmpi_5_0_11);

#[test]
#[cfg_attr(
    not(feature = "debian"),
    ignore = "needs gdb, which tests/run installs"
)]
fn a_core_is_read_only_with_its_own_build_and_only_if_whole() {
    let sandbox = Sandbox::new();
    cc(&sandbox, "awkward.c", "awkward", &["-g", "-O2"]);
    let (_job, pid) = lone_rank(&sandbox, &["./awkward", "signal"]);
    let (_other, other) = lone_rank(&sandbox, &["env", "PMI_SIZE=2", "./awkward", "rest"]);
    let (_stray, stray) = lone_rank(&sandbox, &["env", "-i", "./awkward", "rest"]);
    let [core, other, stray] = &gcore(&sandbox, &[pid, other, stray])[..] else {
        unreachable!()
    };
    let stack = |options: &[&str]| -> Value {
        let arguments = [&["stacks", "--all", "--format", "json", core], options].concat();
        list(&sandbox.mpiscope(&arguments).json()["stacks"])[0].clone()
    };
    let whole = stack(&[]);
    assert_eq!(
        frame(&whole, "take_signal_on_another_stack")["line"],
        line_of("awkward.c", "line: fault")
    );

    shell(&sandbox, "mkdir -p root$PWD; mv awkward root$PWD");
    assert_contains(
        &stack(&[]).to_string(),
        &["awkward is missing", "--sysroot"],
    );
    cc(&sandbox, "awkward.c", "awkward", &["-g", "-O1"]);
    assert_contains(
        &stack(&[]).to_string(),
        &["awkward is not the build that the core used"],
    );
    assert_eq!(stack(&["--sysroot", "root"]), whole);

    let arm = "printf '\\267' | dd of=arm bs=1 seek=18 conv=notrunc";
    shell(
        &sandbox,
        &format!("head -c 20000 {core} >short; cp {core} twin; cp {core} arm; {arm}"),
    );
    for (files, message) in [
        (&["short"][..], "truncated"),
        (&["awkward"], "not a core file"),
        (&["arm"], "x86-64"),
        (&[core, "twin"], "rank 0, and so is"),
        (&[core, other], "another job"),
        (&[stray], "not an MPI process"),
    ] {
        let error = sandbox.mpiscope(&[&["stacks"], files].concat()).error();
        assert_contains(&error, &[files[files.len() - 1], message]);
    }
}

/// Damages the headers, the notes and the stack of a real core. `PROPTEST_CASES` raises the count.
#[test]
#[cfg_attr(
    not(feature = "debian"),
    ignore = "needs gdb, which tests/run installs"
)]
fn a_damaged_core_is_refused_or_read_but_never_fatal() {
    let sandbox = Sandbox::new();
    cc(&sandbox, "awkward.c", "awkward", &["-g", "-O2"]);
    let (_job, pid) = lone_rank(&sandbox, &["./awkward", "signal"]);
    let path = [sandbox.directory().join(&gcore(&sandbox, &[pid])[0])];
    let original = std::fs::read(&path[0]).unwrap();
    let file = File::options().write(true).open(&path[0]).unwrap();
    let words = original.as_chunks::<4>().0.iter().enumerate();
    let used: Vec<_> = words
        .filter(|(_, word)| **word != [0; 4])
        .map(|(index, _)| 4 * index)
        .collect();
    // The headers come first, and gcore writes the stack and the notes last.
    let place = prop_oneof![0..300usize, used.len() - 4000..used.len(), 0..used.len()];
    let value = prop_oneof![any::<u32>(), 0..64u32, Just(u32::MAX), Just(1 << 31)];
    let mut runner = TestRunner::new_with_rng(
        Config::default(),
        TestRng::deterministic_rng(Default::default()),
    );
    let wanted = Wanted {
        stacks: true,
        mpi: true,
        ..Wanted::default()
    };
    let outcome = runner.run(&vec((place, value), 1..40), |damage| {
        for (place, value) in &damage {
            file.write_all_at(&value.to_ne_bytes(), used[*place] as u64)?;
        }
        match Job::of_cores(&path, None) {
            Ok(job) => prop_assert_eq!(observe(&job, wanted).len(), job.members.len()),
            Err(error) => prop_assert!(error.to_string().contains("core."), "{error}"),
        }
        for (place, _) in damage {
            file.write_all_at(&original[used[place]..][..4], used[place] as u64)?;
        }
        Ok(())
    });
    outcome.unwrap();
}
