//! One execution of a program: its command, and what its exit means.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::{fs, thread};

use tokio::process::Command;

use crate::program::Language;
use crate::tool::{Line, Scratch};
use crate::{Environment, LaunchError, Program, Result, python};

/// Linux refuses a variable whose name, value and punctuation take more than 128 KiB.
const LONGEST_CONFIG_VARIABLE: usize = 128 * 1024 - "PULUMI_CONFIG=\0".len();

/// What a program is told of the pass that it runs for.
#[derive(Clone, Default)]
pub struct Invocation {
    /// Where the resource monitor and the engine listen.
    pub address: String,
    pub organization: String,
    pub project: String,
    pub stack: String,
    pub dry_run: bool,
    /// 0 for no limit.
    pub parallel: u32,
    /// By `namespace:key`.
    pub config: BTreeMap<String, ConfigValue>,
}

#[derive(Clone)]
pub struct ConfigValue {
    pub text: String,
    pub secret: bool,
}

/// Judges one execution once its process has exited.
#[derive(Debug)]
pub struct Execution {
    /// Where a bootstrap of ours leaves an empty file at a clean end, or the cause of a failure.
    outcome: Option<(PathBuf, Scratch)>,
}

impl Program {
    /// The command for one pass, with its directory, whole environment and standard input set.
    pub fn execution(&self, invocation: &Invocation) -> Result<(Command, Execution)> {
        let mut environment = self.environment.clone();
        environment.extend(self.variables(invocation));
        let mut command = self.line(invocation)?.command(&self.directory, &environment);
        let has_bootstrap = !matches!(self.language, Language::Compiled(_));

        let texts =
            invocation.config.iter().map(|(key, value)| (key.as_str(), value.text.as_str()));
        let config = texts.collect::<serde_json::Value>().to_string();
        if config.len() <= LONGEST_CONFIG_VARIABLE {
            command.env("PULUMI_CONFIG", config);
        } else if has_bootstrap {
            command.env_remove("PULUMI_CONFIG").env("RESMON_CONFIG_ON_STDIN", "1");
            command.stdin(pipe_of(config).map_err(LaunchError::io("pass the config on"))?);
        } else {
            return Err(LaunchError::ConfigTooLarge(config.len()));
        }

        let scratch = has_bootstrap.then(Scratch::new).transpose()?;
        let outcome = scratch.map(|scratch| (scratch.file("outcome"), scratch));
        command.envs(outcome.iter().map(|(file, _)| ("RESMON_OUTCOME_FILE", file)));
        Ok((command, Execution { outcome }))
    }

    fn line(&self, invocation: &Invocation) -> Result<Line> {
        Ok(match &self.language {
            Language::Python(interpreter) => {
                self.scratch.write("resmon_deadlock.py", python::DEADLOCK)?;
                let bootstrap = self.scratch.write("run_program.py", python::BOOTSTRAP)?;
                interpreter.line().arg(bootstrap).arg(&self.entry)
            }
            Language::Node(node) => {
                let flags = [
                    format!("--monitor={}", invocation.address),
                    format!("--engine={}", invocation.address),
                    format!("--organization={}", invocation.organization),
                    format!("--project={}", invocation.project),
                    format!("--stack={}", invocation.stack),
                    format!("--root-directory={}", self.root.display()),
                    format!("--pwd={}", self.directory.display()),
                    format!("--parallel={}", invocation.parallel_or_most()),
                ];
                // Only for `.` does the runner look at package.json's `main`.
                let entry = if self.entry.is_dir() { ".".into() } else { self.entry.clone() };
                let line = node.line("run", &self.scratch)?.args(flags);
                line.args(invocation.dry_run.then_some("--dry-run")).arg(entry)
            }
            Language::Compiled(compiled) => compiled.run.clone(),
            Language::Hosted(host) => host.clone(),
        })
    }

    fn variables(&self, invocation: &Invocation) -> Environment {
        let secret_keys = invocation.config.iter().filter(|(_, value)| value.secret);
        let secret_keys: serde_json::Value = secret_keys.map(|(key, _)| key.as_str()).collect();
        let variables = [
            ("PULUMI_MONITOR", invocation.address.clone()),
            ("PULUMI_ENGINE", invocation.address.clone()),
            ("PULUMI_ORGANIZATION", invocation.organization.clone()),
            ("PULUMI_PROJECT", invocation.project.clone()),
            ("PULUMI_STACK", invocation.stack.clone()),
            ("PULUMI_ROOT_DIRECTORY", self.root.display().to_string()),
            ("PULUMI_PWD", self.directory.display().to_string()),
            ("PULUMI_DRY_RUN", invocation.dry_run.to_string()),
            ("PULUMI_QUERY_MODE", "false".into()),
            ("PULUMI_PARALLEL", invocation.parallel_or_most().to_string()),
            ("PULUMI_CONFIG_SECRET_KEYS", secret_keys.to_string()),
        ];
        variables.into_iter().map(|(name, value)| (name.into(), value)).collect()
    }
}

impl Invocation {
    pub fn parallel_or_most(&self) -> i32 {
        i32::try_from(self.parallel).ok().filter(|&limit| limit > 0).unwrap_or(i32::MAX)
    }
}

/// A pipe that yields `text`, which holds secrets and so stays off the disk.
fn pipe_of(text: String) -> io::Result<io::PipeReader> {
    let (reader, mut writer) = io::pipe()?;
    // Writing fails only if the program has gone, which its exit reports.
    thread::Builder::new().spawn(move || writer.write_all(text.as_bytes()))?;
    Ok(reader)
}

impl Execution {
    /// Whether the program ran to its end and, if it did not, why.
    pub fn verdict(self, status: ExitStatus) -> std::result::Result<(), String> {
        let outcome = self.outcome.as_ref().map(|(file, _)| fs::read_to_string(file));
        if let Some(Ok(cause)) = &outcome
            && !cause.is_empty()
        {
            return Err(cause.clone());
        }
        if !status.success() {
            return Err(match status.code() {
                Some(code) => format!("the program failed with exit code {code}"),
                None => format!("the program was ended by {status}"),
            });
        }
        if matches!(outcome, Some(Err(_))) {
            return Err("the program exited before its end, with exit code 0".into());
        }
        Ok(())
    }
}
