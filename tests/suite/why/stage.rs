//! Plays the scenes of `tests/programs/why`, and checks what `mpiscope why` says of them.

use std::collections::BTreeMap;
use std::time::Duration;

use mpiscope_report::diagnosis::{Diagnosis, Verdict};
use mpiscope_report::{RankSet, Snapshot};
use mpiscope_tests::{Background, Mpi, Sandbox, product, repository, wait_for};
use serde_json::{Value, json};

/// How long the manual says that a small transfer must stand still to have stalled.
const LONGEST_RULE: Duration = Duration::from_secs(5);

/// A scene that hangs, and the diagnosis that its source calls for.
#[derive(Clone, Copy, Debug)]
pub struct Hang {
    /// The file, without its extension.
    pub program: &'static str,
    pub scene: &'static str,
    pub ranks: usize,
    pub verdict: &'static str,
    /// The kind of the first finding, or nothing if there is none.
    pub kind: &'static str,
    /// That finding's ranks.
    pub culprits: &'static str,
}

/// An MPI, and how its jobs are built and started.
#[derive(Clone)]
pub struct Stage {
    pub mpi: Mpi,
    /// Words before the launcher, such as `mpiscope run --`.
    prefix: Vec<String>,
    /// Settings that override the MPI's usual ones.
    pub environment: Vec<(&'static str, &'static str)>,
    pub flags: Vec<&'static str>,
}

/// A job that is playing a scene.
pub struct Performance {
    pub job: Background,
    pub sandbox: Sandbox,
}

impl Stage {
    pub fn new(mpi: Mpi) -> Self {
        Self {
            mpi,
            prefix: Vec::new(),
            environment: Vec::new(),
            flags: vec!["-g", "-O1", "-fopenmp"],
        }
    }

    pub fn with(mut self, environment: &[(&'static str, &'static str)]) -> Self {
        self.environment.extend(environment);
        self
    }

    /// The same through `mpiscope run`.
    pub fn recorded(mut self) -> Self {
        let mpiscope = product("mpiscope").display().to_string();
        self.prefix = vec![mpiscope, "run".into(), "--".into()];
        self
    }

    /// Starts a scene, and returns once every rank has begun it.
    pub fn start(&self, program: &str, scene: &str, ranks: usize) -> Performance {
        let sandbox = Sandbox::new();
        let program = self
            .mpi
            .compile_with(&format!("why/{program}.c"), &self.flags);
        let mut words = [self.prefix.clone(), self.mpi.launcher(ranks)].concat();
        if scene == "dead_peer" {
            // A launcher ends the job when a process that it started itself dies.
            words.extend(["sh", "-c", r#""$0" "$1"; exec sleep 1000"#].map(String::from));
        }
        let mut command = sandbox.command(&words[0]);
        command.args(&words[1..]).arg(program).arg(scene);
        command.envs(self.mpi.environment());
        let mut job = Background::start(command.envs(self.environment.iter().copied()));
        job.lines("playing ", ranks);
        Performance { job, sandbox }
    }

    /// Plays each hang and checks its diagnosis. `MPISCOPE_SCENE` picks one scene.
    pub fn check(&self, hangs: &[Hang]) {
        let failures: Vec<_> = (hangs.iter().filter(|hang| is_picked(hang.scene)))
            .filter_map(|hang| {
                self.start(hang.program, hang.scene, hang.ranks)
                    .judge(hang)
                    .err()
            })
            .collect();
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }

    /// Looks at a healthy scene `MPISCOPE_LOOKS` times, then lets it finish.
    pub fn check_healthy(&self, scene: &str, ranks: usize) {
        if !is_picked(scene) {
            return;
        }
        let looks = std::env::var("MPISCOPE_LOOKS").map_or(3, |looks| looks.parse().unwrap());
        let playing = self.start("healthy", scene, ranks);
        let (sandbox, mut verdicts) = (&playing.sandbox, BTreeMap::new());
        for _ in 0..looks {
            sandbox.mpiscope(&["snapshot", "-o", "look"]).success();
            let report = sandbox
                .mpiscope(&["why", "look", "--format", "json"])
                .json();
            let verdict = report["verdict"].as_str().unwrap().to_owned();
            let text = || sandbox.mpiscope(&["why", "look"]).success();
            assert!(
                verdict != "deadlock" && verdict != "stalled",
                "{scene}:\n{}",
                text()
            );
            *verdicts.entry(verdict).or_insert(0) += 1;
        }
        println!("{} {scene}: {verdicts:?}", self.mpi.label());
        let decided = verdicts.keys().any(|verdict| verdict != "unknown");
        assert!(
            decided || scene == "slow_reduction_operator",
            "{scene}: always unknown"
        );
        playing.finish(ranks);
    }

    /// Watches a healthy scene stand still for longer than any rule waits, then lets it finish.
    /// Returns the verdict.
    pub fn verdict_on_pause(&self, scene: &str, ranks: usize) -> Verdict {
        let mut playing = self.start("healthy", scene, ranks);
        playing.job.lines("pausing ", 1);
        let look = || {
            let sandbox = &playing.sandbox;
            sandbox.mpiscope(&["snapshot", "-o", "look"]).success();
            let file = std::fs::read(sandbox.directory().join("look")).unwrap();
            Snapshot::read(&file[..]).unwrap()
        };
        let first = wait_for(|| {
            let snapshot = look();
            match Diagnosis::of(&snapshot).conclusion.verdict {
                Verdict::Running => Err(format!("{scene} never comes to rest")),
                _ => Ok(snapshot),
            }
        });
        // mpiscope looks no longer than it must, so its looks are paired here.
        let watched = Diagnosis::of(&first).conclusion.watched;
        std::thread::sleep(LONGEST_RULE.saturating_sub(watched));
        let conclusion = Diagnosis::of(&first.followed_by(look())).conclusion;
        assert!(conclusion.watched >= LONGEST_RULE, "{scene}");
        playing.finish(ranks);
        conclusion.verdict
    }
}

fn is_picked(scene: &str) -> bool {
    std::env::var("MPISCOPE_SCENE").map_or(true, |picked| picked == scene)
}

impl Performance {
    /// Lets a healthy scene end, which it must do with right results.
    fn finish(mut self, ranks: usize) {
        std::fs::write(self.sandbox.directory().join("stop"), "").unwrap();
        self.job.lines("right", ranks);
        assert!(self.job.wait().success(), "{}", self.job.output());
    }

    /// Waits until the ranks rest on the lines that the source marks, and returns the report.
    pub fn settled(&self, hang: &Hang) -> Value {
        let marks = marks(hang);
        let mut were_there = false;
        wait_for(|| {
            // Until they have arrived, a verdict is not worth waiting for.
            let hurry = (!were_there).then_some("--patience=0");
            let why = Vec::from_iter(["why", "--format", "json"].into_iter().chain(hurry));
            let report = self.sandbox.mpiscope(&why).json();
            let is_there = |(rank, mark): (&usize, &Value)| {
                let entry = &report["ranks"][rank];
                let file = entry["file"].as_str().unwrap_or_default();
                file.ends_with(&format!("/{}.c", hang.program))
                    && json!([entry["call"], entry["line"]]) == *mark
            };
            let (are_there, is_still) =
                (marks.iter().all(is_there), report["verdict"] != "running");
            match std::mem::replace(&mut were_there, are_there) && are_there && is_still {
                true => Ok(report),
                false => Err(format!("{}: expected {marks:?} in {report:#}", hang.scene)),
            }
        })
    }

    /// Compares the diagnosis with the expected one, and says how they differ.
    pub fn judge(&self, hang: &Hang) -> Result<Value, String> {
        let report = self.settled(hang);
        let finding = &report["findings"][0];
        let found = json!([report["verdict"], finding["kind"], finding["ranks"]]);
        let expected = match hang.kind {
            "" => json!([hang.verdict, null, null]),
            kind => json!([hang.verdict, kind, ranks(hang.culprits)]),
        };
        let text = || {
            format!(
                "{}:\n{}",
                hang.scene,
                self.sandbox.mpiscope(&["why"]).success()
            )
        };
        if std::env::var_os("MPISCOPE_SHOW").is_some() {
            println!("{}", text());
        }
        match found == expected {
            true => Ok(report),
            false => Err(format!("expected {expected}, found {found} in {}", text())),
        }
    }
}

fn ranks(list: &str) -> Vec<usize> {
    let ranks: RankSet = list.parse().unwrap();
    ranks.iter().map(|rank| rank.0 as usize).collect()
}

/// By rank, the call and line that the scene's `at:` comments give.
fn marks(hang: &Hang) -> BTreeMap<usize, Value> {
    let path = format!("tests/programs/why/{}.c", hang.program);
    let source = std::fs::read_to_string(repository().join(path)).unwrap();
    let opening = format!("static void {}(void)", hang.scene);
    let lines = source
        .lines()
        .zip(1..)
        .skip_while(|(line, _)| *line != opening);
    let mut marks = BTreeMap::new();
    for (line, number) in lines.take_while(|(line, _)| *line != "}") {
        if let Some((code, mark)) = line.split_once("/* at: ") {
            let call = code
                .trim()
                .split('(')
                .next()
                .filter(|name| name.starts_with("MPI_"));
            let marked = ranks(mark.trim_end_matches(" */")).into_iter();
            marks.extend(marked.map(|rank| (rank, json!([call, number]))));
        }
    }
    assert!(!marks.is_empty(), "{} has no marks", hang.scene);
    marks
}
