//! The `mpiscope` command.

#![forbid(unsafe_code)]

fn main() {}
