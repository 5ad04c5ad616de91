//! `resmon stack`.

use resmon_proto::v1::{
    CheckStackRequest, CreateStackRequest, RemoveStackRequest, Severity, StackInfo,
};
use serde_json::json;

use super::{config, history, moving, output, picture, tags, transfer};
use crate::args::{Globals, SecretsProvider, StackCommand};
use crate::context::{Context, DEFAULT_STACK};
use crate::daemon::Daemon;
use crate::failure::{Failure, Result};
use crate::project::guard::Pulumi;
use crate::slips::{Ownership, Whereabouts};
use crate::{compat, hcl, terminal, text};

pub async fn run(globals: &Globals, command: StackCommand) -> Result<()> {
    use StackCommand::*;

    let mut context = Context::new(globals, command.stack()).await?;
    Daemon::with(globals, async |daemon| {
        let context = &mut context;
        if matches!(
            command,
            Select { .. }
                | Output { .. }
                | Export { .. }
                | Import { .. }
                | Restore(_)
                | Retention { .. }
        ) {
            Ownership::check_namesake(context, daemon).await?;
        }
        match command {
            Init { no_select, secrets_provider, .. } => {
                if let Some(provider) = secrets_provider {
                    prepare_secrets(globals, context, daemon, &provider).await?;
                }
                init(globals, context, daemon, !no_select, true).await
            }
            Tag(command) => tags::run(globals, context, daemon, command).await,
            Select { create, .. } => select(globals, context, daemon, create).await,
            Ls { all, format } => list(context, daemon, all, format.json).await,
            Output { name, show_secrets, format } => {
                output::print(context, daemon, name, show_secrets, format.json).await
            }
            Export(args) => transfer::export(context, daemon, args).await,
            Import(args) => transfer::import(globals, context, daemon, args).await,
            Rm { force, yes, .. } => remove(globals, context, daemon, force, yes).await,
            Rename { name } => moving::rename(globals, context, daemon, &name).await,
            Restore(args) => history::restore(globals, context, daemon, args).await,
            Retention { count, yes } => {
                history::retention(globals, context, daemon, count, yes).await
            }
            ChangeSecretsProvider { provider } => {
                config::change_provider(globals, context, &provider).await
            }
            History { limit, format } => {
                history::print(&history::fetch(context, daemon, limit).await?, format.json)
            }
            Check => check(context, daemon).await,
            Graph { format } => picture::graph(context, daemon, format).await,
            Report { run, file } => picture::report(context, daemon, run, file).await,
        }
    })
    .await
}

/// For after a `destroy`. It fails if any resource is left.
pub async fn remove_empty(globals: &Globals) -> Result<()> {
    run(globals, StackCommand::Rm { name: None, force: false, yes: true }).await
}

/// Ahead of the stack, so that a key which cannot be reached leaves nothing behind.
pub async fn prepare_secrets(
    globals: &Globals,
    context: &Context,
    daemon: &Daemon,
    provider: &SecretsProvider,
) -> Result<()> {
    let exists = context.find(&context.stacks(daemon).await?).is_some();
    if exists || context.config(None)?.is_under(provider)? {
        return Ok(());
    }
    config::change_provider(globals, context, provider).await
}

/// `asked` tells `stack init`, which is leave to build a second copy, from a script's `--create`.
pub async fn init(
    globals: &Globals,
    context: &mut Context,
    daemon: &Daemon,
    select: bool,
    asked: bool,
) -> Result<()> {
    let evidence = Pulumi::from_env().manages(&context.project, &context.stack);
    let stacks = context.stacks(daemon).await?;
    let (exists, blank) = (context.find(&stacks).is_some(), context.is_blank(&stacks));
    let store = compat::store_name(&daemon.connection).await?;
    let mut whereabouts = Whereabouts::new(context, &globals.storage, &store);
    let copy = whereabouts.look(daemon, exists).await?;
    // A backend may not show without the variables of a run, so any configuration may be guarded.
    let is_hcl = context.project.is_hcl() && context.owns_stack() && blank;
    // An empty stack that a guard refuses must not also be one that `init` refuses.
    let is_guarded = copy.is_some() || (evidence.is_some() && blank) || is_hcl;
    if !exists || !is_guarded {
        let request = CreateStackRequest { stack: context.wire_name() };
        daemon.connection.stacks().create_stack(request).await?;
    }
    terminal::note(format!("Made the stack {}.", context.stack));
    let warn = |warning| globals.hints.complete_failure(warning).show(Severity::Warning);
    if let Some(copy) = copy {
        warn(copy.description);
        if asked {
            whereabouts.waive();
        }
    }
    if let Some(evidence) = evidence {
        warn(evidence.describe(&context.stack));
        if context.owns_stack() {
            context.workspace.started_afresh.insert(context.stack.stack().into());
        }
    }
    if is_hcl {
        if let Some(evidence) = hcl::Evidence::seek(context).await {
            warn(evidence.describe(context));
        }
        if asked {
            context.workspace.started_afresh.insert(context.stack.stack().into());
        }
    }
    if context.owns_stack() {
        Ownership::new(context, &store, blank, false).claim(context)?;
    }
    if select && context.owns_stack() {
        context.workspace.selected = Some(context.stack.stack().into());
    }
    context.workspace.save()
}

async fn select(
    globals: &Globals,
    context: &mut Context,
    daemon: &Daemon,
    create: bool,
) -> Result<()> {
    if !context.owns_stack() {
        let (stack, project) = (&context.stack, &context.project.name);
        return Err(Failure::invalid(format!("{stack} is not a stack of `{project}`")));
    }
    let stacks = context.stacks(daemon).await?;
    match context.find(&stacks) {
        None if create => return init(globals, context, daemon, true, false).await,
        None if context.stack.stack() != DEFAULT_STACK => {
            return Err(context.no_such_stack(&stacks));
        }
        _ => context.workspace.selected = Some(context.stack.stack().into()),
    }
    if context.project.file.is_none() {
        let store = compat::store_name(&daemon.connection).await?;
        Ownership::new(context, &store, context.is_blank(&stacks), false).claim(context)?;
    }
    context.workspace.save()?;
    terminal::note(format!("Selected the stack {}.", context.stack));
    Ok(())
}

async fn list(context: &Context, daemon: &Daemon, all: bool, json: bool) -> Result<()> {
    let all = all || (context.project.file.is_none() && !context.workspace.is_known());
    let stacks = daemon.stacks(if all { "" } else { context.stack.project() }, "").await?;
    let current = |info: &StackInfo| info.name == context.wire_name();
    if json {
        let record = |info: &StackInfo| {
            let readable = info.problem.is_empty();
            let name = info.name.clone().unwrap_or_default();
            json!({
                "project": name.project, "name": name.stack, "current": current(info),
                "resources": readable.then_some(info.entries),
                "updated_ms": readable.then_some(info.updated_ms),
                "problem": (!readable).then_some(&info.problem),
            })
        };
        return terminal::print_json(&stacks.iter().map(record).collect::<Vec<_>>());
    }
    let row = |info: &StackInfo| {
        let name = info.name.clone().unwrap_or_default();
        let stack = name.stack + if current(info) { "*" } else { "" };
        if !info.problem.is_empty() {
            return [name.project, stack, "unreadable".into(), String::new()];
        }
        [name.project, stack, text::number(info.entries), text::timestamp(info.updated_ms)]
    };
    let rows: Vec<_> = stacks.iter().map(row).collect();
    terminal::print(&text::table(["PROJECT", "STACK", "RESOURCES", "UPDATED"], &rows))?;
    for info in stacks.iter().filter(|info| !info.problem.is_empty()) {
        Failure::failed(&info.problem).show(Severity::Warning);
    }
    Ok(())
}

async fn remove(
    globals: &Globals,
    context: &mut Context,
    daemon: &Daemon,
    force: bool,
    yes: bool,
) -> Result<()> {
    let store = compat::store_name(&daemon.connection).await?;
    let blank = context.is_blank(&context.stacks(daemon).await?);
    Ownership::new(context, &store, blank, false).check_destroy(context)?;
    if !yes && !context.interactive {
        return Err(Failure::cannot_ask().hint("add --yes to go ahead"));
    }
    if !yes {
        context.confirm(&format!("Remove {} and its history for good?", context.stack))?;
    }
    let request = RemoveStackRequest { stack: context.wire_name(), force };
    daemon.connection.stacks().remove_stack(request).await?;
    Whereabouts::new(context, &globals.storage, &store).settle(daemon).await;
    terminal::note(format!("Removed the stack {}.", context.stack));
    if !context.owns_stack() || !context.workspace.is_known() {
        return Ok(());
    }
    context.workspace.selected.take_if(|selected| selected == context.stack.stack());
    context.workspace.started_afresh.remove(context.stack.stack());
    context.workspace.save()
}

async fn check(context: &Context, daemon: &Daemon) -> Result<()> {
    let request = CheckStackRequest { stack: context.wire_name() };
    let problems = daemon.connection.stacks().check_stack(request).await?.into_inner().problems;
    if !problems.is_empty() {
        let (stack, count) = (&context.stack, text::counted(problems.len(), "problem"));
        return Err(Failure::failed(format!("{stack} has {count}:\n{}", problems.join("\n"))));
    }
    terminal::note(format!("The state of {} is sound.", context.stack));
    Ok(())
}
