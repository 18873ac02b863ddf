//! What is known about one rank, in terms that belong to no MPI implementation.
//!
//! These types are also what snapshots store: a change to one is a change to that format.

mod communicator;
mod detail;
mod group;
mod kind;
mod object;
mod operation;
mod process;
mod profile;
mod recording;
mod stack;
mod state;

pub use communicator::*;
pub use detail::*;
pub use group::*;
pub use kind::*;
pub use object::*;
pub use operation::*;
pub use process::*;
pub use profile::*;
pub use recording::*;
pub use stack::*;
pub use state::*;

/// Lets serde leave out a member that has its usual value.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
