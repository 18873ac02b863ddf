//! What each kind of call does to the table.

pub mod completion;
mod constructors;
pub mod datatypes;
pub mod fortran;
pub mod general;
mod payload;
pub mod point_to_point;

pub use constructors::{adopt_session, adopt_world, has_sessions, release_session};
