//! `resmon stack graph` and `report`.

use std::path::PathBuf;

use resmon_proto::v1::{EntryInfo, ListEntriesRequest, ListHistoryRequest, RunInfo, WatchRequest};

use crate::context::Context;
use crate::daemon::Daemon;
use crate::failure::{Failure, Result};
use crate::files::{self, Readers};
use crate::picture::graph::{self, Language};
use crate::picture::report;
use crate::terminal;

/// How far back in the history a run is looked for.
const RUNS_SEARCHED: u32 = 1000;

pub async fn graph(context: &Context, daemon: &Daemon, language: Language) -> Result<()> {
    terminal::print_bytes(graph::draw(&entries(context, daemon).await?, language).as_bytes())
}

pub async fn report(
    context: &Context,
    daemon: &Daemon,
    id: Option<String>,
    file: Option<PathBuf>,
) -> Result<()> {
    let mut stacks = daemon.connection.stacks();
    let request = ListHistoryRequest { stack: context.wire_name(), limit: RUNS_SEARCHED };
    let runs = stacks.list_history(request).await?.into_inner().runs;
    let wanted = |run: &RunInfo| match &id {
        Some(id) => run.id == *id,
        None => run.operation != "preview" && run.summary.is_some(),
    };
    let run = runs.into_iter().find(wanted).ok_or_else(|| {
        let which = id.map_or("finished run".into(), |id| format!("run `{id}`"));
        Failure::failed(format!("{} has no {which}", context.stack))
            .hint("`resmon stack history` lists its runs")
    })?;
    let request = WatchRequest { stack: context.wire_name(), run_id: run.id.clone() };
    let (mut stream, mut events) = (stacks.watch(request).await?.into_inner(), Vec::new());
    while let Some(response) = stream.message().await? {
        events.extend(response.events);
    }
    let page = report::page(&run, &events);
    match file {
        Some(file) => files::write(&file, page.as_bytes(), Readers::Anyone),
        None => terminal::print_bytes(page.as_bytes()),
    }
}

async fn entries(context: &Context, daemon: &Daemon) -> Result<Vec<EntryInfo>> {
    let request = ListEntriesRequest { stack: context.wire_name() };
    let mut stream = daemon.connection.stacks().list_entries(request).await?.into_inner();
    let mut entries = Vec::new();
    while let Some(response) = stream.message().await? {
        entries.extend(response.entries);
    }
    Ok(entries)
}
