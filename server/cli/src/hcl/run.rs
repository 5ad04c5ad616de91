//! What a configuration adds to a run: the program's options, and the daemon's.

use resmon_model::TerraformAddress;
use resmon_proto::v1::open::Operation;
use resmon_proto::v1::{DeleteBeforeCreate, Mode, RunOptions};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::evaluator::{Backend, Evaluator, Options};
use super::stack::Stack;
use super::variables::Variables;
use super::{Evidence, has_files};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::run::Request;

pub struct Run {
    evaluator: Evaluator,
    options: Options,
    backend: Option<Backend>,
    _variables: Variables,
}

/// What the apply of a saved plan tells the program, as its preview did.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Start {
    started: String,
    targets: Vec<String>,
    excludes: Vec<String>,
}

impl Run {
    /// Checks the configuration, and adds what it asks for to `wire`. `saved` is from `--plan`.
    pub async fn prepare(
        context: &Context,
        request: &Request,
        stack: &Stack,
        saved: Option<Start>,
        wire: &mut RunOptions,
    ) -> Result<Self> {
        let root = &context.project.root;
        // An empty configuration would delete everything.
        if !has_files(root) {
            return Err(Failure::invalid(format!("{} has no .tf or .tofu file", root.display()))
                .hint("to delete what the stack holds: `resmon destroy --run-program=false`"));
        }
        let variables = Variables::read(&request.variables, root)?;
        let evaluator = Evaluator::find(root).await?;
        let Start { started, targets, excludes } = saved.unwrap_or_else(|| Start {
            started: format!("{:.0}", jiff::Timestamp::now()),
            targets: addresses(&wire.targets),
            excludes: addresses(&wire.excludes),
        });
        let mut options = Options {
            variables: variables.sources.clone(),
            started,
            destroys: matches!(request.operation, Operation::Destroy(_)),
            targets,
            excludes,
            skips_preview: request.mode == Mode::Apply,
            inspected: None,
        };
        let found = evaluator.inspect(&options, stack).await?;
        options.inspected = found.digest.clone();

        if wire.save_plan || request.plan.is_some() {
            let config = stack.config.iter().map(|(name, it)| (name.clone(), it.text.clone()));
            wire.premises =
                variables.premises(root, config, &found.ephemeral.unwrap_or_default())?;
            // A plan cannot bind provisioners, or the known part of an unknown value.
            wire.premises.extend(found.digest.map(|it| ("the configuration's files".into(), it)));
        }
        // A destroy must not take along what its targets depend on.
        if !options.destroys && !wire.targets.is_empty() {
            wire.targets.retain(|target| !options.targets.contains(target));
            wire.targets.extend(found.targets.unwrap_or_else(|| options.targets.clone()));
        }
        if !options.destroys && !wire.excludes.is_empty() {
            wire.excludes.retain(|exclude| !options.excludes.contains(exclude));
            wire.excludes.extend(found.excludes.unwrap_or_else(|| options.excludes.clone()));
        }
        wire.protects = found.protects.unwrap_or_default();
        wire.forgets = found.forgets.unwrap_or_default();
        wire.before_delete = found.before_delete.unwrap_or_default();
        (wire.replace_dependents_first, wire.exact_secrets) = (true, true);
        wire.planned_surveys = true;
        if matches!(request.operation, Operation::Up(_)) {
            wire.exclude_dependents |= !options.excludes.is_empty() && !wire.excludes.is_empty();
            // A plan brings its own scope, unless the command line repeats it.
            if request.early_deletes.is_none() && (request.plan.is_none() || has_scope(wire)) {
                wire.set_delete_before_create(DeleteBeforeCreate::OnConflict);
            }
        }
        Ok(Self { evaluator, options, backend: found.backend, _variables: variables })
    }

    /// The program of one pass.
    pub fn command(&self) -> Command {
        self.evaluator.command("run", &self.options)
    }

    pub fn start(&self) -> Start {
        let Options { started, targets, excludes, .. } = &self.options;
        Start { started: started.clone(), targets: targets.clone(), excludes: excludes.clone() }
    }

    pub fn evidence(&self, context: &Context) -> Option<Evidence> {
        Evidence::find(context, self.backend.as_ref())
    }
}

/// None unless all are addresses: only the daemon knows what other patterns match, and a part of
/// the list would pass for all of it.
fn addresses(patterns: &[String]) -> Vec<String> {
    let are_addresses = patterns.iter().all(|it| TerraformAddress::parse(it).is_some());
    if are_addresses { patterns.into() } else { Vec::new() }
}

fn has_scope(options: &RunOptions) -> bool {
    let lists = [&options.targets, &options.excludes, &options.replaces];
    lists.iter().any(|list| !list.is_empty())
        || options.detect_renames
        || options.target_dependents
        || options.exclude_dependents
        || options.provider_change != 0
}
