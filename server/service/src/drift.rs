//! Checks every stack for drift on a schedule, one at a time, and keeps what it has found.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use resmon_engine::{Goal, Mode, Outcome, RunOptions};
use resmon_identity::Role;
use resmon_model::StackName;
use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Action, DriftReport, Severity};
use resmon_store::StackSummary;
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_util::sync::CancellationToken;

use crate::notes::{Notes, Quota, Venue};
use crate::report::history::now_ms;
use crate::run::program::ProgramKind;
use crate::run::{Client, RunRequest, Scheduled, ToClient};
use crate::shared::Shared;
use crate::{Caller, Job, Result, Runs, report};

const URNS_KEPT: usize = 100;
/// How often a check looks whether a run has begun, to which it leaves the providers' rate.
const LOOKOUT: Duration = Duration::from_secs(1);

pub struct Drift {
    shared: Arc<Shared>,
    reports: Mutex<BTreeMap<StackName, DriftReport>>,
}

impl Drift {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, reports: Mutex::default() }
    }

    pub fn list(&self, caller: &Caller) -> Result<Vec<DriftReport>> {
        caller.authorize("list drift", Role::Read, None)?;
        let reports = self.reports();
        let visible = reports.iter().filter(|(stack, _)| caller.may_read(stack));
        Ok(visible.map(|(_, report)| report.clone()).collect())
    }

    /// Never returns. Providers get what they would in a run of `caller`.
    pub async fn check_every(&self, period: Duration, runs: &Runs, caller: &Caller) {
        let mut rounds = interval(period);
        rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            rounds.tick().await;
            match self.shared.store.list(None).await {
                Ok(stacks) => self.check_all(stacks, runs, caller).await,
                Err(error) => tracing::warn!(%error, "cannot list the stacks to check for drift"),
            }
        }
    }

    async fn check_all(&self, mut stacks: Vec<StackSummary>, runs: &Runs, caller: &Caller) {
        stacks.retain(|it| it.entries > 0 || it.problem.is_some());
        self.reports().retain(|name, _| {
            let stays = stacks.iter().any(|it| it.name == *name);
            if !stays {
                self.shared.metrics.forget_drift(name);
            }
            stays
        });
        for stack in stacks {
            let Some(report) = self.check(&stack, runs, caller).await else { continue };
            let (name, DriftReport { drifted, error, .. }) = (&stack.name, &report);
            if *drifted > 0 || !error.is_empty() {
                tracing::warn!(stack = %name, drifted, failed = !error.is_empty(), "drift checked");
            }
            self.shared.metrics.drift_checked(name, &report);
            self.reports().insert(stack.name, report);
        }
    }

    /// `None` if it has given way.
    async fn check(
        &self,
        stack: &StackSummary,
        runs: &Runs,
        caller: &Caller,
    ) -> Option<DriftReport> {
        let is_busy = async || matches!(self.shared.store.holder(&stack.name).await, Ok(Some(_)));
        if is_busy().await || self.shared.check_serving().is_err() {
            return None;
        }
        let findings = Arc::new(Findings::default());
        let connection = runs.open(caller, request(stack), ProgramKind::Inline, findings.clone());
        let lookout = async {
            loop {
                sleep(LOOKOUT).await;
                if is_busy().await {
                    break findings.gone.cancel();
                }
            }
        };
        let run = connection.run();
        let ending = tokio::select! {
            ending = run.finished() => ending,
            () = lookout => run.finished().await,
        };
        let mut report = findings.report.lock().unwrap_or_else(PoisonError::into_inner).clone();
        match ending {
            _ if findings.gone.is_cancelled() => return None,
            Ok(summary) if summary.outcome == Outcome::Cancelled => return None,
            Ok(_) => {}
            Err(error) => report.error = error.message,
        }
        Some(DriftReport {
            stack: Some(report::stack_name(&stack.name)),
            checked_ms: now_ms(),
            ..report
        })
    }

    fn reports(&self) -> MutexGuard<'_, BTreeMap<StackName, DriftReport>> {
        self.reports.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// With no project file to read, it goes by what the stack's last run has noted.
fn request(stack: &StackSummary) -> RunRequest {
    let notes = Notes::read(&stack.notes);
    let (policies, limits) = notes.quotas.into_iter().map(Quota::into_policy).unzip();
    let workspace = notes.venue.and_then(Venue::workspace);
    let directory = workspace.as_ref().map(|it| it.directory.clone());
    let options = RunOptions {
        goal: Goal::Refresh,
        mode: Mode::Preview,
        checks_drift: true,
        policies,
        ..RunOptions::default()
    };
    RunRequest {
        limits,
        workspace,
        job: directory.clone().map(|directory| Job { directory, environment: BTreeMap::new() }),
        scheduled: Some(Scheduled { directory }),
        ..RunRequest::new(stack.name.clone(), options)
    }
}

/// Stands in for a check's client.
#[derive(Default)]
struct Findings {
    report: Mutex<DriftReport>,
    gone: CancellationToken,
}

#[async_trait]
impl Client for Findings {
    fn tell(&self, message: ToClient) {
        let ToClient::Event(report::Event { kind: Some(kind), .. }) = message else { return };
        let mut report = self.report.lock().unwrap_or_else(PoisonError::into_inner);
        match kind {
            Kind::Step(step) if step.action() == Action::Refresh => {
                report.drifted += 1;
                if report.urns.len() < URNS_KEPT {
                    report.urns.push(step.urn);
                }
            }
            Kind::Diagnostic(it) if it.code == "drift-unchecked" && report.error.is_empty() => {
                report.error = format!("{}: {}", it.urn, it.message);
            }
            Kind::Diagnostic(it) if it.severity() == Severity::Error && report.error.is_empty() => {
                report.error = it.message;
            }
            _ => {}
        }
    }

    fn close(&self, _: Result<()>) {}

    fn is_backed_up(&self) -> bool {
        false
    }

    async fn room(&self) {}

    fn gone(&self) -> &CancellationToken {
        &self.gone
    }
}
