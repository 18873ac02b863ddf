//! Snapshots whose ranks have long lists, or that are parsed in many batches.

use mpiscope_report::diagnosis::Diagnosis;
use mpiscope_report::snapshot::Needs;
use mpiscope_report::{RankSet, Snapshot, html};
use mpiscope_tests::simulated::{crowded, deadlock};
use mpiscope_tests::{Background, Mpi, Sandbox, on_mpis, wait_for};

use crate::snapshots::{gzipped, packed, unpacked};

const RECEIVES: usize = 3000;

#[test]
fn long_lists_survive_on_short_lines_and_an_unchanged_queue_is_stored_once() {
    let snapshot = crowded(RECEIVES);
    let file = packed(&snapshot);
    assert_eq!(Snapshot::read(&file[..]).unwrap(), snapshot);
    let text = unpacked(&file);
    let in_queues = |pattern: &str| {
        let lines = text.lines().filter(|it| it.starts_with(r#"{"operations""#));
        lines.map(|it| it.matches(pattern).count()).sum::<usize>()
    };
    // The first rank's queue stood still between the looks, and the second's lost a receive.
    assert_eq!(in_queues(r#""tag":7,"#), 3);
    let mut ranks = text.lines().filter(|line| line.starts_with(r#"{"rank""#));
    assert!(ranks.all(|line| line.len() < 5000));
}

#[test]
fn what_is_passed_over_is_unknown_and_not_empty() {
    let file = packed(&crowded(RECEIVES));
    for (operations, requests) in [(false, false), (false, true), (true, false)] {
        let needs = Needs {
            operations,
            requests,
        };
        let snapshot = Snapshot::read_quickly(&file[..], needs, 0).unwrap();
        let (_, look) = snapshot.looks(&RankSet::all()).next().unwrap();
        let receives = look.mpi.as_ref().unwrap().communicators[0]
            .receives
            .operations();
        assert_eq!(receives.map(<[_]>::len), operations.then_some(RECEIVES));
        let inventory = look.objects.as_ref().unwrap().as_ref().unwrap();
        assert_eq!(
            (inventory.objects.len(), inventory.gaps.len()),
            if requests { (RECEIVES + 2, 0) } else { (2, 1) }
        );
    }
}

#[test]
fn the_page_says_where_it_cuts_long_lists() {
    let page = |receives| {
        let snapshot = crowded(receives);
        html::page(&Diagnosis::of(&snapshot), &RankSet::all(), &|_, _| None)
    };
    let cuts = |receives| page(receives).matches("The rest is left out").count();
    assert_eq!([100, RECEIVES].map(cuts), [0, 2]);
}

#[test]
fn a_lost_or_repeated_line_is_noticed() {
    let text = unpacked(&packed(&crowded(1100)));
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    for kind in [r#"{"operations""#, r#"{"requests""#] {
        let at = lines.iter().position(|it| it.starts_with(kind)).unwrap();
        let (line, last) = (&lines[at..=at], lines.len() - 1);
        for changed in [
            [&lines[..at], &[], &lines[at + 1..]],
            [&lines[..at], line, &lines[at..]],
            [&lines[..last], line, &lines[last..]],
        ] {
            let error = Snapshot::read(&gzipped(&changed.concat().concat())[..]).unwrap_err();
            assert!(error.to_string().contains("damaged"), "{error}");
        }
    }
}

#[test]
fn batches_keep_their_order_and_the_first_damage_is_named() {
    let snapshot = deadlock("ring", 2000);
    let text = unpacked(&packed(&snapshot));
    assert!(text.len() > 4 << 20);
    let read = |text: &str| Snapshot::read_quickly(&gzipped(text)[..], Needs::ALL, 3);
    assert_eq!(read(&text).unwrap(), snapshot);
    let mut lines = Vec::from_iter(text.lines());
    (lines[899], lines[1499]) = ("{", "{");
    let error = read(&lines.join("\n")).unwrap_err();
    assert!(error.to_string().contains("at line 900:"), "{error}");
}

fn every_report_of_a_crowded_job_is_the_same_from_its_snapshot(mpi: Mpi) {
    let sandbox = Sandbox::new();
    let mut launch = mpi.mpirun(&sandbox, 2);
    let mut job = Background::start(launch.arg(mpi.compile("crowded.c")).args(["3", "3000"]));
    job.lines("pid ", 2);
    wait_for(|| match sandbox.mpiscope(&["why", "--exit-code"]) {
        hung if hung.status.code() == Some(1) => Ok(()),
        other => Err(other.stdout),
    });
    sandbox.mpiscope(&["snapshot", "-o", "saved"]).success();
    for report in ["why", "queues", "handles", "stacks", "ps"] {
        let saved = sandbox.mpiscope(&[report, "saved"]).success();
        assert_eq!(saved, sandbox.mpiscope(&[report]).success(), "{report}");
        if matches!(report, "queues" | "handles") {
            assert_eq!(saved.matches("synchronous send").count(), 3000);
        }
    }
}
on_mpis!(every_report_of_a_crowded_job_is_the_same_from_its_snapshot: debian_openmpi);
