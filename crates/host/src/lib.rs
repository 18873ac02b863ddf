//! The Linux side: finding jobs, and reading their processes or core files.
