//! The recorder, the profile and the list of leaks, on live jobs.

mod diagnosis;
