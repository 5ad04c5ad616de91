//! `resmon state move` and `stack rename`.

use std::fs;
use std::path::PathBuf;

use resmon_proto::v1::{MoveResourcesRequest, RenameStackRequest, Severity};

use crate::args::Globals;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::display::terraform::with_addresses;
use crate::failure::{Failure, Result};
use crate::slips::{Ownership, Whereabouts};
use crate::terminal::{self, Stream};
use crate::text::Line;
use crate::{attribution, compat};

pub async fn move_resources(
    globals: &Globals,
    resources: Vec<String>,
    destination: &str,
    yes: bool,
) -> Result<()> {
    let source = Context::new(globals, None).await?;
    let target = Context::new(globals, Some(destination)).await?;
    let (from, to) = (&source.stack, &target.stack);
    if !yes {
        source.confirm(&format!("Move {} from {from} to {to}?", resources.join(", ")))?;
    }
    let request = MoveResourcesRequest {
        stack: source.wire_name(),
        destination: target.wire_name(),
        resources,
        attribution: attribution::gather(globals, &source).await,
    };
    let moved = Daemon::with(globals, async |daemon| {
        Ownership::check_namesake(&source, daemon).await?;
        Ownership::check_namesake(&target, daemon).await?;
        let blank = target.is_blank(&target.stacks(daemon).await?);
        let moved = daemon.connection.stacks().move_resources(request).await?.into_inner();
        if blank && target.owns_stack() {
            let store = compat::store_name(&daemon.connection).await?;
            Ownership::new(&target, &store, true, false).claim(&target)?;
        }
        Ok(moved)
    });
    let moved = moved.await?;
    let title = if moved.urns.is_empty() {
        format!("Finished the move to {to}.")
    } else {
        format!("Moved to {to}:")
    };
    let urns = moved.urns.iter().map(|urn| Line::indented(2).then(with_addresses(urn)));
    Stream::Out.say(&Vec::from_iter([Line::plain(title)].into_iter().chain(urns)));
    moved.warnings.into_iter().for_each(|text| Failure::failed(text).show(Severity::Warning));
    terminal::note(format!(
        "No object was changed. Now move the declarations too: until then, `up` would create these \
         again in {from}, and fails in {to}."
    ));
    Ok(())
}

pub async fn rename(
    globals: &Globals,
    old: &mut Context,
    daemon: &Daemon,
    name: &str,
) -> Result<()> {
    let new = Context::new(globals, Some(name)).await?;
    let store = compat::store_name(&daemon.connection).await?;
    let blank = old.is_blank(&old.stacks(daemon).await?);
    Ownership::new(old, &store, blank, false).check_destroy(old)?;
    let request = RenameStackRequest {
        stack: old.wire_name(),
        new_name: new.wire_name(),
        attribution: attribution::gather(globals, old).await,
    };
    // First, since a stack with no config may have a program that declares nothing.
    let config = if old.owns_stack() { copy_config(old, &new)? } else { None };
    if let Err(status) = daemon.connection.stacks().rename_stack(request).await {
        // The rename may have gone through, with only its answer lost.
        if let Some(ConfigCopy { to, is_new: true, .. }) = config
            && (exists(old, daemon).await == Some(true)
                || exists(&new, daemon).await == Some(false))
        {
            _ = fs::remove_file(to);
        }
        return Err(status.into());
    }
    terminal::note(format!("Renamed {} to {}. No object was changed.", old.stack, new.stack));
    terminal::note("Preview before the next `up`: a program may build names from the stack's.");

    Whereabouts::new(old, &globals.storage, &store).settle(daemon).await;
    let (from, to) = (old.stack.stack().to_owned(), new.stack.stack().to_owned());
    if !old.owns_stack() {
        if from != to {
            let text = format!(
                "if the project has resmon.{from}.yaml or Pulumi.{from}.yaml, rename that too: a program with no config may declare nothing"
            );
            Failure::failed(text).show(Severity::Warning);
        }
        return Ok(());
    }
    if let Some(ConfigCopy { from, to, .. }) = config {
        fs::rename(&from, &to).map_err(|error| Failure::unwritable(&to, error))?;
        terminal::note(format!("Renamed {} to {}.", from.display(), to.display()));
    }
    if old.workspace.started_afresh.remove(&from) {
        old.workspace.started_afresh.insert(to.clone());
    }
    // Otherwise the next `up` would build everything again, in a new `dev`.
    if old.workspace.selected.as_deref().unwrap_or(crate::context::DEFAULT_STACK) == from {
        old.workspace.selected = Some(to);
    }
    if new.owns_stack() {
        Ownership::new(&new, &store, true, false).claim(&new)?;
        Whereabouts::new(&new, &globals.storage, &store).settle(daemon).await;
    } else {
        let project = new.stack.project();
        terminal::note(format!(
            "Now set `name: {project}` in the project file, and in config keys."
        ));
    }
    old.workspace.save()
}

async fn exists(context: &Context, daemon: &Daemon) -> Option<bool> {
    Some(context.find(&context.stacks(daemon).await.ok()?).is_some())
}

struct ConfigCopy {
    from: PathBuf,
    to: PathBuf,
    is_new: bool,
}

fn copy_config(old: &Context, new: &Context) -> Result<Option<ConfigCopy>> {
    let [from, to] = [old, new].map(|context| context.project.config_file(&context.stack));
    if from == to || !from.exists() {
        return Ok(None);
    }
    let is_new = !to.exists();
    if is_new {
        fs::copy(&from, &to).map_err(|error| Failure::unwritable(&to, error))?;
    } else if fs::read(&from).ok() != fs::read(&to).ok() {
        let (from, to) = (from.display(), to.display());
        return Err(Failure::invalid(format!(
            "{to} already exists, and would take the place of the stack's config, {from}"
        ))
        .hint("remove that file, or choose another name"));
    }
    Ok(Some(ConfigCopy { from, to, is_new }))
}
