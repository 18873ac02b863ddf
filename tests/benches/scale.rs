//! How `mpiscope why` grows with the number of ranks, on simulated snapshots.
//!
//! `cargo bench --bench scale -- ring 1000000` picks shapes and sizes. A million ranks take up to 9 GiB.

use std::fs::File;
use std::io::BufReader;
use std::process::Command;

use mpiscope_report::Snapshot;
use mpiscope_tests::simulated::{SHAPES, deadlock};
use mpiscope_tests::{Cost, product};
use tempfile::NamedTempFile;

const USUAL_SIZES: [u32; 2] = [10_000, 100_000];

/// A small job is run until this many ranks have been read.
const RANKS_A_FIGURE: u32 = 200_000;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    // A child inherits its parent's peak memory, so the parent leaves all large work to children.
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["write", shape, size, path] => {
            let snapshot = deadlock(shape, size.parse().unwrap());
            snapshot.write(File::create(path).unwrap()).unwrap();
        }
        ["parse", path] => {
            let input = BufReader::new(File::open(path).unwrap());
            std::mem::forget(Snapshot::read(input).unwrap());
        }
        words => {
            let sizes: Vec<u32> = words.iter().filter_map(|word| word.parse().ok()).collect();
            let sizes = if sizes.is_empty() {
                &USUAL_SIZES
            } else {
                &sizes[..]
            };
            let is_any_named = SHAPES.iter().any(|shape| words.contains(shape));
            println!(
                "Seconds. `parse` only unpacks and parses the file, on one thread.\n`user` is the processor time of `why` outside the kernel."
            );
            println!("shape        ranks  file KiB   parse     why    user    html  why MiB");
            for shape in SHAPES
                .iter()
                .filter(|it| !is_any_named || words.contains(it))
            {
                sizes.iter().for_each(|&size| measure(shape, size));
            }
        }
    }
}

fn measure(shape: &str, size: u32) {
    let this = || Command::new(std::env::current_exe().unwrap());
    let file = NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    Cost::of(this().args(["write", shape, &size.to_string(), path]));
    // A mean over equal work, since the best of many short runs would flatter the small sizes.
    let runs = (RANKS_A_FIGURE / size).max(1);
    let mean = |command: &mut Command| {
        let costs = Vec::from_iter((0..runs).map(|_| Cost::of(command)));
        let mean = |time: fn(&Cost) -> f64| costs.iter().map(time).sum::<f64>() / f64::from(runs);
        (
            mean(|it| it.seconds),
            mean(|it| it.user_seconds),
            costs[0].peak_mib,
        )
    };
    let (parse, ..) = mean(this().args(["parse", path]));
    let [(text, user, memory), (html, ..)] = ["text", "html"]
        .map(|form| mean(Command::new(product("mpiscope")).args(["why", path, "--format", form])));
    let stored = file.as_file().metadata().unwrap().len() >> 10;
    println!("{shape:9}{size:9}{stored:10}{parse:8.2}{text:8.2}{user:8.2}{html:8.2}{memory:9}");
}
