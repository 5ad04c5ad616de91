//! Questions for a provider, which change nothing. Some take several calls, and get one response.

use std::sync::Arc;

use resmon_model::call::{
    Check, Checked, Compare, Create, Made, ProviderSpec, Read, Reply, Request,
};
use resmon_model::conventions::ignores_by_itself;
use resmon_model::{Entry, Link, Object, Options, Properties, PropertyPath, State, Urn, ephemeral};

use crate::base::failure::Fallible;
use crate::base::response::{Assessment, CheckedInputs, Payload, Response, misfit};
use crate::diff::{Verdict, keep_stored};
use crate::secrets::with_marks_of;
use crate::seed;

/// An object to compare inputs with. If the URN is a provider's, they are its settings.
pub struct Prior {
    urn: Urn,
    provider: Arc<ProviderSpec>,
    object: Arc<Object>,
    ignore_changes: Vec<PropertyPath>,
    replace_on_changes: Vec<PropertyPath>,
}

impl Prior {
    pub fn new(
        urn: &Urn,
        provider: Arc<ProviderSpec>,
        object: Arc<Object>,
        options: &Options,
    ) -> Self {
        let (ignore_changes, replace_on_changes) =
            (options.ignore_changes.clone(), options.replace_on_changes.clone());
        Self { urn: urn.clone(), provider, object, ignore_changes, replace_on_changes }
    }

    pub fn of(entry: &Entry, provider: Arc<ProviderSpec>) -> Self {
        Self::new(&entry.urn, provider, entry.object.clone(), &entry.options)
    }

    /// Setting a link for the first time is part of creating its holder, and setting it back part
    /// of a delete. Neither is a change to ignore.
    pub fn not_ignoring<'a>(mut self, links: impl Iterator<Item = &'a Link> + Clone) -> Self {
        self.ignore_changes
            .retain(|ignored| !links.clone().any(|link| link.path.overlaps(ignored)));
        self
    }
}

pub struct Question {
    pub provider: Arc<ProviderSpec>,
    pub request: Request,
    pub sequel: Option<Box<Sequel>>,
}

/// What is left to do with the reply to a call of each kind.
pub enum Sequel {
    Check { secrets: Properties, unstored: Vec<PropertyPath>, then_diff: Option<Prior> },
    Diff { prior: Prior, inputs: Properties, checked: Option<CheckedInputs> },
    Preview { prior: Prior, inputs: Properties },
}

pub enum Continuation {
    Ask(Question),
    Respond(Response),
}

impl Question {
    /// Gets the provider's own reply.
    pub fn plain(provider: Arc<ProviderSpec>, request: Request) -> Self {
        Self { provider, request, sequel: None }
    }

    /// How does an entry's object stand? Gets [`Response::found`], with `None` if it is gone.
    pub fn read(provider: Arc<ProviderSpec>, entry: &Entry) -> Self {
        let read = Read {
            urn: entry.urn.clone(),
            prior: entry.object.clone(),
            timeout: entry.options.timeouts.read,
        };
        Self::plain(provider, Request::Read(read))
    }

    /// Are these inputs valid for a new object? Gets [`Response::checked`].
    pub fn check(state: &State, provider: Arc<ProviderSpec>, urn: Urn, inputs: Properties) -> Self {
        Self::check_then(state, provider, urn, inputs, None)
    }

    /// What would it take to give an object these inputs? Gets [`Response::verdict`].
    pub fn compare(prior: Prior, inputs: Properties) -> Self {
        Self::diff(prior, inputs, None)
    }

    /// The same for inputs that have yet to be checked. Gets [`Response::assessment`].
    pub fn assess(state: &State, prior: Prior, mut inputs: Properties) -> Self {
        if !prior.ignore_changes.is_empty() && !ignores_by_itself(&prior.urn, &prior.object.inputs)
        {
            for ignored in &prior.ignore_changes {
                keep_stored(ignored, &prior.object.inputs, &mut inputs);
            }
        }
        Self::check_then(state, prior.provider.clone(), prior.urn.clone(), inputs, Some(prior))
    }

    /// The same for an object that would have been created with `before`.
    pub fn assess_uncreated(
        provider: Arc<ProviderSpec>,
        urn: &Urn,
        replace_on_changes: &[PropertyPath],
        before: Properties,
        after: Properties,
    ) -> Self {
        let create =
            Create { urn: urn.clone(), inputs: before.clone(), preview: true, timeout: None };
        let options =
            Options { replace_on_changes: replace_on_changes.into(), ..Options::default() };
        let object = Arc::new(Object { inputs: before, ..Object::default() });
        let prior = Prior::new(urn, provider.clone(), object, &options);
        let sequel = Some(Box::new(Sequel::Preview { prior, inputs: after }));
        Self { provider, request: Request::Create(create), sequel }
    }

    fn check_then(
        state: &State,
        provider: Arc<ProviderSpec>,
        urn: Urn,
        inputs: Properties,
        then_diff: Option<Prior>,
    ) -> Self {
        let unstored = if urn.is_provider() { ephemeral::paths(&inputs) } else { Vec::new() };
        let whole =
            (!unstored.is_empty()).then(|| ephemeral::complete(&inputs, &provider.settings));
        let secrets = inputs.iter().filter(|(_, value)| value.has_secret());
        let secrets = secrets.map(|(key, value)| (key.clone(), value.clone())).collect();
        let inputs = whole.flatten().unwrap_or(inputs);
        let request = if urn.is_provider() { Request::CheckSettings } else { Request::Check };
        let prior = then_diff.as_ref().map(|prior| prior.object.clone());
        let request = request(Check { seed: seed::next(state, &urn), urn, prior, inputs });
        Self {
            provider,
            request,
            sequel: Some(Box::new(Sequel::Check { secrets, unstored, then_diff })),
        }
    }

    fn diff(prior: Prior, inputs: Properties, checked: Option<CheckedInputs>) -> Self {
        let request = if prior.urn.is_provider() { Request::DiffSettings } else { Request::Diff };
        let request = request(Compare {
            urn: prior.urn.clone(),
            prior: prior.object.clone(),
            inputs: inputs.clone(),
            ignore_changes: prior.ignore_changes.clone(),
        });
        let provider = prior.provider.clone();
        let sequel = Some(Box::new(Sequel::Diff { prior, inputs, checked }));
        Self { provider, request, sequel }
    }
}

impl Sequel {
    pub fn follow(self, state: &State, reply: Fallible<Reply>) -> Continuation {
        let respond = |payload| Continuation::Respond(Response(payload));
        match (self, reply) {
            (Self::Preview { mut prior, inputs }, reply) => {
                // Not every provider can preview a create.
                let made = match reply {
                    Ok(Reply::Made(made)) => made,
                    _ => Made { outputs: prior.object.inputs.clone(), ..Made::default() },
                };
                let object = Arc::make_mut(&mut prior.object);
                (object.outputs, object.private) = (made.outputs, made.private);
                Continuation::Ask(Question::assess(state, prior, inputs))
            }
            (Self::Check { secrets, unstored, then_diff }, Ok(Reply::Checked(checked))) => {
                let Checked { mut inputs, write_only } = checked;
                ephemeral::withhold(&mut inputs, &unstored);
                let sent = with_marks_of(inputs, &secrets);
                let mut checked = CheckedInputs { sent, write_only, ignored: Vec::new() };
                let Some(prior) = then_diff else { return respond(Ok(Payload::Checked(checked))) };
                checked.ignored = prior.ignore_changes.clone();
                Continuation::Ask(Question::diff(prior, checked.sent.clone(), Some(checked)))
            }
            (Self::Diff { prior, inputs, checked }, Ok(Reply::Diffed(diff))) => {
                let old = &prior.object.inputs;
                let verdict = Verdict::from_diff(diff, old, &inputs, &prior.replace_on_changes);
                respond(Ok(match checked {
                    Some(inputs) => Payload::Assessment(Assessment { inputs, verdict }),
                    None => Payload::Verdict(verdict),
                }))
            }
            (_, Ok(_)) => respond(Err(misfit())),
            (_, Err(failure)) => respond(Err(failure)),
        }
    }
}
