//! Refuses a stack that the user is unlikely to mean, and notes where a run has deployed to.

use resmon_proto::v1::open::Operation;
use resmon_proto::v1::{Mode, Outcome};

use super::Request;
use crate::args::Globals;
use crate::commands::tags::ORGANIZATION;
use crate::context::{Context, DEFAULT_STACK};
use crate::daemon::Daemon;
use crate::failure::{Failure, Result};
use crate::hcl;
use crate::project::guard::Pulumi;
use crate::slips::{self, Gate, Ownership, SecondCopy, Whereabouts};

pub struct Admission {
    pub warnings: Vec<Failure>,
    pub gate: Option<Gate>,
    pub is_blank: bool,
    /// From the stack's tag.
    pub organization: Option<String>,
    ownership: Ownership,
    whereabouts: Whereabouts,
    /// False for a preview, which builds nothing, and so settles nothing for the runs after it.
    applies: bool,
}

impl Admission {
    /// `configuration` is the HCL that the run executes, with any doubt that it built the stack.
    pub async fn seek(
        context: &mut Context,
        globals: &Globals,
        daemon: &Daemon,
        store: &str,
        request: &Request,
        configuration: Option<(&hcl::Run, Option<Failure>)>,
    ) -> Result<Self> {
        let stacks = context.stacks(daemon).await?;
        let (exists, blank) = (context.find(&stacks).is_some(), context.is_blank(&stacks));
        let builds = matches!(request.operation, Operation::Up(_) | Operation::Import(_));
        let applies = request.mode != Mode::Preview;

        slips::check_new_project(context, daemon).await?;
        let mut ownership = Ownership::new(context, store, blank, !request.command.is_empty());
        let (hcl, hcl_doubt) = configuration.unzip();
        let doubt = ownership.judge(context)?.filter(|_| request.executes_program());
        let doubt = doubt.or(hcl_doubt.flatten().filter(|_| !context.qualified));
        if applies && matches!(request.operation, Operation::Destroy(_)) {
            ownership.check_destroy(context)?;
        }
        let gate = doubt.filter(|_| builds).map(|doubt| Gate::new(doubt, request.mode));

        let mut whereabouts = Whereabouts::new(context, &globals.storage, store);
        let unasked = context.stack.stack() == DEFAULT_STACK;
        let unasked = unasked && (builds || context.project.file.is_some());
        let is_missing = !exists && !request.create && !unasked;
        let warning = match whereabouts.look(daemon, exists).await? {
            Some(SecondCopy { description, stops: true })
                if is_missing || (builds && applies && !request.create) =>
            {
                let init = format!("`resmon stack init {}`", context.argument());
                return Err(description.hint(format!("to start afresh here all the same: {init}")));
            }
            copy => copy.map(|copy| copy.description),
        };

        let mut warnings = Vec::from_iter(warning);
        let would_build = !exists && builds && applies && !request.create;
        warnings.extend(slips::check_store(context, store, would_build)?);
        warnings.extend(slips::passed_over(context).filter(|_| request.command.is_empty()));

        if !blank && matches!(request.operation, Operation::Destroy(_)) {
            let (evaluates, asked) = (hcl.is_some(), request.run_program);
            let check =
                slips::check_unguarded_destroy(context, daemon, &ownership, evaluates, asked);
            warnings.extend(check.await?);
        }
        if blank {
            check_pulumi(context, request)?;
        }
        if blank && let Some(hcl) = hcl {
            warnings.extend(check_terraform(context, request, hcl)?);
            warnings.extend(slips::taken_for_root(context));
        }
        if is_missing {
            return Err(context.no_such_stack(&stacks));
        }
        let is_first = builds
            && applies
            && context.owns_stack()
            && std::mem::take(&mut context.workspace.is_new);
        if is_first || context.project.file.is_none() && context.owns_stack() {
            context.workspace.save()?;
        }
        // Ahead of the run, which may be killed.
        if gate.is_some() {
            ownership.note_stranger();
        } else if builds && applies {
            ownership.claim(context)?;
            whereabouts.note();
        }
        let organization = context.find(&stacks).and_then(|it| it.tags.get(ORGANIZATION).cloned());
        Ok(Self { warnings, gate, is_blank: blank, organization, ownership, whereabouts, applies })
    }

    /// `outcome` is `None` for a run that did not come to a summary.
    pub async fn conclude(
        mut self,
        context: &Context,
        daemon: &Daemon,
        outcome: Option<Outcome>,
    ) -> Result<()> {
        if !self.applies {
            return Ok(());
        }
        self.whereabouts.settle(daemon).await;
        match self.gate {
            Some(_) if outcome == Some(Outcome::Succeeded) => self.ownership.claim(context),
            Some(gate) if outcome == Some(Outcome::Declined) => gate.refusal().map_or(Ok(()), Err),
            _ => Ok(()),
        }
    }
}

fn check_pulumi(context: &mut Context, request: &Request) -> Result<()> {
    let name = context.stack.stack().to_owned();
    if context.workspace.started_afresh.contains(&name) {
        return Ok(());
    }
    match Pulumi::from_env().manages(&context.project, &context.stack) {
        Some(evidence) if !request.create => Err(evidence.refusal(&context.stack)),
        Some(_) if request.mode != Mode::Preview => {
            context.workspace.started_afresh.insert(name);
            context.workspace.save()
        }
        _ => Ok(()),
    }
}

/// Gives a warning if the user has asked to start empty.
fn check_terraform(
    context: &mut Context,
    request: &Request,
    hcl: &hcl::Run,
) -> Result<Option<Failure>> {
    let Some(evidence) = hcl.evidence(context) else { return Ok(None) };
    let name = context.stack.stack().to_owned();
    if !request.create && !context.workspace.started_afresh.contains(&name) {
        return Err(evidence.refusal(context));
    }
    if request.mode != Mode::Preview && context.workspace.started_afresh.insert(name) {
        context.workspace.save()?;
    }
    Ok(Some(evidence.describe(context)))
}
