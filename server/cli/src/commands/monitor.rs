//! `resmon watch`, `cancel` and `status`: other commands' runs.

use std::time::Duration;

use resmon_proto::v1::{
    CancelRequest, DriftReport, ListDriftRequest, ListRunsRequest, Outcome, RunInfo, Severity,
    StackName, WatchRequest, WatchResponse, event,
};
use resmon_sdk::{Connection, Endpoint};
use serde_json::json;
use tokio::time::{interval, timeout};
use tonic::{Code, Streaming};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::args::{CancelArgs, Globals, WatchArgs};
use crate::context::Context;
use crate::daemon::{Daemon, Signpost};
use crate::display::{self, Display, words};
use crate::failure::{Exit, Failure, Result};
use crate::terminal;
use crate::text::{self, Line};

/// A probe must answer even if the daemon does not.
const PROBE_PATIENCE: Duration = Duration::from_secs(10);

/// Does `work` with whatever hosts the stack's run: another command, or the daemon.
pub async fn with_host<T>(
    globals: &Globals,
    context: &Context,
    work: impl AsyncFnOnce(&Connection) -> Result<T>,
) -> Result<T> {
    match Signpost::follow(globals, &context.stack).await {
        Some(connection) => work(&connection).await,
        None => Daemon::with(globals, async |daemon| work(&daemon.connection).await).await,
    }
}

pub async fn cancel(globals: &Globals, args: CancelArgs) -> Result<()> {
    let context = Context::new(globals, args.name.as_deref()).await?;
    let request = CancelRequest { stack: context.wire_name(), interrupt_providers: args.interrupt };
    with_host(globals, &context, async |host| Ok(host.stacks().cancel(request).await?)).await?;
    terminal::note(format!("The run on {} is stopping.", context.stack));
    Ok(())
}

pub async fn watch(globals: &Globals, args: WatchArgs) -> Result<Exit> {
    let context = Context::new(globals, None).await?;
    let live = args.run.is_none();
    let request = WatchRequest { stack: context.wire_name(), run_id: args.run.unwrap_or_default() };
    let (format, detail) = (args.view.format(), args.view.detail());
    let mut display = Display::new(&context.stack, format, detail, globals);
    display.follow(&args.view);
    let outcome = with_host(globals, &context, async |host| {
        let events = host.stacks().watch(request).await?.into_inner();
        if live {
            terminal::note(format!("Watching {}. Leaving does not stop the run.", context.stack));
        }
        follow(events, &mut display).await
    })
    .await;
    display.finish().1?;
    let unfinished = || Failure::failed("the run's events end without a summary: it was cut short");
    Ok(crate::run::exit_for(outcome?.ok_or_else(unfinished)?))
}

async fn follow(
    mut events: Streaming<WatchResponse>,
    display: &mut Display,
) -> Result<Option<Outcome>> {
    let mut ticks = interval(display::TICK);
    loop {
        let response = tokio::select! {
            response = events.message() => response?,
            _ = ticks.tick() => {
                display.tick();
                continue;
            }
        };
        let Some(response) = response else { return Ok(None) };
        for event in response.events {
            let outcome = match &event.kind {
                Some(event::Kind::Summary(summary)) => Some(summary.outcome()),
                _ => None,
            };
            display.event(event);
            if outcome.is_some() {
                return Ok(outcome);
            }
        }
    }
}

pub async fn status(json: bool) -> Result<()> {
    let silent = |_| Err(Failure::failed("the daemon did not answer in time"));
    let probed = timeout(PROBE_PATIENCE, probe()).await.unwrap_or_else(silent);
    // Container runtimes know two answers from a probe, 0 and 1.
    let Probed { address, runs, drift } =
        probed.map_err(|failure| Failure { exit: Exit::Failed, ..failure })?;
    let Some(runs) = runs else {
        let text = format!("The daemon at {address} is serving. Its runs take a token");
        return match json {
            // A script would take no list of runs for an empty one.
            true => Err(Failure::failed(text).hint("set RESMON_TOKEN or RESMON_TOKEN_FILE")),
            false => terminal::print(&[Line::plain(text + ".")]),
        };
    };
    if json {
        let runs: Vec<_> = runs.iter().map(super::history::record).collect();
        let drift: Vec<_> = drift.iter().map(drift_record).collect();
        return terminal::print_json(&json!({"address": address, "runs": runs, "drift": drift}));
    }
    let count = text::counted(runs.len(), "run");
    let mut lines = vec![Line::plain(format!("The daemon at {address} is serving, with {count}."))];
    let row = |run: &RunInfo| {
        let time = text::duration(text::between(run.started_ms, text::now_ms()));
        [displayed(&run.stack), run.operation.clone(), time, run.id.clone()]
    };
    if !runs.is_empty() {
        let rows: Vec<_> = runs.iter().map(row).collect();
        lines.extend(text::table(["STACK", "OPERATION", "FOR", "RUN"], &rows));
    }
    if !drift.is_empty() {
        let rows: Vec<_> = drift.iter().map(drift_row).collect();
        lines.push(Line::default());
        lines.extend(text::table(["STACK", "CHECKED", "DRIFT"], &rows));
    }
    terminal::print(&lines)
}

fn drift_row(report: &DriftReport) -> [String; 3] {
    let names = Vec::from_iter(report.urns.iter().take(3).map(|urn| words::name_and_type(urn).0));
    let found = match report.drifted as usize {
        0 if report.error.is_empty() => "none".into(),
        0 => "unknown".into(),
        count if count > names.len() => {
            format!("{}: {}, …", text::counted(count, "object"), names.join(", "))
        }
        count => format!("{}: {}", text::counted(count, "object"), names.join(", ")),
    };
    let failure = report.error.lines().next().map(|it| format!(" (not all was checked: {it})"));
    let ago = text::duration(text::between(report.checked_ms, text::now_ms()));
    [displayed(&report.stack), format!("{ago} ago"), found + &failure.unwrap_or_default()]
}

fn drift_record(report: &DriftReport) -> serde_json::Value {
    json!({
        "stack": displayed(&report.stack), "checked": text::timestamp(report.checked_ms),
        "drifted": report.drifted, "urns": report.urns,
        "error": Some(&report.error).filter(|it| !it.is_empty()),
    })
}

fn displayed(name: &Option<StackName>) -> String {
    name.as_ref().map(|it| format!("{}/{}", it.project, it.stack)).unwrap_or_default()
}

struct Probed {
    address: String,
    /// `None` for a caller with no token.
    runs: Option<Vec<RunInfo>>,
    drift: Vec<DriftReport>,
}

async fn probe() -> Result<Probed> {
    let endpoint = Endpoint::from_env()?;
    let connection = endpoint.connect().await?;
    let failed = |status| Failure::failed(connection.explain(&status));
    let health = HealthClient::new(connection.channel()).check(HealthCheckRequest::default()).await;
    if health.map_err(failed)?.into_inner().status() != ServingStatus::Serving {
        return Err(Failure::failed(format!(
            "the daemon at {} is not serving",
            connection.address()
        )));
    }
    let runs = match connection.stacks().list_runs(ListRunsRequest {}).await {
        // A container's probe has none if the daemon has only an access file.
        Err(status) if status.code() == Code::Unauthenticated && endpoint.token.is_none() => {
            return Ok(Probed {
                address: connection.address().into(),
                runs: None,
                drift: Vec::new(),
            });
        }
        response => response.map_err(failed)?,
    };
    if runs.get_ref().access_file_invalid {
        Failure::failed(
            "the daemon's access file has a mistake, so its last valid rules still hold",
        )
        .hint("the daemon's log says where")
        .show(Severity::Warning);
    }
    let drift = match connection.stacks().list_drift(ListDriftRequest {}).await {
        Err(status) if status.code() == Code::Unimplemented => Vec::new(),
        response => response.map_err(failed)?.into_inner().reports,
    };
    Ok(Probed { address: connection.address().into(), runs: Some(runs.into_inner().runs), drift })
}
