//! What to start for each pass, and what providers start with.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, path};

use resmon_model::ORGANIZATION;
use resmon_proto::v1::{PassKind, ProgramKind, StartPass, Workspace};
use resmon_pulumi_language::Run;
use resmon_pulumi_launch::{Environment, Layout};
use tokio::process::Command;

use super::program::Start;
use crate::failure::{Cause, Failure, Result};
use crate::hcl;
use crate::hints::{flag, path_text};
use crate::project::{Program, Project};

/// What a program has no need to know.
const PRIVATE: [&str; 7] = [
    "RESMON_PASSPHRASE",
    "RESMON_NEW_PASSPHRASE",
    "RESMON_KEY",
    "RESMON_KEY_FILE",
    "RESMON_STORE",
    "RESMON_CONFIG_PASSPHRASE",
    "RESMON_CONFIG_PASSPHRASE_FILE",
];
/// Only a program that connects to the daemon by itself needs these.
const CREDENTIALS: [&str; 2] = ["RESMON_TOKEN", "RESMON_TOKEN_FILE"];

pub struct Launcher {
    kind: Kind,
    /// Where providers run.
    directory: PathBuf,
    environment: Environment,
    pub organization: String,
}

enum Kind {
    /// The run executes no program.
    Nothing,
    Command {
        words: Vec<String>,
        directory: PathBuf,
    },
    Pulumi(Box<resmon_pulumi_launch::Program>, Layout),
    /// A script serves a Pulumi program at this address.
    Inline(SocketAddr, Layout),
    Hcl(Box<hcl::Run>),
}

impl Launcher {
    /// `command` stands in for the project's program. With `needed` false, a missing one is fine.
    pub async fn new(project: &Project, command: &[String], needed: bool) -> Result<Self> {
        let mut launcher = Self {
            kind: Kind::Nothing,
            directory: project.root.clone(),
            environment: inherited(),
            organization: ORGANIZATION.into(),
        };
        if !command.is_empty() {
            launcher.kind = Kind::Command { words: command.into(), directory: ".".into() };
            return Ok(launcher);
        }
        match &project.program {
            Some(Program::Command(words)) => {
                launcher.kind =
                    Kind::Command { words: words.clone(), directory: project.root.clone() };
            }
            Some(Program::Pulumi { runtime, main }) => {
                if needed {
                    check_version(project)?;
                }
                let (root, main) = (&project.root, main.as_deref());
                match resmon_pulumi_launch::Program::find(
                    runtime,
                    root,
                    main,
                    &launcher.environment,
                )
                .await
                {
                    Ok(program) => launcher.adopt(
                        program,
                        Layout::find(runtime, root, main).map_err(Failure::invalid)?,
                    ),
                    Err(error) if needed => return Err(Failure::invalid(error)),
                    Err(_) => launcher.directory = folder_of(&root.join(main.unwrap_or(".")), root),
                }
            }
            Some(Program::Hcl { .. }) => {
                launcher.environment.extend(hcl::plugin_path(&project.root));
            }
            None if needed => return Err(nothing_to_run(project)),
            None => {}
        }
        Ok(launcher)
    }

    /// The project's runtime still says where providers run, and dynamic ones with what.
    pub async fn inline(project: &Project, client: SocketAddr) -> Result<Self> {
        let Some(Program::Pulumi { runtime, main }) = &project.program else {
            return Err(Failure::invalid(
                "an inline program needs a Pulumi.yaml, with no `command` beside it",
            ));
        };
        check_version(project)?;
        let layout =
            Layout::find(runtime, &project.root, main.as_deref()).map_err(Failure::invalid)?;
        Ok(Self { kind: Kind::Inline(client, layout), ..Self::new(project, &[], false).await? })
    }

    fn adopt(&mut self, program: resmon_pulumi_launch::Program, layout: Layout) {
        self.directory = program.directory().into();
        self.environment.extend(program.provider_environment());
        self.kind = Kind::Pulumi(Box::new(program), layout);
    }

    /// A configuration becomes the program once it is known to be needed, and has been checked.
    pub fn evaluate(&mut self, run: hcl::Run) {
        self.kind = Kind::Hcl(Box::new(run));
    }

    pub fn hcl(&self) -> Option<&hcl::Run> {
        if let Kind::Hcl(run) = &self.kind { Some(run) } else { None }
    }

    /// Compiles the program, if it is of a kind that needs it.
    pub async fn prepare(&mut self) -> Result<()> {
        match &mut self.kind {
            Kind::Pulumi(program, _) => program
                .prepare()
                .await
                .map_err(|it| Failure { cause: Cause::Build, ..Failure::failed(it) }),
            _ => Ok(()),
        }
    }

    pub fn program_kind(&self) -> ProgramKind {
        match &self.kind {
            Kind::Nothing | Kind::Command { .. } | Kind::Hcl(_) => ProgramKind::Launched,
            Kind::Pulumi(program, _) if !program.is_hosted() => ProgramKind::Pulumi,
            Kind::Pulumi(..) | Kind::Inline(..) => ProgramKind::PulumiHosted,
        }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn workspace(&self) -> Workspace {
        let directory = self.directory.display().to_string();
        let mut environment = self.environment.clone();
        environment.insert("PWD".into(), directory.clone());
        Workspace { directory, environment }
    }

    pub fn start(&self, pass: &StartPass, daemon: &str, parallel: u32) -> Result<Start, String> {
        let invocation = || invocation(pass, &self.organization, parallel);
        Ok(match &self.kind {
            Kind::Nothing => return Err("the project has no program".into()),
            Kind::Command { words, directory } => {
                Start::Process(joining(plain(words, directory), daemon, pass), None)
            }
            Kind::Hcl(run) => Start::Process(joining(run.command(), daemon, pass), None),
            Kind::Inline(client, layout) => {
                Start::Inline(*client, Run::inline(layout, &invocation()))
            }
            Kind::Pulumi(program, layout) => match program.host(&pass.pulumi_address) {
                Some(host) => Start::Host(host, Run::hosted(layout, &invocation())),
                None => {
                    let made = program.execution(&invocation());
                    let (command, execution) = made.map_err(|error| error.to_string())?;
                    Start::Process(command, Some(execution))
                }
            },
        })
    }
}

fn inherited() -> Environment {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    let shared = |name: &str| !is_ours_alone(name) && !CREDENTIALS.contains(&name);
    env::vars_os().filter_map(text).filter(|(name, _)| shared(name)).collect()
}

/// Besides secrets, what `cargo run` told this process about itself: a program that is started
/// through cargo would take it for a change, and be rebuilt on every run.
fn is_ours_alone(name: &str) -> bool {
    let from_cargo = name.starts_with("CARGO_PKG_")
        || name.starts_with("CARGO_MANIFEST_")
        || (name == "OUT_DIR" && env::var_os("CARGO_PKG_NAME").is_some());
    from_cargo || PRIVATE.contains(&name)
}

fn folder_of(main: &Path, root: &Path) -> PathBuf {
    main.ancestors().find(|folder| folder.is_dir()).unwrap_or(root).components().collect()
}

fn nothing_to_run(project: &Project) -> Failure {
    let problem = match &project.file {
        Some(file) => format!("{} has no `command`", file.display()),
        None => format!(
            "no resmon.yaml or Pulumi.yaml is in or above {}, and it has no .tf file",
            project.root.display()
        ),
    };
    let mut failure = Failure::invalid(problem);
    if let Some(above) = project.root.ancestors().find(|folder| hcl::has_files(folder)) {
        let flag = flag("-C", &path_text(above));
        failure = failure.hint(format!("for the configuration above this folder, use `{flag}`"));
    }
    failure
        .hint("a resmon.yaml gives the project's `name`, and the `command` that runs its program")
        .hint("or name the program here: `resmon up -- COMMAND`")
        .hint("to start a project, run `resmon new LANGUAGE`")
}

fn plain(words: &[String], directory: &Path) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).current_dir(directory).stdin(Stdio::null());
    command.envs(path::absolute(directory).map(|directory| ("PWD", directory)));
    command.envs(crate::wheel::search_path());
    withhold_own_variables(&mut command);
    command
}

pub fn withhold_own_variables(command: &mut Command) {
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_ours_alone)) {
        command.env_remove(name);
    }
}

/// Has a program join the run with a ticket.
fn joining(mut command: Command, daemon: &str, pass: &StartPass) -> Command {
    // The program may run in another folder, so no path that it is given can be relative.
    let absolute = |path: &str| path::absolute(path).unwrap_or_else(|_| path.into());
    let address = match daemon.strip_prefix("unix:") {
        Some(socket) => format!("unix:{}", absolute(socket).display()),
        None => daemon.into(),
    };
    command.env("RESMON_ADDR", address).env("RESMON_TICKET", &pass.ticket);
    for name in ["RESMON_TOKEN_FILE", "RESMON_TLS_CA"] {
        command.envs(crate::variable(name).map(|file| (name, absolute(&file))));
    }
    if !pass.token.is_empty() {
        command.env("RESMON_TOKEN", &pass.token).env_remove("RESMON_TOKEN_FILE");
    }
    command
}

fn check_version(project: &Project) -> Result<()> {
    resmon_pulumi_launch::check_version(&project.pulumi_versions)
        .map_err(|why| Failure::invalid(format!("the project's `requiredPulumiVersion`: {why}")))
}

fn invocation(
    pass: &StartPass,
    organization: &str,
    parallel: u32,
) -> resmon_pulumi_launch::Invocation {
    let stack = pass.stack.clone().unwrap_or_default();
    let config = pass.config.iter().map(|(key, value)| {
        (
            key.clone(),
            resmon_pulumi_launch::ConfigValue { text: value.text.clone(), secret: value.secret },
        )
    });
    resmon_pulumi_launch::Invocation {
        address: pass.pulumi_address.clone(),
        organization: organization.into(),
        project: stack.project,
        stack: stack.stack,
        dry_run: pass.kind() != PassKind::Apply,
        parallel,
        config: config.collect(),
    }
}
