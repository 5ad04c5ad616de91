//! The `resmon` command, as a user drives it.

mod config;
mod configurations;
mod encodings;
mod hints;
mod interruption;
mod plan_json;
mod providers;
mod runs;
mod slips;
mod stacks;
mod upgrade;

use std::fs;
use std::process::Command;

use resmon_integration_tests::{Exit, Home, resmon_bin, run};
use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_scripted-program");

/// A project called `shop`, whose program is program.rs, on a machine of its own.
struct Shop(Home);

impl Shop {
    fn new() -> Self {
        Self::running(json!([PROGRAM]))
    }

    fn running(command: Value) -> Self {
        let home = Home::new();
        home.write("resmon.yaml", format!("name: shop\ncommand: {command}\n"));
        Self(home)
    }

    fn configure(&self, config: Value) -> &Self {
        self.0.write("resmon.dev.yaml", format!("config: {config}\n"));
        self
    }

    /// `resmon` with the words of `line`.
    fn command(&self, line: &str) -> Command {
        let mut command = self.0.command();
        command.args(line.split_whitespace()).env("HOME", self.0.work());
        command
    }

    fn resmon(&self, line: &str) -> Exit {
        run(&mut self.command(line))
    }

    /// Runs a line as a shell does when it is pasted.
    fn shell(&self, line: &str) -> Exit {
        let bin = resmon_bin();
        let path =
            format!("{}:{}", bin.parent().unwrap().display(), std::env::var("PATH").unwrap());
        run(self.0.command_for("sh").args(["-c", line]).env("PATH", path).env("PROGRAM", PROGRAM))
    }

    #[track_caller]
    fn up(&self, values: Value) -> Exit {
        self.configure(json!({"values": values})).resmon("up --yes").succeeded()
    }

    #[track_caller]
    fn outputs(&self) -> Value {
        self.resmon("stack output --json").succeeded().json()
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.work().join(file)).unwrap_or_default()
    }

    fn has(&self, file: &str) -> bool {
        self.0.work().join(file).exists()
    }
}

#[track_caller]
fn exits_with(code: i32, exit: Exit) -> Exit {
    assert_eq!(exit.status.code(), Some(code), "{exit:?}");
    exit
}

/// What a command has printed between backticks, from `start` on.
#[track_caller]
fn hint(exit: &Exit, start: &str) -> String {
    let at = exit.stderr.find(&format!("`{start}")).unwrap_or_else(|| panic!("{start}: {exit:?}"));
    exit.stderr[at + 1..].split('`').next().unwrap().to_owned()
}
