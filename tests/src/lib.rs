//! What the end-to-end tests and benchmarks share: the MPIs, a sandbox for jobs, and the products.

mod cluster;
mod mpi;
mod products;
mod sandbox;
mod starter;
mod waiting;

pub use cluster::Cluster;
pub use mpi::{Family, Mpi};
pub use products::{product, repository};
pub use sandbox::{Background, Finished, Sandbox};
pub use starter::{acquire, as_mpir_client, lines_after};
pub use waiting::wait_for;
