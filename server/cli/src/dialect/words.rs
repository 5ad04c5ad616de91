//! From the words of a command line, as Pulumi's parser would take them, to a command.

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches};

use super::args::Pulumi;
use super::error::Result;
use crate::args::Globals;
use crate::failure::Failure;

/// These change only how Pulumi shows a run, and take no value.
const COSMETIC: [(&str, Option<char>); 11] = [
    ("debug", Some('d')),
    ("emoji", Some('e')),
    ("exact", None),
    ("full-dates", None),
    ("logflow", None),
    ("logtostderr", None),
    ("show-config", None),
    ("show-full-output", None),
    ("show-policy-remediations", None),
    ("show-reads", None),
    ("urns", None),
];
/// These go into the history.
const LABELS: [&str; 2] = ["exec-agent", "exec-kind"];

/// Why the flags and commands that start with these words are refused.
const REASONS: [(&str, &str); 8] = [
    (
        "--policy-pack",
        "it runs no policy packs. `resmon preview --format plan-json` feeds other policy tools",
    ),
    ("--remote", "it has no Pulumi Deployments. Run the command where the program is"),
    (
        "--attach-debugger",
        "it starts no debugger. PULUMI_DEBUG_PROVIDERS attaches to a plugin that is under one",
    ),
    ("--import-file", "it writes no import file. `import --file` reads one"),
    (
        "--import-pending-creates",
        "`resmon state adopt RESOURCE ID` settles a create that is in doubt",
    ),
    ("--from", "it has no converters. `resmon stack import` reads a Terraform state file"),
    ("env", "it cannot open ESC environments. Put their values in the stack's config"),
    ("refresh", "its history holds no secrets, so it cannot bring config back"),
];

pub fn read(words: Vec<OsString>) -> Result<Pulumi> {
    let definition = definition();
    let words = respelled(&definition, words);
    let matches = definition.try_get_matches_from(words).map_err(refusal)?;
    let mut pulumi = Pulumi::from_arg_matches(&matches).map_err(refusal)?;
    pulumi.globals.complete(&matches);
    let label =
        |flag: &str| Some((flag.replace('-', "."), matches.get_one::<String>(flag)?.clone()));
    pulumi.globals.labels = LABELS.into_iter().filter_map(label).collect();
    Ok(pulumi)
}

fn definition() -> clap::Command {
    let ignored = |name: &'static str| Arg::new(name).long(name).global(true).hide(true);
    let flags = COSMETIC.map(|(name, short)| ignored(name).short(short).action(ArgAction::SetTrue));
    let definition = Pulumi::command().args(flags).args(LABELS.map(ignored));
    let permalink = ignored("suppress-permalink").num_args(0..=1).default_missing_value("true");
    Globals::share_storage(definition)
        .args_override_self(true)
        .mut_arg("message", |arg| arg.allow_hyphen_values(true))
        .arg(permalink)
}

/// Rewrites what Pulumi's parser takes and ours would not.
fn respelled(definition: &clap::Command, words: Vec<OsString>) -> Vec<OsString> {
    let is_command = |word: &&str| definition.find_subcommand(word).is_some();
    let command = words
        .iter()
        .filter_map(|word| word.to_str())
        .find(is_command)
        .unwrap_or_default()
        .to_owned();
    let (mut respelled, mut words): (Vec<OsString>, _) = (Vec::new(), words.into_iter());
    for word in words.by_ref() {
        let text = word.to_str().unwrap_or_default();
        let switch = text.split_once('=').filter(|(flag, _)| is_switch(definition, flag));
        match (text, switch) {
            ("--", _) => {
                respelled.push(word);
                break;
            }
            (_, Some((flag, "true" | "True" | "1"))) => respelled.push(flag.into()),
            (_, Some((_, "false" | "False" | "0"))) => {}
            ("-f", _) if command == "import" => respelled.push("--file".into()),
            ("-v" | "--verbose", _) if command == "whoami" => {}
            ("--color=raw", _) => respelled.push("--color=never".into()),
            ("raw", _) if respelled.last().is_some_and(|flag| flag == "--color") => {
                respelled.push("never".into())
            }
            _ => respelled.push(word),
        }
    }
    respelled.into_iter().chain(words).collect()
}

/// Whether some command has this flag with no value.
fn is_switch(command: &clap::Command, flag: &str) -> bool {
    let is_it = |arg: &Arg| arg.get_long().is_some() && arg.get_long() == flag.strip_prefix("--");
    command.get_arguments().any(|arg| is_it(arg) && matches!(arg.get_action(), ArgAction::SetTrue))
        || command.get_subcommands().any(|inner| is_switch(inner, flag))
}

fn refusal(error: clap::Error) -> Failure {
    let odd = match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            error.exit()
        }
        ErrorKind::UnknownArgument => error.get(ContextKind::InvalidArg),
        ErrorKind::InvalidSubcommand => error.get(ContextKind::InvalidSubcommand),
        _ => None,
    };
    let Some(odd) = odd.map(ToString::to_string) else {
        return Failure::invalid(error.to_string().trim_start_matches("error: ").trim_end());
    };
    let failure = Failure::invalid(format!("this `pulumi` is resmon, which cannot honour `{odd}`"));
    match REASONS.iter().find(|(start, _)| odd.starts_with(start)) {
        Some((_, reason)) => failure.hint(*reason),
        None => failure.hint("`--help` lists what it has"),
    }
}

#[cfg(test)]
mod tests {
    use super::super::args::Command;
    use super::*;

    fn command(line: &str) -> Result<Command> {
        read(shlex::split(line).unwrap().into_iter().map(Into::into).collect()).map(|it| it.command)
    }

    #[test]
    fn the_definition_is_consistent() {
        definition().debug_assert();
    }

    #[test]
    fn a_switch_may_be_given_a_value_and_a_message_may_look_like_a_flag() {
        let line = "pulumi --non-interactive up --yes=true --diff=false --refresh=false -m --fix --color raw";
        let Ok(Command::Up(run)) = command(line) else { panic!("it is refused") };
        assert!(run.args.consent.yes && !run.args.run.view.diff);
        assert_eq!(run.args.scope.refresh, Some(false));
    }

    #[test]
    fn an_inline_program_must_be_on_this_machine() {
        assert!(command("pulumi up --client=127.0.0.1:5000").is_ok());
        assert!(command("pulumi up --client=192.0.2.1:5000").is_err());
    }
}
