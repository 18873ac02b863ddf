//! The C interfaces between debuggers and MPI plugins, from both sides.
//!
//! [`plugin`] turns a debugger's callbacks into a [`Target`](mpiscope_inspect::Target).
//! [`debugger`] does the reverse, so that mpiscope can run any vendor's plugin.

pub mod debugger;
pub mod mpir;
pub mod plugin;
#[allow(missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::undocumented_unsafe_blocks)]
#[rustfmt::skip]
pub mod sys;
