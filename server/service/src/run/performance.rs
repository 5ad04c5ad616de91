//! A run that has its stack: putting its parts together, and what it records once they are done.

use std::sync::Arc;

use resmon_engine::{Event, Mode, Outcome, Problem, Run, RunOptions};
use resmon_model::{Change, Kind, ORGANIZATION, State};
use resmon_provider::{Context, LogLine, Pacing, Session};
use tokio::sync::mpsc;

use super::driver::{Driver, Ending, Parts};
use super::extensions::Extensions;
use super::footing::{Footing, Ground};
use super::gateway::Gateway;
use super::handle::Inbox;
use super::neighbours::Neighbours;
use super::notebook::Notebook;
use super::paths::PathCheck;
use super::permission::RunPermission;
use super::program::{ProgramSource, Setup};
use super::programs::Programs;
use super::publisher::Publisher;
use super::references::References;
use super::secret_tracker::SecretTracker;
use super::sighting::Sightings;
use super::versions::ProviderVersions;
use super::{Registry, RunHandle, RunRequest, ToClient, veil};
use crate::access::Access;
use crate::group::Member;
use crate::notes::{Notes, Quota, Venue};
use crate::providers::pulumi_package::PulumiPackage;
use crate::shared::Shared;
use crate::trace::Trace;
use crate::{Error, ErrorKind, Result, Workspace, crash, report};

/// How many lines providers may log before they wait for the run to take them.
const LOG_LINES: usize = 1024;

pub struct Performance {
    pub shared: Arc<Shared>,
    pub registry: Arc<Registry>,
    pub run: Arc<RunHandle>,
    pub footing: Arc<Footing>,
    pub member: Option<Arc<Member>>,
    pub workspace: Workspace,
    pub access: Access,
    pub has_job: bool,
}

impl Performance {
    /// The event is the summary, which has yet to be sent.
    pub async fn perform(
        self,
        request: RunRequest,
        source: Box<dyn ProgramSource>,
        inbox: Inbox,
    ) -> Result<(report::Event, Ending)> {
        let (shared, run, footing) = (self.shared.clone(), self.run.clone(), self.footing.clone());
        let (registry, options) = (self.registry.clone(), &request.options);
        let Ground { mut state, mut warnings, unborn } = footing.ground().await?;
        if options.withholds_secrets {
            veil::mark_copies(&mut state);
        } else {
            keep_from_foreign_secrets(&mut state, &run, options)?;
        }
        // What another run is at work on is left out of a check.
        warnings.retain(|it| !(options.checks_drift && matches!(it, Problem::PreviewBesideRun(_))));
        let mut publisher = Publisher::new(run.clone(), options, &state, shared.fakes.is_some());
        footing.record_start(publisher.record()).await?;
        let _listed = request.scheduled.is_none().then(|| registry.list(&run));
        tracing::info!(operation = run.operation, caller = %run.caller, "run began");
        run.tell(ToClient::Opened { run_id: run.id.clone() });
        for warning in warnings {
            publisher.publish(None, &Event::Diagnostic(warning.warning()));
        }

        let notes = Notes {
            venue: Some(Venue::of(&self.workspace)),
            quotas: options.policies.iter().zip(&request.limits).map(Quota::of).collect(),
            ..footing.notes()
        };
        let neighbours = Arc::new(Neighbours {
            store: shared.store.clone(),
            run: run.clone(),
            member: self.member.clone(),
            before: state.outputs().clone(),
            asks: options.mode == Mode::PreviewThenAsk,
        });
        let versions =
            ProviderVersions::new(&state, request.provider_lock.clone(), request.allow_downgrade);
        let (log, logs) = mpsc::channel(LOG_LINES);
        let directory = self.access.may_name_files().then(|| self.workspace.directory.clone());
        let gateway = Arc::new(self.gateway(&request, &state, versions.into(), log));
        let notebook = Notebook::new(notes, &state, options, gateway.built_in.0.clone());
        let setup = Setup {
            run: run.clone(),
            gateway: gateway.clone(),
            config: options.config.clone(),
            organization: request.organization.clone().unwrap_or(ORGANIZATION.into()),
            parallel: options.parallel,
            withholds_secrets: options.withholds_secrets,
            terraform_workspace: state.header().terraform.as_ref().map(|it| it.workspace.clone()),
            directory,
        };
        let mut sightings = options.checks_drift.then(|| Sightings::new(state.clone()));
        let parts = Parts {
            gateway: gateway.clone(),
            footing: footing.clone(),
            neighbours: neighbours.clone(),
            notebook: &notebook,
            programs: Programs::new(source, setup),
            secrets: (!options.exact_secrets)
                .then(|| SecretTracker::new(&run.stack, &options.config)),
            withholds_secrets: options.withholds_secrets,
            sightings: sightings.as_mut(),
            publisher: &mut publisher,
        };
        let (saves_plan, checks_drift) = (options.save_plan, options.checks_drift);
        // Otherwise a stack that was only looked at would later be read as one with no outputs.
        let may_be_born = saves_plan || !(options.in_group || options.withholds_secrets);
        let options = RunOptions { limits: shared.limits, ..request.options };
        let engine = Run::new(request.stack, state, options);
        let mut ending = Driver::new(engine, parts).drive(inbox, logs).await;
        // Before the lock goes, so that no abandoned call is at work beside the next run.
        gateway.session.close().await;

        let outcome = ending.summary.outcome;
        let succeeded = outcome == Outcome::Succeeded;
        if let Some(header) = unborn.filter(|_| succeeded && may_be_born) {
            footing.give_birth(header, saves_plan).await?;
        }
        if succeeded && !run.is_preview() {
            record_rest(&footing, gateway.versions.unrecorded(), &notebook.after_success()).await;
        }
        if let Some(sightings) = sightings {
            let seen = sightings.confirm(&*shared.store, &run.stack, &mut ending.summary.counts);
            seen.await?.iter().for_each(|(pass, event)| publisher.publish(*pass, event));
        }
        let planned = Some(&ending.summary.outputs).filter(|_| succeeded && run.is_preview());
        let deletes = ending.summary.counts.delete + ending.summary.counts.replace > 0;
        let unchanged = Some(&neighbours.before).filter(|_| succeeded);
        if let Some(outputs) = planned.or(ending.committed_outputs.as_ref()).or(unchanged) {
            for warning in neighbours.left_behind(outputs, deletes).await {
                publisher.publish(None, &Event::Diagnostic(warning));
            }
        }
        let last_event = publisher.conclude(&ending.summary);
        crash::point("before-history");
        if !checks_drift && let Err(error) = footing.record_end(publisher.record()).await {
            let warning = Problem::HistoryNotWritten(error.to_string()).warning();
            publisher.publish(None, &Event::Diagnostic(warning));
        }
        shared.metrics.run_ended(run.operation, outcome);
        gateway.trace.clone().end_run(outcome);
        tracing::info!(operation = run.operation, ?outcome, caller = %run.caller, "run ended");
        Ok((last_event, ending))
    }

    fn gateway(
        self,
        request: &RunRequest,
        state: &State,
        versions: Arc<ProviderVersions>,
        log: mpsc::Sender<LogLine>,
    ) -> Gateway {
        let Self { shared, run, footing, member, workspace, access, has_job, .. } = self;
        let Workspace { directory, mut environment, plugins } = workspace;
        environment
            .extend(request.organization.clone().map(|it| ("PULUMI_ORGANIZATION".into(), it)));
        let scheduled = request.scheduled.as_ref();
        let is_elsewhere = scheduled.is_some_and(|it| it.directory.as_ref() != Some(&directory));
        let context = Context {
            stack: run.stack.clone(),
            environment,
            directory: directory.clone(),
            plugins,
            lock: request.provider_lock.clone(),
            config: request.options.config.clone(),
            limits: shared.limits,
            log,
        };
        let turns = member.as_ref().map(|it| it.turns.clone()).unwrap_or_default();
        let pacing = Pacing { limits: request.limits.clone(), turns };
        let permission =
            RunPermission { run: run.clone(), lease: footing.lease(), versions: versions.clone() };
        let (pool, stopping) = (shared.pool.clone(), run.stopping.clone());
        let references = References::new(shared.store.clone(), run.clone(), member);
        Gateway {
            session: Session::new(pool, context, pacing, Box::new(permission), stopping),
            built_in: Arc::new(PulumiPackage(references.into())),
            paths: has_job.then_some(PathCheck { directory }),
            is_elsewhere,
            extensions: Extensions::stored_in(state),

            trace: Trace::of_run(&run.id, &run.stack, run.operation),
            access,
            versions,
            shared,
            run,
        }
    }
}

/// A reference that is left out of a run answers from the state, past the check of its stack.
fn keep_from_foreign_secrets(
    state: &mut State,
    run: &RunHandle,
    options: &RunOptions,
) -> Result<()> {
    let Some(reference) = veil::foreign(state, &run.stack, &run.caller).pop() else {
        return Ok(());
    };
    if options.has_program() && (!options.is_whole() || reference.kind == Kind::Managed) {
        let why = format!(
            "`{}` has secrets of another stack, which take the role `deploy` on it",
            reference.urn.name()
        );
        return Err(Error::new(ErrorKind::Denied, why));
    }
    if run.is_preview() {
        veil::drop_foreign(state, &run.stack, &run.caller);
    }
    Ok(())
}

/// What no commit of the engine's has carried, as when nothing has changed.
async fn record_rest(footing: &Footing, versions: Option<Change>, notes: &Notes) {
    if (footing.set_notes(notes) || versions.is_some())
        && let Err(error) = footing.commit(Vec::from_iter(versions)).await
    {
        tracing::warn!(%error, "what the run has read, and its providers' versions, are not recorded");
    }
}
