//! The recorder against Open MPI's own queues on a random program, and its decoder against damage.
//!
//! `MPISCOPE_SEEDS=N` plays more programs, and `MPISCOPE_MUTATIONS=N` does more damage.

use std::collections::BTreeSet;

use mpiscope_inspect::model::{
    HandleKind, HandleKinds, Look, MpiState, Observation, Operation, Queue, Rank, Status,
};
use mpiscope_inspect::recorder::table::{self, Table};
use mpiscope_inspect::{Address, Error, Inspector, Target, Variable, recorder};
use mpiscope_report::diagnosis::Diagnosis;
use mpiscope_report::profile::{Options, Order, Report};
use mpiscope_report::snapshot::Job;
use mpiscope_report::{RankSet, Snapshot};
use mpiscope_tests::{Background, Fixture, Image, Mpi, Recorder, Sandbox, on_mpis, staged_ranks};

use super::preloaded;

const RANKS: usize = 4;

/// Rank 0 of the first program. `UPDATE=1` records it again, as a new table version needs.
const FIXTURE: &str = "mpich-debian";

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

/// All that the decoders read of each rank, once the script has been played.
fn play(mpi: Mpi, seed: u64) -> Vec<Image> {
    let (sandbox, program) = (Sandbox::new(), mpi.compile("recorder/random.c"));
    let mut launch = preloaded(mpi, &sandbox, RANKS);
    launch.args(["MPISCOPE_PROFILE=1", "MPISCOPE_LEAKS=1"]);
    let mut job = Background::start(launch.arg(program).arg(seed.to_string()));
    let copy = |target: &dyn Target| {
        let copy = Recorder::new(target);
        Inspector::new(&copy).unwrap().state(&copy).unwrap();
        copy.into_image()
    };
    staged_ranks(&sandbox, &mut job, RANKS)
        .iter()
        .map(|rank| rank.read(copy))
        .collect()
}

fn recorded(image: &Image) -> MpiState {
    recorder::read(image).unwrap().unwrap()
}

fn native(image: &Image) -> MpiState {
    let mut image = image.clone();
    image.symbols.remove(table::SYMBOL);
    Inspector::new(&image).unwrap().state(&image).unwrap()
}

fn snapshot(states: impl Iterator<Item = MpiState>) -> Snapshot {
    let rank = |(rank, state)| {
        let look = Look {
            time_ms: 0,
            paused_us: 0,
            stopped: false,
            io_bytes: None,
            threads: Vec::new(),
            objects: None,
            mpi: Ok(state),
        };
        let observation = Observation::Seen {
            earlier: None,
            latest: Box::new(look),
        };
        Rank {
            rank: mpiscope_inspect::model::WorldRank(rank),
            process: None,
            observation,
        }
    };
    Snapshot::new(Job::default(), (0..).zip(states).map(rank).collect())
}

/// What both decoders can see, as sorted lines. `addresses` adds what is particular to one run.
fn facts(snapshot: &Snapshot, addresses: bool) -> Vec<String> {
    let (mut facts, mut contexts) = (Vec::new(), BTreeSet::new());
    for (rank, state) in snapshot.states(&RankSet::all()) {
        for it in state
            .communicators
            .iter()
            .filter(|it| it.named && !it.name.to_lowercase().starts_with("mpi"))
        {
            let mut fact = |what: String| facts.push(format!("{rank} {}: {what}", it.name));
            fact(format!(
                "{:?} of {:?} and {:?}",
                it.rank, it.group, it.remote_group
            ));
            contexts.insert((it.context, it.name.clone()));
            let listed = |queue: &Queue| queue.operations().unwrap().to_vec();
            let unmatched = |op: &Operation| {
                op.status == Status::Pending && op.is_queued_by_program() && !op.detached
            };
            for op in [listed(&it.sends), listed(&it.receives)]
                .concat()
                .into_iter()
                .filter(unmatched)
            {
                let place = addresses.then_some((it.handle, op.buffer, op.request));
                fact(format!(
                    "{:?}",
                    (op.kind, op.peer, op.tag, op.bytes, op.elements, place)
                ));
            }
            for message in listed(&it.unexpected) {
                fact(format!("{:?}", (message.kind, message.peer, message.tag)));
            }
        }
    }
    // Both parts of a split may share a context, but no two names do.
    let distinct: BTreeSet<_> = contexts.iter().map(|(context, _)| context).collect();
    assert_eq!(distinct.len(), contexts.len());
    facts.sort();
    facts
}

#[track_caller]
fn assert_same(found: &[String], expected: &[String], seed: u64) {
    let only =
        |a: &[String], b: &[String]| Vec::from_iter(a.iter().filter(|x| !b.contains(x)).cloned());
    let (extra, lacking) = (only(found, expected), only(expected, found));
    assert!(
        found == expected,
        "seed {seed}: extra {extra:#?}, lacking {lacking:#?}"
    );
}

fn both_decoders_agree(mpi: Mpi) {
    for seed in 1..=setting("MPISCOPE_SEEDS", 1) {
        let images = play(mpi, seed);
        let seen = snapshot(images.iter().map(native));
        let expected = facts(&seen, true);
        assert!(expected.len() > 100, "{expected:#?}");
        assert_same(
            &facts(&snapshot(images.iter().map(recorded)), true),
            &expected,
            seed,
        );

        // The script is the same everywhere, so Open MPI's queues are the truth for MPICH too.
        let mut images = play(Mpi::named("debian_mpich"), seed);
        let elsewhere = snapshot(images.iter().map(recorded));
        if seed == 1 && std::env::var_os("UPDATE").is_some() {
            Fixture {
                image: images.remove(0),
                truth: Vec::new(),
            }
            .save(FIXTURE);
        }
        assert_same(&facts(&elsewhere, false), &facts(&seen, false), seed);
    }
}
on_mpis!(both_decoders_agree: openmpi_5_0_11);

#[test]
fn handles_are_described() {
    let image = Fixture::load(FIXTURE).image;
    let inspector = Inspector::new(&image).unwrap();
    let handles = inspector.handles(&image).unwrap();
    let world = 0x4400_0000_u32.to_ne_bytes();
    let variable = Variable {
        kind: HandleKind::Communicator,
        fortran: false,
        address: Address::NULL,
        bytes: &world,
    };
    let world = handles.object_in(variable).unwrap().unwrap();
    assert_eq!((&*world.name, world.predefined), ("world", true));
    let requests = handles.dependents(&world).unwrap().requests.unwrap();
    let request = handles
        .object(HandleKind::Request, requests[0])
        .unwrap()
        .unwrap();
    assert_eq!(request.kind(), HandleKind::Request);
    assert_eq!(
        handles.object(HandleKind::Communicator, requests[0]),
        Ok(None)
    );
    assert!(handles.object(HandleKind::Group, requests[0]).is_err());

    let communicators = handles.inventory(HandleKinds::from_iter([HandleKind::Communicator]));
    let names = Vec::from_iter(communicators.objects.iter().map(|object| &*object.name));
    assert_eq!(
        names,
        [
            "world",
            "MPI_COMM_SELF",
            "copy",
            "reversed",
            "half",
            "across"
        ]
    );
}

#[test]
fn damage_is_an_error_or_harmless() {
    let sound = Fixture::load(FIXTURE).image;
    let root = sound.symbol(table::SYMBOL).unwrap();
    let with = |address, word: u64| {
        let mut image = sound.clone();
        image.write(address, &word.to_ne_bytes());
        recorder::read(&image)
    };
    let mut pointer = [0; 8];
    sound
        .read(
            root.offset(std::mem::offset_of!(Table, communication)),
            &mut pointer,
        )
        .unwrap();
    assert_eq!(
        with(Address(u64::from_ne_bytes(pointer)), 1),
        Err(Error::MidUpdate)
    );
    assert_eq!(with(root.offset(8), 77), Err(Error::RecorderVersion(77)));

    let blocks = sound.memory.iter();
    let words = blocks.flat_map(|(start, block)| {
        (0..)
            .step_by(8)
            .map(|at| start.offset(at))
            .zip(block.as_chunks().0)
    });
    let words: Vec<_> = words
        .map(|(at, word)| (at, u64::from_ne_bytes(*word)))
        .filter(|word| word.1 != 0)
        .collect();
    let (mut random, mut outcomes) = (1u64, [0; 2]);
    let mut draw = |choices: usize| {
        random = random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (random >> 33) as usize % choices
    };
    let others = vec![recorded(&sound); RANKS - 1];
    for _ in 0..setting("MPISCOPE_MUTATIONS", 40) {
        let (address, old) = words[draw(words.len())];
        let new = [
            0,
            u64::MAX,
            old ^ 1 << draw(64),
            words[draw(words.len())].1,
            address.0,
        ][draw(5)];
        let outcome = with(address, new);
        outcomes[usize::from(outcome.is_ok())] += 1;
        if let Ok(Some(state)) = outcome {
            let snapshot = snapshot([state].into_iter().chain(others.clone()));
            let options = Options {
                depth: 2,
                order: Order::Time,
                top: 5,
                per_rank: true,
            };
            Report::of(&snapshot, &RankSet::all(), options).text();
            Diagnosis::of(&snapshot);
        }
    }
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
}
