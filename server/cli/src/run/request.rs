//! From a command's flags to the run that it asks for.

use std::net::SocketAddr;
use std::path::PathBuf;

use resmon_proto::v1::open::Operation;
use resmon_proto::v1::{
    Adopt, DeleteBeforeCreate, Destroy, Drift, Import, Mode, ProviderChange, Refresh, RunOptions,
    Up,
};

use super::import_file;
use crate::args::{
    Consent, DestroyArgs, DevArgs, DriftArgs, DriftFormat, EarlyDeletes, ImportArgs, InDoubt,
    NewSettings, PreviewArgs, ProgramArgs, RunArgs, Scope, UpArgs, Variable, WholeStackArgs,
};
use crate::display::{Format, Tap};
use crate::failure::Result;
use crate::project::RunDefaults;

const DEV_LOCK_TIMEOUT: f64 = 3600.0;

#[derive(Clone)]
pub struct Request {
    pub operation: Operation,
    pub mode: Mode,
    /// All but what comes from files.
    pub options: RunOptions,
    /// `None` leaves it to the project.
    pub refresh: Option<bool>,
    /// The same.
    pub run_program: Option<bool>,
    pub early_deletes: Option<EarlyDeletes>,
    pub variables: Vec<Variable>,
    pub create: bool,
    pub is_for_all: bool,
    pub show_secrets: bool,
    pub command: Vec<String>,
    pub plan: Option<PathBuf>,
    pub save_plan: Option<PathBuf>,
    pub format: Format,
    pub args: RunArgs,
    in_doubt: Option<InDoubt>,
    provider_change: Option<NewSettings>,
    pub excludes_protected: bool,
    pub declarations: Declarations,
    /// The one that the stack's name was written with, where that counts.
    pub organization: Option<String>,
    /// A script that serves the program, in place of the project's runtime.
    pub client: Option<SocketAddr>,
    pub tap: Option<Tap>,
}

/// What becomes of the code that declares what an import has found.
#[derive(Clone)]
pub enum Declarations {
    Printed,
    Written(PathBuf),
    Skipped,
}

impl Request {
    pub fn up(args: UpArgs) -> Self {
        let request = Self::new(Operation::Up(Up {}), mode(&args.consent), args.run);
        let mut request = request.within(args.scope).running(args.program);
        request.options.until_stable = args.until_stable;
        Self {
            is_for_all: args.all.all,
            plan: args.plan,
            show_secrets: args.show_secrets,
            ..request
        }
    }

    pub fn preview(args: PreviewArgs) -> Self {
        let request = Self::new(Operation::Up(Up {}), Mode::Preview, args.run);
        let mut request = request.within(args.scope).running(args.program);
        request.options.save_plan = args.save_plan.is_some();
        let format = if args.format == Format::Text { request.format } else { args.format };
        request.options.report_objects = format == Format::PlanJson;
        request.options.report_secrets = args.show_secrets;
        Self { is_for_all: args.all.all, save_plan: args.save_plan, format, ..request }
    }

    pub fn destroy(DestroyArgs { args, exclude_protected, .. }: DestroyArgs) -> Self {
        Self {
            excludes_protected: exclude_protected,
            ..Self::whole_stack(Operation::Destroy(Destroy {}), args)
        }
    }

    pub fn refresh(args: WholeStackArgs) -> Self {
        Self { refresh: Some(false), ..Self::whole_stack(Operation::Refresh(Refresh {}), args) }
    }

    pub fn drift(args: DriftArgs) -> Self {
        let mut request = Self::new(Operation::Drift(Drift {}), Mode::Preview, args.run);
        request.options.run_program = args.run_program;
        (request.options.targets, request.options.excludes) = (args.target, args.exclude);
        let format = match args.format {
            DriftFormat::Text => request.format,
            DriftFormat::Json => Format::Json,
            DriftFormat::Markdown => Format::Markdown,
        };
        let (run_program, variables) = (Some(args.run_program), args.variables.0);
        Self { is_for_all: args.all.all, format, run_program, variables, ..request }
    }

    pub fn dev(mut args: DevArgs) -> Self {
        // Another run is no reason to drop an edit.
        args.run.lock_timeout.get_or_insert(DEV_LOCK_TIMEOUT);
        let mode = if args.yes { Mode::PreviewThenApply } else { Mode::PreviewThenAsk };
        Self::new(Operation::Up(Up {}), mode, args.run).running(args.program)
    }

    pub fn import(args: ImportArgs) -> Result<Self> {
        let import = match &args.file {
            Some(file) => import_file::read(file, args.protect)?,
            None => Import {
                r#type: args.type_token.unwrap_or_default(),
                name: args.name.unwrap_or_default(),
                id: args.id.unwrap_or_default(),
                parent: args.parent.unwrap_or_default(),
                provider: args.provider.unwrap_or_default(),
                protect: args.protect,
                ..Import::default()
            },
        };
        let request = Self::new(Operation::Import(import), mode(&args.consent), args.run);
        let declarations = args.out.map_or(Declarations::Printed, Declarations::Written);
        Ok(Self { create: args.create, declarations, ..request })
    }

    pub fn adopt(resource: String, id: String, args: RunArgs) -> Self {
        Self::new(Operation::Adopt(Adopt { resource, id }), Mode::Apply, args)
    }

    /// Completes the options, with the project's for those that no flag gives.
    pub fn settle(&mut self, project: &RunDefaults) {
        // A saved plan has its own choice of steps.
        let chooses_steps = self.plan.is_none();
        let options = &mut self.options;
        if matches!(self.operation, Operation::Up(_)) && chooses_steps {
            self.early_deletes = self.early_deletes.or(project.delete_before_create);
            options.detect_renames |= project.detect_renames;
            options.until_stable |= project.until_stable && self.mode != Mode::Preview;
        }
        // One is the way out of a doubt, and the other changes nothing.
        if !matches!(self.operation, Operation::Adopt(_) | Operation::Drift(_)) {
            options.stop_in_doubt = self.in_doubt.or(project.in_doubt) == Some(InDoubt::Stop);
        }
        options.allow_downgrade |= project.allow_downgrade;
        self.args.lock_timeout = self.args.lock_timeout.or(project.lock_timeout);
        options.set_provider_change(
            match self.provider_change.or(project.provider_change.filter(|_| chooses_steps)) {
                None => ProviderChange::Unspecified,
                Some(NewSettings::SamePlace) => ProviderChange::SamePlace,
                Some(NewSettings::Move) => ProviderChange::Move,
            },
        );
        options.set_delete_before_create(match self.early_deletes {
            None | Some(EarlyDeletes::Never) => DeleteBeforeCreate::Unspecified,
            Some(EarlyDeletes::Always) => DeleteBeforeCreate::Always,
            Some(EarlyDeletes::OnConflict) => DeleteBeforeCreate::OnConflict,
        });
    }

    pub fn executes_program(&self) -> bool {
        matches!(self.operation, Operation::Up(_)) || self.options.run_program
    }

    pub fn checks_drift(&self) -> bool {
        matches!(self.operation, Operation::Drift(_))
    }

    /// The first flag that was given, of those that mean something only for one project.
    pub fn flag_for_one(&self) -> Option<&'static str> {
        let given = [
            ("--replace", !self.options.replaces.is_empty()),
            ("--target", !self.options.targets.is_empty()),
            ("--exclude", !self.options.excludes.is_empty()),
            ("--config-file", self.args.config_file.is_some()),
            ("--var or --var-file", !self.variables.is_empty()),
            ("a program after `--`", !self.command.is_empty()),
        ];
        given.into_iter().find(|(_, is_given)| *is_given).map(|(flag, _)| flag)
    }

    fn new(operation: Operation, mode: Mode, args: RunArgs) -> Self {
        Self {
            operation,
            mode,
            options: RunOptions {
                parallel: args.parallel.unwrap_or(0),
                allow_downgrade: args.allow_downgrade,
                ..RunOptions::default()
            },
            refresh: Some(false),
            run_program: Some(false),
            early_deletes: None,
            variables: Vec::new(),
            create: false,
            is_for_all: false,
            show_secrets: false,
            command: Vec::new(),
            plan: None,
            save_plan: None,
            format: args.view.format(),
            args,
            in_doubt: None,
            provider_change: None,
            excludes_protected: false,
            declarations: Declarations::Printed,
            organization: None,
            client: None,
            tap: None,
        }
    }

    fn whole_stack(operation: Operation, args: WholeStackArgs) -> Self {
        let request = Self::new(operation, mode(&args.consent), args.run).within(args.scope);
        Self {
            is_for_all: args.all.all,
            command: args.command,
            variables: args.variables.0,
            ..request
        }
    }

    fn within(self, scope: Scope) -> Self {
        let options = RunOptions {
            targets: scope.target,
            target_dependents: scope.target_dependents,
            excludes: scope.exclude,
            exclude_dependents: scope.exclude_dependents,
            run_program: scope.run_program == Some(true),
            continue_on_error: scope.continue_on_error,
            expect_no_changes: scope.expect_no_changes,
            ..self.options
        };
        let Scope { refresh, run_program, in_doubt, provider_change, .. } = scope;
        Self { options, refresh, run_program, in_doubt, provider_change, ..self }
    }

    fn running(mut self, program: ProgramArgs) -> Self {
        self.options.detect_renames = program.detect_renames;
        self.options.replaces = [&program.replace[..], &program.target_replace].concat();
        self.options.targets.extend(program.target_replace);
        Self {
            create: program.create,
            command: program.command,
            early_deletes: program.delete_before_create,
            variables: program.variables.0,
            ..self
        }
    }
}

fn mode(consent: &Consent) -> Mode {
    match consent {
        Consent { preview_only: true, .. } => Mode::Preview,
        Consent { yes: true, skip_preview: true, .. } => Mode::Apply,
        Consent { yes: true, .. } => Mode::PreviewThenApply,
        _ => Mode::PreviewThenAsk,
    }
}
