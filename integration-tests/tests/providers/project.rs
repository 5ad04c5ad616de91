//! A project that the real command line runs, for flags and files that the SDK does not pass through.

use std::fs;
use std::process::Command;

use resmon_integration_tests::{Exit, Home, Postgres, run};
use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_scripted-program");

/// Each command starts providers of its own, so none has a connection left from the last.
pub struct Project(pub Home);

impl Project {
    pub fn new() -> Self {
        let home = Home::new();
        home.write("resmon.yaml", format!("name: shop\ncommand: {}\n", json!([PROGRAM])));
        Self(home)
    }

    /// Its default provider reaches this server.
    pub fn on(server: &Postgres) -> Self {
        let project = Self::new();
        project.configure_default_provider(server);
        project
    }

    pub fn configure_default_provider(&self, server: &Postgres) {
        let settings = settings(server);
        let settings = settings.as_object().unwrap().iter();
        let config: Value = settings
            .map(|(name, value)| (format!("tf-postgresql:{name}"), value.clone()))
            .collect();
        self.0.write("resmon.dev.yaml", format!("config: {config}\n"));
    }

    pub fn add_to_manifest(&self, line: &str) {
        let manifest = fs::read_to_string(self.0.work().join("resmon.yaml")).unwrap();
        self.0.write("resmon.yaml", format!("{manifest}{line}\n"));
    }

    pub fn set(&self, key: &str, value: impl ToString) {
        run(self.command().args(["config", "set", key, &value.to_string()])).succeeded();
    }

    pub fn declare(&self, resources: &[Value]) {
        self.set("resources", json!(resources));
    }

    /// The program's resources get an explicit provider, called `server`.
    pub fn use_provider(&self, settings: Value) {
        self.set("provider", json!(["tf-postgresql", settings]));
    }

    pub fn command(&self) -> Command {
        let mut command = self.0.command();
        command.env("HOME", self.0.work()).env("RESMON_CONFIG_PASSPHRASE", "open sesame");
        command
    }

    /// `resmon` with the words of `line`. A test that fails shows all that it printed.
    pub fn resmon(&self, line: &str) -> Exit {
        let exit = run(self.command().args(line.split_whitespace()));
        eprintln!("$ resmon {line}\n{}{}", exit.stdout, exit.stderr);
        exit
    }
}

pub fn settings(server: &Postgres) -> Value {
    json!({"host": "127.0.0.1", "port": server.port, "username": "postgres", "sslmode": "disable"})
}

pub fn database(name: &str) -> Value {
    json!(["postgresql_database", name, {"name": name}])
}

pub fn role(name: &str, connection_limit: u32) -> Value {
    json!(["postgresql_role", name, {"name": name, "connection_limit": connection_limit}])
}
