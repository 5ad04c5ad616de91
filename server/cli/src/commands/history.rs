//! `resmon stack history`, `restore` and `retention`.

use resmon_model::Urn;
use resmon_proto::v1::{
    ListHistoryRequest, RestoreStackRequest, RestoreStackResponse, RunInfo, SetRetentionRequest,
};
use serde_json::{Value, json};

use crate::args::{Globals, RestoreArgs};
use crate::context::Context;
use crate::daemon::Daemon;
use crate::display::json;
use crate::display::terraform::with_addresses;
use crate::display::words::{self, Tense};
use crate::failure::Result;
use crate::slips::Whereabouts;
use crate::terminal::{self, Stream};
use crate::text::{self, Line};
use crate::{attribution, compat};

const SHORT_COMMIT: usize = 7;
const NAMES_OF_AN_EDIT: usize = 3;
const URNS_OF_A_RESTORE: usize = 50;

pub async fn fetch(context: &Context, daemon: &Daemon, limit: u32) -> Result<Vec<RunInfo>> {
    let request = ListHistoryRequest { stack: context.wire_name(), limit };
    Ok(daemon.connection.stacks().list_history(request).await?.into_inner().runs)
}

/// As opposed to a run of the engine.
pub fn is_edit(run: &RunInfo) -> bool {
    run.operation.contains(' ')
}

pub fn print(runs: &[RunInfo], json: bool) -> Result<()> {
    if json {
        return terminal::print_json(&runs.iter().map(record).collect::<Vec<_>>());
    }
    let row = |run: &RunInfo| {
        let took = run.summary.as_ref().map(|_| text::between(run.started_ms, run.ended_ms));
        let by = run.attribution.clone().unwrap_or_default();
        // The daemon has checked a caller's name, and not the rest.
        let who = match run.caller.as_str() {
            "" | "owner" | "token" => [by.user, by.host].join("@").trim_matches('@').into(),
            name => name.into(),
        };
        let commit = by.commit.chars().take(SHORT_COMMIT).chain(by.dirty.then_some('+')).collect();
        [
            run.id.clone(),
            text::timestamp(run.started_ms),
            run.operation.clone(),
            outcome(run).unwrap_or_else(|| "unfinished".into()),
            took.map(text::duration).unwrap_or_default(),
            changes(run),
            who,
            commit,
            by.message.lines().next().unwrap_or_default().into(),
        ]
    };
    let header =
        ["RUN", "STARTED", "OPERATION", "RESULT", "TOOK", "CHANGES", "BY", "COMMIT", "MESSAGE"];
    terminal::print(&text::table(header, &runs.iter().map(row).collect::<Vec<_>>()))
}

fn changes(run: &RunInfo) -> String {
    let mut text = String::new();
    if is_edit(run) {
        let name = |urn: &String| Urn::parse(urn).map_or(urn.clone(), |urn| urn.name().into());
        let mut parts = Vec::from_iter(run.urns.iter().take(NAMES_OF_AN_EDIT).map(name));
        parts.extend((run.urns.len() > NAMES_OF_AN_EDIT).then(|| "…".into()));
        text = [&run.detail, ": ", &parts.join(", ")].concat().trim_matches([':', ' ']).into();
    } else if let Some(summary) = &run.summary {
        let tense = if run.operation == "preview" { Tense::Planned } else { Tense::Done };
        words::counts(&summary.counts.unwrap_or_default(), tense).render(false, &mut text);
    }
    text
}

fn outcome(run: &RunInfo) -> Option<String> {
    Some(json::word(run.summary.as_ref()?.outcome().as_str_name(), "OUTCOME_"))
}

pub fn record(run: &RunInfo) -> Value {
    let (name, by) =
        (run.stack.clone().unwrap_or_default(), run.attribution.clone().unwrap_or_default());
    let filled = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    // Scripts read the counts of whatever has ended, so an edit has them too.
    let counts = run.summary.as_ref().map(|it| json::counts(&it.counts.unwrap_or_default()));
    json!({
        "id": run.id, "project": name.project, "stack": name.stack, "operation": run.operation,
        "started_ms": run.started_ms, "ended_ms": Some(run.ended_ms).filter(|time| *time > 0),
        "outcome": outcome(run), "counts": counts,
        "user": filled(&by.user), "host": filled(&by.host), "caller": filled(&run.caller),
        "commit": filled(&by.commit), "dirty": by.dirty, "message": filled(&by.message),
        "urns": run.urns, "detail": filled(&run.detail),
    })
}

pub async fn restore(
    globals: &Globals,
    context: &Context,
    daemon: &Daemon,
    RestoreArgs { run, force, yes }: RestoreArgs,
) -> Result<()> {
    let (stack, mut stacks) = (&context.stack, daemon.connection.stacks());
    let request = RestoreStackRequest {
        stack: context.wire_name(),
        run_id: run.clone(),
        force,
        preview: false,
        attribution: attribution::gather(globals, context).await,
    };
    let asks = context.interactive && !yes;
    if asks {
        let preview = RestoreStackRequest { preview: true, ..request.clone() };
        Stream::Out.say(&describe(&stacks.restore_stack(preview).await?.into_inner()));
        context.confirm(&format!("Put back the state of {stack} as {run} left it?"))?;
    }
    let done = stacks.restore_stack(request).await?.into_inner();
    if !asks {
        Stream::Out.say(&describe(&done));
    }
    let store = compat::store_name(&daemon.connection).await?;
    Whereabouts::new(context, &globals.storage, &store).settle(daemon).await;
    terminal::note(format!("The state of {stack} is as {run} left it. No object was changed."));
    terminal::note(globals.hints.complete("To compare it with the real objects: `resmon refresh`"));
    Ok(())
}

fn describe(restored: &RestoreStackResponse) -> Vec<Line> {
    let mut lines = Vec::new();
    for (title, urns) in [
        ("Back in the state, whether or not they still exist:", &restored.returning),
        ("With their earlier values or options:", &restored.changed),
        ("Forgotten, but not deleted:", &restored.forgotten),
        ("Not marked for deletion again, since a marker fires once:", &restored.unmarked),
    ] {
        lines.extend((!urns.is_empty()).then(|| Line::plain(title)));
        let shown = urns.iter().take(URNS_OF_A_RESTORE);
        lines.extend(shown.map(|urn| Line::indented(2).then(with_addresses(urn))));
        let more = urns.len().checked_sub(URNS_OF_A_RESTORE).filter(|more| *more > 0);
        lines.extend(more.map(|more| Line::indented(2).then(format!("and {more} more"))));
    }
    lines
}

/// With no `count`, prints it.
pub async fn retention(
    globals: &Globals,
    context: &Context,
    daemon: &Daemon,
    count: Option<u32>,
    yes: bool,
) -> Result<()> {
    compat::require_current(&daemon.connection, "`stack retention`").await?;
    let stacks = context.stacks(daemon).await?;
    let now = context.find(&stacks).ok_or_else(|| context.no_such_stack(&stacks))?.kept_runs;
    let Some(kept_runs) = count else { return terminal::print_value(&now.to_string()) };
    let (stack, runs) = (&context.stack, text::counted(kept_runs as usize, "run"));
    if kept_runs < now && !yes {
        context.confirm(&format!("Remove all but the last {runs} from the history of {stack}?"))?;
    }
    let attribution = attribution::gather(globals, context).await;
    let request = SetRetentionRequest { stack: context.wire_name(), kept_runs, attribution };
    daemon.connection.stacks().set_retention(request).await?;
    terminal::note(format!("The history of {stack} keeps the last {runs}."));
    Ok(())
}
