//! `resmon stack graph` and `report`.

use std::path::PathBuf;

use resmon_proto::v1::{RunInfo, WatchRequest};

use super::history;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::failure::{Failure, Result};
use crate::files::{self, Readers};
use crate::picture::graph::{self, Language};
use crate::picture::report;
use crate::{entries, terminal};

/// How far back a run is looked for: first among the latest, since each record is fetched whole.
const RUNS_SEARCHED: [u32; 2] = [20, u32::MAX];

pub async fn graph(context: &Context, daemon: &Daemon, language: Language) -> Result<()> {
    let entries = entries::fetch(daemon, entries::request(context, "")).await?;
    terminal::print_bytes(graph::draw(&entries, language).as_bytes())
}

pub async fn report(
    context: &Context,
    daemon: &Daemon,
    id: Option<String>,
    file: Option<PathBuf>,
) -> Result<()> {
    let mut stacks = daemon.connection.stacks();
    let wanted = |run: &RunInfo| match &id {
        Some(id) => run.id == *id,
        None => run.operation != "preview" && !history::is_edit(run) && run.summary.is_some(),
    };
    let mut found = None;
    for limit in RUNS_SEARCHED {
        if found.is_none() {
            found = history::fetch(context, daemon, limit).await?.into_iter().find(&wanted);
        }
    }
    let run = found.ok_or_else(|| {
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
