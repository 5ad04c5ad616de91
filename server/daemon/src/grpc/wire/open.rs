//! The request that opens a run.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use regex::{Regex, RegexBuilder};
use resmon_engine::{
    DeleteBeforeCreate, Goal, ImportGoal, Mode, Plan, Policy, ProviderChange, Retry, RunOptions,
    Scope,
};
use resmon_model::{JsonSize, Properties, ProviderLock, StackName, UrnPattern, Value};
use resmon_proto::v1;
use resmon_proto::v1::open::Operation;
use resmon_provider::{Limit, ProjectPlugin};
use resmon_service::run::RunRequest;
use resmon_service::run::program::ProgramKind;
use resmon_service::{Error, Group, Job, Workspace, machine};

use super::{Locate, Result, duration, filled, invalid, known, names, program};

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
/// A few characters can compile to megabytes, so a run's patterns share this much.
const PATTERN_BYTES: usize = 256 << 20;
/// What a character of one takes while it is parsed.
const PARSED_BYTES: usize = 256;
const MOST_PATTERNS: usize = 1000;

pub fn read(wire: v1::Open) -> Result<(RunRequest, ProgramKind)> {
    let stack = names::stack(wire.stack)?;
    let mut given = wire.options.unwrap_or_default();
    let (patterns, allow_downgrade) = (Patterns::of(&given)?, given.allow_downgrade);
    let (policies, limits) = policies(std::mem::take(&mut given.policies), patterns)?;
    let checks_drift = matches!(wire.operation, Some(Operation::Drift(_)));
    let options = RunOptions {
        checks_drift,
        continue_on_error: given.continue_on_error || checks_drift,
        in_group: wire.group.is_some(),
        goal: goal(&stack, wire.operation)?,
        mode: mode(known(wire.mode, "mode")?),
        config: config(&wire.config)?,
        policies,
        ..options(given, patterns)?
    };
    if options.save_plan && options.mode != Mode::Preview {
        return Err(invalid("`save_plan` needs MODE_PREVIEW"));
    }
    if checks_drift && (options.mode != Mode::Preview || options.save_plan) {
        return Err(invalid("`drift` needs MODE_PREVIEW, and has no plan to save"));
    }
    let group =
        wire.group.map(|it| group(it, &stack, &options.goal)).transpose().within(|| "group")?;
    let lock_timeout = duration(wire.lock_timeout_seconds, "lock_timeout_seconds")?;
    let program = match known(wire.program, "program")? {
        v1::ProgramKind::Unspecified | v1::ProgramKind::Inline => ProgramKind::Inline,
        v1::ProgramKind::Launched => ProgramKind::Launched,
        v1::ProgramKind::Pulumi => ProgramKind::Pulumi,
        v1::ProgramKind::PulumiHosted => ProgramKind::PulumiHosted,
    };
    let lock = (!wire.provider_lock.is_empty()).then(|| ProviderLock::parse(&wire.provider_lock));
    let request = RunRequest {
        stack,
        create: wire.create,
        lock_timeout: lock_timeout.unwrap_or_default(),
        options,
        limits,
        workspace: workspace(wire.workspace, wire.plugins),
        provider_lock: lock.transpose().map_err(invalid)?.map(Into::into),
        allow_downgrade,
        organization: filled(wire.organization),
        attribution: wire.attribution.unwrap_or_default(),
        job: wire.job.map(|it| Job { directory: it.directory.into(), environment: it.environment }),
        group,
        scheduled: None,
    };
    Ok((request, program))
}

pub fn workspace(
    wire: Option<v1::Workspace>,
    plugins: Vec<v1::ProjectPlugin>,
) -> Option<Workspace> {
    let v1::Workspace { directory, environment } = wire?;
    let plugin = |it: v1::ProjectPlugin| ProjectPlugin {
        name: it.name,
        path: it.path.into(),
        version: filled(it.version),
    };
    let plugins = plugins.into_iter().map(plugin).collect();
    Some(Workspace { directory: filled(directory)?.into(), environment, plugins })
}

fn group(wire: v1::Group, own: &StackName, goal: &Goal) -> Result<Group> {
    let set = |all: Vec<v1::StackName>| {
        all.into_iter().map(|it| names::stack(Some(it))).collect::<Result<BTreeSet<_>>>()
    };
    let group = Group { id: wire.id, stacks: set(wire.stacks)?, failed: set(wire.failed)? };
    if group.id.is_empty()
        || !group.stacks.contains(own)
        || !group.stacks.is_disjoint(&group.failed)
    {
        return Err(invalid(
            "it needs an `id`, this run's stack in `stacks`, and none of those in `failed`",
        ));
    }
    match goal {
        Goal::Up | Goal::Destroy | Goal::Refresh => Ok(group),
        Goal::Import(_) | Goal::Adopt { .. } => {
            Err(invalid("an import or adoption is for one stack"))
        }
    }
}

fn goal(stack: &StackName, operation: Option<Operation>) -> Result<Goal> {
    Ok(match operation {
        None | Some(Operation::Up(_)) => Goal::Up,
        Some(Operation::Destroy(_)) => Goal::Destroy,
        Some(Operation::Refresh(_) | Operation::Drift(_)) => Goal::Refresh,
        Some(Operation::Adopt(it)) => Goal::Adopt {
            resource: UrnPattern::new(&names::pattern(&it.resource)?),
            id: id(it.id)?,
        },
        Some(Operation::Import(mut first)) => {
            let others = std::mem::take(&mut first.others);
            Goal::Import(
                [first]
                    .into_iter()
                    .chain(others)
                    .map(|it| import(stack, it))
                    .collect::<Result<_>>()?,
            )
        }
    })
}

fn import(stack: &StackName, wire: v1::Import) -> Result<ImportGoal> {
    if !wire.others.is_empty() || wire.component && !wire.id.is_empty() {
        return Err(invalid("only the first import has `others`, and a component has no `id`"));
    }
    let parent = names::optional_address(stack, &wire.parent).within(|| "parent")?;
    let urn = stack.urn(parent.as_ref(), &names::type_token(&wire.r#type), &wire.name);
    Ok(ImportGoal {
        urn: urn.map_err(invalid)?,
        id: (!wire.component).then(|| id(wire.id)).transpose()?,
        default_provider: filled(wire.provider_version).map(program::default_provider),
        parent,
        provider: names::optional_address(stack, &wire.provider).within(|| "provider")?,
        protect: wire.protect,
    })
}

fn id(text: String) -> Result<String> {
    filled(text).ok_or_else(|| invalid("the object's `id` is empty"))
}

fn mode(wire: v1::Mode) -> Mode {
    match wire {
        v1::Mode::Unspecified | v1::Mode::Apply => Mode::Apply,
        v1::Mode::Preview => Mode::Preview,
        v1::Mode::PreviewThenApply => Mode::PreviewThenApply,
        v1::Mode::PreviewThenAsk => Mode::PreviewThenAsk,
    }
}

fn config(wire: &BTreeMap<String, v1::ConfigValue>) -> Result<Properties> {
    let entry = |(key, value): (&String, &v1::ConfigValue)| match key.contains(':') {
        true => Ok((key.clone(), Value::from(value.text.as_str()).secret_if(value.secret))),
        false => Err(invalid(format!("config key {key:?} has no namespace: write `PROJECT:key`"))),
    };
    wire.iter().map(entry).collect()
}

fn plan(bytes: &[u8]) -> Result<Plan> {
    let text = resmon_model::decode_file(bytes)
        .map_err(|cause| invalid(format!("cannot read the plan: {cause}")))?;
    if JsonSize::of(&text).memory() > machine::spare_memory() {
        return Err(machine::too_large("the plan"));
    }
    Plan::from_bytes(text.as_bytes()).map_err(invalid)
}

fn options(wire: v1::RunOptions, regexes: Patterns) -> Result<RunOptions> {
    let patterns = |texts: &[String], field: &str| {
        texts
            .iter()
            .map(|text| names::pattern(text))
            .collect::<Result<_>>()
            .within(|| field.to_owned())
    };
    if wire.refresh && wire.skip_refresh {
        return Err(invalid("`refresh` and `skip_refresh` exclude each other"));
    }
    let plan = (!wire.plan.is_empty()).then(|| plan(&wire.plan));
    Ok(RunOptions {
        scope: Scope {
            delete_before_create: match known(wire.delete_before_create, "delete_before_create")? {
                v1::DeleteBeforeCreate::Unspecified => None,
                v1::DeleteBeforeCreate::Always => Some(DeleteBeforeCreate::Always),
                v1::DeleteBeforeCreate::OnConflict => Some(DeleteBeforeCreate::OnConflict),
            },
            detect_renames: wire.detect_renames,
            refresh: wire.refresh,
            skip_refresh: wire.skip_refresh,
            provider_change: match known(wire.provider_change, "provider_change")? {
                v1::ProviderChange::Unspecified => None,
                v1::ProviderChange::SamePlace => Some(ProviderChange::SamePlace),
                v1::ProviderChange::Move => Some(ProviderChange::Move),
            },
            targets: patterns(&wire.targets, "targets")?,
            excludes: patterns(&wire.excludes, "excludes")?,
            replaces: patterns(&wire.replaces, "replaces")?,
            target_dependents: wire.target_dependents,
            exclude_dependents: wire.exclude_dependents,
        },
        conflict_patterns: regexes
            .compile(&wire.conflict_patterns)
            .within(|| "conflict_patterns")?,
        until_stable: wire.until_stable,
        run_program: wire.run_program,
        skip_unchanged: wire.skip_unchanged,
        expect_no_changes: wire.expect_no_changes,
        parallel: wire.parallel as usize,
        stop_in_doubt: wire.stop_in_doubt,
        save_plan: wire.save_plan,
        exact_secrets: wire.exact_secrets,
        before_delete: patterns(&wire.before_delete, "before_delete")?,
        protects: patterns(&wire.protects, "protects")?,
        forgets: patterns(&wire.forgets, "forgets")?,
        replace_dependents_first: wire.replace_dependents_first,
        planned_surveys: wire.planned_surveys,
        plan: plan.transpose()?,
        premises: wire.premises,
        report_objects: wire.report_objects,
        report_records: wire.report_records,
        record_config: wire.record_config,
        report_secrets: wire.report_secrets,
        ..RunOptions::default()
    })
}

fn policies(wire: Vec<v1::ProviderPolicy>, regexes: Patterns) -> Result<(Vec<Policy>, Vec<Limit>)> {
    let mut seen = HashSet::new();
    let convert = |wire: v1::ProviderPolicy| {
        let scope = match names::is_short_type(&wire.scope) {
            true => names::type_token(&wire.scope).into_owned(),
            false => wire.scope.clone(),
        };
        if scope.is_empty() || !seen.insert(scope.clone()) {
            return Err(invalid(format!("each policy needs a `scope` of its own, not {scope:?}")));
        }
        policy(scope, &wire, regexes).within(|| format!("the policy for `{}`", wire.scope))
    };
    wire.into_iter().map(convert).collect()
}

fn policy(scope: String, wire: &v1::ProviderPolicy, regexes: Patterns) -> Result<(Policy, Limit)> {
    let retry = Retry {
        retries: wire.retries,
        backoff: duration(wire.backoff_seconds, "backoff_seconds")?.unwrap_or(FIRST_BACKOFF),
        on: regexes.compile(&wire.retry_on).within(|| "retry_on")?,
    };
    let rate = wire.calls_per_second;
    let limit = Limit {
        scope: scope.clone(),
        interval: duration(if rate > 0.0 { rate.recip() } else { rate }, "calls_per_second")?,
        deadline: duration(wire.deadline_seconds, "deadline_seconds")?,
    };
    let retry = (retry.retries > 0).then_some(retry);
    let harmless_settings = wire.harmless_settings.clone();
    if scope.contains(':') && !harmless_settings.is_empty() {
        return Err(invalid("`harmless_settings` belongs to a package, not to a type"));
    }
    Ok((Policy { scope, concurrency: wire.concurrency as usize, retry, harmless_settings }, limit))
}

/// How much memory each of a run's regular expressions may take.
#[derive(Clone, Copy)]
struct Patterns(usize);

impl Patterns {
    fn of(options: &v1::RunOptions) -> Result<Self> {
        let of_policies: usize = options.policies.iter().map(|it| it.retry_on.len()).sum();
        match options.conflict_patterns.len() + of_policies {
            count @ ..=MOST_PATTERNS => Ok(Self(PATTERN_BYTES / count.max(1))),
            _ => Err(Error::over_limit(format!(
                "`conflict_patterns` and `retry_on` hold more than the limit of {MOST_PATTERNS} \
                 patterns: join some with `|`"
            ))),
        }
    }

    fn compile(self, texts: &[String]) -> Result<Vec<Regex>> {
        let compile = |text: &String| match text.len() * PARSED_BYTES > self.0 {
            true => Err(regex::Error::CompiledTooBig(self.0)),
            false => RegexBuilder::new(text).size_limit(self.0).build(),
        };
        texts.iter().map(|text| compile(text).map_err(invalid)).collect()
    }
}
