//! Running programs written with the Rust SDK against a daemon.

use std::path::PathBuf;
use std::{env, fs};

use resmon_sdk::proto::open::Operation;
use resmon_sdk::proto::{
    self, ConfigValue, EntryInfo, Mode, Open, PendingEntry, RunOptions, StackName, Workspace,
};
use resmon_sdk::{Channel, Endpoint, Program, Run, RunError, Stack};

use crate::{Home, Report, patiently};

/// A stack, and the settings of its next runs.
#[derive(Clone)]
pub struct TestStack {
    pub open: Open,
    endpoint: Endpoint,
    home: Home,
}

impl TestStack {
    pub(crate) fn new(home: &Home, endpoint: Endpoint, project: &str) -> Self {
        // The same for all stacks of a home, so that they share warm providers.
        let directory = home.work().display().to_string();
        let mut environment = home.variables();
        environment.insert("PATH".into(), env::var("PATH").unwrap());
        environment.insert("HOME".into(), directory.clone());
        let open = Open {
            stack: Some(StackName { project: project.into(), stack: "dev".into() }),
            workspace: Some(Workspace { directory, environment }),
            ..Open::default()
        };
        Self { open, endpoint, home: home.clone() }
    }

    pub fn name(&self) -> Option<StackName> {
        self.open.stack.clone()
    }

    /// A folder for this stack's files.
    pub fn folder(&self) -> PathBuf {
        let folder = self.home.work().join(self.name().unwrap().project);
        fs::create_dir_all(&folder).unwrap();
        folder
    }

    /// Sets `namespace:key`.
    pub fn with_config(mut self, key: &str, text: impl ToString) -> Self {
        self.open.config.insert(key.into(), ConfigValue { text: text.to_string(), secret: false });
        self
    }

    /// Sets a variable for providers.
    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.open.workspace.as_mut().unwrap().environment.insert(name.into(), value.into());
        self
    }

    /// The same stack, with other run options.
    pub fn with_options(&self, adjust: impl FnOnce(&mut RunOptions)) -> Self {
        let mut stack = self.clone();
        adjust(stack.open.options.get_or_insert_default());
        stack
    }

    pub async fn up(&self, program: impl Program) -> Report {
        self.execute(Operation::Up(proto::Up {}), Mode::Apply, program).await
    }

    pub async fn preview(&self, program: impl Program) -> Report {
        self.execute(Operation::Up(proto::Up {}), Mode::Preview, program).await
    }

    pub async fn destroy(&self) -> Report {
        self.execute(Operation::Destroy(proto::Destroy {}), Mode::Apply, no_program).await
    }

    pub async fn refresh(&self) -> Report {
        self.execute(Operation::Refresh(proto::Refresh {}), Mode::Apply, no_program).await
    }

    /// Asserts that the program changes nothing, before a refresh and after it.
    pub async fn assert_settled(&self, program: impl Program + Clone) {
        self.up(program.clone()).await.unchanged();
        self.refresh().await.succeeded();
        self.up(program).await.unchanged();
    }

    /// Every run ends with a check of the state's invariants.
    pub async fn execute(&self, operation: Operation, mode: Mode, program: impl Program) -> Report {
        let open = Open { operation: Some(operation), mode: mode.into(), ..self.open.clone() };
        let (daemon, mut report) = (self.endpoint.connect().await.unwrap(), Report::default());
        let run = Run::from(open).on_event(|event| report.record(event.clone()));
        let run = tokio::time::timeout(crate::PATIENCE, run.execute(&daemon, program)).await;
        match run.unwrap_or_else(|_| panic!("the run did not end: {report:?}")) {
            Ok(ended) => report.plan = ended.plan,
            Err(RunError::Unsuccessful(_)) => {}
            Err(error) => panic!("{error}: {report:?}"),
        }
        if mode != Mode::Preview {
            let check = proto::CheckStackRequest { stack: self.name() };
            let checked = patiently("a check", daemon.stacks().check_stack(check)).await.unwrap();
            assert_eq!(checked.into_inner().problems, [""; 0], "{report:?}");
        }
        report
    }

    pub async fn client(&self) -> proto::stacks_client::StacksClient<Channel> {
        self.endpoint.connect().await.unwrap().stacks()
    }

    pub async fn entries(&self) -> Vec<EntryInfo> {
        let request = proto::ListEntriesRequest { stack: self.name(), ..Default::default() };
        let mut batches = self.client().await.list_entries(request).await.unwrap().into_inner();
        let mut entries = Vec::new();
        while let Some(batch) = batches.message().await.unwrap() {
            entries.extend(batch.entries);
        }
        entries
    }

    /// What is marked, queued for deletion or in doubt.
    pub async fn pending(&self) -> Vec<PendingEntry> {
        let request = proto::ListPendingRequest { stack: self.name() };
        self.client().await.list_pending(request).await.unwrap().into_inner().entries
    }
}

fn no_program(_: &Stack) -> resmon_sdk::Result {
    Err("this operation should not need a program".into())
}
