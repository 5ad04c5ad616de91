//! `pulumi stack`.

use resmon_model::{ORGANIZATION, StackName};
use resmon_proto::v1::StackInfo;
use serde_json::json;

use super::args::{Listing, StackArgs, StackCommand};
use super::error::{Code, Error, Result};
use super::{backend, folder_backend, history, perform};
use crate::args::{self as native, Globals, SecretsProvider, StackImportArgs, TagCommand};
use crate::commands::{stack, tags};
use crate::context::{Choice, Context};
use crate::daemon::Daemon;
use crate::failure::Failure;
use crate::project::guard::Pulumi;
use crate::{files, terminal, text};

pub async fn run(
    globals: &Globals,
    StackArgs { command, overview }: StackArgs,
    in_full: bool,
) -> Result<()> {
    use native::StackCommand as Native;
    let command = match command {
        None => {
            existing(globals, None).await?;
            let args = native::StackArgs { command: None, overview };
            return perform(globals, native::Command::Stack(args)).await;
        }
        Some(StackCommand::Init { name, no_select, secrets_provider }) => {
            return init(globals, name.as_deref(), !no_select, secrets_provider).await;
        }
        Some(StackCommand::Select { name, create, secrets_provider }) => {
            if create && find(globals, &chosen(globals, name.as_deref()).await?).await?.is_err() {
                return init(globals, name.as_deref(), true, secrets_provider).await;
            }
            Native::Select { name, create: false }
        }
        Some(StackCommand::Unselect) => {
            let mut context = Context::new(globals, None).await?;
            context.workspace.selected = None;
            return Ok(context.workspace.save()?);
        }
        Some(StackCommand::Ls(listing)) => return list(globals, listing, in_full).await,
        Some(StackCommand::History(paging)) => return history::show(globals, paging).await,
        Some(StackCommand::Rm { name, force, yes, preserve_config }) => {
            let context = existing(globals, name.as_deref()).await?;
            stack::run(globals, Native::Rm { name, force, yes }).await?;
            folder_backend::forget(&context)?;
            return if preserve_config { Ok(()) } else { remove_config(&context) };
        }
        Some(StackCommand::Output { name, show_secrets, format }) => {
            Native::Output { name, show_secrets, format }
        }
        Some(StackCommand::Export(args)) => Native::Export(args),
        // A script that cuts resources from an export means to forget them. The history keeps them.
        Some(StackCommand::Import { file, .. }) => {
            Native::Import(StackImportArgs { file, create: false, force: true, workspace: None })
        }
        Some(StackCommand::Rename { name }) => {
            let old = existing(globals, None).await?;
            stack::run(globals, Native::Rename { name: name.clone() }).await?;
            folder_backend::forget(&old)?;
            return Ok(folder_backend::note(&Context::new(globals, Some(&name)).await?)?);
        }
        Some(StackCommand::Tag(command)) => Native::Tag(command),
        Some(StackCommand::ChangeSecretsProvider { provider }) => {
            Native::ChangeSecretsProvider { provider }
        }
    };
    existing(globals, command.stack()).await?;
    Ok(stack::run(globals, command).await?)
}

/// Pulumi has no stack that is chosen, or made, unasked.
pub async fn existing(globals: &Globals, name: Option<&str>) -> Result<Context> {
    let context = chosen(globals, name).await?;
    let written = name.or(globals.stack.as_deref()).unwrap_or(context.stack.stack());
    let found = find(globals, &context).await?;
    let info = found.map_err(|missing| Error::no_stack(written, missing.hints))?;
    folder_backend::check_is_its_own(&context, &info)?;
    let spelled = organization_in(Some(written), &context.stack);
    tags::organization(&context, spelled.as_ref(), info.tags.get(tags::ORGANIZATION).cloned())?;
    Ok(context)
}

/// The organization in a stack's name, unless that is the one which stands for none.
pub fn organization_in(name: Option<&str>, stack: &StackName) -> Option<String> {
    let organization = match name?.split('/').collect::<Vec<_>>()[..] {
        [first, _] if first != stack.project() => first,
        [first, _, _] => first,
        _ => return None,
    };
    (organization != ORGANIZATION).then(|| organization.into())
}

pub fn remove_config(context: &Context) -> Result<()> {
    if context.owns_stack() {
        files::remove(&context.project.config_file(&context.stack))?;
    }
    Ok(())
}

async fn chosen(globals: &Globals, name: Option<&str>) -> Result<Context> {
    let context = Context::new(globals, name).await?;
    if context.project.file.is_none() && !context.project.is_hcl() && !context.qualified {
        let message = format!(
            "no Pulumi.yaml project file found (searching upwards from {})",
            context.folder.display()
        );
        return Err(Error::new(Code::Failed, message));
    }
    if context.choice == Choice::Default {
        let message = "no stack selected; please use `pulumi stack select` or `pulumi stack init` to choose one";
        return Err(Error::new(Code::Failed, message));
    }
    Ok(context)
}

/// The inner error is resmon's own for a stack that does not exist.
async fn find(
    globals: &Globals,
    context: &Context,
) -> Result<std::result::Result<StackInfo, Failure>> {
    let stacks = Daemon::with(globals, async |daemon| context.stacks(daemon).await).await?;
    Ok(context.find(&stacks).cloned().ok_or_else(|| context.no_such_stack(&stacks)))
}

/// Unlike `resmon stack init`, this is no leave to build a second copy: scripts do it unasked.
async fn init(
    globals: &Globals,
    name: Option<&str>,
    select: bool,
    secrets: Option<String>,
) -> Result<()> {
    let mut context = chosen(globals, name).await?;
    if find(globals, &context).await?.is_ok() {
        return Err(Error::new(
            Code::Failed,
            format!("stack '{}' already exists", context.stack.in_full()),
        ));
    }
    if let Some(evidence) = Pulumi::from_env().manages(&context.project, &context.stack) {
        let way_out = format!(
            "to build a second copy of everything instead: `resmon stack init {}`",
            context.argument()
        );
        return Err(evidence.describe(&context.stack).hint(way_out).into());
    }
    backend::check_new_stack(globals, &context)?;
    folder_backend::check_is_new(&context)?;
    let secrets = secrets
        .filter(|it| !it.is_empty() && it != "default")
        .map(|it| it.parse::<SecretsProvider>());
    let secrets = secrets.transpose().map_err(Failure::invalid)?;
    let organization = organization_in(name.or(globals.stack.as_deref()), &context.stack);
    let make = async |daemon: &Daemon| {
        if let Some(provider) = &secrets {
            stack::prepare_secrets(globals, &context, daemon, provider).await?;
        }
        stack::init(globals, &mut context, daemon, select, false).await?;
        folder_backend::note(&context)?;
        // Later commands may leave the organization out, and the program must not then get another.
        let tags = [(tags::ORGANIZATION, organization), folder_backend::tag(&context)];
        for (name, value) in tags.into_iter().filter_map(|(name, it)| Some((name.into(), it?))) {
            tags::run(globals, &context, daemon, TagCommand::Set { name, value }).await?;
        }
        Ok(())
    };
    Ok(Daemon::with(globals, make).await?)
}

async fn list(
    globals: &Globals,
    Listing { all, project, tag, json }: Listing,
    in_full: bool,
) -> Result<()> {
    let context = Context::new(globals, None).await?;
    let project =
        project.unwrap_or_else(|| if all { String::new() } else { context.project.name.clone() });
    let has_tag = |info: &StackInfo| match tag.as_ref().map(|tag| (tag, tag.split_once('='))) {
        Some((_, Some((name, value)))) => info.tags.get(name).is_some_and(|it| it == value),
        Some((name, None)) => info.tags.contains_key(name),
        None => true,
    };
    let describe = async |daemon: &Daemon| {
        let mut rows = Vec::new();
        for info in daemon.stacks(&project, "").await?.into_iter().filter(has_tag) {
            let name = info.name.clone().unwrap_or_default();
            let stack = StackName::new(&name.project, &name.stack)?;
            let is_ours = name.project == context.project.name;
            let is_current = is_ours && context.workspace.selected.as_ref() == Some(&name.stack);
            let is_busy = daemon.can_reach_run(globals, &stack).await;
            rows.push((
                if is_ours && !in_full { name.stack } else { stack.in_full() },
                is_current,
                is_busy,
                info,
            ));
        }
        Ok(rows)
    };
    let rows = Daemon::with(globals, describe).await?;
    if json {
        let records = rows.iter().map(|(name, current, busy, info)| {
            json!({
                "name": name,
                "current": current,
                "updateInProgress": busy,
                "lastUpdate": history::time(info.updated_ms),
                "resourceCount": info.entries,
            })
        });
        return Ok(terminal::print_json(&Vec::from_iter(records))?);
    }
    let rows = rows.into_iter().map(|(name, current, _, info)| {
        [
            name + if current { "*" } else { "" },
            text::timestamp(info.updated_ms),
            info.entries.to_string(),
        ]
    });
    Ok(terminal::print(&text::table(
        ["NAME", "LAST UPDATE", "RESOURCE COUNT"],
        &Vec::from_iter(rows),
    ))?)
}
