//! The engine against a strict fake cloud, with every order and fault decided by a seed.

mod addresses;
mod advice;
mod callbacks;
mod cloud;
mod cycles;
mod deleting;
mod execution;
mod history;
mod joins;
mod lifecycle;
mod oracles;
mod pins;
mod places;
mod program;
mod random;
mod reading;
mod recovery;
mod renames;
mod terraform_rules;
mod twists;
mod unlinking;
mod unstored_settings;
mod user;
mod world;
