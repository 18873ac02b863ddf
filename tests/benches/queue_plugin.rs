//! One walk of every queue through our plugin and through Open MPI's own, on the same stopped rank.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::{Duration, Instant};

use mpiscope_abi::debugger::QueuePlugin;
use mpiscope_inspect::{Address, DataModel, ReadError, Target};
use mpiscope_tests::{Metered, Mpi, Sandbox, median, queue_plugin, repeatedly, staged_ranks};

const PAGE: usize = 4096;

/// A debugger that keeps the pages that it has read.
struct Cached<'a> {
    target: &'a dyn Target,
    pages: RefCell<HashMap<u64, Box<[u8; PAGE]>, rustc_hash::FxBuildHasher>>,
}

impl Target for Cached<'_> {
    fn data_model(&self) -> DataModel {
        self.target.data_model()
    }

    fn type_size(&self, type_name: &str) -> Option<usize> {
        self.target.type_size(type_name)
    }

    fn member_offset(&self, type_name: &str, member: &str) -> Option<usize> {
        self.target.member_offset(type_name, member)
    }

    fn symbol(&self, name: &str) -> Option<Address> {
        self.target.symbol(name)
    }

    fn read(&self, mut address: Address, mut bytes: &mut [u8]) -> Result<(), ReadError> {
        let mut pages = self.pages.borrow_mut();
        while !bytes.is_empty() {
            let skip = address.0 as usize % PAGE;
            let page = match pages.entry(address.0 / PAGE as u64) {
                Entry::Occupied(page) => page.into_mut(),
                Entry::Vacant(slot) => {
                    let mut page = Box::new([0; PAGE]);
                    self.target
                        .read(Address(address.0 - skip as u64), &mut page[..])?;
                    slot.insert(page)
                }
            };
            let piece = bytes.split_off_mut(..bytes.len().min(PAGE - skip)).unwrap();
            piece.copy_from_slice(&page[skip..][..piece.len()]);
            address = address.offset(piece.len());
        }
        Ok(())
    }
}

/// Reads, 256-byte trips and time, for one walk after set-up.
fn walk(plugin: &QueuePlugin, target: &dyn Target) -> (usize, usize, Duration) {
    let metered = Metered::new(target);
    let reader = plugin.attach(&metered, Some(0)).unwrap();
    let before = (metered.fetches.get(), metered.trips.get(), Instant::now());
    let _listed = reader.walk().unwrap();
    let time = before.2.elapsed();
    (
        metered.fetches.get() - before.0,
        metered.trips.get() - before.1,
        time,
    )
}

fn median_ms(run: impl Fn() -> Duration) -> f64 {
    median(repeatedly(5, || run().as_secs_f64() * 1e3))
}

fn costs(plugin: &QueuePlugin, target: &dyn Target) -> [f64; 5] {
    let cached = || Cached {
        target,
        pages: RefCell::default(),
    };
    let (fetches, trips, _) = walk(plugin, target);
    let warm = cached();
    [
        fetches as f64,
        trips as f64,
        median_ms(|| walk(plugin, target).2),
        median_ms(|| walk(plugin, &cached()).2),
        median_ms(|| walk(plugin, &warm).2),
    ]
}

fn main() {
    let mpi = Mpi::named("openmpi_5_0_11");
    let stock = QueuePlugin::load(&mpi.prefix().join("lib/openmpi/libompi_dbg_msgq.so")).unwrap();
    println!(
        "| communicators | requests | plugin | reads | 256-byte trips | ms | ms, caching pages | ms, all in the cache |"
    );
    // The stock plugin would take minutes at the last size.
    for (communicators, requests, compared) in
        [(3, 10, true), (100, 10_000, true), (1000, 100_000, false)]
    {
        let sandbox = Sandbox::new();
        let sizes = [communicators, requests].map(|count: u32| count.to_string());
        let mut job = mpi.start(&sandbox, 2, "queues.c", &["many", &sizes[0], &sizes[1]]);
        let row = |name: &str, [a, b, c, d, e]: [f64; 5]| {
            println!(
                "| {communicators} | {requests} | {name} | {a:.0} | {b:.0} | {c:.3} | {d:.3} | {e:.3} |"
            );
        };
        staged_ranks(&sandbox, &mut job, 2)[0].read(|target| {
            let ours = costs(queue_plugin(), target);
            row("mpiscope", ours);
            if compared {
                let theirs = costs(&stock, target);
                row("Open MPI", theirs);
                row(
                    "ratio",
                    std::array::from_fn(|index| theirs[index] / ours[index]),
                );
            }
        });
    }
}
