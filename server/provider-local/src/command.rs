//! `resmon:local:Command`. Its private data is the absolute directory that it runs in, so that a
//! later run from elsewhere cannot aim the update or delete command at other files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::Duration;

use async_trait::async_trait;
use resmon_model::call::{
    Create, Delete, Diff, Import, Made, ProviderError, ReplaceOrder, SideEffect, Update,
};
use resmon_model::{Object, Properties, Value};
use resmon_process_group::terminal;
use resmon_provider::process::{Launch, ProcessError};
use resmon_provider::{LogLevel, LogLine, Result, shortened};

use crate::resource::{Resource, Scope, any_secret, compare, fresh_id, outputs, text, unchanged};
use crate::schema::{self, Attribute, Shape, optional, required};
use crate::{paths, turns};

const ATTRIBUTES: &[Attribute] = &[
    required("create", Shape::CommandLine),
    optional("update", Shape::CommandLine),
    optional("delete", Shape::CommandLine),
    optional("environment", Shape::Environment),
    optional("dir", Shape::Path),
    optional("stdin", Shape::Text),
    optional("triggers", Shape::Any),
];

/// The inputs that decide what the command does. A change to any other is only recorded.
const EFFECTIVE: &[&str] = &["create", "environment", "dir", "stdin", "triggers"];
const LINES_QUOTED: usize = 20;

pub struct Command;

#[async_trait]
impl Resource for Command {
    fn check(&self, inputs: Properties) -> Result<Properties> {
        schema::check(ATTRIBUTES, inputs)
    }

    async fn diff(&self, _scope: &Scope, prior: &Object, inputs: &Properties) -> Result<Diff> {
        let replacing = if inputs.contains_key("update") { &["triggers"] } else { EFFECTIVE };
        // Run after the new create command, the old delete command could undo it.
        let order = match prior.inputs.contains_key("delete") {
            true => ReplaceOrder::DeleteFirstUnlessNamed,
            false => ReplaceOrder::CreateFirst,
        };
        Ok(Diff { order, ..compare(&prior.inputs, inputs, replacing) })
    }

    async fn create(&self, scope: &Scope, request: Create) -> Result<Made> {
        let Create { inputs, preview, timeout, .. } = request;
        if preview {
            return Ok(made(&inputs, Printed::UNKNOWN, Path::new("")));
        }
        let (id, directory) = (fresh_id(preview)?, directory(scope, &inputs).await?);
        let job = Job { scope, inputs: &inputs, name: "create" };
        let made = |printed| Made { id, ..made(&inputs, printed, &directory) };
        match job.attempt(&directory, timeout).await {
            Ok(printed) => Ok(made(printed)),
            Err(Stop::Failed(error)) => Err(error),
            // It may have made all that it was to, so the delete command has to be on record.
            Err(Stop::TooMuchOutput(message)) => {
                let side_effect = SideEffect::Tainted(made(Printed::nothing()).into());
                Err(ProviderError::leaving(side_effect, message))
            }
        }
    }

    async fn update(&self, scope: &Scope, request: Update) -> Result<Made> {
        let Update { prior, inputs, preview, timeout, .. } = request;
        let directory = match unchanged("dir", &prior.inputs, &inputs) {
            true => stored_directory(&prior),
            false => directory(scope, &inputs).await?,
        };
        let printed = if EFFECTIVE.iter().all(|name| unchanged(name, &prior.inputs, &inputs)) {
            Printed::by(&prior)
        } else if preview {
            Printed::UNKNOWN
        } else {
            Job { scope, inputs: &inputs, name: "update" }.run(&directory, timeout).await?
        };
        Ok(made(&inputs, printed, &directory))
    }

    async fn delete(&self, scope: &Scope, request: Delete) -> Result<()> {
        let inputs = &request.prior.inputs;
        if inputs.contains_key("delete") {
            let job = Job { scope, inputs, name: "delete" };
            job.run(&stored_directory(&request.prior), request.timeout).await?;
        }
        Ok(())
    }

    /// Records that the create command has been run some other way.
    async fn import(&self, scope: &Scope, request: Import) -> Result<Option<Object>> {
        let inputs = self.check(request.hints).map_err(|error| {
            ProviderError::new(format!(
                "{error}\nImport a command with a program's `import` option"
            ))
        })?;
        let Made { outputs, private, .. } =
            made(&inputs, Printed::nothing(), &directory(scope, &inputs).await?);
        Ok(Some(Object { id: Some(request.id), inputs, outputs, private }))
    }
}

async fn directory(scope: &Scope, inputs: &Properties) -> Result<PathBuf> {
    paths::resolve(scope, text(inputs, "dir").unwrap_or(".")).await.map(PathBuf::from)
}

fn stored_directory(object: &Object) -> PathBuf {
    OsStr::from_bytes(&object.private).into()
}

fn made(inputs: &Properties, printed: Printed, directory: &Path) -> Made {
    let secret = any_secret(inputs);
    let Printed { stdout, stderr } = printed;
    let computed = [("stdout", stdout.secret_if(secret)), ("stderr", stderr.secret_if(secret))];
    let private = directory.as_os_str().as_bytes().into();
    Made { outputs: outputs(inputs, computed), private, ..Made::default() }
}

struct Printed {
    stdout: Value,
    stderr: Value,
}

impl Printed {
    const UNKNOWN: Self = Self { stdout: Value::Unknown, stderr: Value::Unknown };

    fn nothing() -> Self {
        Self { stdout: "".into(), stderr: "".into() }
    }

    fn by(object: &Object) -> Self {
        let output = |name| object.outputs.get(name).cloned().unwrap_or_default();
        Self { stdout: output("stdout"), stderr: output("stderr") }
    }

    fn of(output: &Output) -> Self {
        let value = |bytes| {
            let text = String::from_utf8_lossy(bytes);
            Value::from(text.strip_suffix('\n').unwrap_or(&text))
        };
        Self { stdout: value(&output.stdout), stderr: value(&output.stderr) }
    }
}

/// One of a resource's three commands.
struct Job<'a> {
    scope: &'a Scope,
    inputs: &'a Properties,
    name: &'static str,
}

enum Stop {
    Failed(ProviderError),
    TooMuchOutput(String),
}

impl Job<'_> {
    async fn run(&self, directory: &Path, timeout: Option<Duration>) -> Result<Printed> {
        self.attempt(directory, timeout).await.map_err(|stop| match stop {
            Stop::Failed(error) => error,
            Stop::TooMuchOutput(message) => ProviderError::in_doubt(message),
        })
    }

    async fn attempt(
        &self,
        directory: &Path,
        timeout: Option<Duration>,
    ) -> std::result::Result<Printed, Stop> {
        let Some(_turn) = turns::take(self.scope).await else {
            let error = ProviderError::new(self.says("was cancelled before it started"));
            return Err(Stop::Failed(error));
        };
        let mut stopped = None;
        let stop = async {
            let limit = timeout.unwrap_or(Duration::MAX);
            stopped = Some(tokio::select! {
                () = self.scope.cancelled.cancelled() => "was cancelled".to_owned(),
                () = tokio::time::sleep(limit) => format!("timed out after {limit:?}"),
            });
        };
        let stdin = text(self.inputs, "stdin").unwrap_or_default();
        let launch = self.launch(directory).map_err(Stop::Failed)?;
        let output = launch
            .run(stdin.as_bytes(), stop, |size| self.scope.hold_output(size))
            .await
            .map_err(|it| self.cut_off(it))?;
        self.judge(stopped, &output).map_err(Stop::Failed)
    }

    fn judge(&self, stopped: Option<String>, output: &Output) -> Result<Printed> {
        // Its exit status or a secret input may hide that it found no terminal.
        if let Some(why) = terminal::explain(&String::from_utf8_lossy(&output.stderr)) {
            let text = self.says(&format!("looked for a terminal: {why}"));
            let line = LogLine { level: LogLevel::Warning, urn: None, text };
            self.scope.context.log.try_send(line).ok();
        }
        match (stopped, output.status.code()) {
            (None, Some(0)) => Ok(Printed::of(output)),
            (None, Some(code)) => {
                Err(ProviderError::new(self.failure(&format!("exited with status {code}"), output)))
            }
            (stopped, _) => {
                let fate = stopped.unwrap_or_else(|| format!("was ended by {}", output.status));
                Err(ProviderError::in_doubt(self.failure(&fate, output)))
            }
        }
    }

    fn launch(&self, directory: &Path) -> Result<Launch> {
        let words = match self.inputs.get(self.name).map(Value::revealed) {
            Some(Value::String(script)) => Some(vec!["/bin/sh", "-c", script]),
            Some(Value::List(words)) => words.iter().map(Value::as_str).collect(),
            _ => None,
        };
        let Some((program, arguments)) = words.as_ref().and_then(|words| words.split_first())
        else {
            return Err(ProviderError::new(self.says("is missing")));
        };
        if !directory.is_absolute() {
            return Err(ProviderError::new(self.says("has no directory on record")));
        }
        let mut environment = self.scope.context.environment.clone();
        if let Some(Value::Map(variables)) = self.inputs.get("environment").map(Value::revealed) {
            let pair =
                |(name, value): (&String, &Value)| Some((name.clone(), value.as_str()?.into()));
            environment.extend(variables.iter().filter_map(pair));
        }
        Ok(Launch {
            program: if program.contains('/') { directory.join(program) } else { program.into() },
            arguments: arguments.iter().map(Into::into).collect(),
            environment,
            directory: directory.into(),
            max_resource_bytes: self.scope.context.limits.max_resource_bytes,
        })
    }

    fn cut_off(&self, error: ProcessError) -> Stop {
        match error {
            ProcessError::Overflowed(_) | ProcessError::NoRoom(_) | ProcessError::OutputLost(_) => {
                Stop::TooMuchOutput(self.says(&format!("{error}. Send its output to a file")))
            }
            ProcessError::Prompted(_) => {
                Stop::Failed(ProviderError::in_doubt(self.says(&error.to_string())))
            }
            error => Stop::Failed(self.did_not_start(error)),
        }
    }

    fn did_not_start(&self, error: ProcessError) -> ProviderError {
        let cause = match error {
            ProcessError::Run { source, .. } if any_secret(self.inputs) => source.to_string(),
            ProcessError::Run { directory, .. } if !directory.is_dir() => {
                format!("its directory, {}, does not exist", directory.display())
            }
            error => error.to_string(),
        };
        ProviderError::new(self.says(&format!("did not start: {cause}")))
    }

    fn failure(&self, fate: &str, output: &Output) -> String {
        let printed =
            if output.stderr.trim_ascii().is_empty() { &output.stdout } else { &output.stderr };
        let printed = String::from_utf8_lossy(printed.trim_ascii());
        let mut last = Vec::from_iter(printed.lines().rev().take(LINES_QUOTED).map(shortened));
        last.reverse();
        if last.is_empty() {
            self.says(fate)
        } else if any_secret(self.inputs) {
            self.says(fate) + ". Its output is not shown, since an input is secret"
        } else {
            format!("{}:\n{}", self.says(fate), last.join("\n"))
        }
    }

    fn says(&self, what: &str) -> String {
        format!("the `{}` command {what}", self.name)
    }
}
