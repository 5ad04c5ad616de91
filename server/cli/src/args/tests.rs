use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use clap::Arg;

use super::{Cli, Command, EarlyDeletes};

fn read(line: &str) -> Result<Cli, clap::Error> {
    Cli::read(shlex::split(line).unwrap().into_iter().map(Into::into))
}

#[test]
fn the_definition_is_consistent() {
    Cli::definition().debug_assert();
}

#[test]
fn a_flags_optional_value_needs_an_equals_sign() {
    let early = |line| match read(line).map(|cli| cli.command) {
        Ok(Command::Up(up)) => up.program.delete_before_create,
        _ => None,
    };
    assert_eq!(early("resmon up --delete-before-create"), Some(EarlyDeletes::Always));
    assert_eq!(
        early("resmon up --delete-before-create=on-conflict"),
        Some(EarlyDeletes::OnConflict)
    );
    assert!(read("resmon up --delete-before-create on-conflict").is_err());
}

#[test]
fn global_flags_go_before_or_after_the_command() {
    for line in ["resmon -s prod --store x stack ls", "resmon stack ls -s prod --store x"] {
        let globals = read(line).unwrap().globals;
        assert_eq!(globals.stack.as_deref(), Some("prod"));
        assert!(globals.names_store && globals.storage.store.is_some());
    }
}

#[test]
fn every_example_in_the_help_is_accepted() {
    let definition = Cli::definition();
    let commands = definition.get_subcommands().chain([&definition]);
    let help: String =
        commands.filter_map(|command| Some(format!("{}\n", command.get_after_help()?))).collect();
    let examples: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("  resmon ")).collect();
    assert!(examples.len() > 20);
    for example in examples {
        let command = example.split("  ").next().unwrap().split(['|', '<', '>']).next().unwrap();
        assert!(read(&format!("resmon {command}")).is_ok(), "{example}");
    }
}

#[test]
fn the_manual_matches_the_definition() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/cli.md");
    let mut definition = Cli::definition().disable_help_subcommand(true);
    definition.build();
    let mut manual =
        "# Commands\n\nThis page lists every command and flag. It is generated from the text of \
                      `--help`.\n[Projects](projects.md) covers files, variables and JSON output.\n"
            .to_owned();
    describe(&mut definition, 0, &mut manual);
    if env::var_os("RESMON_UPDATE_DOCS").is_some() {
        fs::write(&path, &manual).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == manual,
        "run with RESMON_UPDATE_DOCS=1 to renew docs/cli.md"
    );
}

fn describe(command: &mut clap::Command, depth: usize, manual: &mut String) {
    let name = command.get_bin_name().unwrap_or(command.get_name()).to_owned();
    let usage = command.render_usage().to_string().replace("Usage: ", "");
    let (heading, about) = ("#".repeat(2.max(depth + 1)), command.get_about().unwrap());
    write!(manual, "\n{heading} `{name}`\n\n{about}.\n\n```text\n{usage}\n").unwrap();
    manual.extend(command.get_after_help().map(|examples| format!("\n{examples}\n")));
    *manual += "```\n";
    let everywhere = |arg: &Arg| arg.get_help_heading() == Some("Global options");
    let shown = |arg: &&Arg| {
        !arg.is_hide_set() && arg.get_id() != "help" && (depth == 0 || !everywhere(arg))
    };
    let rows: String = command.get_arguments().filter(shown).map(row).collect();
    if !rows.is_empty() {
        write!(manual, "\n| Argument | Meaning |\n|---|---|\n{rows}").unwrap();
    }
    for inner in command.get_subcommands_mut().filter(|inner| !inner.is_hide_set()) {
        describe(inner, depth + 1, manual);
    }
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let mut meaning =
        arg.get_help().unwrap().to_string().replace('*', "\\*").replace("`\\*`", "`*`");
    if arg.get_action().takes_values() {
        let choices = arg.get_possible_values();
        let choices: Vec<_> =
            choices.iter().map(|choice| format!("`{}`", choice.get_name())).collect();
        meaning.extend((!choices.is_empty()).then(|| format!(". One of {}", choices.join(", "))));
        meaning.extend(
            arg.get_default_values()
                .first()
                .map(|value| format!(". Default `{}`", value.display())),
        );
    }
    meaning.extend(arg.get_env().map(|variable| format!(". Also `{}`", variable.display())));
    format!("| `{short}{arg}` | {meaning} |\n")
}
