//! Commands that start a run: this side launches the program and shows what the daemon reports.

mod launcher;
mod program;
mod request;
mod session;
mod signals;

use std::fs;

use resmon_proto::v1::open::Operation;
use resmon_proto::v1::{Mode, Open, Outcome, ProjectPlugin, RunOptions};

pub use request::Request;

use self::launcher::Launcher;
use self::session::Session;
use self::signals::Signals;
use crate::args::Globals;
use crate::config::{Secrets, Settings};
use crate::context::{Context, DEFAULT_STACK};
use crate::daemon::Daemon;
use crate::display::Display;
use crate::failure::{Exit, Failure, Result};
use crate::files::{self, Readers};
use crate::project::LocalPlugin;
use crate::project::guard::Pulumi;
use crate::{compat, terminal};

pub async fn run(globals: &Globals, request: Request) -> Result<Exit> {
    let mut context = Context::new(globals, None).await?;
    if request.mode == Mode::PreviewThenAsk && !context.interactive {
        return Err(Failure::invalid(
            "this needs confirmation, and there is no terminal to ask on",
        )
        .hint("add --yes to go ahead, or --preview-only to see what it would do"));
    }
    let settings = settings(&context, &request)?;
    let options = options(&context, &request)?;
    let needed = request.executes_program();
    let mut launcher = Launcher::new(&context.project, &request.command, needed).await?;
    let (format, detail) = (request.format, request.args.view.detail());
    let mut display = Display::new(&context.stack, format, detail, !globals.non_interactive);
    display.quote_from(&context.project.root, settings.redactor());
    if request.mode != Mode::Preview {
        display.expect_apply();
    }

    let ending = Daemon::with(globals, async |daemon| {
        admit(&mut context, daemon, &request).await?;
        if needed {
            launcher.prepare().await?;
        }
        let mut open = Open {
            stack: context.wire_name(),
            create: request.create,
            operation: Some(request.operation.clone()),
            mode: request.mode.into(),
            program: launcher.program_kind().into(),
            config: settings.to_wire(),
            options: Some(options),
            // A daemon elsewhere has no use for this machine's credentials.
            workspace: daemon.is_local().then(|| launcher.workspace()),
            lock_timeout_seconds: request.args.lock_timeout.unwrap_or_default(),
            plugins: context.project.plugins.iter().map(plugin).collect(),
        };
        compat::pass_plugins(&daemon.connection, &mut open).await?;
        let (stack, signals) = (&context.stack, &mut Signals::listen()?);
        let session =
            Session { daemon, launcher: &launcher, stack, display: &mut display, signals };
        let ending = session.run(open, request.show_secrets).await;
        let shown = display.finish();
        ending.and_then(
            |it| if it.outcome == Outcome::Succeeded { shown.map(|()| it) } else { Ok(it) },
        )
    })
    .await?;

    if let Some(path) = request.save_plan
        && ending.outcome == Outcome::Succeeded
    {
        files::write(&path, &ending.plan, Readers::Owner)?;
        terminal::note(format!("Saved. To apply it: resmon up --plan {}", path.display()));
    }
    Ok(exit_for(ending.outcome))
}

pub fn exit_for(outcome: Outcome) -> Exit {
    match outcome {
        Outcome::Succeeded => Exit::Success,
        Outcome::Declined => Exit::Declined,
        Outcome::Cancelled => Exit::Cancelled,
        Outcome::Failed | Outcome::Unspecified => Exit::Failed,
    }
}

fn settings(context: &Context, request: &Request) -> Result<Settings> {
    let file = request.args.config_file.as_deref();
    if let Some(file) = file.filter(|file| !file.exists()) {
        return Err(Failure::unreadable(file, "no such file"));
    }
    let mut config = context.config(file)?;
    let mut settings = config.settings(Secrets::Decrypted)?;
    for pair in &request.args.config {
        let malformed = || Failure::invalid("--config takes KEY=VALUE");
        let (key, value) = pair.split_once('=').ok_or_else(malformed)?;
        settings.overlay(context.stack.project(), &context.project.config, key, value)?;
    }
    if request.executes_program() {
        config.validate(&settings)?;
    }
    Ok(settings)
}

fn options(context: &Context, request: &Request) -> Result<RunOptions> {
    let plan = match request.plan.as_ref().map(|path| (path, fs::read(path))) {
        None => Vec::new(),
        // On the wire an empty plan is no plan, which would bind nothing.
        Some((path, Ok(plan))) if plan.is_empty() => {
            return Err(Failure::unreadable(path, "it is empty, so it holds no plan"));
        }
        Some((path, plan)) => plan.map_err(|error| Failure::unreadable(path, error))?,
    };
    let refresh = request.refresh.or(context.project.refresh);
    Ok(RunOptions {
        plan,
        refresh: refresh == Some(true),
        skip_refresh: refresh == Some(false),
        policies: context.project.policies.clone(),
        conflict_patterns: context.project.conflict_patterns.clone(),
        ..request.options.clone()
    })
}

fn plugin(LocalPlugin { name, path, version }: &LocalPlugin) -> ProjectPlugin {
    let (path, version) = (path.display().to_string(), version.clone().unwrap_or_default());
    ProjectPlugin { name: name.clone(), path, version }
}

/// Refuses a stack that the user is unlikely to mean.
async fn admit(context: &mut Context, daemon: &Daemon, request: &Request) -> Result<()> {
    let stacks = context.stacks(daemon).await?;
    context.check_folder_owns(&stacks)?;
    let (found, name) = (context.find(&stacks), context.stack.stack().to_owned());
    let mut remember = context.project.file.is_none() && context.owns_stack();
    if context.is_blank(&stacks)
        && !context.workspace.started_afresh.contains(&name)
        && let Some(evidence) = Pulumi::from_env().manages(&context.project, &context.stack)
    {
        if !request.create {
            return Err(evidence.refusal(&context.stack));
        }
        // A preview builds nothing, so it settles nothing for the runs after it.
        remember = request.mode != Mode::Preview && context.workspace.started_afresh.insert(name);
    }
    let builds = matches!(request.operation, Operation::Up(_) | Operation::Import(_));
    let unasked =
        context.stack.stack() == DEFAULT_STACK && (builds || context.project.file.is_some());
    if found.is_none() && !request.create && !unasked {
        return Err(context.no_such_stack(&stacks));
    }
    if remember { context.workspace.save() } else { Ok(()) }
}
