//! Real Terraform providers and real servers, through one running daemon.
//!
//! The tests ask the servers what happened, and not only resmon.

mod aws;
mod aws_cycles;
mod callbacks;
mod concurrency;
mod credentials;
mod derived_settings;
mod doubts;
mod drift;
mod ignoring;
mod importing;
mod kubernetes;
mod offline;
mod places;
mod postgresql;
mod project;
mod reading;
mod renaming;
mod schemas;
mod sparing;
mod state_files;
mod vanished;

use resmon_integration_tests::TestStack;
use resmon_sdk::proto::DeleteBeforeCreate;

fn deleting_first(stack: &TestStack) -> TestStack {
    stack.with_options(|options| options.set_delete_before_create(DeleteBeforeCreate::Always))
}

fn deleting_on_conflict(stack: &TestStack) -> TestStack {
    stack.with_options(|options| options.set_delete_before_create(DeleteBeforeCreate::OnConflict))
}
