//! Each condition of the soundness rule, on simulated ranks: with it a deadlock, without it none.

use mpiscope_inspect::Address;
use mpiscope_inspect::model::*;
use mpiscope_report::RankSet;
use mpiscope_report::diagnosis::{Diagnosis, Evidence, Kind, Verdict};
use mpiscope_report::why::Why;
use mpiscope_tests::simulated::{SHAPES, Simulated, deadlock, snapshot};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

/// A rank of two, receiving from the other.
fn receiver(rank: u32) -> Simulated {
    (Simulated::new(rank, 2).calling("MPI_Recv", 10)).receiving(Some(1 - rank), 0)
}

fn verdict(ranks: impl IntoIterator<Item = Rank>) -> Verdict {
    let ranks: Vec<_> = ranks.into_iter().collect();
    Diagnosis::of(&snapshot(ranks.len() as u32, ranks))
        .conclusion
        .verdict
}

/// The verdict when rank 0 receives from this rank 1.
fn against(second: Rank) -> Verdict {
    verdict([receiver(0).watched(50), second])
}

fn edited(mut rank: Simulated, edit: impl FnOnce(&mut Simulated)) -> Simulated {
    edit(&mut rank);
    rank
}

#[test]
fn a_message_in_flight_releases_its_receiver() {
    assert_eq!(against(receiver(1).watched(50)), Verdict::Deadlock);
    assert_eq!(
        against(receiver(1).counting(0, 1, 0).watched(50)),
        Verdict::Unknown
    );
    let wrapped = receiver(1).counting(0, 1 << 16, 0);
    assert_eq!(against(wrapped.watched(50)), Verdict::Deadlock);
}

#[test]
fn a_rank_must_be_seen_to_run_idle_and_unchanged() {
    let starved = receiver(1).after(Some(receiver(1).look));
    assert_eq!(against(starved), Verdict::Unknown);
    let busy =
        |rank: &mut Simulated| rank.look.threads[0].stack.call.as_mut().unwrap().idle = false;
    assert_eq!(
        against(edited(receiver(1), busy).watched(50)),
        Verdict::Unknown
    );
    let wrapped = receiver(1).followed_by(receiver(1).counting(0, 1 << 16, 0), 50);
    assert_eq!(against(wrapped), Verdict::Running);
    let stopped = edited(receiver(1), |rank| rank.look.stopped = true);
    assert_eq!(against(stopped.watched(50)), Verdict::Waiting);
}

#[test]
fn a_call_that_may_block_on_no_queue_is_not_taken_for_running() {
    let all_in = |call| verdict([0, 1].map(|r| Simulated::new(r, 2).calling(call, 5).watched(50)));
    for call in [
        "MPI_Comm_free",
        "MPI_Get_accumulate",
        "MPI_File_read_all_end",
    ] {
        assert_eq!(all_in(call), Verdict::Unknown, "{call}");
    }
    assert_eq!(all_in("MPI_Get_count"), Verdict::Running);
}

fn why(ranks: [Rank; 2]) -> String {
    let job = snapshot(2, ranks);
    (Why::of(&Diagnosis::of(&job), &RankSet::all()).text(&|_, _| None)).to_string()
}

#[test]
fn the_headline_of_a_running_job_names_a_rank_that_is_gone() {
    let [first, mut second] = [0, 1].map(|rank| Simulated::new(rank, 2).watched(50));
    second.observation = Observation::Exited;
    let text = why([first, second]);
    assert!(text.starts_with("Running: no rank is blocked in MPI, but rank 1 is gone."));
}

#[test]
fn a_stack_that_cannot_be_begun_gives_its_reason() {
    let stackless = |rank: &mut Simulated| {
        let truncated = Some("another processor".to_owned());
        rank.look.threads[0].stack = Stack {
            truncated,
            ..Stack::default()
        };
    };
    let text = why([0, 1].map(|rank| edited(receiver(rank), stackless).watched(50)));
    assert!(text.starts_with("Unknown") && text.contains("ranks 0-1: another processor"));
}

#[test]
fn a_message_has_an_unknown_tag_and_never_any() {
    let untagged = |message: &mut Operation| message.tag = None;
    let holder = receiver(0).with(OperationKind::Message, Some(0), 1, untagged);
    let text = why([holder, receiver(1)].map(|rank| rank.watched(50)));
    assert!(text.contains("from rank 0, an unknown tag"), "{text}");
}

#[test]
fn a_rank_that_was_not_seen_can_act() {
    let part = snapshot(2, [receiver(0).watched(60_000)]);
    let diagnosis = Diagnosis::of(&part);
    assert_eq!(diagnosis.conclusion.verdict, Verdict::Unknown);
    let text = Why::of(&diagnosis, &RankSet::all())
        .text(&|_, _| None)
        .to_string();
    assert!(text.contains("rank 1: not looked at"), "{text}");
}

#[test]
fn a_send_is_unmatched_only_if_its_receiver_holds_it() {
    let request = |operation: &mut Operation| operation.request = Some(Address(0x100));
    let sender = Simulated::new(1, 2)
        .calling("MPI_Ssend", 20)
        .counting(0, 1, 0);
    let sender = sender.with(OperationKind::SynchronousSend, Some(0), 1, request);
    let acknowledged = receiver(0).counting(1, 0, 1);
    let holding = (acknowledged.clone()).with(OperationKind::Message, Some(1), 1, request);
    let both = |first: &Simulated, time| verdict([first, &sender].map(|r| r.clone().watched(time)));
    assert_eq!(both(&holding, 50), Verdict::Deadlock);
    assert_eq!(both(&acknowledged, 50), Verdict::Unknown);
    assert_eq!(both(&acknowledged, 6_000), Verdict::Stalled);
}

#[test]
fn a_large_transfer_gets_time_for_its_size() {
    let gibibyte = |send: &mut Operation| send.bytes = Some(1 << 30);
    let sender = Simulated::new(1, 2).calling("MPI_Send", 20);
    let sender = sender.with(OperationKind::Send, Some(0), 0, gibibyte);
    let after = |time| verdict([receiver(0).watched(time), sender.clone().watched(time)]);
    assert_eq!(
        [after(60_000), after(120_000)],
        [Verdict::Unknown, Verdict::Stalled]
    );
}

#[test]
fn silence_must_be_long_shared_and_backed_by_a_counter() {
    let uncounted = |rank, progress, start| {
        edited(receiver(rank), |rank| {
            (rank.world().channels, rank.state().progress) = (None, progress);
            rank.look.time_ms = start;
        })
    };
    let pair = |progress, start, time| {
        [uncounted(0, progress, 0), uncounted(1, progress, start)].map(|rank| rank.watched(time))
    };
    let silent = snapshot(2, pair(Some(9), 0, 4_000));
    let conclusion = Diagnosis::of(&silent).conclusion;
    assert_eq!(
        (conclusion.verdict, conclusion.evidence),
        (Verdict::Deadlock, Evidence::Silence)
    );
    assert_eq!(verdict(pair(Some(9), 0, 1_000)), Verdict::Unknown);
    assert_eq!(verdict(pair(Some(9), 3_000, 4_000)), Verdict::Unknown);
    assert_eq!(verdict(pair(None, 0, 4_000)), Verdict::Unknown);
}

#[test]
fn one_look_proves_a_deadlock_unless_a_request_has_just_finished() {
    let cores = snapshot(2, [0, 1].map(|rank| receiver(rank).after(None)));
    let conclusion = Diagnosis::of(&cores).conclusion;
    assert_eq!(
        (conclusion.verdict, conclusion.evidence),
        (Verdict::Deadlock, Evidence::SingleLook)
    );
    let complete = |receive: &mut Operation| receive.status = Status::Complete;
    let marked = receiver(1).with(OperationKind::Receive, Some(0), 1, complete);
    assert_eq!(
        verdict([receiver(0).after(None), marked.after(None)]),
        Verdict::Deadlock
    );
    let just_served = (Simulated::new(1, 2).calling("MPI_Recv", 10))
        .with(OperationKind::Receive, Some(0), 1, complete)
        .with(OperationKind::Receive, Some(0), 0, |it| {
            it.waiter = Waiter::Unmarked
        });
    assert_eq!(
        verdict([receiver(0).after(None), just_served.after(None)]),
        Verdict::Unknown
    );
}

#[test]
fn an_unmarked_wait_is_released_by_any_request_that_fits() {
    let unmarked = |receive: &mut Operation| receive.waiter = Waiter::Unmarked;
    let waiter = (1..3).fold(
        Simulated::new(0, 3).calling("MPI_Wait", 30),
        |rank, peer| rank.with(OperationKind::Receive, Some(peer), 0, unmarked),
    );
    let second = Simulated::new(1, 3)
        .calling("MPI_Recv", 10)
        .receiving(Some(0), 0);
    let ranks = [waiter, second, Simulated::new(2, 3)];
    assert_eq!(
        verdict(ranks.map(|rank| rank.watched(60_000))),
        Verdict::Waiting
    );
}

#[test]
fn a_request_on_no_queue_may_end_a_wait_for_any() {
    let waiter = |call| Simulated::new(1, 2).calling(call, 30).receiving(Some(0), 0);
    let with_file = |rank: &mut Simulated| {
        let (purpose, parent) = (HiddenPurpose::File, None);
        rank.state().communicators[1].hidden = Some(Hidden { purpose, parent });
    };
    let verdicts = ["MPI_Waitall", "MPI_Waitany"]
        .map(|call| against(edited(waiter(call), with_file).watched(60_000)));
    assert_eq!(verdicts, [Verdict::Deadlock, Verdict::Unknown]);
}

#[test]
fn an_unmarked_request_may_be_part_of_one_that_is_awaited() {
    let part = |receive: &mut Operation| receive.waiter = Waiter::Unmarked;
    let waiter = Simulated::new(0, 3)
        .calling("MPI_Waitany", 30)
        .receiving(Some(1), 0);
    let waiter = waiter.with(OperationKind::Receive, Some(2), 0, part);
    let second = Simulated::new(1, 3)
        .calling("MPI_Recv", 10)
        .receiving(Some(0), 0);
    let ranks = [waiter, second, Simulated::new(2, 3)];
    assert_eq!(
        verdict(ranks.map(|rank| rank.watched(60_000))),
        Verdict::Waiting
    );
}

#[test]
fn a_message_from_another_source_does_not_clear_the_awaited_rank() {
    let root = Simulated::new(0, 3)
        .calling("MPI_Recv", 10)
        .receiving(Some(1), 0);
    let root = root.with(OperationKind::Message, Some(2), 0, |_| {});
    let [second, third] = [1, 2].map(|rank| Simulated::new(rank, 3).in_barrier(0));
    let job = snapshot(3, [root, second, third].map(|rank| rank.watched(50)));
    let findings = Diagnosis::of(&job).conclusion.findings;
    let found: Vec<_> = findings
        .iter()
        .map(|it| (it.kind, it.ranks.to_string()))
        .collect();
    assert_eq!(
        found[..2],
        [
            (Kind::NearMiss, "0,2".into()),
            (Kind::NoPartner, "0-1".into())
        ]
    );
}

#[test]
fn hidden_communicators_are_folded_into_their_parent() {
    let on_hidden = |rank: u32, peer| {
        edited(Simulated::new(rank, 3).in_barrier(peer), |simulated| {
            let mut hidden = simulated.world().clone();
            (hidden.handle, hidden.context) = (Address(9), ContextId(9, 0));
            hidden.name = "a level".to_owned();
            hidden.hidden = Some(Hidden {
                purpose: HiddenPurpose::Collectives,
                parent: Some(simulated.world().handle),
            });
            simulated.world().receives = Queue::Exact(Vec::new());
            simulated.state().communicators.push(hidden);
        })
    };
    let ranks = [
        on_hidden(0, 2),
        Simulated::new(1, 3).in_barrier(0),
        on_hidden(2, 0),
    ];
    let [first, second, mut absent] = ranks;
    absent.state().phase = Phase::Finalizing;
    absent.look.threads[0].stack.call = None;
    let job = snapshot(3, [first, second, absent].map(|rank| rank.watched(50)));
    let findings = Diagnosis::of(&job).conclusion.findings;
    assert_eq!(findings.len(), 1);
    assert!(
        findings[0]
            .summary
            .ends_with("MPI_Barrier on MPI_COMM_WORLD, where ranks 0-1 wait")
    );
}

#[test]
fn communicators_without_names_are_told_apart() {
    let on = |rank, number| {
        edited(receiver(rank), |rank| {
            (rank.world().name, rank.world().context) = (String::new(), ContextId(0, number));
        })
    };
    let job = snapshot(2, [on(0, 6).watched(50), on(1, 7).watched(50)]);
    let text = Why::of(&Diagnosis::of(&job), &RankSet::all())
        .text(&|_, _| None)
        .to_string();
    assert!(text.contains("comm 6") && text.contains("comm 7"), "{text}");
}

#[test]
fn a_large_job_takes_one_screen() {
    let expected = [
        (Kind::Cycle, "ranks 0-1999 each wait for rank+1"),
        (Kind::Cycle, "ranks 0-1999 wait for each other"),
        (Kind::AbsentFromCollective, "missing rank 7"),
        (Kind::Cycle, "from any rank"),
        (Kind::Cycle, "ranks 0-1999 each wait for rank+1"),
    ];
    for (shape, (kind, words)) in SHAPES.into_iter().zip(expected) {
        let (job, all) = (deadlock(shape, 2000), RankSet::all());
        let diagnosis = Diagnosis::of(&job);
        assert_eq!(diagnosis.conclusion.findings[0].kind, kind);
        let why = Why::of(&diagnosis, &all);
        let text = why.text(&|_, _| None).to_string();
        assert!(text.contains(words) && text.lines().count() <= 24, "{text}");
        assert!(why.dot().lines().count() < 20, "{}", why.dot());
        assert!(json!(why)["ranks"].as_array().unwrap().len() <= 3);
    }
}

/// Whether each rank can ever finish, found the slow and plain way.
fn can_finish(waits: &[(bool, Vec<u32>)]) -> Vec<bool> {
    let mut free: Vec<_> = waits.iter().map(|(_, peers)| peers.is_empty()).collect();
    for _ in waits {
        for (rank, (any, peers)) in waits.iter().enumerate() {
            let supplied = peers.iter().filter(|&&peer| free[peer as usize]).count();
            free[rank] |= supplied == peers.len() || *any && supplied > 0;
        }
    }
    free
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn exactly_the_ranks_that_cannot_finish_are_deadlocked(
        waits in prop::collection::vec((any::<bool>(), prop::collection::vec(0..7u32, 0..4)), 7)
    ) {
        let ranks = waits.iter().zip(0..).map(|((any, peers), rank)| {
            let new = Simulated::new(rank, 7);
            let call = if *any { "MPI_Waitany" } else { "MPI_Waitall" };
            let new = if peers.is_empty() { new } else { new.calling(call, 10) };
            peers.iter().fold(new, |new, &peer| new.receiving(Some(peer), 0)).watched(50)
        });
        let job = snapshot(7, ranks);
        let conclusion = Diagnosis::of(&job).conclusion;
        let free: Vec<_> = (0..7).map(|r| !conclusion.deadlocked.contains(WorldRank(r))).collect();
        prop_assert_eq!(&free, &can_finish(&waits));
        if free.contains(&false) {
            let blamed: Vec<_> = conclusion.findings.iter().flat_map(|f| f.ranks.iter()).collect();
            prop_assert!(!blamed.is_empty());
            prop_assert!(blamed.iter().all(|rank| !free[rank.0 as usize]));
        }
    }
}

#[test]
fn a_root_for_each_rank_is_named_without_quadratic_work() {
    let broadcasting = |size, rank| {
        let mut it = Simulated::new(rank, size).calling("MPI_Bcast", 10);
        let collective =
            json!({ "number": 1, "function": "MPI_Bcast", "root": rank, "needs_everyone": false });
        let call = json!({
            "function": "MPI_Bcast", "id": 0x7000, "returns": "after_all",
            "collectives": [{ "ledger": 1, "collective": collective }],
        });
        let recording = json!({ "events": 1, "supplies_queues": true, "calls": [call] });
        it.state().recording = serde_json::from_value(recording).unwrap();
        let ledger = json!({ "id": 1, "collectives": 1, "recent": [collective] });
        (it.world().ledger, it.world().channels) = (serde_json::from_value(ledger).unwrap(), None);
        it.watched(4000)
    };
    let told = |size| {
        let snapshot = snapshot(size, (0..size).map(|rank| broadcasting(size, rank)));
        let (diagnosis, all) = (Diagnosis::of(&snapshot), RankSet::all());
        Why::of(&diagnosis, &all).text(&|_, _| None).to_string()
    };
    let (few, many) = (told(3), told(300));
    assert!(
        few.starts_with("Deadlock") && few.contains("same root"),
        "{few}"
    );
    assert!(many.contains("hundreds of different roots"), "{many}");
}
