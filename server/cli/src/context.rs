//! The project and stack that a command is about.

use std::path::{Path, PathBuf};

use resmon_model::{Dialect, SpelledStack, StackName};
use resmon_proto::v1::{self, StackInfo};

use crate::args::Globals;
use crate::config::StackConfig;
use crate::daemon::Daemon;
use crate::failure::{Exit, Failure, Result};
use crate::project::{Project, Workspace, current_folder};
use crate::terminal;

pub const DEFAULT_STACK: &str = "dev";

/// How the stack was chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Named,
    Selected,
    Default,
}

pub struct Context {
    pub project: Project,
    pub workspace: Workspace,
    pub stack: StackName,
    pub interactive: bool,
    /// Whether the user gave the project's name along with the stack's.
    pub qualified: bool,
    pub choice: Choice,
    /// Where the command runs, which is the project's folder or one below it.
    pub folder: PathBuf,
}

impl Context {
    /// `name` is a stack given as an argument, which wins over `--stack`.
    pub async fn new(globals: &Globals, name: Option<&str>) -> Result<Self> {
        let folder = current_folder()?;
        let project = Project::find(&folder)?;
        let workspace = Workspace::open(&resmon_daemon::home(), &project)?;
        let (name, choice) = match (name.or(globals.stack.as_deref()), &workspace.selected) {
            (Some(name), _) => (name, Choice::Named),
            (None, Some(name)) => (name.as_str(), Choice::Selected),
            (None, None) => (DEFAULT_STACK, Choice::Default),
        };
        let dialect = if project.is_pulumi() { Dialect::Pulumi } else { Dialect::Resmon };
        let spelled = SpelledStack::parse(name, &project.name, dialect)?;
        if let Some(rival) = &spelled.rival
            && has_project(globals, rival.project()).await?
        {
            return Err(Failure::invalid(spelled.ambiguity(rival)));
        }
        Ok(Self {
            qualified: name.contains('/') && spelled.rival.is_none(),
            stack: spelled.stack,
            interactive: !globals.non_interactive && terminal::can_ask(),
            choice,
            folder,
            project,
            workspace,
        })
    }

    /// For one of the projects of `--all`. `name` is a bare one.
    pub fn of_all(globals: &Globals, project: Project, name: &str) -> Result<Self> {
        Ok(Self {
            workspace: Workspace::open(&resmon_daemon::home(), &project)?,
            stack: SpelledStack::parse(name, &project.name, Dialect::Resmon)?.stack,
            interactive: !globals.non_interactive && terminal::can_ask(),
            qualified: false,
            choice: if globals.stack.is_some() { Choice::Named } else { Choice::Default },
            folder: project.root.clone(),
            project,
        })
    }

    pub fn wire_name(&self) -> Option<v1::StackName> {
        Some(wire_name(&self.stack))
    }

    pub fn owns_stack(&self) -> bool {
        self.stack.project() == self.project.name
    }

    /// `file` is one that the user named in place of the stack's own.
    pub fn config(&self, file: Option<&Path>) -> Result<StackConfig<'_>> {
        if let Some(project_file) = &self.project.file
            && !self.owns_stack()
        {
            let (stack, name) = (&self.stack, &self.project.name);
            let place = project_file.display();
            return Err(Failure::invalid(format!("{stack} is not a stack of `{name}` ({place})"))
                .hint("run this in that project's folder, or name the folder with -C"));
        }
        let own = self.project.config_file(&self.stack);
        StackConfig::open(&self.project, file.unwrap_or(&own), self.interactive)
    }

    /// The stack if it exists, and otherwise the others of its project.
    pub async fn stacks(&self, daemon: &Daemon) -> Result<Vec<StackInfo>> {
        let own = daemon.stacks(self.stack.project(), self.stack.stack()).await?;
        if own.is_empty() { daemon.stacks(self.stack.project(), "").await } else { Ok(own) }
    }

    /// Only where providers are: a schema takes no credentials.
    pub fn provider_places(&self) -> Option<v1::Workspace> {
        let variable = |name: &str| Some((name.to_owned(), crate::variable(name)?));
        let environment = ["RESMON_PLUGIN_PATH", "TF_DATA_DIR"].into_iter().filter_map(variable);
        let directory = std::path::absolute(&self.project.root).ok().filter(|it| it.is_dir())?;
        Some(v1::Workspace {
            directory: directory.to_str()?.into(),
            environment: environment.collect(),
        })
    }

    /// The stack, if it exists.
    pub fn find<'a>(&self, stacks: &'a [StackInfo]) -> Option<&'a StackInfo> {
        stacks.iter().find(|info| info.name == self.wire_name())
    }

    /// Whether the stack is missing or known to be empty. One that cannot be read is neither.
    pub fn is_blank(&self, stacks: &[StackInfo]) -> bool {
        self.find(stacks).is_none_or(|info| info.entries == 0 && info.problem.is_empty())
    }

    pub fn no_such_stack(&self, stacks: &[StackInfo]) -> Failure {
        let name = self.stack.stack();
        let others = stacks.iter().flat_map(|info| &info.name).map(|name| name.stack.as_str());
        Failure::failed(format!("the stack {} does not exist", self.stack))
            .suggest(name, others)
            .hint(format!("to make it: `resmon stack init {}`", self.argument()))
    }

    /// The stack as an argument of a command that runs here.
    pub fn argument(&self) -> String {
        let name = self.stack.stack();
        if self.owns_stack() && !name.starts_with('-') { name.into() } else { self.stack.in_full() }
    }

    /// Asks on a terminal, and does nothing elsewhere.
    pub fn confirm(&self, question: &str) -> Result<()> {
        if self.interactive && !terminal::confirm(question) {
            return Err(Failure::new(Exit::Declined, "declined: nothing was changed"));
        }
        Ok(())
    }
}

pub fn wire_name(stack: &StackName) -> v1::StackName {
    v1::StackName { project: stack.project().into(), stack: stack.stack().into() }
}

async fn has_project(globals: &Globals, project: &str) -> Result<bool> {
    Daemon::with(globals, async |daemon| Ok(!daemon.stacks(project, "").await?.is_empty())).await
}
