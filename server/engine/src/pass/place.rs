//! Placing a node: what it inherits from its parent, and which stored entry is its own.

use resmon_model::{Kind, Pending, Urn};

use super::node::{NodeId, Phase, Role};
use super::report::Fallible;
use super::{Pass, Signal};
use crate::{Alias, Diagnostic};

/// Aliases multiply down a tree of components; real programs stay far below this.
const MOST_ALIASES: usize = 1024;

#[derive(Clone, Default)]
pub(super) struct Placement {
    pub protect: bool,
    pub retain_on_delete: bool,
    pub deleted_with: Option<Urn>,
    /// The explicit providers in force, nearest first.
    pub providers: Vec<Urn>,
    /// The one that it uses itself.
    pub provider: Option<Urn>,
    /// Children inherit these whether or not one matched, or a run that stopped between moving a
    /// parent and moving its children would orphan them.
    aliases: Vec<Urn>,
}

impl Pass {
    /// The node's parent has been placed.
    pub(super) fn place(&mut self, id: NodeId) -> Fallible {
        let registration = self.nodes[id].registration.clone();
        let options = &registration.options;
        let parent = registration.parent.as_ref().and_then(|parent| self.nodes.find(parent));
        let inherited = parent.map(|parent| parent.placement.clone()).unwrap_or_default();
        let mut placement = Placement {
            protect: options.protect.unwrap_or(inherited.protect),
            retain_on_delete: options.retain_on_delete.unwrap_or(inherited.retain_on_delete),
            deleted_with: options.deleted_with.clone().or(inherited.deleted_with),
            providers: options.providers.iter().cloned().chain(inherited.providers).collect(),
            provider: None,
            aliases: self.aliases(id, &inherited.aliases),
        };
        if let Some(stranger) = options.providers.iter().find(|urn| !urn.is_provider()) {
            return Err(Diagnostic::error(format!(
                "{stranger} is given as a provider, but is not one"
            ))
            .into());
        }
        let package = match &self.nodes[id].role {
            Role::Stored(Kind::Managed | Kind::External) | Role::Function => {
                Some(registration.urn.package().to_owned())
            }
            Role::FindProvider(package) => Some(package.clone()),
            _ => None,
        };
        if let Some(package) = package {
            placement.provider =
                Some(match placement.providers.iter().find(|urn| urn.package() == package) {
                    Some(explicit) => explicit.clone(),
                    None => self.default_provider(&package, options.default_provider.as_ref())?,
                });
        }
        self.nodes[id].placement = placement;
        if self.nodes[id].is_stored() {
            self.claim(id)?;
        }
        self.substitute_tokens(id)?;
        self.list_needs(id);
        self.nodes[id].phase = Phase::Waiting;
        self.wake(&Signal::Node(registration.urn.clone()));
        Ok(())
    }

    /// The URNs that the node may have had, in the order to try them.
    fn aliases(&self, id: NodeId, of_parent: &[Urn]) -> Vec<Urn> {
        let registration = &self.nodes[id].registration;
        let urn = &registration.urn;
        let mut found = Vec::new();
        for alias in &registration.options.aliases {
            let (name, type_token, stack, project, parent) = match alias {
                Alias::Urn(whole) => {
                    found.push(whole.clone());
                    continue;
                }
                Alias::Partial { name, type_token, stack, project, parent } => {
                    (name, type_token, stack, project, parent)
                }
            };
            let parent = parent.as_ref().unwrap_or(&registration.parent).as_ref();
            let former_parents = parent
                .and_then(|parent| self.nodes.find(parent))
                .map(|node| &node.placement.aliases);
            let under = |parent| {
                let (stack, project) = (
                    stack.as_deref().unwrap_or(urn.stack()),
                    project.as_deref().unwrap_or(urn.project()),
                );
                let type_token = type_token.as_deref().unwrap_or(urn.type_token());
                Urn::new(stack, project, parent, type_token, name.as_deref().unwrap_or(urn.name()))
                    .ok()
            };
            found.extend(
                [parent]
                    .into_iter()
                    .chain(former_parents.into_iter().flatten().map(Some))
                    .filter_map(under),
            );
        }
        let own: Vec<Urn> = [urn.clone()].into_iter().chain(found.iter().cloned()).collect();
        let parent_name = registration.parent.as_ref().map_or("", Urn::name);
        for (former_parent, child) in
            of_parent.iter().flat_map(|parent| own.iter().map(move |child| (parent, child)))
        {
            let prefixed = child
                .name()
                .strip_prefix(parent_name)
                .map(|rest| format!("{}{rest}", former_parent.name()));
            let under = |name| {
                Urn::new(
                    former_parent.stack(),
                    former_parent.project(),
                    Some(former_parent),
                    child.type_token(),
                    name,
                )
            };
            found.extend(under(prefixed.as_deref().unwrap_or(child.name())));
        }
        let mut seen = std::collections::HashSet::from([urn.clone()]);
        found.into_iter().filter(|alias| seen.insert(alias.clone())).take(MOST_ALIASES).collect()
    }

    fn claim(&mut self, id: NodeId) -> Fallible {
        let node = &self.nodes[id];
        let urn = node.urn().clone();
        let contested = |old: &Urn, rival: NodeId| {
            let error = Diagnostic::error(format!(
                "it and {} both claim the stored {old}",
                self.nodes[rival].urn()
            ));
            Err(error.hint("remove the alias, or the resource that it names").into())
        };
        let mut found = None;
        for name in [&urn].into_iter().chain(&node.placement.aliases) {
            if let Some(&rival) = self.nodes.aliased.get(name) {
                return contested(name, rival);
            }
            found = self.journal.current(name).cloned();
            if found.is_some() {
                break;
            }
        }
        let renamed = || self.journal.entry(*self.knowledge.renames.get(&urn)?).cloned();
        let found = found.or_else(renamed);
        if let Some((entry, &rival)) =
            found.as_ref().and_then(|entry| Some((entry, self.nodes.claims.get(&entry.id)?)))
        {
            return contested(&entry.urn, rival);
        }
        self.confess_early_delete(id);
        let Some(entry) = found else { return Ok(()) };
        if entry.urn != urn {
            self.nodes.aliased.insert(entry.urn.clone(), id);
        }
        self.nodes.claim(id, entry.id);
        self.selection.note_claim(entry.id, &urn);
        self.rescue(entry.id);
        if self.journal.pending().get(&entry.id) == Some(&Pending::Queued) {
            self.journal.set_pending(entry.id, None);
        }
        Ok(())
    }

    pub(super) fn confess_early_delete(&mut self, id: NodeId) {
        let node = &self.nodes[id];
        let deleted = &mut self.knowledge.deleted_early;
        // An alias counts only where there is no entry under the resource's own name.
        let aliases =
            node.placement.aliases.iter().filter(|_| self.journal.current(node.urn()).is_none());
        if !deleted.is_empty()
            && [node.urn()].into_iter().chain(aliases).any(|urn| deleted.remove(urn))
        {
            let message = "it was deleted early, because the survey did not see it declared; it is created again, \
                           but what the old object held is gone";
            let hint = "declare it outside callbacks on new resources' outputs, and outside tests for a dry run";
            let error =
                Diagnostic::error(message).about(node.urn()).at(node.registration.source.clone());
            self.diagnose(error.hint(hint));
        }
    }
}
