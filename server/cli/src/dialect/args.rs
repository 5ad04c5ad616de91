//! Pulumi's commands and flags. Where resmon's own mean the same, they are taken as they are.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand};

use crate::args::{
    DestroyArgs, ExportArgs, Globals, ImportArgs, JsonFlag, KeyArgs, OverviewArgs, PluginCommand,
    PreviewArgs, SecretsProvider, SetArgs, StateArgs, TagCommand, UpArgs, WholeStackArgs,
};

/// resmon, speaking Pulumi's command line for scripts and the Automation API
#[derive(Parser)]
#[command(name = "pulumi", max_term_width = 100)]
pub struct Pulumi {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub globals: Globals,
    /// Name stacks as ORGANIZATION/PROJECT/STACK
    #[arg(short = 'Q', long, global = true)]
    pub fully_qualify_stack_names: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make the stack match the program
    #[command(alias = "update")]
    Up(Run<UpArgs>),
    /// Show what `up` would do
    #[command(alias = "pre")]
    Preview(Run<PreviewArgs>),
    /// Delete the stack's resources
    #[command(aliases = ["down", "dn"])]
    Destroy(Run<DestroyArgs>),
    /// Make the state match the real objects
    Refresh {
        #[command(flatten)]
        run: Run<WholeStackArgs>,
        /// Forget the creates that an interrupted run has left in doubt
        #[arg(long)]
        clear_pending_creates: bool,
    },
    /// Take existing objects into the stack
    Import {
        #[command(flatten)]
        run: Run<ImportArgs>,
        /// Print the code that declares them
        #[arg(long, action = ArgAction::Set, default_value_t = true, value_name = "BOOL")]
        #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        generate_code: bool,
    },
    /// Stop the stack's run
    Cancel {
        name: Option<String>,
        #[arg(short, long)]
        yes: bool,
    },
    /// Make, choose and inspect stacks
    Stack(StackArgs),
    /// Show and change the stack's config
    Config(ConfigArgs),
    /// Edit the state
    State(StateArgs),
    /// Install, list and remove plugins
    #[command(subcommand)]
    Plugin(PluginCommand),
    /// Fetch the plugins that the project names
    Install {
        #[arg(long)]
        no_dependencies: bool,
        #[arg(long)]
        no_plugins: bool,
    },
    /// Print the version of Pulumi that resmon stands in for
    Version,
    /// Print the user's name
    Whoami(JsonFlag),
    /// Print the organization
    #[command(subcommand)]
    Org(OrgCommand),
    /// Check that resmon's store can be reached. Pulumi's backend is not used
    Login {
        url: Option<String>,
        #[arg(short, long)]
        cloud_url: Option<String>,
        #[arg(short, long)]
        local: bool,
    },
    /// Forget the last `login`
    Logout {
        url: Option<String>,
        #[arg(long)]
        all: bool,
        #[arg(short, long)]
        local: bool,
    },
}

#[derive(Subcommand)]
pub enum OrgCommand {
    GetDefault,
}

#[derive(Args)]
pub struct Run<T: Args> {
    #[command(flatten)]
    pub args: T,
    #[command(flatten)]
    pub script: Script,
}

/// What a script adds to a run.
#[derive(Args)]
pub struct Script {
    /// Ask the script at this address for the program
    #[arg(long, value_name = "ADDRESS", value_parser = loopback)]
    pub client: Option<SocketAddr>,
    /// Write engine events to this file, or send them to tcp://ADDRESS
    #[arg(long, value_name = "FILE")]
    pub event_log: Option<String>,
    /// Read the keys of --config as paths
    #[arg(long)]
    pub config_path: bool,
    /// With --json, list the two halves of a replacement too
    #[arg(long)]
    pub show_replacement_steps: bool,
}

/// Secrets go there in the clear.
pub fn loopback(text: &str) -> Result<SocketAddr, String> {
    let address = text.replace("localhost:", "127.0.0.1:").parse::<SocketAddr>().ok();
    address
        .filter(|it| it.ip().is_loopback())
        .ok_or("it must be on this machine, as 127.0.0.1:PORT".into())
}

#[derive(Args)]
pub struct StackArgs {
    #[command(subcommand)]
    pub command: Option<StackCommand>,
    #[command(flatten)]
    pub overview: OverviewArgs,
}

#[derive(Subcommand)]
pub enum StackCommand {
    Init {
        name: Option<String>,
        #[arg(long)]
        no_select: bool,
        #[arg(long)]
        secrets_provider: Option<String>,
    },
    Select {
        name: Option<String>,
        #[arg(short, long)]
        create: bool,
        #[arg(long)]
        secrets_provider: Option<String>,
    },
    Unselect,
    #[command(alias = "list")]
    Ls(Listing),
    #[command(alias = "remove")]
    Rm {
        name: Option<String>,
        #[arg(short, long)]
        force: bool,
        #[arg(short, long)]
        yes: bool,
        #[arg(long)]
        preserve_config: bool,
    },
    Output {
        name: Option<String>,
        #[arg(long)]
        show_secrets: bool,
        #[command(flatten)]
        format: JsonFlag,
    },
    Export(ExportArgs),
    Import {
        #[arg(long)]
        file: Option<PathBuf>,
        #[arg(short, long)]
        force: bool,
    },
    Rename {
        name: String,
    },
    #[command(alias = "hist")]
    History(Paging),
    #[command(subcommand)]
    Tag(TagCommand),
    ChangeSecretsProvider {
        provider: SecretsProvider,
    },
}

#[derive(Args)]
pub struct Listing {
    #[arg(short, long)]
    pub all: bool,
    #[arg(short, long)]
    pub project: Option<String>,
    /// NAME or NAME=VALUE
    #[arg(short, long)]
    pub tag: Option<String>,
    #[arg(short, long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Paging {
    /// 0 for all
    #[arg(long, default_value_t = 10)]
    pub page_size: usize,
    #[arg(long, default_value_t = 1)]
    pub page: usize,
    /// The history holds no secrets, so this shows none
    #[arg(long)]
    pub show_secrets: bool,
    #[arg(short, long)]
    pub json: bool,
}

#[derive(Args)]
pub struct ConfigArgs {
    #[command(subcommand)]
    pub command: Option<ConfigCommand>,
    #[arg(long)]
    pub show_secrets: bool,
    #[arg(short, long)]
    pub json: bool,
    #[arg(long, global = true)]
    pub config_file: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum ConfigCommand {
    Get {
        #[command(flatten)]
        key: KeyArgs,
        #[arg(short, long)]
        json: bool,
    },
    Set(SetArgs),
    SetAll(Values),
    #[command(alias = "remove")]
    Rm(KeyArgs),
    #[command(alias = "remove-all")]
    RmAll {
        keys: Vec<String>,
        #[arg(long)]
        path: bool,
    },
}

#[derive(Args)]
pub struct Values {
    #[arg(long, value_name = "KEY=VALUE")]
    pub plaintext: Vec<String>,
    #[arg(long, value_name = "KEY=VALUE")]
    pub secret: Vec<String>,
    #[arg(long)]
    pub path: bool,
    /// As `config --json` prints them
    #[arg(long, conflicts_with_all = ["plaintext", "secret", "path"])]
    pub json: Option<String>,
}
