//! The HTML page, in a real browser with no network.
//!
//! `MPISCOPE_SCREENSHOTS=DIRECTORY` also saves a picture of each page there, light and dark.

use std::path::Path;

use mpiscope_inspect::model::{Profile, Site, Timing, Volume, WorldRank};
use mpiscope_tests::simulated::{SHAPES, Simulated, deadlock, snapshot};
use mpiscope_tests::{Finished, Sandbox, product, repository};

use crate::snapshots::{fixture, hostile, packed};

struct Page {
    name: String,
    sandbox: Sandbox,
}

impl Page {
    fn of(name: &str, snapshot: &[u8]) -> Self {
        let sandbox = Sandbox::new();
        let file = sandbox.directory().join("snapshot");
        std::fs::write(&file, snapshot).unwrap();
        let mut why = std::process::Command::new(product("mpiscope"));
        why.args(["why", "--format", "html"]).arg(file);
        let html = Finished::run(why.current_dir(repository())).success();
        assert!(html.len() < 64 << 10, "{name} takes {} bytes", html.len());
        std::fs::write(sandbox.directory().join("page.html"), html).unwrap();
        let page = Self {
            name: name.to_owned(),
            sandbox,
        };
        if let Some(directory) = std::env::var_os("MPISCOPE_SCREENSHOTS") {
            page.photograph(Path::new(&directory));
        }
        page
    }

    fn browse(&self, options: &[&str], fragment: &str) -> Finished {
        let directory = self.sandbox.directory().display();
        let mut browser = self.sandbox.command("chromium-headless-shell");
        browser.args(["--no-sandbox", "--disable-gpu", "--enable-logging=stderr"]);
        browser.args(options).env("HOME", self.sandbox.directory());
        Finished::run(browser.arg(format!("file://{directory}/page.html{fragment}")))
    }

    /// The document once its script has run, which must log no error.
    fn document(&self, fragment: &str) -> String {
        let browsed = self.browse(&["--dump-dom"], fragment);
        assert!(!browsed.stderr.contains("CONSOLE"), "{}", browsed.stderr);
        browsed.success()
    }

    fn photograph(&self, directory: &Path) {
        for (scheme, number) in [("dark", 0), ("light", 1)] {
            let file = directory.join(format!("{}-{scheme}.png", self.name));
            let picture = format!("--screenshot={}", file.display());
            let scheme = format!("--blink-settings=preferredColorScheme={number}");
            let options = [
                &picture,
                &scheme,
                "--window-size=1000,1020",
                "--hide-scrollbars",
            ];
            self.browse(&options, "").success();
        }
    }
}

/// The lines that the filter leaves in view.
fn unfiltered(document: &str) -> String {
    let lines = document.split("<span data-ranks=").skip(1);
    let lines = lines.filter_map(|line| line.split("</span>").next());
    lines.filter(|line| !line.contains("hidden=")).collect()
}

#[test]
#[cfg_attr(
    not(feature = "debian"),
    ignore = "needs the Chromium that tests/run installs"
)]
fn the_page_marks_the_cycle_and_filters_by_rank() {
    let page = Page::of("wrong_tag", &fixture());
    let whole = page.document("");
    assert!(whole.contains("rank 0 sent tag 43"));
    assert_eq!(whole.matches(r#"class="edge cycle""#).count(), 2);
    assert!(unfiltered(&whole).contains("MPI_Recv") && unfiltered(&whole).contains("tag 42"));
    let third = unfiltered(&page.document("#ranks=3"));
    assert!(third.contains("MPI_Barrier"), "{third}");
    assert!(
        !third.contains("MPI_Recv") && !third.contains("tag 42"),
        "{third}"
    );
}

#[test]
#[cfg_attr(
    not(feature = "debian"),
    ignore = "needs the Chromium that tests/run installs"
)]
fn hostile_names_make_no_elements() {
    let document = Page::of("hostile", &hostile()).document("");
    assert_eq!(document.matches("<script").count(), 1);
    assert!(document.contains("&lt;script&gt;alert(1)"));
}

#[test]
#[cfg_attr(
    not(feature = "debian"),
    ignore = "needs the Chromium that tests/run installs"
)]
fn a_large_job_makes_a_small_page() {
    for shape in SHAPES {
        Page::of(shape, &packed(&deadlock(shape, 2000)));
    }
}

#[test]
#[cfg_attr(
    not(feature = "debian"),
    ignore = "needs the Chromium that tests/run installs"
)]
fn a_profile_adds_bars_and_a_heat_map() {
    const SIZE: u32 = 320;
    let profiled = |rank: u32| {
        let mut simulated = Simulated::new(rank, SIZE);
        let sent = |distance, bytes| {
            (
                WorldRank((rank + distance) % SIZE),
                Volume { messages: 1, bytes },
            )
        };
        let site = Site {
            function: "MPI_Waitall".to_owned(),
            calls: 1,
            total_ns: u64::from(1 + rank / 80) * 2_000_000_000,
            ..Site::default()
        };
        let timing = Timing {
            elapsed_ns: 10_000_000_000,
            sent_to: vec![sent(10, 100), sent(160, 20)],
            ..Timing::default()
        };
        simulated.state().recording.get_or_insert_default().profile = Some(Profile {
            sites: vec![site],
            timing: Some(timing),
            ..Profile::default()
        });
        simulated.watched(50)
    };
    let document =
        Page::of("profile", &packed(&snapshot(SIZE, (0..SIZE).map(profiled)))).document("");
    assert_eq!(document.matches("8.0 s of 10 s").count(), 8);
    assert!(document.contains("<title>310-319 → 0-9: 1000 bytes</title>"));
}
