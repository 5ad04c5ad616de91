//! The commands that start or stop a run.

use resmon_proto::v1::edit_state_request::{Edit, Forget};
use resmon_proto::v1::open::Operation;
use resmon_proto::v1::{CancelRequest, EditStateRequest, ListPendingRequest, Mode, PendingReason};
use tokio::sync::mpsc;

use super::args::{Run, Script};
use super::error::{Code, Error, Result};
use super::event_log::EventLog;
use super::events::Translator;
use super::{config, folder_backend, stacks};
use crate::args::{Consent, DestroyArgs, Globals, ImportArgs, PreviewArgs, UpArgs, WholeStackArgs};
use crate::commands::{self, monitor};
use crate::config::Secrecy;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::display::{Format, Tap};
use crate::failure::{Cause, Exit, Failure};
use crate::run::{Declarations, Request};
use crate::terminal::{self, Stream};
use crate::text::Line;
use crate::{attribution, entries};

pub async fn up(globals: &Globals, Run { mut args, script }: Run<UpArgs>) -> Result<()> {
    imply_yes(&mut args.consent);
    run(globals, Request::up(args), script).await.map(drop)
}

pub async fn preview(globals: &Globals, Run { args, script }: Run<PreviewArgs>) -> Result<()> {
    run(globals, Request::preview(args), script).await.map(drop)
}

pub async fn destroy(globals: &Globals, Run { mut args, script }: Run<DestroyArgs>) -> Result<()> {
    imply_yes(&mut args.args.consent);
    let removes = args.remove;
    let context = run(globals, Request::destroy(args), script).await?;
    if removes {
        commands::stack::remove_empty(globals).await?;
        folder_backend::forget(&context)?;
        stacks::remove_config(&context)?;
    }
    Ok(())
}

pub async fn refresh(
    globals: &Globals,
    Run { mut args, script }: Run<WholeStackArgs>,
    clears: bool,
) -> Result<()> {
    imply_yes(&mut args.consent);
    let request = Request::refresh(args);
    let clears = clears && request.mode != Mode::Preview;
    let context = run(globals, request, script).await?;
    if clears {
        Daemon::with(globals, async |daemon| clear_creates(globals, &context, daemon).await)
            .await?;
    }
    Ok(())
}

pub async fn import(
    globals: &Globals,
    Run { mut args, script }: Run<ImportArgs>,
    generates: bool,
) -> Result<()> {
    imply_yes(&mut args.consent);
    // Pulumi takes `NAME=URN`, where the name is for the generated code.
    for named in [&mut args.parent, &mut args.provider].into_iter().flatten() {
        named.drain(..named.find("=urn:").map_or(0, |at| at + 1));
    }
    let mut request = Request::import(args)?;
    if !generates {
        request.declarations = Declarations::Skipped;
    }
    run(globals, request, script).await.map(drop)
}

pub async fn cancel(globals: &Globals, name: Option<&str>) -> Result<()> {
    let context = stacks::existing(globals, name).await?;
    let request = CancelRequest { stack: context.wire_name(), interrupt_providers: false };
    let cancel = async |host: &resmon_sdk::Connection| match host.stacks().cancel(request).await {
        Err(status) if status.code() == tonic::Code::NotFound => Ok(status.message().to_owned()),
        result => Ok(result.map(|_| format!("The run on {} is stopping.", context.stack))?),
    };
    Ok(terminal::print_value(&monitor::with_host(globals, &context, cancel).await?)?)
}

fn imply_yes(consent: &mut Consent) {
    let skips =
        crate::variable("PULUMI_SKIP_CONFIRMATIONS").is_some_and(|it| it == "true" || it == "1");
    consent.yes |= consent.skip_preview || skips;
}

async fn run(globals: &Globals, mut request: Request, script: Script) -> Result<Context> {
    let is_json = request.args.view.json;
    if request.is_for_all || !matches!(request.format, Format::Text | Format::Json) {
        return Err(Failure::invalid("--all and --format work only under the name `resmon`").into());
    }
    let context = stacks::existing(globals, None).await?;
    if request.mode == Mode::PreviewThenAsk && (is_json || !context.interactive) {
        let message = "--yes or --skip-preview or --preview-only must be passed in to proceed when running in non-interactive mode";
        return Err(Error::new(Code::Usage, message));
    }
    let log = EventLog::open(script.event_log.as_deref(), is_json && request.mode != Mode::Preview)
        .await?;
    save_config(globals, &context, &mut request, script.config_path).await?;

    let (sender, heard) = mpsc::unbounded_channel();
    // The SDKs look for a program's errors on standard output, and for the stack's on the other.
    request.tap = Some(Tap { sender, text: (!is_json).then_some(Stream::Out) });
    request.options.report_records = is_json || script.event_log.is_some();
    // All of it is in the stack's file, where anyone can read what is no secret.
    request.options.record_config = true;
    request.organization = stacks::organization_in(globals.stack.as_deref(), &context.stack);
    (request.format, request.client) = (Format::Text, script.client);
    if is_json && matches!(request.declarations, Declarations::Printed) {
        request.declarations = Declarations::Skipped;
    }
    let (mode, noun) = (request.mode, noun(&request));
    let translator = Translator::new(&context, &request, log, script.show_replacement_steps)?;
    let (exit, account) =
        tokio::join!(Box::pin(crate::run::run(globals, request)), translator.translate(heard));

    if is_json && mode == Mode::Preview && exit.is_ok() {
        terminal::print_json(&account.digest)?;
    }
    let exit = exit.inspect_err(|failure| {
        if failure.cause == Cause::Build && !is_json && !Stream::Out.is_terminal() {
            Stream::Out.say(&Vec::from_iter(failure.message.lines().map(Line::plain)));
        }
    })?;
    if account.program_failed && !is_json {
        Stream::Out.say(&[Line::plain(
            "error: an unhandled error occurred: the program did not run to its end",
        )]);
    }
    match exit {
        Exit::Success => Ok(account.logged.map(|()| context)?),
        Exit::Cancelled => Err(Error::new(Code::Cancelled, format!("{noun} canceled"))),
        Exit::Declined => Err(Error::new(
            Code::Failed,
            format!("confirmation declined, not proceeding with the {noun}"),
        )),
        _ if account.had_unexpected_changes => Err(Error::new(
            Code::UnexpectedChanges,
            "no changes were expected but changes were proposed",
        )),
        _ => Err(Error::new(Code::Failed, format!("{noun} failed"))),
    }
}

fn noun(request: &Request) -> &'static str {
    match request.operation {
        _ if request.mode == Mode::Preview => "preview",
        Operation::Destroy(_) => "destroy",
        Operation::Refresh(_) => "refresh",
        Operation::Import(_) => "import",
        _ => "update",
    }
}

/// Pulumi writes what `--config` gives into the stack's file.
async fn save_config(
    globals: &Globals,
    context: &Context,
    request: &mut Request,
    is_path: bool,
) -> Result<()> {
    let pairs = std::mem::take(&mut request.args.config);
    let read = |pair: &String| config::assignment(context, pair, is_path, Secrecy::AsBefore);
    let assignments: Vec<_> = pairs.iter().map(read).collect::<Result<_>>()?;
    if !assignments.is_empty() {
        let file = config::file_of(context, request.args.config_file.clone());
        commands::config::set(globals, context, &file, &assignments).await?;
    }
    Ok(())
}

async fn clear_creates(
    globals: &Globals,
    context: &Context,
    daemon: &Daemon,
) -> crate::failure::Result<()> {
    let mut stacks = daemon.connection.stacks();
    let pending = stacks.list_pending(ListPendingRequest { stack: context.wire_name() }).await?;
    let stored = entries::fetch(daemon, entries::request(context, "")).await?;
    let pending = pending.into_inner().entries.into_iter();
    for resource in
        pending.filter(|it| it.reason() == PendingReason::CreateInDoubt).map(|it| it.urn)
    {
        // To forget the create would be to forget the object that it was to replace.
        if stored.iter().any(|entry| entry.urn == resource) {
            return Err(Failure::failed(format!(
                "cannot clear the create of {resource}, which is a replacement"
            ))
            .hint("the next `up` settles it, or `resmon state adopt RESOURCE ID` does"));
        }
        let (edit, attribution) =
            (Some(Edit::Forget(Forget::default())), attribution::gather(globals, context).await);
        stacks
            .edit_state(EditStateRequest {
                stack: context.wire_name(),
                resource,
                edit,
                attribution,
            })
            .await?;
    }
    Ok(())
}
