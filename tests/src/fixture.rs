//! Recordings of real ranks, kept in `fixtures/ranks`.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use crate::{Image, repository};

/// The releases that have a recording: one of each series.
pub const RECORDED_RELEASES: [&str; 4] = ["3.1.4", "4.0.5", "4.1.6", "5.0.11"];

/// What a plugin asked of a real rank, with what that rank said of itself.
pub struct Fixture {
    /// The answers to the plugin's questions.
    pub image: Image,
    /// The rank's own account of its queues.
    pub truth: Vec<String>,
}

fn path(release: &str) -> PathBuf {
    let family = if release.starts_with("mpich") {
        ""
    } else {
        "openmpi-"
    };
    repository().join(format!("fixtures/ranks/{family}{release}.txt.gz"))
}

impl Fixture {
    /// Reads the recording of one Open MPI release, or of `mpich-debian` under the recorder.
    pub fn load(release: &str) -> Self {
        let text =
            std::io::read_to_string(GzDecoder::new(File::open(path(release)).unwrap())).unwrap();
        let truth = text.lines().filter_map(|line| line.strip_prefix("truth "));
        Self {
            image: Image::parse(&text),
            truth: truth.map(str::to_owned).collect(),
        }
    }

    /// Replaces that recording.
    pub fn save(mut self, release: &str) {
        // Reads take in the bytes between objects, where paths of the recording machine may lie.
        for private in [repository().to_owned(), std::env::home_dir().unwrap()] {
            let private = private.as_os_str().as_encoded_bytes();
            for block in self.image.memory.values_mut() {
                while let Some(at) = block
                    .windows(private.len())
                    .position(|bytes| bytes == private)
                {
                    block[at..][..private.len()].fill(b'-');
                }
            }
        }
        let truth: String = self
            .truth
            .iter()
            .map(|line| format!("truth {line}\n"))
            .collect();
        let mut file = GzEncoder::new(File::create(path(release)).unwrap(), Compression::best());
        write!(file, "{truth}{}", self.image).unwrap();
        file.finish().unwrap();
    }
}
