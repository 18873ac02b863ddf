//! The environment variables that turn on the preload library's extras.

/// Times calls. The value is the file to write at `MPI_Finalize`, or `1` for a default name.
/// If it ends in `/`, ranks add their figures to a file for each host there, and send no message.
pub const PROFILE: &str = "MPISCOPE_PROFILE";
/// Lists leaks. The value is as for [`PROFILE`], whose file is used if both are set.
pub const LEAKS: &str = "MPISCOPE_LEAKS";
/// How many of the program's frames each call site keeps.
pub const DEPTH: &str = "MPISCOPE_DEPTH";
/// Enough to see through two layers of wrappers.
pub const DEFAULT_DEPTH: usize = 3;
