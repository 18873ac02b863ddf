//! Every reading command and format, live, on cores and on a snapshot, as a rank's state grows.
//!
//! Arguments choose: a number is a size in requests, and any other word must be in the row.

use std::cell::{LazyCell, OnceCell};
use std::process::Stdio;

use mpiscope_tests::{Background, Cost, Mpi, REPORTS, Sandbox, product, repeatedly, repository};

/// Requests on each of two ranks. There is a communicator for each hundred.
const SIZES: [u32; 3] = [10_000, 100_000, 1_000_000];

/// Above this size, Open MPI's plugin takes minutes.
const STOCK_SIZE: u32 = 10_000;

const OTHERS: [&str; 7] = [
    "mpiscope snapshot -o /dev/null",
    "mpiscope queues --dll $OURS --dll-timeout 100",
    "mpiscope queues --dll $STOCK --dll-timeout 100",
    "for pid in $PIDS; do eu-stack -s -i -p $pid; done",
    "gdb -p $PID -ex bt",
    "gdb -p $PID -ex 'mpi queues'",
    "gdb -p $PID -ex 'mpi handles'",
];

/// A hung job, and the files made from it so far.
struct Crowd {
    sandbox: Sandbox,
    pids: Vec<String>,
    mpi: Mpi,
    shell: OnceCell<Cost>,
}

impl Crowd {
    fn start(requests: u32, profiled: bool) -> Self {
        let (mpi, sandbox) = (Mpi::named("openmpi_5_0_11"), Sandbox::new());
        let mut launch = match profiled {
            true => mpi.run(&sandbox, &["--profile"], 2),
            false => mpi.mpirun(&sandbox, 2),
        };
        launch.arg(mpi.compile("crowded.c"));
        launch.args([requests / 100, requests].map(|count| count.to_string()));
        let pids = Background::start(&mut launch).lines("pid ", 2);
        Self {
            sandbox,
            pids,
            mpi,
            shell: OnceCell::new(),
        }
    }

    fn run(&self, script: &str) -> Cost {
        let gdb = r#"gdb() { command gdb -nx -batch -x "$SCRIPT" "$@"; }"#;
        let mut shell = self.sandbox.command("bash");
        let path = std::env::var("PATH").unwrap();
        shell
            .args(["-ec", &format!("{gdb}; {script}")])
            .env("PATH", format!("{}:{path}", product("").display()))
            .envs([("PID", &self.pids[0]), ("PIDS", &self.pids.join(" "))])
            .env(
                "SCRIPT",
                repository().join("crates/handles/mpiscope-gdb.py"),
            )
            .env("MPISCOPE_LIBRARIES", product(""))
            .env("OURS", product("libmpiscope_msgq.so"))
            .env(
                "STOCK",
                self.mpi.prefix().join("lib/openmpi/libompi_dbg_msgq.so"),
            );
        Cost::of(shell.stderr(Stdio::null()))
    }

    /// The best of a few runs, less what it takes to start a shell in the sandbox.
    fn cost(&self, script: &str) -> Cost {
        if script.ends_with("core.*") {
            self.run("[[ -e core.$PID ]] || gcore $PIDS");
        } else if script.ends_with("saved") {
            self.run("[[ -e saved ]] || mpiscope snapshot -o saved");
        }
        let best = |script| {
            let costs = repeatedly(2, || self.run(script));
            costs
                .min_by(|a, b| a.seconds.total_cmp(&b.seconds))
                .unwrap()
        };
        let (mut cost, shell) = (best(script), self.shell.get_or_init(|| best(":")));
        cost.seconds -= shell.seconds;
        cost
    }
}

fn main() {
    let arguments = std::env::args().skip(1).filter(|word| word != "--bench");
    let (numbers, words): (Vec<_>, Vec<_>) = arguments.partition(|it| it.parse::<u32>().is_ok());
    let mut sizes = Vec::from_iter(numbers.iter().flat_map(|it| it.parse::<u32>()));
    if sizes.is_empty() {
        sizes.extend(SIZES);
    }
    let sources = ["", " core.*", " saved"];
    let reports = sources.map(|job| REPORTS.map(|report| format!("mpiscope {report}{job}")));
    let mut rows = [reports.as_flattened(), &OTHERS.map(str::to_owned)].concat();
    rows.retain(|row| words.is_empty() || words.iter().any(|word| row.contains(word)));
    let (profiles, others): (Vec<_>, _) = rows.into_iter().partition(|it| it.contains("profile"));

    println!(
        "| Requests | Command | Milliseconds | Of a processor, outside the kernel | Peak MiB |"
    );
    for requests in sizes {
        for (rows, profiled) in [(&others, false), (&profiles, true)] {
            let crowd = LazyCell::new(|| Crowd::start(requests, profiled));
            let is_feasible = |row: &&String| requests <= STOCK_SIZE || !row.contains("STOCK");
            for row in rows.iter().filter(is_feasible) {
                let cost = crowd.cost(row);
                let [time, user] = [cost.seconds, cost.user_seconds].map(|it| it * 1e3);
                println!(
                    "| {requests} | `{row}` | {time:.0} | {user:.0} | {} |",
                    cost.peak_mib
                );
            }
        }
    }
}
