//! How `mpiscope why` grows with the number of ranks, on simulated snapshots.
//!
//! `cargo bench --bench scale -- ring 1000000` picks shapes and sizes. A million ranks take about 6 GiB.

use std::fs::File;
use std::io::BufReader;
use std::process::{Command, Stdio};

use mpiscope_report::Snapshot;
use mpiscope_tests::product;
use mpiscope_tests::simulated::{SHAPES, deadlock};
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
            println!("Processor seconds; `parse` only unpacks and parses the file.");
            println!("shape        ranks  file KiB   parse     why    html  why MiB");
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
    cost(this().args(["write", shape, &size.to_string(), path]));
    // A mean over equal work, since the best of many short runs would flatter the small sizes.
    let runs = (RANKS_A_FIGURE / size).max(1);
    let mean = |command: &mut Command| {
        let (times, peaks): (Vec<_>, Vec<_>) = (0..runs).map(|_| cost(command)).unzip();
        (times.iter().sum::<f64>() / f64::from(runs), peaks[0])
    };
    let (parse, _) = mean(this().args(["parse", path]));
    let [(text, memory), (html, _)] = ["text", "html"]
        .map(|form| mean(Command::new(product("mpiscope")).args(["why", path, "--format", form])));
    let stored = file.as_file().metadata().unwrap().len() >> 10;
    println!("{shape:9}{size:9}{stored:10}{parse:8.2}{text:8.2}{html:8.2}{memory:9}");
}

/// Runs a command, and returns its processor seconds and its peak memory in MiB.
#[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
fn cost(command: &mut Command) -> (f64, i64) {
    let child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut status = -1;
    // SAFETY: all zeros is a valid `rusage`, and both pointers are to locals.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    assert_eq!(status, 0, "{command:?}");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    (
        seconds(usage.ru_utime) + seconds(usage.ru_stime),
        usage.ru_maxrss >> 10,
    )
}
