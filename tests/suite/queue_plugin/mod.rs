//! `libmpiscope_msgq.so`, always through its C interface.

mod c_driver;
mod live;
mod recorded;
mod synthetic;
