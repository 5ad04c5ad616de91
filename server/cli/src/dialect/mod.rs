//! Pulumi's command line, which the binary speaks when it is started under the name `pulumi`.
//!
//! Everything here is a translation. A command becomes one of resmon's own, or the same calls, and
//! their results become the JSON, events, words and exit codes that Pulumi's scripts rely on.

mod args;
mod backend;
mod config;
mod error;
mod event_log;
mod events;
mod folder_backend;
mod history;
mod plugins;
mod runs;
mod stacks;
mod steps;
mod words;

use std::env;
use std::path::Path;
use std::process::ExitCode;

use resmon_pulumi_launch::PULUMI_VERSION;

use self::args::{Command, OrgCommand, Pulumi};
use self::error::{Error, Result};
use crate::args::{self as native, Globals};
use crate::failure::{Exit, Failure};
use crate::{commands, terminal};

pub fn is_called_for() -> bool {
    env::args_os()
        .next()
        .is_some_and(|path| Path::new(&path).file_name() == Some("pulumi".as_ref()))
}

pub async fn main() -> ExitCode {
    let Pulumi { command, mut globals, fully_qualify_stack_names } =
        match words::read(env::args_os().collect()) {
            Ok(pulumi) => pulumi,
            Err(error) => return error.report(),
        };
    globals.stack = globals.stack.or(crate::variable("PULUMI_STACK"));
    let has_project = !matches!(command, Command::Version | Command::Plugin(_));
    let result = match commands::begin(&mut globals, false, has_project) {
        Ok(_log) => dispatch(&globals, command, fully_qualify_stack_names).await,
        Err(failure) => Err(failure.into()),
    };
    result.map_or_else(|error| error.completed(&globals.hints).report(), |()| ExitCode::SUCCESS)
}

async fn dispatch(globals: &Globals, command: Command, in_full: bool) -> Result<()> {
    match command {
        Command::Up(run) => runs::up(globals, run).await,
        Command::Preview(run) => runs::preview(globals, run).await,
        Command::Destroy(run) => runs::destroy(globals, run).await,
        Command::Refresh { run, clear_pending_creates } => {
            runs::refresh(globals, run, clear_pending_creates).await
        }
        Command::Import { run, generate_code } => runs::import(globals, run, generate_code).await,
        Command::Cancel { name, .. } => runs::cancel(globals, name.as_deref()).await,
        Command::Stack(args) => stacks::run(globals, args, in_full).await,
        Command::Config(args) => config::run(globals, args).await,
        Command::State(args) => {
            stacks::existing(globals, None).await?;
            perform(globals, native::Command::State(args)).await
        }
        Command::Plugin(command) => plugins::run(globals, command).await,
        Command::Install { no_dependencies: false, .. } => {
            Err(Failure::invalid("resmon installs plugins, but not a program's dependencies")
                .hint("install those with the language's own tools, and add --no-dependencies")
                .into())
        }
        Command::Install { no_plugins: true, .. } => Ok(()),
        Command::Install { .. } => plugins::install_for_project(globals).await,
        Command::Version => Ok(terminal::print_value(&format!("v{PULUMI_VERSION}"))?),
        Command::Whoami(format) => backend::whoami(globals, format.json).await,
        Command::Org(OrgCommand::GetDefault) => {
            Ok(terminal::print_value(&backend::organization()?)?)
        }
        Command::Login { url, cloud_url, local } => {
            backend::login(globals, url.or(cloud_url).or(local.then(|| "file://~".into()))).await
        }
        Command::Logout { .. } => backend::logout(),
    }
}

/// Does what one of resmon's own commands does.
async fn perform(globals: &Globals, command: native::Command) -> Result<()> {
    match Box::pin(commands::perform(globals, command)).await? {
        Exit::Success => Ok(()),
        exit => Err(Error::from(Failure::new(exit, "the command failed"))),
    }
}
