//! A recorded rank, which needs no MPI, as it was and with its memory corrupted.

use mpiscope_inspect::Inspector;
use mpiscope_inspect::model::HandleKinds;
use mpiscope_report::handles::Handles;
use mpiscope_tests::{Fixture, Metered};

use super::{RECORDING, truth};

#[test]
fn every_kind_is_as_the_program_said() {
    let fixture = Fixture::load(RECORDING);
    truth::check(&fixture.image, &fixture.truth);
    truth::check(&Metered::without_types(&fixture.image), &fixture.truth);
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
