//! The command line. Doc comments here are the help, and docs/cli.md is made from them.

mod manage;
mod run;
mod team;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Args, ColorChoice, CommandFactory, FromArgMatches, Parser, Subcommand};
use resmon_daemon::{Settings, Storage};

pub use manage::*;
pub use run::*;
pub use team::*;
pub use variables::{Variable, Variables};

use crate::hints::{Hints, flag, path_text, store_text};

const EXAMPLES: &str = "Examples:
  resmon new python                 Start a project
  resmon preview                    Show what would change
  resmon up                         Preview, ask, and apply
  resmon up --stack prod --yes      The same for another stack, without asking
  resmon stack output --json        Print the stack's outputs
  resmon destroy                    Delete everything in the stack

Exit codes: 0 success, 1 failure, 2 bad usage or file, 3 stack busy, 4 daemon unreachable,
5 declined, 6 drift, 130 cancelled.";

/// An infrastructure-as-code engine: it runs your program, and makes the world match it
#[derive(Debug, Parser)]
#[command(name = "resmon", version, after_help = EXAMPLES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub globals: Globals,
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Run as if started in this folder
    #[arg(short = 'C', long, global = true, value_name = "FOLDER")]
    pub cwd: Option<PathBuf>,
    /// STACK, PROJECT/STACK or organization/PROJECT/STACK. Defaults to the selected stack, or else `dev`
    #[arg(short, long, global = true, env = "RESMON_STACK")]
    pub stack: Option<String>,
    /// Why, for the history of the run or edit
    #[arg(short, long, global = true, env = "RESMON_MESSAGE", value_name = "TEXT")]
    pub message: Option<String>,
    /// Write the log of the server, if this command hosts it. From 4 up, the log has more detail
    #[arg(short, long, global = true, value_name = "LEVEL")]
    pub verbose: Option<u8>,
    /// Never ask a question or redraw the screen
    #[arg(long, global = true)]
    pub non_interactive: bool,
    /// When to use colour. NO_COLOR turns `auto` off
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
    #[command(flatten)]
    pub storage: Storage,
    /// Whether the command line names a store, which a daemon that is running would not use.
    #[arg(skip)]
    pub names_store: bool,
    /// The same for a key file.
    #[arg(skip)]
    pub names_key: bool,
    #[arg(skip)]
    pub hints: Hints,
    /// For the history.
    #[arg(skip)]
    pub labels: BTreeMap<String, String>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Start a project, with a small program and a test
    #[command(after_help = "Examples:
  resmon new python shop    In a new folder, called shop
  resmon new hcl            In this folder")]
    New(NewArgs),
    /// Make the stack match the program
    #[command(after_help = run::UP_EXAMPLES)]
    Up(UpArgs),
    /// Show what `up` would do, and change nothing
    #[command(after_help = run::PREVIEW_EXAMPLES)]
    Preview(PreviewArgs),
    /// Delete the stack's resources
    #[command(after_help = "Examples:
  resmon destroy
  resmon destroy --target cache --target-dependents --yes")]
    Destroy(DestroyArgs),
    /// Read the real objects, and make the state match them
    #[command(after_help = "Examples:
  resmon refresh --yes
  resmon refresh --preview-only --expect-no-changes    Fail if anything has drifted")]
    Refresh(WholeStackArgs),
    /// Say which objects have changed outside resmon, and change nothing. Exits with 6 if any has
    #[command(after_help = "Examples:
  resmon drift --stack prod
  resmon drift --all --format markdown > drift.md")]
    Drift(DriftArgs),
    /// Apply each edit to the project as it is saved
    Dev(DevArgs),
    /// Take existing objects into the stack
    #[command(after_help = "Examples:
  resmon import tf-aws:index:aws_s3_bucket logs acme-logs
  resmon import --file import.json --out imported.py")]
    Import(ImportArgs),
    /// Stop the stack's run. What is in flight finishes and is recorded
    Cancel(CancelArgs),
    /// Follow the stack's run from another terminal, or replay a past one
    Watch(WatchArgs),
    /// Make, choose, inspect and move stacks. On its own, describe the stack
    #[command(after_help = manage::STACK_EXAMPLES)]
    Stack(StackArgs),
    /// Look into the state, mark resources for deletion, and move or repair them
    #[command(after_help = manage::STATE_EXAMPLES)]
    State(StateArgs),
    /// Show and change the stack's config
    #[command(after_help = manage::CONFIG_EXAMPLES)]
    Config(ConfigArgs),
    /// Add, list, remove and rotate the keys that open the store
    #[command(subcommand, after_help = team::KEY_EXAMPLES)]
    Key(KeyCommand),
    /// Fetch and verify what the project needs: providers, and a Terraform configuration's modules
    #[command(after_help = "Examples:
  resmon install              Keep to the versions in resmon.lock or .terraform.lock.hcl
  resmon install tf-aws       Add a provider to resmon.lock
  resmon install --upgrade    Take the newest that the constraints allow, and lock those")]
    Install(InstallArgs),
    /// Install, list and remove providers
    #[command(subcommand, after_help = manage::PLUGIN_EXAMPLES)]
    Plugin(PluginCommand),
    /// Describe a Terraform provider, or one of its types
    #[command(after_help = "Example:
  resmon schema random_pet")]
    Schema(SchemaArgs),
    /// Print typed classes for a Terraform provider's resources
    #[command(after_help = "Examples:
  resmon gen python tf-aws aws_vpc aws_subnet > aws.py
  resmon gen go tf-aws aws_vpc aws_subnet > aws/aws.go")]
    Gen(GenArgs),
    /// Run the daemon. Without one, each command hosts the same server itself
    Serve(Box<Settings>),
    /// Show the daemon's health, runs and drift checks. Exits with 0 if it is serving, and 1 if not
    Status(JsonFlag),
    /// Print a completion script for a shell
    #[command(after_help = "Example:
  source <(resmon completions bash)")]
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
    /// Serve one unit test of a program, for an SDK
    #[command(hide = true)]
    TestEngine,
}

impl Globals {
    /// Any command can host the server, so all take its storage flags.
    pub fn share_storage(definition: clap::Command) -> clap::Command {
        let global = |arg: clap::Arg| arg.global(true).help_heading("Global options");
        definition.mut_arg("store", global).mut_arg("key_file", global)
    }

    /// Fills in the fields that are no flags.
    pub fn complete(&mut self, matches: &clap::ArgMatches) {
        let typed = |id| matches.value_source(id) == Some(ValueSource::CommandLine);
        (self.names_store, self.names_key) = (typed("store"), typed("key_file"));
        let folder = self.cwd.as_ref().and_then(|folder| std::path::absolute(folder).ok());
        self.hints = Hints {
            folder: folder.as_deref().map(path_text),
            stack: self.stack.clone(),
            store: self.storage.store.as_deref().filter(|_| self.names_store).map(store_text),
            key_file: self.storage.key_file.as_deref().filter(|_| self.names_key).map(path_text),
            ..Hints::default()
        };
    }
}

impl Cli {
    pub fn definition() -> clap::Command {
        Globals::share_storage(Self::command())
    }

    pub fn read(words: impl IntoIterator<Item = std::ffi::OsString>) -> Result<Self, clap::Error> {
        let matches = Self::definition().try_get_matches_from(words)?;
        let mut cli = Self::from_arg_matches(&matches)?;
        cli.globals.complete(&matches);
        cli.globals.hints = cli.hints();
        Ok(cli)
    }

    fn hints(&self) -> Hints {
        let (config_file, program) = match &self.command {
            Command::Up(UpArgs { run, program, .. })
            | Command::Dev(DevArgs { run, program, .. })
            | Command::Preview(PreviewArgs { run, program, .. }) => {
                (&run.config_file, &program.command[..])
            }
            Command::Destroy(DestroyArgs { args, .. }) | Command::Refresh(args) => {
                (&args.run.config_file, &args.command[..])
            }
            Command::Import(ImportArgs { run, .. })
            | Command::Drift(DriftArgs { run, .. })
            | Command::State(StateArgs { command: StateCommand::Adopt { run, .. }, .. }) => {
                (&run.config_file, &[][..])
            }
            Command::Config(args) => (&args.config_file, &[][..]),
            _ => (&None, &[][..]),
        };
        let variables = match &self.command {
            Command::Up(UpArgs { program, .. })
            | Command::Dev(DevArgs { program, .. })
            | Command::Preview(PreviewArgs { program, .. }) => &program.variables.0[..],
            Command::Destroy(DestroyArgs { args, .. }) | Command::Refresh(args) => {
                &args.variables.0
            }
            Command::Drift(args) => &args.variables.0,
            _ => &[],
        };
        // A value may be a secret, so it is left for the user to fill in.
        let repeated = |variable: &Variable| match variable {
            Variable::Value(_) => format!("--var {}=VALUE", variable.name().unwrap_or("NAME")),
            Variable::File(file) if file.starts_with("/dev/fd") => "--var-file FILE".into(),
            Variable::File(file) => flag("--var-file", &path_text(file)),
        };
        let argument = match &self.command {
            Command::Stack(args) => args.command.as_ref().and_then(StackCommand::stack),
            Command::Cancel(args) => args.name.as_deref(),
            _ => None,
        };
        Hints {
            stack: argument.or(self.globals.stack.as_deref()).map(String::from),
            config_file: config_file.as_deref().map(path_text),
            variables: variables.iter().map(repeated).collect(),
            program: program.into(),
            ..self.globals.hints.clone()
        }
    }
}
