//! `resmon state`.

use resmon_proto::v1::edit_state_request::{Edit, Forget, Protect, Rename, Taint, Unprotect};
use resmon_proto::v1::{
    EditStateRequest, ListPendingRequest, PendDeleteRequest, PendingEntry, UnpendRequest,
};
use serde_json::json;

use super::{inspect, moving};
use crate::args::{Family, Globals, Resource, StateArgs, StateCommand};
use crate::attribution;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::display::json::word;
use crate::display::terraform::with_addresses;
use crate::display::words;
use crate::failure::{Exit, Result};
use crate::run::Request;
use crate::slips::Ownership;
use crate::terminal::{self, Stream};
use crate::text::{self, Line};

pub async fn run(globals: &Globals, StateArgs { command, yes }: StateArgs) -> Result<Exit> {
    let (resource, edit) = match command {
        StateCommand::Adopt { resource, id, run } => {
            return crate::run::run(globals, Request::adopt(resource, id, run)).await;
        }
        StateCommand::List { pattern, format } => {
            return inspect::list(globals, pattern, format.json).await.map(|()| Exit::Success);
        }
        StateCommand::Show { resource, show_secrets, format } => {
            let shown = inspect::show(globals, &resource, show_secrets, format.json);
            return shown.await.map(|()| Exit::Success);
        }
        StateCommand::Move { resources, dest } => {
            return moving::move_resources(globals, resources, &dest, yes)
                .await
                .map(|()| Exit::Success);
        }
        StateCommand::PendDelete(family) => return pend_delete(globals, family).await,
        StateCommand::Unpend(family) => return unpend(globals, family).await,
        StateCommand::Pending(format) => return pending(globals, format.json).await,
        StateCommand::Delete { family: Family { resource, with_dependents }, force, replaced } => {
            (resource, Edit::Forget(Forget { with_dependents, force, replaced_only: replaced }))
        }
        StateCommand::Protect { resource, all } => {
            (resource.unwrap_or_default(), Edit::Protect(Protect { all }))
        }
        StateCommand::Unprotect { resource, all } => {
            (resource.unwrap_or_default(), Edit::Unprotect(Unprotect { all }))
        }
        StateCommand::Rename { resource, name } => (resource, Edit::Rename(Rename { name })),
        StateCommand::Taint(Resource { resource }) => {
            (resource, Edit::Taint(Taint { undo: false }))
        }
        StateCommand::Untaint(Resource { resource }) => {
            (resource, Edit::Taint(Taint { undo: true }))
        }
    };
    let context = Context::new(globals, None).await?;
    let (question, result) = wording(&resource, &edit);
    if !yes {
        context.confirm(&format!("In {}: {question}?", context.stack))?;
    }
    let attribution = attribution::gather(globals, &context).await;
    let request =
        EditStateRequest { stack: context.wire_name(), resource, edit: Some(edit), attribution };
    let response = Daemon::with(globals, async |daemon| {
        Ownership::check_namesake(&context, daemon).await?;
        Ok(daemon.connection.stacks().edit_state(request).await?)
    });
    report(result, &response.await?.into_inner().urns)
}

/// What to ask before an edit, and what to say after it.
fn wording(resource: &str, edit: &Edit) -> (String, &'static str) {
    match edit {
        Edit::Forget(Forget { replaced_only: true, .. }) => {
            (format!("forget what {resource} has replaced"), "Forgotten, but not deleted:")
        }
        Edit::Forget(Forget { with_dependents, .. }) => {
            let others = if *with_dependents { " and what depends on it" } else { "" };
            (format!("forget {resource}{others}"), "Forgotten, but not deleted:")
        }
        Edit::Protect(Protect { all }) => {
            let which = if *all { "every resource" } else { resource };
            (
                format!("protect {which}"),
                "Protected, until an `up` declares them without `protect`:",
            )
        }
        Edit::Unprotect(Unprotect { all }) => {
            let which = if *all { "every resource" } else { resource };
            (format!("unprotect {which}"), "No longer protected:")
        }
        Edit::Rename(Rename { name }) => (format!("rename {resource} to {name}"), "Renamed:"),
        Edit::Taint(Taint { undo: false }) => {
            (format!("taint {resource}"), "The next `up` replaces:")
        }
        Edit::Taint(Taint { undo: true }) => (format!("untaint {resource}"), "No longer tainted:"),
    }
}

async fn pend_delete(
    globals: &Globals,
    Family { resource, with_dependents }: Family,
) -> Result<Exit> {
    let context = Context::new(globals, None).await?;
    let attribution = attribution::gather(globals, &context).await;
    let request =
        PendDeleteRequest { stack: context.wire_name(), resource, with_dependents, attribution };
    let response = Daemon::with(globals, async |daemon| {
        Ownership::check_namesake(&context, daemon).await?;
        Ok(daemon.connection.stacks().pend_delete(request).await?)
    });
    report("The next `up` deletes, before any create:", &response.await?.into_inner().urns)
}

async fn unpend(globals: &Globals, Family { resource, with_dependents }: Family) -> Result<Exit> {
    let context = Context::new(globals, None).await?;
    let attribution = attribution::gather(globals, &context).await;
    let request =
        UnpendRequest { stack: context.wire_name(), resource, with_dependents, attribution };
    let response = Daemon::with(globals, async |daemon| {
        Ownership::check_namesake(&context, daemon).await?;
        Ok(daemon.connection.stacks().unpend(request).await?)
    });
    report("No longer marked for deletion:", &response.await?.into_inner().urns)
}

fn report(title: &str, urns: &[String]) -> Result<Exit> {
    let title = Line::plain(if urns.is_empty() { "There was nothing to change." } else { title });
    let urns = urns.iter().map(|urn| Line::indented(2).then(with_addresses(urn)));
    Stream::Out.say(&[title].into_iter().chain(urns).collect::<Vec<_>>());
    Ok(Exit::Success)
}

async fn pending(globals: &Globals, json: bool) -> Result<Exit> {
    let request = ListPendingRequest { stack: Context::new(globals, None).await?.wire_name() };
    let response = Daemon::with(globals, async |daemon| {
        Ok(daemon.connection.stacks().list_pending(request).await?)
    });
    let entries = response.await?.into_inner().entries;
    if json {
        let record = |entry: &PendingEntry| {
            let reason = word(entry.reason().as_str_name(), "PENDING_REASON_");
            json!({"urn": entry.urn, "id": entry.id, "reason": reason})
        };
        terminal::print_json(&entries.iter().map(record).collect::<Vec<_>>())?;
    } else if entries.is_empty() {
        terminal::note("Nothing is pending.");
    } else {
        let row = |entry: &PendingEntry| {
            [
                words::pending(entry.reason()).into(),
                entry.id.clone(),
                with_addresses(&entry.urn).into(),
            ]
        };
        let rows: Vec<_> = entries.iter().map(row).collect();
        terminal::print(&text::table(["PENDING", "ID", "RESOURCE"], &rows))?;
    }
    Ok(Exit::Success)
}
