//! Hands each command to its code.

mod config;
mod history;
mod inspect;
mod install;
mod key;
mod monitor;
mod moving;
mod picture;
mod plugin;
mod schema;
mod stack;
mod state;
mod transfer;

use crate::args::{Cli, Command, DriftArgs, Globals, PreviewArgs, UpArgs, WholeStackArgs};
use crate::failure::{Exit, Failure, Result};
use crate::project::Project;
use crate::run::Request;
use crate::terminal;

pub async fn dispatch(Cli { command, mut globals }: Cli) -> Result<Exit> {
    if let Some(folder) = &globals.cwd {
        let refused =
            |error| Failure::invalid(format!("cannot enter {}: {error}", folder.display()));
        std::env::set_current_dir(folder).map_err(refused)?;
    }
    if !matches!(command, Command::Serve(_)) {
        resmon_process_group::terminal::share(!globals.non_interactive);
    }
    if globals.storage.store.is_none() && has_project(&command) {
        globals.storage.store = Project::here()?.store;
    }
    let globals = &globals;
    match command {
        Command::Up(args) => return run(globals, Request::up(args)).await,
        Command::Preview(args) => return run(globals, Request::preview(args)).await,
        Command::Destroy(args) => return run(globals, Request::destroy(args)).await,
        Command::Refresh(args) => return run(globals, Request::refresh(args)).await,
        Command::Drift(args) => return run(globals, Request::drift(args)).await,
        Command::Dev(args) => return crate::dev::run(globals, args).await,
        Command::Import(args) => return run(globals, Request::import(args)).await,
        Command::State(args) => return state::run(globals, args).await,
        Command::Watch(args) => return monitor::watch(globals, args).await,
        Command::Cancel(args) => monitor::cancel(globals, args).await?,
        Command::Status(format) => monitor::status(format.json).await?,
        Command::Stack(command) => stack::run(globals, command).await?,
        Command::Config(args) => config::run(globals, args).await?,
        Command::Key(command) => key::run(globals, command).await?,
        Command::Install(args) => install::run(globals, args).await?,
        Command::Plugin(command) => plugin::run(command).await?,
        Command::Schema(args) => schema::describe(args).await?,
        Command::Gen(args) => schema::generate(args).await?,
        Command::Serve(settings) => {
            resmon_daemon::serve(*settings).await.map_err(Failure::failed)?
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::definition(), "resmon", &mut script);
            terminal::print_bytes(&script)?;
        }
    }
    Ok(Exit::Success)
}

async fn run(globals: &Globals, request: Request) -> Result<Exit> {
    match request.is_for_all {
        true => crate::all::run(globals, request).await,
        false => crate::run::run(globals, request).await,
    }
}

/// Whether it is about the one project of the folder that it runs in.
fn has_project(command: &Command) -> bool {
    use Command::*;
    match command {
        Status(_) | Plugin(_) | Schema(_) | Gen(_) | Serve(_) | Completions { .. } => false,
        Up(UpArgs { all, .. })
        | Preview(PreviewArgs { all, .. })
        | Destroy(WholeStackArgs { all, .. })
        | Refresh(WholeStackArgs { all, .. })
        | Drift(DriftArgs { all, .. }) => !all.all,
        _ => true,
    }
}
