//! What the end-to-end tests and benchmarks share: the MPIs, a sandbox for jobs, and the products.

mod cluster;
mod cost;
mod driver;
mod fixture;
pub mod fuzz;
mod image;
mod metered;
mod mpi;
mod plugins;
mod products;
mod sandbox;
pub mod simulated;
mod staged;
mod starter;
mod synthetic;
mod terminal;
mod truth;
mod waiting;

pub use cluster::Cluster;
pub use cost::{Cost, median, repeatedly};
pub use driver::{build_driver, exports, valgrind};
pub use fixture::{Fixture, RECORDED_RELEASES};
pub use image::{Image, Recorder};
pub use metered::Metered;
pub use mpi::{Family, Mpi};
pub use plugins::{ask_plugin, queue_plugin};
pub use products::{REPORTS, product, repository};
pub use sandbox::{Background, Finished, Sandbox};
pub use staged::{StagedRank, staged_ranks, truth_of};
pub use starter::{acquire, as_mpir_client, lines_after};
pub use synthetic::{Both, NARROW_BIG_ENDIAN, Synthetic};
pub use terminal::Terminal;
pub use truth::{by_queue, compare, in_words};
pub use waiting::wait_for;
