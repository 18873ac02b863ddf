//! Target memory, for each decoder: recordings of real ranks, with words overwritten.

use std::sync::LazyLock;

use mpiscope_inspect::model::{HandleKind, HandleKinds, Inventory, MpiState};
use mpiscope_inspect::{Address, Error, Inspector, Target as _};
use mpiscope_report::handles::Description;

use super::{Edit, Target, pick, reports};
use crate::simulated::{Simulated, snapshot};
use crate::{Fixture, Image, Metered, RECORDED_RELEASES};

pub const OB1: Target = Target {
    name: "ob1",
    run: |input| queues(&damaged(&*OB1_RANKS, input)),
    seeds: || Edit::seeds(RECORDED_RELEASES.len() as u8),
};

pub const HANDLES: Target = Target {
    name: "handles",
    run: |input| handles(&damaged(&*OBJECTS_RANK, input)),
    seeds: || Edit::seeds(1),
};

pub const UCX: Target = Target {
    name: "ucx",
    run: |input| queues(&damaged(&*UCX_RANK, input)),
    seeds: || Edit::seeds(1),
};

pub const RECORDER: Target = Target {
    name: "recorder",
    run: |input| {
        let image = damaged(&*RECORDED_RANK, input);
        queues(&image) & handles(&image)
    },
    seeds: || Edit::seeds(1),
};

static OB1_RANKS: LazyLock<[Original; 4]> = LazyLock::new(|| RECORDED_RELEASES.map(Original::load));
static OBJECTS_RANK: LazyLock<[Original; 1]> = LazyLock::new(|| [Original::load("5.0.11-objects")]);
static UCX_RANK: LazyLock<[Original; 1]> = LazyLock::new(|| [Original::load("5.0.11-ucx")]);
static RECORDED_RANK: LazyLock<[Original; 1]> = LazyLock::new(|| [Original::load("mpich-debian")]);

struct Original {
    image: Image,
    /// The words that hold something. Most of a recording is unused slots.
    words: Vec<(Address, u64)>,
}

impl Original {
    fn load(name: &str) -> Self {
        let image = Fixture::load(name).image;
        let words = image.used_words();
        Self { image, words }
    }
}

fn damaged(originals: &[Original], input: &[u8]) -> Image {
    let (original, edits) = Edit::parse(input);
    let Original { image, words } = pick(originals, original);
    let mut image = image.clone();
    for edit in edits {
        let (word, old) = *pick(words, edit.place);
        let (other, others_value) = *pick(words, edit.value as usize);
        // Null pointers and zero counts lie near the words that hold something.
        let near = |step: usize| word.offset(usize::from(edit.detail % 32) * step);
        let (address, value, width) = match edit.action % 9 {
            0 => (near(1), edit.value, 1),
            1 => (near(4), edit.value, 4),
            2 => (near(8), edit.value, 8),
            3 => (near(8), other.0, 8),
            4 => (near(8), others_value, 8),
            5 => (word, old.wrapping_add(edit.detail as i8 as u64), 8),
            6 => (word, u64::MAX >> (edit.detail % 64), 8),
            7 => {
                // Debug information may be of another build.
                let count = image.types.len().max(1);
                let fact = image.types.values_mut().nth(edit.place % count);
                fact.into_iter().for_each(|it| *it = edit.value as u16 as _);
                continue;
            }
            _ => (word, 0, 8),
        };
        if image.read(address, &mut [0; 8][..width]).is_ok() {
            image.write(address, &value.to_le_bytes()[..width]);
        }
    }
    image
}

/// A rank in `MPI_Waitall`, of which this much was read.
pub fn rank_with(state: MpiState, objects: Option<Inventory>) -> Simulated {
    let number = state.world_rank.map_or(0, |rank| rank.0 % 4);
    let mut rank = Simulated::new(number, 4).calling("MPI_Waitall", 9);
    *rank.state() = state;
    rank.look.objects = objects.map(Ok);
    rank
}

fn queues(image: &Image) -> bool {
    let read = |target: &Metered| {
        let state = Inspector::new(target).and_then(|inspector| inspector.state(target));
        state.inspect_err(assert_helpful).ok()
    };
    read(&Metered::without_types(image));
    let state = read(&Metered::new(image));
    let show = |state| reports::of_queues(&snapshot(4, [rank_with(state, None).watched(50)]));
    state.map(show).is_some()
}

fn handles(image: &Image) -> bool {
    let ask = || {
        let inspector = Inspector::new(image)?;
        inspector.constants(image);
        let handles = inspector.handles(image)?;
        let inventory = handles.inventory(HandleKinds::ALL);
        reports::assert_inert(mpiscope_report::handles::Handles::of_process(&inventory));
        for listed in &inventory.objects {
            // A debugger asks about one handle, which is checked in other ways than a listed one.
            let alone = handles.object(listed.kind(), listed.handle);
            for object in alone.inspect_err(assert_helpful).iter().flatten() {
                let dependents = handles.dependents(object).unwrap_or_default();
                reports::assert_inert(Description::text(object, &dependents));
            }
        }
        for kind in HandleKind::ALL {
            let _ = handles.fortran_object(kind, 3).inspect_err(assert_helpful);
        }
        Ok(())
    };
    ask().inspect_err(assert_helpful).is_ok()
}

fn assert_helpful(error: &Error) {
    assert!(error.to_string().contains("help:"), "{error}");
}
