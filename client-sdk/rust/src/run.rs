//! A run that the program opens itself, as a CI job or a platform service would.

use std::env;
use std::sync::Arc;
use std::time::Duration;

use resmon_proto::v1::open::Operation;
use resmon_proto::v1::{
    self as proto, ConfigValue, Diagnostic, Event, Mode, Open, Outcome, RunOptions, Severity,
    StackName, Summary, Workspace, client_message, event, server_message,
};

use crate::stream::RunStream;
use crate::{Connection, Program, Result, Stack};

/// The settings of one run. Dropping its future stops it: nothing new starts, nothing more is
/// deleted, and what is in flight is recorded.
///
/// ```no_run
/// # use resmon_sdk::{Endpoint, Run, inputs};
/// # async fn deploy() -> resmon_sdk::Result {
/// let daemon = Endpoint::from_env()?.connect().await?;
/// Run::new("shop", "dev")
///     .on_event(|event| println!("{event:?}"))
///     .up(&daemon, |stack| {
///         stack.resource("resmon:local:File", "motd", inputs! { path: "motd", content: "hi" });
///         Ok(())
///     })
///     .await?;
/// # Ok(())
/// # }
/// ```
#[must_use]
pub struct Run<'a> {
    open: Open,
    on_event: Box<dyn FnMut(&Event) + Send + 'a>,
    confirm: Box<dyn FnMut(&proto::Counts) -> bool + Send + 'a>,
}

/// How a run ended.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    pub run_id: String,
    pub summary: Summary,
    pub errors: Vec<Diagnostic>,
    /// From a preview with `save_plan`, for the `plan` of a later run's options.
    pub plan: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The daemon refused the run, or the connection broke.
    #[error("{message}")]
    Call { code: tonic::Code, message: String },
    /// The run failed, or was cancelled or declined.
    #[error("{}", .0.verdict())]
    Unsuccessful(Box<Report>),
}

impl<'a> Run<'a> {
    pub fn new(project: &str, stack: &str) -> Self {
        let stack = Some(StackName { project: project.into(), stack: stack.into() });
        Open { stack, ..Open::default() }.into()
    }

    /// Makes the stack if it does not exist. Only `dev` is made unasked.
    pub fn create(mut self) -> Self {
        self.open.create = true;
        self
    }

    /// Sets `namespace:key`, or a key of the project's own. Give anything but a string as JSON.
    pub fn config(self, key: &str, text: impl Into<String>) -> Self {
        self.set(key, ConfigValue { text: text.into(), secret: false })
    }

    pub fn secret_config(self, key: &str, text: impl Into<String>) -> Self {
        self.set(key, ConfigValue { text: text.into(), secret: true })
    }

    /// These mean what the flags of `resmon up` do. `skip_refresh` is `--refresh=false`.
    ///
    /// ```
    /// # use resmon_sdk::Run;
    /// use resmon_sdk::proto::{ProviderChange, RunOptions};
    ///
    /// let provider_change = ProviderChange::SamePlace.into();
    /// let options = RunOptions { skip_refresh: true, provider_change, ..Default::default() };
    /// let run = Run::new("shop", "dev").options(options);
    /// ```
    pub fn options(mut self, options: RunOptions) -> Self {
        self.open.options = Some(options);
        self
    }

    /// What a local daemon starts providers with, in place of this process's directory and
    /// environment.
    pub fn workspace(mut self, workspace: Workspace) -> Self {
        self.open.workspace = Some(workspace);
        self
    }

    /// How long to wait if the stack is busy.
    pub fn lock_timeout(mut self, limit: Duration) -> Self {
        self.open.lock_timeout_seconds = limit.as_secs_f64();
        self
    }

    pub fn on_event(mut self, listener: impl FnMut(&Event) + Send + 'a) -> Self {
        self.on_event = Box::new(listener);
        self
    }

    /// Previews first, and goes on only if `decide` accepts what would change. The apply then
    /// makes no delete or replacement that the preview did not show.
    pub fn confirm(mut self, decide: impl FnMut(&proto::Counts) -> bool + Send + 'a) -> Self {
        self.open.set_mode(Mode::PreviewThenAsk);
        self.confirm = Box::new(decide);
        self
    }

    /// Makes the stack match the program, which is executed once for each pass that needs it. Two
    /// executions may overlap.
    pub async fn up(
        mut self,
        daemon: &Connection,
        program: impl Program,
    ) -> Result<Report, RunError> {
        self.open.operation = Some(Operation::Up(proto::Up {}));
        self.execute(daemon, program).await
    }

    /// Reports what [`Run::up`] would do.
    pub async fn preview(
        mut self,
        daemon: &Connection,
        program: impl Program,
    ) -> Result<Report, RunError> {
        self.open.set_mode(Mode::Preview);
        self.up(daemon, program).await
    }

    /// Deletes everything.
    pub async fn destroy(mut self, daemon: &Connection) -> Result<Report, RunError> {
        self.open.operation = Some(Operation::Destroy(proto::Destroy {}));
        self.execute(daemon, no_program).await
    }

    /// Makes the state match the real objects.
    pub async fn refresh(mut self, daemon: &Connection) -> Result<Report, RunError> {
        self.open.operation = Some(Operation::Refresh(proto::Refresh {}));
        self.execute(daemon, no_program).await
    }

    /// Carries out any operation in any mode, for a run made from an [`Open`].
    pub async fn execute(
        self,
        daemon: &Connection,
        program: impl Program,
    ) -> Result<Report, RunError> {
        self.drive(daemon, Arc::new(program)).await
    }

    async fn drive(
        mut self,
        daemon: &Connection,
        program: Arc<dyn Program>,
    ) -> Result<Report, RunError> {
        if daemon.is_local() {
            self.open.workspace = self.open.workspace.or_else(own_workspace);
        }
        let open = client_message::Kind::Open(Box::new(self.open));
        let mut stream = RunStream::begin(daemon, open, program).await?;
        let (mut report, mut previewed) = (Report::default(), proto::Counts::default());
        while let Some(message) = stream.next().await? {
            match message {
                server_message::Kind::Opened(opened) => report.run_id = opened.run_id,
                server_message::Kind::StopPass(stop) => report.plan.extend(stop.plan),
                server_message::Kind::ConfirmationRequest(_) => {
                    let answer = proto::Confirmation { proceed: (self.confirm)(&previewed) };
                    stream.send(0, client_message::Kind::Confirmation(answer));
                }
                server_message::Kind::Event(event) => {
                    (self.on_event)(&event);
                    match event.kind {
                        Some(event::Kind::Previewed(counts)) => previewed = counts,
                        Some(event::Kind::Summary(summary)) => report.summary = summary,
                        Some(event::Kind::Diagnostic(d)) if d.severity() == Severity::Error => {
                            report.errors.push(d);
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        match report.summary.outcome() {
            Outcome::Succeeded => Ok(report),
            _ => Err(RunError::Unsuccessful(Box::new(report))),
        }
    }

    fn set(mut self, key: &str, value: ConfigValue) -> Self {
        let key = match &self.open.stack {
            Some(name) if !key.contains(':') => format!("{}:{key}", name.project),
            _ => key.into(),
        };
        self.open.config.insert(key, value);
        self
    }
}

impl From<Open> for Run<'_> {
    fn from(open: Open) -> Self {
        Self { open, on_event: Box::new(|_| {}), confirm: Box::new(|_| false) }
    }
}

impl Report {
    fn verdict(&self) -> String {
        let verdict = match self.summary.outcome() {
            Outcome::Succeeded => "the run succeeded",
            Outcome::Failed => "the run failed",
            Outcome::Cancelled => "the run was cancelled",
            Outcome::Declined => "the preview was declined",
            Outcome::Unspecified => "the daemon ended the run without saying how it went",
        };
        let lines =
            self.errors.iter().flat_map(|error| [&error.message].into_iter().chain(&error.hints));
        lines.fold(verdict.into(), |text, line| format!("{text}\n  {line}"))
    }
}

/// An empty program would say that everything has been dropped.
fn no_program(_: &Stack) -> Result {
    Err("this run needs a program: give it one with `Run::execute`".into())
}

fn own_workspace() -> Option<Workspace> {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    Some(Workspace {
        directory: env::current_dir().ok()?.into_os_string().into_string().ok()?,
        environment: env::vars_os().filter_map(text).collect(),
    })
}
