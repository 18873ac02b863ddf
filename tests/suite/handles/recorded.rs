//! A recorded rank, which needs no MPI, as it was and with its memory corrupted.

use mpiscope_inspect::Inspector;
use mpiscope_inspect::model::{HandleKind, HandleKinds};
use mpiscope_report::handles::Handles;
use mpiscope_tests::{Fixture, Image, Metered};

use super::{RECORDING, truth};

#[test]
fn every_kind_is_as_the_program_said() {
    let fixture = Fixture::load(RECORDING);
    truth::check(&fixture.image, &fixture.truth);
    truth::check(&Metered::without_types(&fixture.image), &fixture.truth);
}

#[test]
fn a_listed_object_that_cannot_be_read_is_a_gap() {
    let mut image = Fixture::load(RECORDING).image;
    let ops = |image: &Image| {
        let inspector = Inspector::new(image).unwrap();
        let kinds = HandleKinds::from_iter([HandleKind::Op]);
        inspector.handles(image).unwrap().inventory(kinds)
    };
    let op = ops(&image).objects[0].handle;
    let (&start, block) = image.memory.range_mut(..=op).next_back().unwrap();
    let rest = block.split_off((op.0 - start.0) as usize);
    image.write(op.offset(8), &rest[8..]);
    assert!(ops(&image).gaps[0].reason.contains("cannot list any"));
}

#[test]
fn corrupt_memory_gives_gaps_and_never_a_panic() {
    let sound = Fixture::load(RECORDING).image;
    let inspector = Inspector::new(&sound).unwrap();
    let intact = inspector
        .handles(&sound)
        .unwrap()
        .inventory(HandleKinds::ALL);
    let (mut seed, mut noticed) = (1_usize, 0);
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(1_103_515_245).wrapping_add(12_345);
        (seed >> 16) % limit
    };
    for _ in 0..200 {
        let mut image = sound.clone();
        for _ in 0..8 {
            let block = below(image.memory.len());
            let bytes = image.memory.values_mut().nth(block).unwrap();
            let place = below(bytes.len());
            bytes[place] = [0, 1, 0x7f, 0xff][below(4)];
        }
        if let Ok(handles) = inspector.handles(&image) {
            let inventory = handles.inventory(HandleKinds::ALL);
            assert!(!Handles::of_process(&inventory).lines().is_empty());
            noticed += usize::from(inventory.gaps.len() > intact.gaps.len());
        }
    }
    assert!(noticed > 20, "{noticed}");
}
