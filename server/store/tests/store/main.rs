//! The stores, through their public interface: one suite for both, then what is particular to each.

mod damage;
mod displaced;
mod formats_local;
mod formats_postgres;
mod keys;
mod late;
mod local;
mod postgres;
mod proxy;
mod samples;
mod suite;
