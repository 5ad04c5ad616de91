//! The flags of commands that start a run.

use std::path::PathBuf;

use clap::{ArgAction, Args, ValueEnum};
use resmon_daemon::seconds;

use super::Variables;
use crate::display::{Detail, Format};

pub(super) const UP_EXAMPLES: &str = "Examples:
  resmon up                              Preview, ask, and apply
  resmon up --yes --skip-preview         Apply at once
  resmon up --delete-before-create       Delete what the program dropped before creating anything
  resmon up --plan plan.json --yes       Do exactly what `preview --save-plan` showed
  resmon up --all                        Every project under this folder, in the right order
  resmon up -- python infra.py           Run a program that has no project file
  resmon up --var-file prod.tfvars       Run the folder's .tf files with these variables

A PATTERN is a URN, TYPE::NAME or a name, in which * stands for any text, or a Terraform address.";

pub(super) const PREVIEW_EXAMPLES: &str = "Examples:
  resmon preview --diff
  resmon preview --save-plan plan.json
  resmon preview --format markdown > comment.md
  resmon preview --format plan-json > tfplan.json";

#[derive(Debug, Args)]
pub struct UpArgs {
    #[command(flatten)]
    pub all: All,
    #[command(flatten)]
    pub consent: Consent,
    /// Take only the steps of a plan from `preview --save-plan`
    #[arg(long, value_name = "FILE")]
    pub plan: Option<PathBuf>,
    /// Apply again until nothing changes, at most five times
    #[arg(long)]
    pub until_stable: bool,
    /// Show the secrets in the stack's outputs at the end. Diffs never show one
    #[arg(long)]
    pub show_secrets: bool,
    #[command(flatten)]
    pub program: ProgramArgs,
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub scope: Scope,
}

#[derive(Debug, Args)]
pub struct PreviewArgs {
    #[command(flatten)]
    pub all: All,
    /// Write the plan to a file, for `up --plan`
    #[arg(long, value_name = "FILE")]
    pub save_plan: Option<PathBuf>,
    /// How to show the preview
    #[arg(long, default_value = "text", conflicts_with = "json")]
    pub format: Format,
    /// With --format plan-json, write secrets in the clear
    #[arg(long)]
    pub show_secrets: bool,
    #[command(flatten)]
    pub program: ProgramArgs,
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub scope: Scope,
}

#[derive(Debug, Args)]
pub struct DestroyArgs {
    #[command(flatten)]
    pub args: WholeStackArgs,
    /// Leave the protected resources, and what they need
    #[arg(long)]
    pub exclude_protected: bool,
    /// Then remove the stack and its history, as `stack rm` does
    #[arg(long, conflicts_with_all = ["all", "exclude_protected", "target", "exclude", "preview_only"])]
    pub remove: bool,
}

#[derive(Debug, Args)]
pub struct WholeStackArgs {
    #[command(flatten)]
    pub all: All,
    #[command(flatten)]
    pub consent: Consent,
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub scope: Scope,
    #[command(flatten)]
    pub variables: Variables,
    /// The program for --run-program, in place of the project's
    #[arg(last = true, requires = "run_program")]
    pub command: Vec<String>,
}

#[derive(Debug, Args)]
#[group(id = "all-projects")]
pub struct All {
    /// Take every project under this folder, in the order of what their stacks read
    #[arg(long)]
    pub all: bool,
}

#[derive(Debug, Args)]
pub struct DriftArgs {
    #[command(flatten)]
    pub all: All,
    /// How to show what has changed
    #[arg(long, default_value = "text", conflicts_with = "json")]
    pub format: DriftFormat,
    /// Read only these resources
    #[arg(short, long, value_name = "PATTERN")]
    pub target: Vec<String>,
    /// Read all but these resources
    #[arg(short = 'x', long, value_name = "PATTERN")]
    pub exclude: Vec<String>,
    /// Read with the provider settings that the program gives now
    #[arg(long)]
    pub run_program: bool,
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub variables: Variables,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum DriftFormat {
    Text,
    Json,
    Markdown,
}

#[derive(Debug, Args)]
pub struct DevArgs {
    /// Delete and replace without asking
    #[arg(short, long)]
    pub yes: bool,
    /// Watch this file or folder too
    #[arg(long, value_name = "PATH")]
    pub watch: Vec<PathBuf>,
    #[command(flatten)]
    pub program: ProgramArgs,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Debug, Args)]
pub struct ImportArgs {
    /// The resource's type, such as tf-aws:index:aws_vpc
    #[arg(value_name = "TYPE", required_unless_present = "file")]
    pub type_token: Option<String>,
    /// The name that the program will give it
    #[arg(required_unless_present = "file")]
    pub name: Option<String>,
    /// The provider's id for the object
    #[arg(required_unless_present = "file")]
    pub id: Option<String>,
    /// Import all that this file lists, in the JSON of `pulumi import --file`
    #[arg(long, conflicts_with_all = ["type_token", "parent", "provider"])]
    pub file: Option<PathBuf>,
    /// Write the code that declares them to this file
    #[arg(short, long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Its parent, as a URN or TYPE::NAME
    #[arg(long, value_name = "RESOURCE")]
    pub parent: Option<String>,
    /// Its explicit provider, as a URN or TYPE::NAME
    #[arg(long, value_name = "RESOURCE")]
    pub provider: Option<String>,
    /// Protect it, so that an `up` whose program lacks it cannot delete it
    #[arg(long, action = ArgAction::Set, default_value_t = true, value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub protect: bool,
    /// Make the stack if it does not exist
    #[arg(long)]
    pub create: bool,
    #[command(flatten)]
    pub consent: Consent,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Debug, Args)]
pub struct Consent {
    /// Do not ask after the preview
    #[arg(short, long)]
    pub yes: bool,
    /// With --yes, apply without a preview
    #[arg(short = 'f', long)]
    pub skip_preview: bool,
    /// Stop after the preview
    #[arg(long, conflicts_with = "skip_preview")]
    pub preview_only: bool,
}

/// For the commands that compare the stack with the program.
#[derive(Debug, Args)]
pub struct ProgramArgs {
    /// Make the stack if it does not exist, even if that builds a second copy of one elsewhere
    #[arg(long)]
    pub create: bool,
    /// Delete what the program dropped before any create, or only when a create meets a conflict
    /// [default: on-conflict for a Terraform configuration, and otherwise never]
    #[arg(long, value_name = "WHEN", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "always")]
    pub delete_before_create: Option<EarlyDeletes>,
    /// Treat a new resource and a dropped one that show no difference as a move
    #[arg(long)]
    pub detect_renames: bool,
    /// Replace these resources, changed or not
    #[arg(long, value_name = "PATTERN")]
    pub replace: Vec<String>,
    /// Replace these resources and change no others
    #[arg(long, value_name = "PATTERN")]
    pub target_replace: Vec<String>,
    #[command(flatten)]
    pub variables: Variables,
    /// The program to run, in place of the project's
    #[arg(last = true)]
    pub command: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum EarlyDeletes {
    Always,
    OnConflict,
    Never,
}

#[derive(Clone, Debug, Default, Args)]
pub struct RunArgs {
    /// Set a config value for this run only
    #[arg(short, long, value_name = "KEY=VALUE")]
    pub config: Vec<String>,
    /// Read the stack's config from this file
    #[arg(long, value_name = "FILE")]
    pub config_file: Option<PathBuf>,
    /// The most provider calls at once
    #[arg(short, long, value_name = "COUNT")]
    pub parallel: Option<u32>,
    /// Wait this long if another run holds the stack: 90s, 10m
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    pub lock_timeout: Option<f64>,
    /// Run a provider even if it is older than the one that the stack was last deployed with
    #[arg(long)]
    pub allow_downgrade: bool,
    #[command(flatten)]
    pub view: View,
}

#[derive(Clone, Debug, Default, Args)]
pub struct View {
    /// Show every new resource and value in full
    #[arg(long)]
    pub diff: bool,
    /// Print each event as a line of JSON
    #[arg(short, long)]
    pub json: bool,
    /// Name the resources that do not change too
    #[arg(long)]
    pub show_sames: bool,
    /// Leave out the values of the stack's outputs
    #[arg(long)]
    pub suppress_outputs: bool,
    /// Show no sign of life while steps run
    #[arg(long)]
    pub suppress_progress: bool,
}

impl View {
    pub fn format(&self) -> Format {
        if self.json { Format::Json } else { Format::Text }
    }

    pub fn detail(&self) -> Detail {
        if self.diff { Detail::Full } else { Detail::Brief }
    }
}

/// Which resources a run may change, and what it does when it meets trouble.
#[derive(Debug, Args)]
pub struct Scope {
    /// Change only these resources
    #[arg(short, long, value_name = "PATTERN")]
    pub target: Vec<String>,
    /// Also change what depends on a target
    #[arg(long)]
    pub target_dependents: bool,
    /// Change all but these resources
    #[arg(short = 'x', long, value_name = "PATTERN")]
    pub exclude: Vec<String>,
    /// Also leave alone what depends on an excluded resource
    #[arg(long)]
    pub exclude_dependents: bool,
    /// Read every object before it is planned, or with false only those about to change [default:
    /// the objects of Terraform providers]
    #[arg(short, long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    pub refresh: Option<bool>,
    /// What new provider settings mean, if they are not known to reach the same objects
    #[arg(long, value_name = "WHAT")]
    pub provider_change: Option<NewSettings>,
    /// Refresh and delete with the provider settings that the program gives now [default: true to
    /// destroy or refresh a Terraform configuration]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    pub run_program: Option<bool>,
    /// After a failure, go on with whatever does not depend on it
    #[arg(long)]
    pub continue_on_error: bool,
    /// Fail if anything would change
    #[arg(long)]
    pub expect_no_changes: bool,
    /// What to do about a create that an interrupted run left in doubt [default: retry]
    #[arg(long, value_name = "WHAT")]
    pub in_doubt: Option<InDoubt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum NewSettings {
    SamePlace,
    Move,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum InDoubt {
    Retry,
    Stop,
}
