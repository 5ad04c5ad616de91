//! Hands each command to its code.

pub mod config;
pub mod history;
mod inspect;
mod install;
mod key;
pub mod monitor;
mod moving;
mod new;
mod output;
mod overview;
mod picture;
pub mod plugin;
mod schema;
pub mod stack;
mod state;
pub mod tags;
mod test_engine;
mod transfer;

use crate::args::{
    Cli, Command, DestroyArgs, DriftArgs, Globals, PreviewArgs, StackArgs, UpArgs, WholeStackArgs,
};
use crate::failure::{Exit, Failure, Result};
use crate::project::Project;
use crate::run::Request;
use crate::terminal;

pub async fn dispatch(Cli { command, mut globals }: Cli) -> Result<Exit> {
    let is_daemon = matches!(command, Command::Serve(_));
    let _log = begin(&mut globals, is_daemon, has_project(&command))?;
    perform(&globals, command).await
}

/// Acts on the global flags. Keep the result until the command ends, since it holds the log open.
pub fn begin(
    globals: &mut Globals,
    is_daemon: bool,
    has_project: bool,
) -> Result<impl Sized + use<>> {
    terminal::choose_color(globals.color);
    if let Some(folder) = &globals.cwd {
        let refused =
            |error| Failure::invalid(format!("cannot enter {}: {error}", folder.display()));
        std::env::set_current_dir(folder).map_err(refused)?;
    }
    if !is_daemon {
        resmon_process_group::terminal::share(!globals.non_interactive);
    }
    if globals.storage.store.is_none() && has_project {
        globals.storage.store = Project::here()?.store;
    }
    let verbosity = globals.verbose.filter(|level| *level > 0 && !is_daemon);
    verbosity.map(resmon_daemon::log_for_command).transpose().map_err(Failure::failed)
}

pub async fn perform(globals: &Globals, command: Command) -> Result<Exit> {
    match command {
        Command::New(args) => new::run(args).await?,
        Command::TestEngine => test_engine::run().await?,
        Command::Up(args) => return run(globals, Request::up(args)).await,
        Command::Preview(args) => return run(globals, Request::preview(args)).await,
        Command::Destroy(args) => {
            let removes = args.remove;
            match run(globals, Request::destroy(args)).await? {
                Exit::Success if removes => stack::remove_empty(globals).await?,
                exit => return Ok(exit),
            }
        }
        Command::Refresh(args) => return run(globals, Request::refresh(args)).await,
        Command::Drift(args) => return run(globals, Request::drift(args)).await,
        Command::Dev(args) => return crate::dev::run(globals, args).await,
        Command::Import(args) => return run(globals, Request::import(args)?).await,
        Command::State(args) => return state::run(globals, args).await,
        Command::Watch(args) => return monitor::watch(globals, args).await,
        Command::Cancel(args) => monitor::cancel(globals, args).await?,
        Command::Status(format) => monitor::status(format.json).await?,
        Command::Stack(StackArgs { command: Some(command), .. }) => {
            stack::run(globals, command).await?
        }
        Command::Stack(StackArgs { overview, .. }) => overview::show(globals, overview).await?,
        Command::Config(args) => config::run(globals, args).await?,
        Command::Key(command) => key::run(globals, command).await?,
        Command::Install(args) => install::run(globals, args).await?,
        Command::Plugin(command) => plugin::run(globals, command).await?,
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
        New(_) | TestEngine => false,
        Status(_) | Plugin(_) | Schema(_) | Gen(_) | Serve(_) | Completions { .. } => false,
        Up(UpArgs { all, .. })
        | Preview(PreviewArgs { all, .. })
        | Destroy(DestroyArgs { args: WholeStackArgs { all, .. }, .. })
        | Refresh(WholeStackArgs { all, .. })
        | Drift(DriftArgs { all, .. }) => !all.all,
        _ => true,
    }
}
