//! Updating an object in place.

use std::sync::Arc;

use resmon_model::call::{Aftermath, Made, ProviderError, ProviderSpec, Request, Update};
use resmon_model::{Entry, Intent, Link, Object, Properties};

use super::assess::Inputs;
use super::{Work, sealed};
use crate::Step;
use crate::pass::Pass;
use crate::pass::calls::Operation;
use crate::pass::node::Fate;
use crate::pass::report::{Fallible, Owner, Trouble};

/// An entry before and after an update.
pub(in crate::pass) struct Revision {
    pub old: Arc<Entry>,
    /// Its object is filled in from the provider's reply.
    pub new: Entry,
    pub inputs: Inputs,
}

impl Pass {
    pub(super) fn update_node(
        &mut self,
        work: &Work,
        old: Arc<Entry>,
        provider: &Arc<ProviderSpec>,
        inputs: Inputs,
        step: Step,
    ) {
        let id = work.node;
        // If the update is left in doubt, the object may use the old dependencies and links or the new.
        self.journal.edit(old.id, |entry| {
            entry.edges.dependencies.extend(&work.edges.dependencies);
            entry.edges.retarget(|_, target| Some(target));
            for link in work.links.iter().filter(|link| !link.sources.is_empty()) {
                match entry.links.iter_mut().find(|old| old.path == link.path) {
                    Some(old) => old.sources.extend(&link.sources),
                    None => entry.links.push(Link { value: link.initial.clone(), ..link.clone() }),
                }
            }
        });
        let new = self.revised(work, &old, Object::default());
        self.update(
            Owner::Node(id),
            provider,
            Revision { old, new, inputs },
            step,
            move |pass, partial| {
                pass.nodes[id].fate = pass.nodes[id].fate.max(Fate::Changed);
                match partial {
                    Ok(partial) => pass.finish_stored(id, partial),
                    Err(trouble) => return pass.look_after_failed_update(id, trouble),
                }
                Ok(())
            },
        );
    }

    /// Records whatever comes of it. `then` learns whether the outputs are partial.
    pub(in crate::pass) fn update(
        &mut self,
        owner: Owner,
        provider: &Arc<ProviderSpec>,
        revision: Revision,
        mut step: Step,
        then: impl FnOnce(&mut Self, Fallible<bool>) -> Fallible + Send + Sync + 'static,
    ) {
        let Revision { old, new, inputs } = &revision;
        let request = Request::Update(Update {
            urn: old.urn.clone(),
            prior: old.object.clone(),
            inputs: inputs.sent.clone(),
            ignore_changes: inputs.ignored.clone(),
            preview: self.is_dry(),
            timeout: new.options.timeouts.update,
        });
        let closing = self.closing_copy(&mut step);
        let intent = Intent { operation: resmon_model::Operation::Update, draft: None };
        let operation = Operation::new(old.id, intent, new.options.hooks.clone(), step);
        self.operate(owner, provider, request, operation, move |pass, made: Fallible<Made>| {
            pass.close_operation(closing, &made);
            let partial = pass.record_update(revision, made);
            then(pass, partial)
        });
    }

    fn record_update(
        &mut self,
        Revision { old, mut new, inputs }: Revision,
        made: Fallible<Made>,
    ) -> Fallible<bool> {
        let dry = self.is_dry();
        let object = |made: Made, inputs, entry: &Entry| {
            let id = made.id.filter(|id| !id.is_empty()).or_else(|| old.object.id.clone());
            Arc::new(sealed(
                Object { id, inputs, outputs: made.outputs, private: made.private },
                &entry.options,
                dry,
            ))
        };
        let (made, result) = match made {
            Ok(made) => {
                let partial = made.partial && dry;
                (made, Ok(partial))
            }
            Err(Trouble::Provider(error)) if !dry => match error.aftermath.clone() {
                Aftermath::Unfinished(made) | Aftermath::Tainted(made) => {
                    mark_unfinished(&mut new, &error);
                    (*made, Err(Trouble::Provider(error)))
                }
                Aftermath::Observed(made) => {
                    self.journal.edit(old.id, |entry| {
                        let kept =
                            keep_landed_links(entry, &new.links, &inputs.stored(), &made.outputs);
                        entry.object = object(*made, kept, &old)
                    });
                    return Err(Trouble::Provider(error));
                }
                _ => return Err(Trouble::Provider(error)),
            },
            Err(trouble) => return Err(trouble),
        };
        new.object = object(made, inputs.stored(), &new);
        if new.names.keys().any(|prefix| !old.names.contains_key(prefix)) {
            self.journal.advance_seed(&new.urn);
        }
        self.deletes.note_object(&new, false);
        self.journal.put(new);
        result
    }
}

/// A failed update may have set links all the same, and those must be set back before their sources
/// go. Returns the entry's inputs with them.
fn keep_landed_links(
    entry: &mut Entry,
    links: &[Link],
    sent: &Properties,
    observed: &Properties,
) -> Properties {
    let mut inputs = entry.object.inputs.clone();
    for (key, value) in sent {
        let is_under = |link: &Link| link.path.first_key() == Some(key);
        if links.iter().any(is_under) && observed.get(key).is_some_and(|it| it.same_as(value)) {
            inputs.insert(key.clone(), value.clone());
            entry.links.retain(|link| !is_under(link));
            entry.links.extend(links.iter().filter(|link| is_under(link)).cloned());
        }
    }
    inputs
}

/// Notes on an entry that the operation which made it failed half-way.
pub(super) fn mark_unfinished(entry: &mut Entry, error: &ProviderError) {
    match error.aftermath {
        Aftermath::Tainted(_) => entry.tainted = true,
        // The provider's own words may quote a secret, and these are stored in the clear.
        _ => entry.init_errors = vec!["its provider could not finish it".into()],
    }
}
