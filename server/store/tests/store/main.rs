//! The stores, through their public interface: one suite for all, then what is particular to each.

mod bucket;
mod damage;
mod displaced;
mod formats_local;
mod formats_postgres;
mod keys;
mod late;
mod local;
mod postgres;
mod postgres_connections;
mod proxy;
mod samples;
mod suite;
mod versions;
