//! The flags of commands that manage stacks, state, config and providers.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

use super::{RestoreArgs, RunArgs, SecretsProvider, TagCommand, Variables, View};
use crate::picture::graph::Language;

pub(super) const STACK_EXAMPLES: &str = "Examples:
  resmon stack init prod
  resmon stack output url
  pulumi stack export --show-secrets | resmon stack import
  resmon stack import --file terraform.tfstate
  resmon stack restore 4f2a9c1e07b3d855
  resmon stack graph | dot -Tsvg > stack.svg";

pub(super) const STATE_EXAMPLES: &str = "Examples:
  resmon state show db
  resmon state move db --dest data/prod
  resmon state pend-delete old-role      Delete it first on the next `up`
  resmon state pending
  resmon state adopt db db-4f2a9c1       Settle a create that is in doubt

A RESOURCE is a URN, TYPE::NAME, a Terraform address, or a name that only one resource has.";

pub(super) const CONFIG_EXAMPLES: &str = "Examples:
  resmon config set tf-aws:region eu-west-1
  resmon config set --secret token < token.txt
  resmon config set --path 'ports[0]' 443";

pub(super) const PLUGIN_EXAMPLES: &str = "Examples:
  resmon plugin install tf-aws 6.2.0                 A Terraform provider
  resmon plugin install cyrilgdn/postgresql          One from another namespace
  resmon plugin install resource random 4.18.0       A Pulumi plugin";

#[derive(Debug, Args)]
pub struct JsonFlag {
    /// Print JSON
    #[arg(short, long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct CancelArgs {
    /// The stack, in place of --stack
    pub name: Option<String>,
    /// Also ask providers to give up their calls, which may leave those in doubt
    #[arg(long)]
    pub interrupt: bool,
    /// Scripts written for Pulumi pass this.
    #[arg(short, long, hide = true)]
    yes: bool,
}

#[derive(Debug, Args)]
pub struct WatchArgs {
    /// A past run, from `stack history`
    pub run: Option<String>,
    #[command(flatten)]
    pub view: View,
}

#[derive(Debug, Args)]
pub struct StackArgs {
    #[command(subcommand)]
    pub command: Option<StackCommand>,
    #[command(flatten)]
    pub overview: OverviewArgs,
}

#[derive(Debug, Args)]
pub struct OverviewArgs {
    /// Print only the stack's name
    #[arg(long)]
    pub show_name: bool,
    /// List the resources by URN
    #[arg(short = 'u', long)]
    pub show_urns: bool,
    /// Add their ids
    #[arg(short = 'i', long)]
    pub show_ids: bool,
    /// Print secret outputs in the clear
    #[arg(long)]
    pub show_secrets: bool,
}

#[derive(Debug, Subcommand)]
pub enum StackCommand {
    /// Make an empty stack, and select it
    Init {
        /// The stack, in place of --stack
        name: Option<String>,
        /// Leave the selection as it is
        #[arg(long)]
        no_select: bool,
        /// What is to encrypt its secure config, as for `change-secrets-provider`
        #[arg(long, value_name = "PROVIDER")]
        secrets_provider: Option<SecretsProvider>,
    },
    /// Choose the stack that commands in this project use
    Select {
        /// The stack, in place of --stack
        name: Option<String>,
        /// Make it if it does not exist
        #[arg(short, long)]
        create: bool,
    },
    /// List the project's stacks
    #[command(visible_alias = "list")]
    Ls {
        /// List every project's
        #[arg(short, long)]
        all: bool,
        #[command(flatten)]
        format: JsonFlag,
    },
    /// Print the stack's outputs, or one of them
    Output {
        /// The output to print, or a part of it such as `db.hosts[0]`
        name: Option<String>,
        /// Print secrets in the clear
        #[arg(long)]
        show_secrets: bool,
        #[command(flatten)]
        format: JsonFlag,
    },
    /// Write the state as Pulumi's deployment JSON, or as a Terraform state file
    Export(ExportArgs),
    /// Replace the state with Pulumi's deployment JSON, or with a Terraform state file
    Import(StackImportArgs),
    /// Remove a stack and its history. Its config file stays
    #[command(visible_alias = "remove")]
    Rm {
        /// The stack, in place of --stack
        name: Option<String>,
        /// Even if it has resources, which are then forgotten, not deleted
        #[arg(short, long)]
        force: bool,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
    /// Give the stack another name, with its history and config file
    Rename {
        /// STACK, or PROJECT/STACK
        #[arg(value_name = "NEW_NAME")]
        name: String,
    },
    /// Put back the state as a run left it. No object changes
    Restore(RestoreArgs),
    /// Print or set how many runs the history keeps, each of which can be restored
    Retention {
        /// From 1 to 10000
        count: Option<u32>,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
    /// Encrypt the stack's secure config anew
    ChangeSecretsProvider {
        /// `store` for the store's keys, `passphrase`, awskms://KEY or hashivault://KEY
        provider: SecretsProvider,
    },
    /// Show and change the stack's tags
    #[command(subcommand)]
    Tag(TagCommand),
    /// List the stack's past runs and edits, newest first
    History {
        /// How many to list
        #[arg(long, value_name = "COUNT", default_value_t = 20)]
        limit: u32,
        #[command(flatten)]
        format: JsonFlag,
    },
    /// Read and decrypt the whole state, and test that it is consistent
    Check,
    /// Draw the resources and their dependencies, with deferred links and pending deletes marked
    Graph {
        /// The language to draw in
        #[arg(long, default_value = "dot")]
        format: Language,
    },
    /// Write an HTML page about a past run, with its timeline and critical path
    Report {
        /// A run from `stack history`. Defaults to the last that finished and was no preview
        run: Option<String>,
        /// Write to a file, not to standard output
        #[arg(long)]
        file: Option<PathBuf>,
    },
}

impl StackCommand {
    /// The stack that is given as an argument.
    pub fn stack(&self) -> Option<&str> {
        match self {
            Self::Init { name, .. } | Self::Select { name, .. } | Self::Rm { name, .. } => {
                name.as_deref()
            }
            _ => None,
        }
    }
}

#[derive(Debug, Args)]
pub struct StateArgs {
    #[command(subcommand)]
    pub command: StateCommand,
    /// Do not ask
    #[arg(short, long, global = true)]
    pub yes: bool,
}

#[derive(Debug, Args)]
pub struct Resource {
    /// A URN, TYPE::NAME, or a name that only one resource has
    pub resource: String,
}

#[derive(Debug, Args)]
pub struct Family {
    /// A URN, TYPE::NAME, or a name that only one resource has
    pub resource: String,
    /// Include what depends on it
    #[arg(long, visible_alias = "target-dependents")]
    pub with_dependents: bool,
}

#[derive(Debug, Subcommand)]
pub enum StateCommand {
    /// List the resources and providers in the state
    #[command(visible_alias = "ls")]
    List {
        /// Only this resource, or those that a pattern with * matches
        pattern: Option<String>,
        #[command(flatten)]
        format: JsonFlag,
    },
    /// Show what the state has of a resource
    Show {
        /// A URN, TYPE::NAME, or a name that only one resource has
        resource: String,
        /// Print secrets in the clear
        #[arg(long)]
        show_secrets: bool,
        #[command(flatten)]
        format: JsonFlag,
    },
    /// Move resources and their children to another stack. No object changes
    Move {
        /// Each is a URN, TYPE::NAME, or a name that only one resource has
        #[arg(required = true, value_name = "RESOURCE")]
        resources: Vec<String>,
        /// The stack to move them to: STACK, or PROJECT/STACK
        #[arg(long, value_name = "STACK")]
        dest: String,
    },
    /// Mark a resource, so that the next `up` deletes it before any create
    PendDelete(Family),
    /// Remove that mark
    Unpend(Family),
    /// List what is marked, queued for deletion or in doubt
    Pending(JsonFlag),
    /// Settle a create that is in doubt, by naming the object that it made
    Adopt {
        /// A URN, TYPE::NAME, or a name that only one resource has
        resource: String,
        /// The provider's id for the object
        id: String,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Forget a resource. Its object stays
    Delete {
        #[command(flatten)]
        family: Family,
        /// Even if it is protected
        #[arg(long)]
        force: bool,
        /// Only the old halves of its replacements. For a provider, the objects that those reach too
        #[arg(long, conflicts_with = "with_dependents")]
        replaced: bool,
    },
    /// Refuse to delete or replace a resource, until `unprotect`, or an `up` that sets `protect` to false
    Protect {
        /// A URN, TYPE::NAME, or a name that only one resource has
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        resource: Option<String>,
        /// Every resource in the stack
        #[arg(long)]
        all: bool,
    },
    /// Let a protected resource be deleted
    Unprotect {
        /// A URN, TYPE::NAME, or a name that only one resource has
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        resource: Option<String>,
        /// Every resource in the stack
        #[arg(long)]
        all: bool,
    },
    /// Give a resource another name
    Rename {
        /// A URN, TYPE::NAME, or a name that only one resource has
        resource: String,
        /// Its new name
        name: String,
    },
    /// Have the next `up` replace a resource
    Taint(Resource),
    /// Undo `taint`
    Untaint(Resource),
}

#[derive(Debug, Args)]
pub struct ConfigArgs {
    #[command(subcommand)]
    pub command: Option<ConfigCommand>,
    /// List secrets in the clear
    #[arg(long)]
    pub show_secrets: bool,
    /// Print JSON
    #[arg(short, long, global = true)]
    pub json: bool,
    /// Use this file, not the stack's own
    #[arg(long, global = true, value_name = "FILE")]
    pub config_file: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct KeyArgs {
    /// KEY or NAMESPACE:KEY
    pub key: String,
    /// Read the key as a path into a map or list, such as db.hosts[0]
    #[arg(long)]
    pub path: bool,
}

#[derive(Debug, Args)]
pub struct SetArgs {
    #[command(flatten)]
    pub key: KeyArgs,
    /// Left out, it is read from standard input
    #[arg(allow_negative_numbers = true)]
    pub value: Option<String>,
    /// Encrypt it. A value that replaces a secret is encrypted unasked
    #[arg(long)]
    pub secret: bool,
    /// Do not encrypt it
    #[arg(long, conflicts_with = "secret")]
    pub plaintext: bool,
}

#[derive(Debug, Subcommand)]
pub enum ConfigCommand {
    /// Set a value. The rest of the file stays as it is, comments too
    Set(SetArgs),
    /// Print a value, decrypted if it is a secret
    Get(KeyArgs),
    /// Remove a value
    #[command(visible_alias = "remove")]
    Rm(KeyArgs),
}

#[derive(Debug, Args)]
pub struct InstallArgs {
    /// Providers to add, named as for `plugin install`
    #[arg(value_name = "PROVIDER")]
    pub providers: Vec<String>,
    /// Take the newest versions that are allowed, whatever is locked or installed
    #[arg(long)]
    pub upgrade: bool,
    #[command(flatten)]
    pub variables: Variables,
}

#[derive(Debug, Subcommand)]
pub enum PluginCommand {
    /// Download and verify a Terraform provider or a Pulumi plugin
    #[command(override_usage = "resmon plugin install [OPTIONS] [resource] <NAME> [VERSION]")]
    Install {
        /// A name and, unless the newest will do, a version. tf-NAME and [HOST/]NAMESPACE/NAME are
        /// Terraform providers; any other name is a Pulumi plugin
        #[arg(required = true, num_args = 1..=3, value_name = "NAME")]
        words: Vec<String>,
        /// A Terraform registry, network mirror or mirror folder, or the Pulumi plugin's download URL
        #[arg(long, value_name = "URL")]
        server: Option<String>,
        /// The SHA-256 that the archive must have
        #[arg(long, value_name = "HEX")]
        checksum: Option<String>,
    },
    /// List the providers installed on this machine
    #[command(visible_alias = "list")]
    Ls(JsonFlag),
    /// Remove providers that `install` has fetched
    #[command(
        visible_alias = "remove",
        override_usage = "resmon plugin rm [OPTIONS] [resource] [NAME] [VERSIONS]"
    )]
    Rm {
        /// A name from `plugin ls` and, unless all are to go, a version or a range such as '<5.0.0'
        #[arg(num_args = 1..=3, value_name = "NAME", required_unless_present = "all")]
        words: Vec<String>,
        /// Every provider
        #[arg(short, long)]
        all: bool,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Debug, Args)]
pub struct SchemaArgs {
    /// A type such as random_pet, or a provider such as tf-random for its settings and types
    #[arg(value_name = "TYPE")]
    pub subject: String,
    /// The provider's version. Defaults to the one in resmon.lock, or else the newest installed
    #[arg(long)]
    pub version: Option<String>,
}

#[derive(Debug, Args)]
pub struct GenArgs {
    /// The language to write
    pub language: Target,
    /// An installed provider, such as tf-aws
    pub provider: String,
    /// The types to cover. Defaults to all
    pub types: Vec<String>,
    /// The provider's version. Defaults to the one in resmon.lock, or else the newest installed
    #[arg(long)]
    pub version: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Target {
    Python,
    Typescript,
    Go,
}

#[derive(Args, Debug)]
pub struct NewArgs {
    /// The language of the program
    pub language: Template,
    /// Where to put it. Defaults to this folder
    pub folder: Option<PathBuf>,
    /// The project's name. Defaults to the folder's
    #[arg(long)]
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Template {
    Python,
    Typescript,
    Go,
    Rust,
    Hcl,
}

#[derive(Args, Debug)]
pub struct ExportArgs {
    /// Write to a file, not to standard output
    #[arg(long)]
    pub file: Option<PathBuf>,
    /// Write secrets in the clear, not under the config passphrase
    #[arg(long)]
    pub show_secrets: bool,
    /// A Terraform state file cannot hide secrets, so any need --show-secrets
    #[arg(long, value_enum, default_value_t = StateFormat::Pulumi)]
    pub format: StateFormat,
    /// The state as this run from `stack history` left it
    #[arg(long, value_name = "RUN")]
    pub at: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum StateFormat {
    Pulumi,
    Tfstate,
}

#[derive(Args, Debug)]
pub struct StackImportArgs {
    /// Read from a file, not from standard input
    #[arg(long)]
    pub file: Option<PathBuf>,
    /// Make the stack if it does not exist
    #[arg(long)]
    pub create: bool,
    /// Even if the state has resources that the file lacks, which are then forgotten, or a
    /// Terraform state file is older than the state or of another lineage
    #[arg(short, long)]
    pub force: bool,
    /// The Terraform workspace that a state file is of, for `terraform.workspace`. Without this it
    /// is the one that the local backend keeps in that file, or else the selected one
    #[arg(long, value_name = "NAME")]
    pub workspace: Option<String>,
}
