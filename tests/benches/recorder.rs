//! What the recorder and the profile add to a call, in instructions, time and memory.

use std::path::Path;

use mpiscope_tests::{Finished, Mpi, Sandbox, product};

const CALLS_A_ROUND: f64 = 3.0;
const TRIES: usize = 5;

/// One way of running the program.
struct Variant<'a> {
    mpi: Mpi,
    sandbox: &'a Sandbox,
    program: &'a Path,
    settings: Vec<String>,
}

impl Variant<'_> {
    fn run(&self, ranks: usize, wrapper: &[&str], arguments: [&str; 2]) -> Finished {
        let mut launch = self.mpi.mpirun(self.sandbox, ranks);
        launch
            .env("OMPI_MCA_mpi_yield_when_idle", "0")
            .arg("env")
            .args(&self.settings);
        Finished::run(launch.args(wrapper).arg(self.program).args(arguments))
    }

    fn figure(&self, arguments: [&str; 2]) -> f64 {
        self.run(1, &[], arguments)
            .success()
            .trim()
            .parse()
            .unwrap()
    }

    /// A round trip without and with the library, in the job whose ratio of them is the median.
    fn ping_pong(&self) -> [f64; 2] {
        let mut jobs = [(); TRIES].map(|()| {
            let output = self.run(2, &[], ["ping-pong", "400000"]).success();
            let (bare, with) = output.trim().split_once(' ').unwrap();
            [bare, with].map(|time| time.parse::<f64>().unwrap())
        });
        jobs.sort_by(|a, b| (a[1] / a[0]).total_cmp(&(b[1] / b[0])));
        jobs[TRIES / 2]
    }

    /// The difference between a long run and a short one leaves out starting and ending.
    fn instructions(&self) -> f64 {
        let count = |rounds| -> f64 {
            let callgrind = ["valgrind", "--tool=callgrind", "--toggle-collect=to_self*"];
            let log = self.run(1, &callgrind, ["self", rounds]).stderr;
            let (_, rest) = log.split_once("Collected :").expect(&log);
            rest.split_whitespace().next().unwrap().parse().unwrap()
        };
        (count("120000") - count("20000")) / 100_000.0 / CALLS_A_ROUND
    }
}

/// The best of several tries of each variant, taken in turn.
fn best(variants: &[Variant; 3], measure: impl Fn(&Variant) -> f64) -> [f64; 3] {
    let tries = (0..TRIES).map(|_| variants.each_ref().map(&measure));
    tries.fold([f64::MAX; 3], |best, next| {
        [0, 1, 2].map(|at| best[at].min(next[at]))
    })
}

fn row(label: &str, [bare, recorded, profiled]: [f64; 3]) {
    let added = |with: f64| format!("{:+.1} ({:+.0}%)", with - bare, (with / bare - 1.0) * 100.0);
    println!(
        "  {label:32}{bare:>8.0}{:>16}{:>16}",
        added(recorded),
        added(profiled)
    );
}

fn main() {
    let preload = format!("LD_PRELOAD={}", product("libmpiscope_preload.so").display());
    println!("{:34}{:>8}{:>16}{:>16}", "", "bare", "recorder", "profile");
    for name in ["debian_openmpi", "openmpi_5_0_11", "mpich_4_3_2"] {
        let (mpi, sandbox) = (Mpi::named(name), &Sandbox::new());
        let program = &mpi.compile_with("call_cost.c", &["-g", "-O2"]);
        let settings = [preload.clone(), "MPISCOPE_PROFILE=out".to_owned()];
        let variants = [0, 1, 2].map(|count| Variant {
            mpi,
            sandbox,
            program,
            settings: settings[..count].to_vec(),
        });
        println!("{}", mpi.label());
        row(
            "instructions a call",
            variants.each_ref().map(Variant::instructions),
        );
        row(
            "ns a call",
            best(&variants, |it| {
                it.figure(["self", "1000000"]) / CALLS_A_ROUND
            }),
        );
        let [_, recorded, profiled] = &variants;
        let (with_recorder, with_profile) = (recorded.ping_pong(), profiled.ping_pong());
        let bare = with_recorder[0];
        let scaled = bare * with_profile[1] / with_profile[0];
        row(
            "ns a ping-pong round trip",
            [bare, with_recorder[1], scaled],
        );
        let [early, late] = ["1000", "34000000"].map(|rounds| profiled.figure(["tags", rounds]));
        println!(
            "  peak kB with the profile: {early:.0} after 3,000 calls, {late:.0} after 102 million"
        );
    }
}
