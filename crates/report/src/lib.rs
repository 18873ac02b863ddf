//! The snapshot format, diagnosis and rendering: pure functions of what was observed.

#![forbid(unsafe_code)]
