//! The `resmon` command. It is a client of the daemon like any other: it reads the project,
//! launches the program, and shows what the daemon reports.

mod all;
mod args;
mod attribution;
mod commands;
mod compat;
mod config;
mod context;
mod daemon;
mod declaration;
mod dev;
mod dialect;
mod display;
mod entries;
mod failure;
mod files;
mod hcl;
mod hints;
mod locking;
mod picture;
mod plugins;
mod project;
mod run;
mod slips;
mod terminal;
mod text;
mod wheel;

use std::process::ExitCode;
use std::{env, io, panic, thread};

use resmon_daemon::STACK_SIZE;
use resmon_proto::v1::Severity;

use crate::args::Cli;
use crate::failure::{Exit, Failure, Result};

/// A large run is mostly small allocations, many of them freed on another thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let exit = if dialect::is_called_for() {
        execute(dialect::main)
    } else {
        let cli = Cli::read(env::args_os()).unwrap_or_else(|error| error.exit());
        execute(async move || {
            let hints = cli.globals.hints.clone();
            let result = commands::dispatch(cli).await;
            // While the runtime still hears signals, since the write may block.
            result.unwrap_or_else(|failure| report(hints.complete_failure(failure))).into()
        })
    };
    resmon_process_group::terminal::reclaim();
    exit.unwrap_or_else(|failure| report(failure).into())
}

fn report(failure: Failure) -> Exit {
    let exit = failure.exit;
    failure.show(Severity::Error);
    exit
}

/// Runs the command on threads with room for deeply nested values.
fn execute(command: impl AsyncFnOnce() -> ExitCode + Send + 'static) -> Result<ExitCode> {
    resmon_scratch::sweep_temp();
    let failed = |error: io::Error| Failure::failed(format!("cannot start threads: {error}"));
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.enable_all().thread_stack_size(STACK_SIZE).build().map_err(failed)?;
    let command = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || {
        let exit = runtime.block_on(command());
        runtime.shutdown_background();
        Ok(exit)
    });
    command.map_err(failed)?.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// An environment variable. An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
