//! Many resmon processes on one store.

mod one_home;
mod takeover;
