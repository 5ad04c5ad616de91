//! Unit tests for programs: the real engine runs one, and fakes stand in for the providers.
//!
//! ```no_run
//! use resmon_sdk::inputs;
//! use resmon_sdk::testing::{Test, json};
//!
//! let deployment = Test::new().fake("vpc", json!({"id": "vpc-1"})).run(|stack| {
//!     let vpc = stack.resource("aws_vpc", "vpc", inputs! {});
//!     stack.resource("aws_subnet", "subnet", inputs! { vpc_id: vpc.id() });
//!     Ok(())
//! });
//! assert_eq!(deployment.unwrap().resource("subnet").inputs["vpc_id"], "vpc-1");
//! ```

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use serde_json::json;

use crate::connect::variable;
use crate::{Endpoint, Program, Result, Run};

/// What a program finds around it.
#[must_use]
pub struct Test {
    run: Run<'static>,
    /// The engine's first request.
    request: Value,
}

/// What a program declared and exported.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Deployment {
    /// In the order of their addresses.
    pub resources: Vec<Declared>,
    pub outputs: Value,
    /// The names of the outputs that hold a secret.
    pub secret_outputs: Vec<String>,
}

/// A resource that the program declared. Secrets are in the clear.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Declared {
    /// `managed`, `component`, `provider`, `external` or `data`.
    pub kind: String,
    #[serde(rename = "type")]
    pub type_token: String,
    pub name: String,
    /// `TYPE::NAME`. Other resources are given by theirs.
    pub address: String,
    pub parent: Option<String>,
    /// `None` for the default provider.
    pub provider: Option<String>,
    pub dependencies: Vec<String>,
    pub inputs: Value,
    /// The names of the inputs that hold a secret.
    pub secret_inputs: Vec<String>,
    pub outputs: Value,
    /// By their names in the protocol, such as `protect`.
    pub options: Value,
}

impl Test {
    /// For the stack `dev` of the project `test`.
    pub fn new() -> Self {
        Self::of("test", "dev")
    }

    pub fn of(project: &str, stack: &str) -> Self {
        Self { run: Run::new(project, stack).create(), request: json!({}) }
    }

    /// Gives outputs to the resources with this type, name or address. Each also has its inputs,
    /// and an id.
    pub fn fake(mut self, resources: &str, outputs: Value) -> Self {
        self.request["fakes"][resources] = outputs;
        self
    }

    /// The same, for outputs that their provider would mark as secret.
    pub fn secret_fake(mut self, resources: &str, outputs: Value) -> Self {
        self.request["secret_fakes"][resources] = outputs;
        self
    }

    /// Gives outputs to another stack, by the name that the program reads it under.
    pub fn stack(mut self, name: &str, outputs: Value) -> Self {
        self.request["stacks"][name] = outputs;
        self
    }

    pub fn config(self, key: &str, text: impl Into<String>) -> Self {
        Self { run: self.run.config(key, text), ..self }
    }

    pub fn secret_config(self, key: &str, text: impl Into<String>) -> Self {
        Self { run: self.run.secret_config(key, text), ..self }
    }

    /// Deploys the program to an empty stack in name only. Call it outside any async runtime.
    pub fn run(self, program: impl Program) -> Result<Deployment> {
        #[derive(Deserialize)]
        struct Started {
            address: String,
        }

        let mut engine = Engine::start()?;
        let Started { address } = engine.ask(self.request)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let connection = Endpoint::new(address).connect().await?;
            Result::<_>::Ok(self.run.up(&connection, program).await?)
        })?;
        engine.ask(Value::Null)
    }
}

impl Default for Test {
    fn default() -> Self {
        Self::new()
    }
}

impl Deployment {
    /// The one resource with this name or address.
    ///
    /// # Panics
    ///
    /// If there is none, or there are several.
    #[track_caller]
    pub fn resource(&self, name: &str) -> &Declared {
        let is_meant = |it: &&Declared| it.name == name || it.address == name;
        let found: Vec<_> = self.resources.iter().filter(is_meant).collect();
        let all: Vec<_> = self.resources.iter().map(|it| &it.address).collect();
        assert!(
            found.len() == 1,
            "{} resources are called `{name}`; there are: {all:?}",
            found.len()
        );
        found[0]
    }
}

/// A `resmon test-engine`, which answers each line with a line of JSON.
struct Engine(Child);

impl Engine {
    fn start() -> Result<Self> {
        let command = variable("RESMON_BIN").unwrap_or_else(|| "resmon".into());
        let mut process = Command::new(&command);
        let process = process.arg("test-engine").stdin(Stdio::piped()).stdout(Stdio::piped());
        let advice = "put `resmon` on the PATH, or its path in RESMON_BIN";
        Ok(Self(
            process.spawn().map_err(|why| format!("cannot start `{command}` ({why}): {advice}"))?,
        ))
    }

    fn ask<T: DeserializeOwned>(&mut self, request: Value) -> Result<T> {
        let mut line = String::new();
        if let Child { stdin: Some(requests), stdout: Some(answers), .. } = &mut self.0
            && writeln!(requests, "{request}").is_ok()
        {
            BufReader::new(answers).read_line(&mut line)?;
        }
        if line.is_empty() {
            return Err("the test engine has exited: is `resmon` up to date?".into());
        }
        let answer: Value = serde_json::from_str(&line)?;
        match answer["error"].as_str() {
            Some(why) => Err(format!("the test engine failed: {why}").into()),
            None => Ok(T::deserialize(answer)?),
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // This closes its input, at which it exits.
        _ = self.0.wait();
    }
}
