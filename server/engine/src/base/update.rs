//! Updating an object in place, for a step or to set a link back.

use std::sync::Arc;

use resmon_model::call::{Made, ProviderError, ProviderSpec, Request, SideEffect, Update};
use resmon_model::{Entry, Intent, Link, Object, Operation, Properties};
use resmon_problem::BadReply;

use crate::base::cx::Cx;
use crate::base::dispatcher::Command;
use crate::base::failure::{Failure, Fallible};
use crate::base::response::{CheckedInputs, ReplyTo, Response};
use crate::event::Step;
use crate::secrets::storable;

/// An entry before and after an update.
pub struct Revision {
    pub old: Arc<Entry>,
    /// Its object is filled in from the provider's reply.
    pub new: Entry,
    pub inputs: CheckedInputs,
}

pub struct SentUpdate {
    revision: Revision,
    step: Step,
}

impl Revision {
    pub fn send(
        self,
        cx: &mut Cx,
        to: ReplyTo,
        provider: Arc<ProviderSpec>,
        step: Step,
    ) -> Box<SentUpdate> {
        let Self { old, new, inputs } = &self;
        let request = Request::Update(Update {
            urn: old.urn.clone(),
            prior: old.object.clone(),
            inputs: inputs.sent.clone(),
            ignore_changes: inputs.ignored.clone(),
            preview: cx.rules.is_dry(),
            timeout: new.options.timeouts.update,
        });
        let intent = Intent { operation: Operation::Update, draft: None };
        let (entry, hooks) = (old.id, new.options.hooks.clone());
        let step =
            cx.calls().command(to, Command { provider, request, hooks, entry, intent, step });
        Box::new(SentUpdate { revision: self, step })
    }
}

impl SentUpdate {
    /// Records whatever has come of it. Returns whether the outputs are partial.
    pub fn record(self, cx: &mut Cx, response: Response) -> Fallible<bool> {
        let Self { revision: Revision { old, mut new, inputs }, step } = self;
        let (made, dry) = (response.made(), cx.rules.is_dry());
        let object = |made: Made, inputs, entry: &Entry| {
            let id = made.id.filter(|id| !id.is_empty()).or_else(|| old.object.id.clone());
            let object = Object { id, inputs, outputs: made.outputs, private: made.private };
            Arc::new(storable(object, &entry.options, dry))
        };
        let planned = || Some(object(made.as_ref().ok()?.clone(), inputs.stored(), &new));
        cx.report.close(step.leading_to(made.as_ref().is_ok_and(|it| it.partial), planned), &made);
        let (made, result) = match made {
            Ok(made) => {
                let partial = made.partial && dry;
                (made, Ok(partial))
            }
            Err(Failure::Provider(error)) if !dry => match error.side_effect.clone() {
                SideEffect::Unfinished(made) | SideEffect::Tainted(made) => {
                    mark_unfinished(&mut new, &error);
                    (*made, Err(Failure::Provider(error)))
                }
                SideEffect::Observed(made) => {
                    cx.journal.edit(old.id, |entry| {
                        let kept =
                            keep_landed_links(entry, &new.links, &inputs.stored(), &made.outputs);
                        entry.object = object(*made, kept, &old)
                    });
                    return Err(Failure::Provider(error));
                }
                _ => return Err(Failure::Provider(error)),
            },
            Err(failure) => return Err(failure),
        };
        new.object = object(made, inputs.stored(), &new);
        if new.names.keys().any(|prefix| !old.names.contains_key(prefix)) {
            cx.journal.advance_seed(&new.urn);
        }
        cx.record_changed_object(new);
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
pub fn mark_unfinished(entry: &mut Entry, error: &ProviderError) {
    match error.side_effect {
        SideEffect::Tainted(_) => entry.tainted = true,
        _ => entry.init_errors = vec![BadReply::Unfinished.to_string()].into(),
    }
}
