//! The `resmon` command, as a user drives it.

mod all;
mod buckets;
mod config;
mod configurations;
mod dev;
mod drift;
mod encodings;
mod hints;
mod history;
mod interruption;
mod jobs;
mod keys;
mod looking;
mod moving;
mod plan_json;
mod provider_lock;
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
        let mut command = self.0.command_with_aws();
        command.args(line.split_whitespace());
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

    /// The names of the stack's resources, less providers.
    #[track_caller]
    fn names(&self, flags: &str) -> Vec<String> {
        let listed = self.resmon(&format!("state list --json {flags}")).succeeded().json();
        let resources = listed.as_array().unwrap().iter().filter(|it| it["kind"] != "provider");
        let mut names = Vec::from_iter(resources.map(|it| it["name"].as_str().unwrap().to_owned()));
        names.sort();
        names
    }

    #[track_caller]
    fn last_run(&self) -> String {
        self.resmon("stack history --json").succeeded().json()[0]["id"].as_str().unwrap().into()
    }

    /// Another machine with the same project files, and nothing else.
    fn clone_elsewhere(&self) -> Self {
        let other = Self(Home::new());
        for file in fs::read_dir(self.0.work()).unwrap().flatten() {
            if file.file_name().to_string_lossy().starts_with("resmon.") {
                other.0.write(file.file_name(), fs::read(file.path()).unwrap());
            }
        }
        other
    }

    /// Names a store in the project file.
    fn keeping_state_in(self, store: &str) -> Self {
        self.0
            .write("resmon.yaml", self.read("resmon.yaml") + &format!("store: {}\n", json!(store)));
        self
    }

    /// Gives the machine the team's key, as its default one.
    fn with_team_key(self) -> Self {
        fs::create_dir_all(self.0.path()).unwrap();
        fs::write(self.0.path().join("key"), "t".repeat(32)).unwrap();
        self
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
