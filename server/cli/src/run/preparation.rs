//! From a project's files and a command's flags to the run that the daemon is asked for.

use resmon_proto::v1::open::Operation;
use resmon_proto::v1::{Mode, Open, ProjectPlugin, RunOptions};

use super::admission::Admission;
use super::launcher::Launcher;
use super::{Launch, PlanFile, Request, job, protected};
use crate::args::{EarlyDeletes, Globals};
use crate::commands::tags;
use crate::config::{Key, Settings};
use crate::context::Context;
use crate::daemon::Daemon;
use crate::display::{Display, Origin};
use crate::failure::{Failure, Result};
use crate::hints::path_text;
use crate::project::LocalPlugin;
use crate::slips::{self, Gate, UnusedConfig};
use crate::{attribution, compat, hcl};

/// All that can be checked without a daemon has been.
pub struct Preparation {
    context: Context,
    request: Request,
    settings: Settings,
    warnings: Vec<Failure>,
    lock: String,
    saved: PlanFile,
    launcher: Launcher,
}

impl Preparation {
    pub async fn new(
        globals: &Globals,
        context: Context,
        mut request: Request,
        saved: Option<PlanFile>,
    ) -> Result<Self> {
        request.settle(&context.project.defaults);
        check_flags(&context, &request)?;
        let (settings, warnings) = settings(globals, &context, &request).await?;
        let lock = context.project.lock()?.map(|(text, _)| text).unwrap_or_default();
        if let Some(saved) = &saved {
            check_saved_plan(&context, &request, saved)?;
        }
        let needed = request.executes_program();
        let launcher = match request.client {
            Some(client) => Launcher::inline(&context.project, client).await?,
            None => Launcher::new(&context.project, &request.command, needed).await?,
        };
        let saved = saved.unwrap_or_default();
        Ok(Self { context, request, settings, warnings, lock, saved, launcher })
    }

    pub async fn admit(self, globals: &Globals, daemon: &Daemon) -> Result<Launch> {
        let Self { mut context, mut request, settings, mut warnings, lock, saved, mut launcher } =
            self;
        if request.checks_drift() {
            compat::require_current(&daemon.connection, "`resmon drift`").await?;
        }
        if matches!(&request.operation, Operation::Import(it) if !it.others.is_empty()) {
            compat::require_current(&daemon.connection, "--file").await?;
        }
        let store = compat::store_name(&daemon.connection).await?;
        let (needed, mut options) =
            (request.executes_program(), options(&context, &request, saved.plan));
        let (mut doubt, mut operation) = (None, request.operation.clone());
        if is_hcl(&context, &request) {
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
            if let Operation::Import(first) = &mut operation {
                let mut others = std::mem::take(&mut first.others);
                for import in
                    others.iter_mut().chain([&mut *first]).filter(|it| it.provider.is_empty())
                {
                    let stack = hcl::Stack::of(&context, daemon, &settings).await?;
                    import.provider =
                        hcl::import::provider_for(&context, daemon, &stack, import).await?;
                }
                first.others = others;
            }
        }
        let configuration = launcher.hcl().map(|run| (run, doubt));
        let mut admission =
            Admission::seek(&mut context, globals, daemon, &store, &request, configuration).await?;
        warnings.append(&mut admission.warnings);
        if request.excludes_protected && !admission.is_blank {
            options.excludes.extend(protected::with_their_needs(&context, daemon).await?);
        }
        let organization = tags::organization(
            &context,
            request.organization.as_ref(),
            admission.organization.take(),
        )?;
        if let Some(name) = &organization {
            compat::require_current(&daemon.connection, "an organization").await?;
            launcher.organization.clone_from(name);
        }
        let mut display = display(globals, &context, &request, &options, &settings);
        let project_file = context.project.file.as_deref().map(path_text);
        display.introduce(Origin { project_file, store }, warnings);
        if needed {
            launcher.prepare().await?;
        }
        let workspace = launcher.workspace();
        let mut open = Open {
            stack: context.wire_name(),
            create: request.create,
            operation: Some(operation),
            mode: admission.gate.as_ref().map_or(request.mode, Gate::mode).into(),
            program: launcher.program_kind().into(),
            config: settings.to_wire(),
            options: Some(options),
            job: (!daemon.is_local()).then(|| job::of(&workspace)).transpose()?,
            // A daemon elsewhere gets only those of this machine's variables that the job names.
            workspace: daemon.is_local().then_some(workspace),
            lock_timeout_seconds: request.args.lock_timeout.unwrap_or_default(),
            plugins: context.project.plugins.iter().map(plugin).collect(),
            attribution: attribution::gather(globals, &context).await,
            provider_lock: lock.into(),
            group: None,
            organization: organization.unwrap_or_default(),
        };
        compat::pass_plugins(&daemon.connection, &mut open).await?;
        let unused = UnusedConfig::new(&context.project, &settings);
        Ok(Launch { context, request, display, open, launcher, admission, unused })
    }
}

fn is_hcl(context: &Context, request: &Request) -> bool {
    context.project.is_hcl() && request.command.is_empty()
}

fn display(
    globals: &Globals,
    context: &Context,
    request: &Request,
    options: &RunOptions,
    settings: &Settings,
) -> Display {
    let mut display =
        Display::new(&context.stack, request.format, request.args.view.detail(), globals);
    display.follow(&request.args.view);
    if let Some(tap) = &request.tap {
        display.tap(tap.clone());
    }
    display.quote_from(&context.project.root, settings.redactor());
    if request.mode != Mode::Preview {
        display.expect_apply();
    }
    if request.checks_drift() {
        display.expect_drift();
    }
    if !(options.targets.is_empty() && options.excludes.is_empty()) {
        display.expect_part();
    }
    display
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
    let secrets = config.prepare_for_run(globals, request.mode == Mode::Preview).await?;
    let mut settings = config.settings(secrets)?;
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
fn check_flags(context: &Context, request: &Request) -> Result<()> {
    let is_hcl = is_hcl(context, request);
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
        Operation::Import(first) if is_hcl => {
            first.others.iter().chain([first]).try_for_each(hcl::import::check_name)
        }
        _ => Ok(()),
    }
}

fn check_saved_plan(context: &Context, request: &Request, saved: &PlanFile) -> Result<()> {
    let name = request.plan.as_deref().map(path_text).unwrap_or_default();
    let is_hcl = is_hcl(context, request);
    let problem = if saved.hcl.is_some() && !is_hcl {
        format!("{name} is the plan of a Terraform configuration, and this program is none")
    } else if saved.hcl.is_none() && is_hcl {
        format!("{name} is no plan that resmon has saved for a Terraform configuration")
    } else if request.early_deletes == Some(EarlyDeletes::Never) && saved.deletes_early() {
        format!("{name} was saved with another --delete-before-create")
    } else {
        return Ok(());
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
