//! Admitting a node: what it inherits from its parent, which entry is its own, and what it needs.

use std::sync::Arc;

use resmon_model::conventions::{configured_settings, is_default_provider_disabled};
use resmon_model::{Kind, PROVIDER_TYPE_PREFIX, Pending, Urn};
use resmon_problem::Problem;

use crate::base::cx::Cx;
use crate::base::scheduler::Signal;
use crate::declared::aliases::former_urns;
use crate::declared::declarations::Declarations;
use crate::declared::graph::Graph;
use crate::declared::needs::{Need, Via, needs_of};
use crate::declared::node::{ResolvedOptions, Role};
use crate::declared::{intake, joins};
use crate::expr::literals;
use crate::ids::NodeId;
use crate::program::{DefaultProvider, Registration, RegistrationKind};

/// The options of a node's parent.
pub struct Inherited(ResolvedOptions);

/// Fails with what to wait for, if the parent has yet to be admitted.
pub fn inherit(graph: &Graph, id: NodeId) -> Result<Inherited, Signal> {
    let Some(urn) = &graph[id].registration.parent else {
        return Ok(Inherited(ResolvedOptions::default()));
    };
    match graph.find(urn) {
        Some(parent) if parent.options.is_some() || parent.result.is_some() => {
            Ok(Inherited(parent.options.as_deref().cloned().unwrap_or_default()))
        }
        _ => Err(Signal::Node(urn.clone())),
    }
}

pub fn resolve_options(
    cx: &mut Cx,
    declared: &mut Declarations,
    id: NodeId,
    Inherited(inherited): Inherited,
) -> Result<(), Problem> {
    let graph = &declared.graph;
    let registration = graph[id].registration.clone();
    let own = &registration.options;
    if let Some(stranger) = own.providers.iter().find(|urn| !urn.is_provider()) {
        return Err(Problem::NotAProvider(stranger.clone()));
    }
    let mut options = ResolvedOptions {
        protect: own.protect.unwrap_or(inherited.protect),
        retain_on_delete: own.retain_on_delete.unwrap_or(inherited.retain_on_delete),
        deleted_with: own.deleted_with.clone().or(inherited.deleted_with),
        providers: own.providers.iter().cloned().chain(inherited.providers).collect(),
        provider: None,
        aliases: former_urns(graph, &registration, &inherited.aliases),
    };
    let package = match &graph[id].role {
        Role::Stored(Kind::Managed | Kind::External) | Role::Function => {
            Some(own.served_by.as_deref().unwrap_or(registration.urn.package()).to_owned())
        }
        Role::FindProvider(package) => Some(package.to_string()),
        _ => None,
    };
    if let Some(package) = package {
        options.provider = match options.providers.iter().find(|urn| urn.package() == package) {
            Some(explicit) => Some(explicit.clone()),
            None => Some(default_provider(cx, declared, &package, own.default_provider.as_ref())?),
        };
    }
    declared.graph.set_options(id, options);
    Ok(())
}

/// The URN of a package's default provider, which this registers if it is the first to ask.
fn default_provider(
    cx: &mut Cx,
    declared: &mut Declarations,
    package: &str,
    choice: Option<&DefaultProvider>,
) -> Result<Urn, Problem> {
    let name = choice.map_or("default", |choice| &choice.name);
    let urn = cx.rules.setup.stack.urn(None, &format!("{PROVIDER_TYPE_PREFIX}{package}"), name);
    let urn = urn.map_err(|_| Problem::TypeWithoutPackage)?;
    if let Some(provider) = declared.graph.find(&urn) {
        return Ok(provider.urn().clone());
    }
    let config = &cx.rules.options().config;
    if is_default_provider_disabled(config, package) {
        return Err(Problem::DefaultProviderDisabled(package.into()));
    }
    let mut settings = configured_settings(config, package);
    if let Some(choice) = choice {
        settings.extend(choice.settings.clone());
    }
    let provider = Registration::new(urn.clone(), RegistrationKind::Provider, literals(settings));
    intake::register(cx, declared, Arc::new(provider), None);
    Ok(urn)
}

/// Finds the node's stored entry, by its URN, an alias or a detected rename, and takes it off the
/// queue of deletes.
pub fn claim_entry(cx: &mut Cx, declared: &mut Declarations, id: NodeId) -> Result<(), Problem> {
    let node = &declared.graph[id];
    let urn = node.urn().clone();
    let claimed_twice = |stored: &Urn, rival: NodeId| Problem::ClaimedTwice {
        rival: declared.graph[rival].urn().clone(),
        stored: stored.clone(),
    };
    let mut found = None;
    for name in [&urn].into_iter().chain(node.aliases()) {
        if let Some(&rival) = declared.aliased.get(name) {
            return Err(claimed_twice(name, rival));
        }
        found = cx.journal.current(name);
        if found.is_some() {
            break;
        }
    }
    let renamed = || cx.journal.entry(*declared.renames.get(&urn)?);
    let Some(entry) = found.or_else(renamed).cloned() else { return Ok(()) };
    if let Some(rival) = declared.graph.claimant_id(entry.id) {
        return Err(claimed_twice(&entry.urn, rival));
    }
    if entry.urn != urn {
        declared.aliased.insert(entry.urn.clone(), id);
    }
    declared.graph.claim(id, entry.id);
    declared.selection.note_claim(entry.id, &urn);
    if cx.journal.pending().get(&entry.id) == Some(&Pending::Queued) {
        cx.journal.set_pending(entry.id, None);
    }
    Ok(())
}

pub fn list_needs(cx: &mut Cx, declared: &mut Declarations, id: NodeId) {
    let node = &declared.graph[id];
    let registration = node.registration.clone();
    let deleted_with = match &node.options {
        Some(options) if node.is_stored() => options.deleted_with.as_ref(),
        _ => None,
    };
    let mut needs = needs_of(&registration, node.provider(), deleted_with);
    if let Role::Outputs(component) = &node.role {
        needs.push(Need::new(component, Via::Direct));
    }
    if let Some(cut) = &node.cut {
        for need in &mut needs {
            need.cut = cut.contains(&need.urn);
        }
    }
    for target in &registration.options.after_delete_of {
        let wait = intake::wait_for_delete(cx, declared, target, registration.source.clone());
        needs.push(Need::new(&wait, Via::After));
    }
    needs.shrink_to_fit();
    declared.graph[id].needs = needs;
    joins::want(cx, &mut declared.graph, id);
}
