//! Commands that start a run: this side launches the program and shows what the daemon reports.

mod admission;
mod launcher;
mod plan_file;
mod program;
mod request;
mod session;
mod signals;

use resmon_proto::v1::open::Operation;
use resmon_proto::v1::{Mode, Open, Outcome, ProjectPlugin, RunOptions, Severity};

pub use launcher::withhold_own_variables;
pub use request::Request;

use self::admission::Admission;
use self::launcher::Launcher;
use self::plan_file::PlanFile;
use self::session::Session;
use crate::args::{EarlyDeletes, Globals};
use crate::config::{Key, Secrets, Settings};
use crate::context::Context;
use crate::daemon::Daemon;
use crate::display::{Display, Format, Origin};
use crate::failure::{Exit, Failure, Result};
use crate::hints::{flag, path_text};
use crate::project::LocalPlugin;
use crate::slips::{self, Gate, UnusedConfig};
use crate::{attribution, compat, declaration, hcl, terminal};

pub async fn run(globals: &Globals, mut request: Request) -> Result<Exit> {
    let mut context = Context::new(globals, None).await?;
    if request.mode == Mode::PreviewThenAsk && !context.interactive {
        return Err(Failure::invalid(
            "this needs confirmation, and there is no terminal to ask on",
        )
        .hint("add --yes to go ahead, or --preview-only to see what it would do"));
    }
    let is_hcl = context.project.is_hcl() && request.command.is_empty();
    check_flags(&context, &request, is_hcl)?;
    let (settings, mut warnings) = settings(globals, &context, &request).await?;
    let lock = context.project.lock()?.map(|(text, _)| text).unwrap_or_default();
    let saved = saved_plan(&request, is_hcl)?;
    let mut options = options(&context, &request, saved.plan);
    let needed = request.executes_program();
    let mut launcher = Launcher::new(&context.project, &request.command, needed).await?;
    let (format, detail) = (request.format, request.args.view.detail());
    let mut display = Display::new(&context.stack, format, detail, globals);
    display.quote_from(&context.project.root, settings.redactor());
    if request.mode != Mode::Preview {
        display.expect_apply();
    }
    if !(options.targets.is_empty() && options.excludes.is_empty()) {
        display.expect_part();
    }

    let ending = Daemon::with(globals, async |daemon| {
        let store = compat::store_name(&daemon.connection).await?;
        let (mut doubt, mut operation) = (None, request.operation.clone());
        if is_hcl {
            doubt = slips::built_by_another(&context, daemon).await?;
            // Providers are configured from the present files, which also say what to protect.
            if !needed && request.run_program.is_none() && doubt.is_none() {
                (request.options.run_program, options.run_program) = (true, true);
            }
            if request.executes_program() {
                let stack = hcl::Stack::of(&context, daemon, &settings).await?;
                let run =
                    hcl::Run::prepare(&context, &request, &stack, saved.hcl, &mut options).await?;
                launcher.evaluate(run);
            }
            if let Operation::Import(import) = &mut operation
                && import.provider.is_empty()
            {
                let stack = hcl::Stack::of(&context, daemon, &settings).await?;
                import.provider =
                    hcl::import::provider_for(&context, daemon, &stack, import).await?;
            }
        }
        let configuration = launcher.hcl().map(|run| (run, doubt));
        let mut admission =
            Admission::seek(&mut context, globals, daemon, &store, &request, configuration).await?;
        warnings.append(&mut admission.warnings);
        let project_file = context.project.file.as_deref().map(path_text);
        display.introduce(Origin { project_file, store }, warnings);
        if needed {
            launcher.prepare().await?;
        }
        let mut open = Open {
            stack: context.wire_name(),
            create: request.create,
            operation: Some(operation),
            mode: admission.gate.as_ref().map_or(request.mode, Gate::mode).into(),
            program: launcher.program_kind().into(),
            config: settings.to_wire(),
            options: Some(options),
            // A daemon elsewhere has no use for this machine's credentials.
            workspace: daemon.is_local().then(|| launcher.workspace()),
            lock_timeout_seconds: request.args.lock_timeout.unwrap_or_default(),
            plugins: context.project.plugins.iter().map(plugin).collect(),
            attribution: attribution::gather(globals, &context).await,
            provider_lock: lock.into(),
        };
        compat::pass_plugins(&daemon.connection, &mut open).await?;
        let session = Session {
            daemon,
            launcher: &launcher,
            stack: &context.stack,
            display: &mut display,
            gate: admission.gate.as_mut(),
            unused: UnusedConfig::new(&context.project, &settings),
        };
        let ending = session.run(open, request.show_secrets).await;
        let shown = display.finish();
        admission.conclude(&context, daemon, ending.as_ref().ok().map(|it| it.outcome)).await?;
        match ending {
            Ok(ending) if ending.outcome == Outcome::Succeeded => {
                if let Operation::Import(import) = &request.operation
                    && (request.mode != Mode::Preview && format == Format::Text)
                    && let Err(failure) = declaration::print(&context, daemon, import).await
                {
                    let text = format!("cannot write its declaration: {}", failure.message);
                    Failure::failed(text).show(Severity::Warning);
                }
                shown.map(|()| ending)
            }
            Err(busy) if busy.exit == Exit::Busy => {
                let mut busy = busy.hint("to wait for it, add --lock-timeout 10m");
                if daemon.can_reach_run(globals, &context.stack).await {
                    busy =
                        busy.hint("`resmon watch` follows that run, and `resmon cancel` stops it");
                }
                Err(busy)
            }
            other => other,
        }
    })
    .await?;

    if let Some(path) = request.save_plan
        && ending.outcome == Outcome::Succeeded
    {
        PlanFile { plan: ending.plan, hcl: launcher.hcl().map(hcl::Run::start) }.write(&path)?;
        let up = format!("`resmon up {}`", flag("--plan", &path_text(&path)));
        // Their values may be secrets, so they are not repeated.
        let rest = if request.args.config.is_empty() { "" } else { ", with the same --config" };
        terminal::note(format!("Saved. To apply it: {}{rest}", globals.hints.complete(&up)));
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

/// With warnings about keys that look misspelt.
async fn settings(
    globals: &Globals,
    context: &Context,
    request: &Request,
) -> Result<(Settings, Vec<Failure>)> {
    let file = request.args.config_file.as_deref();
    if let Some(file) = file.filter(|file| !file.exists()) {
        return Err(Failure::unreadable(file, "no such file"));
    }
    let mut config = context.config(file)?;
    config.prepare_to_read(globals, None).await?;
    let mut settings = config.settings(Secrets::Decrypted)?;
    let mut warnings = config.misspelt_in_file()?;
    for pair in &request.args.config {
        let malformed = || Failure::invalid("--config takes KEY=VALUE");
        let (key, value) = pair.split_once('=').ok_or_else(malformed)?;
        warnings.extend(config.misspelt(&Key::whole(key, context.stack.project())?)?);
        settings.overlay(context.stack.project(), &context.project.config, key, value)?;
    }
    if request.executes_program() {
        config.validate(&settings)?;
    }
    Ok((settings, warnings))
}

/// Refuses flags that this run would have to ignore.
fn check_flags(context: &Context, request: &Request, is_hcl: bool) -> Result<()> {
    if request.options.report_secrets && !request.options.report_objects {
        return Err(Failure::invalid("a preview shows secrets only with --format plan-json"));
    }
    let declines = !request.executes_program() && request.run_program == Some(false);
    if declines && !(request.variables.is_empty() && request.command.is_empty()) {
        return Err(Failure::invalid(
            "with --run-program=false, leave out what is for the program",
        ));
    }
    if !is_hcl && !request.variables.is_empty() {
        let mut failure = Failure::invalid(
            "--var and --var-file are for a Terraform configuration, and this program is none",
        );
        failure.hints.extend(slips::passed_over(context).map(|warning| warning.message));
        return Err(failure.hint("other programs take --config KEY=VALUE"));
    }
    match &request.operation {
        Operation::Import(import) if is_hcl => hcl::import::check_name(import),
        _ => Ok(()),
    }
}

fn saved_plan(request: &Request, is_hcl: bool) -> Result<PlanFile> {
    let Some(path) = &request.plan else { return Ok(PlanFile::default()) };
    let (saved, name) = (PlanFile::read(path)?, path.display());
    let problem = if saved.hcl.is_some() && !is_hcl {
        format!("{name} is the plan of a Terraform configuration, and this program is none")
    } else if saved.hcl.is_none() && is_hcl {
        format!("{name} is no plan that resmon has saved for a Terraform configuration")
    } else if request.early_deletes == Some(EarlyDeletes::Never) && saved.deletes_early() {
        format!("{name} was saved with another --delete-before-create")
    } else {
        return Ok(saved);
    };
    Err(Failure::invalid(problem).hint("make a new one with `resmon preview --save-plan FILE`"))
}

fn options(context: &Context, request: &Request, plan: Vec<u8>) -> RunOptions {
    let refresh = request.refresh.or(context.project.refresh);
    RunOptions {
        plan,
        refresh: refresh == Some(true),
        skip_refresh: refresh == Some(false),
        policies: context.project.policies.clone(),
        conflict_patterns: context.project.conflict_patterns.clone(),
        ..request.options.clone()
    }
}

fn plugin(LocalPlugin { name, path, version }: &LocalPlugin) -> ProjectPlugin {
    let (path, version) = (path.display().to_string(), version.clone().unwrap_or_default());
    ProjectPlugin { name: name.clone(), path, version }
}
