//! Many resmon processes on one store.

mod bucket_faults;
mod one_home;
mod takeover;
