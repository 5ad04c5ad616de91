//! Asking a provider what it would take to give an object new inputs.

use std::sync::Arc;

use resmon_model::call::{Check, Checked, Compare, Diff, ProviderSpec, ReplaceOrder, Request};
use resmon_model::{
    Entry, Link, Object, Options, Properties, PropertyPath, Segment, Urn, Value, changed_paths,
};

use super::with_marks_of;
use crate::pass::Pass;
use crate::pass::report::{Fallible, Owner};
use crate::{PropertyChange, seed};

/// An object to ask about. If the URN is a provider's, the question is about its settings.
#[derive(Clone)]
pub(in crate::pass) struct Subject {
    pub urn: Urn,
    pub provider: Arc<ProviderSpec>,
    pub prior: Arc<Object>,
    ignore_changes: Vec<PropertyPath>,
    replace_on_changes: Vec<PropertyPath>,
}

impl Subject {
    pub fn new(
        urn: &Urn,
        provider: Arc<ProviderSpec>,
        prior: Arc<Object>,
        options: &Options,
    ) -> Self {
        let (ignore_changes, replace_on_changes) =
            (options.ignore_changes.clone(), options.replace_on_changes.clone());
        Self { urn: urn.clone(), provider, prior, ignore_changes, replace_on_changes }
    }

    /// Setting a link for the first time is part of creating its holder, and setting it back part
    /// of a delete. Neither is a change to ignore.
    pub fn heeding<'a>(mut self, links: impl Iterator<Item = &'a Link> + Clone) -> Self {
        self.ignore_changes
            .retain(|ignored| !links.clone().any(|link| link.path.overlaps(ignored)));
        self
    }
}

/// Inputs that a provider has checked.
pub(in crate::pass) struct Inputs {
    pub sent: Properties,
    write_only: Vec<PropertyPath>,
    /// The paths that were kept as they are stored.
    pub ignored: Vec<PropertyPath>,
}

impl Inputs {
    /// Without what must not be kept or shown.
    pub fn stored(&self) -> Properties {
        let mut inputs = self.sent.clone();
        self.write_only.iter().for_each(|path| _ = path.set(&mut inputs, None));
        inputs
    }
}

pub(in crate::pass) struct Assessment {
    pub inputs: Inputs,
    pub verdict: Verdict,
}

#[derive(Default)]
pub(in crate::pass) struct Verdict {
    pub differs: bool,
    /// The provider said so itself, rather than leaving it to a comparison of the inputs.
    pub explicit: bool,
    pub changed: Vec<PropertyPath>,
    pub replace: Vec<PropertyPath>,
    pub order: ReplaceOrder,
}

impl Pass {
    pub(in crate::pass) fn subject_of(&mut self, entry: &Entry) -> Fallible<Subject> {
        Ok(Subject::new(
            &entry.urn,
            self.provider_for(entry)?,
            entry.object.clone(),
            &entry.options,
        ))
    }

    /// Check, then diff.
    pub(in crate::pass) fn assess(
        &mut self,
        owner: Owner,
        subject: Subject,
        mut inputs: Properties,
        then: impl FnOnce(&mut Self, Fallible<Assessment>) -> Fallible + Send + Sync + 'static,
    ) {
        for ignored in &subject.ignore_changes {
            keep_stored(ignored, &subject.prior.inputs, &mut inputs);
        }
        let (urn, provider, prior) =
            (subject.urn.clone(), subject.provider.clone(), subject.prior.clone());
        self.check(owner.clone(), urn, &provider, Some(prior), inputs, move |pass, checked| {
            match checked {
                Err(trouble) => then(pass, Err(trouble)),
                Ok(inputs) => {
                    let inputs = Inputs { ignored: subject.ignore_changes.clone(), ..inputs };
                    let sent = inputs.sent.clone();
                    pass.compare(owner, subject, sent, |pass, verdict| {
                        then(pass, verdict.map(|verdict| Assessment { inputs, verdict }))
                    });
                    Ok(())
                }
            }
        });
    }

    pub(in crate::pass) fn check(
        &mut self,
        owner: Owner,
        urn: Urn,
        provider: &Arc<ProviderSpec>,
        prior: Option<Arc<Object>>,
        inputs: Properties,
        then: impl FnOnce(&mut Self, Fallible<Inputs>) -> Fallible + Send + Sync + 'static,
    ) {
        let secrets: Properties = inputs
            .iter()
            .filter(|(_, it)| it.has_secret())
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect();
        let request = if urn.is_provider() { Request::CheckSettings } else { Request::Check };
        let check = Check { seed: seed::next(&self.journal, &urn), urn, prior, inputs };
        self.try_ask(owner, provider, request(check), move |pass, checked: Fallible<Checked>| {
            let marked = |Checked { inputs, write_only }| Inputs {
                sent: with_marks_of(inputs, &[&secrets]),
                write_only,
                ignored: Vec::new(),
            };
            then(pass, checked.map(marked))
        });
    }

    pub(in crate::pass) fn compare(
        &mut self,
        owner: Owner,
        subject: Subject,
        inputs: Properties,
        then: impl FnOnce(&mut Self, Fallible<Verdict>) -> Fallible + Send + Sync + 'static,
    ) {
        let Subject { urn, provider, prior, ignore_changes, replace_on_changes } = subject;
        let request = if urn.is_provider() { Request::DiffSettings } else { Request::Diff };
        let compare = Compare { urn, prior: prior.clone(), inputs: inputs.clone(), ignore_changes };
        self.try_ask(owner, &provider, request(compare), move |pass, diff: Fallible<Diff>| {
            then(pass, diff.map(|diff| verdict(diff, &prior.inputs, &inputs, &replace_on_changes)))
        });
    }
}

/// Gives `inputs` the stored values at an ignored path. An item that only one of them has is added
/// or removed whole: nothing in it has a value to keep.
fn keep_stored(ignored: &PropertyPath, stored: &Properties, inputs: &mut Properties) {
    let is_item = |segment: &Segment| matches!(segment, Segment::Any | Segment::Index(_));
    let inner = &ignored.0[..ignored.0.len().saturating_sub(1)];
    let item_length = inner.iter().rposition(is_item).map(|at| at + 1);
    for path in ignored.expand(stored).into_iter().chain(ignored.expand(inputs)) {
        let item = item_length.map(|length| PropertyPath(path.0[..length].to_vec()));
        if item.is_none_or(|item| item.get(stored).is_some() && item.get(inputs).is_some()) {
            path.set(inputs, path.get(stored));
        }
    }
}

fn verdict(
    diff: Diff,
    old: &Properties,
    new: &Properties,
    replace_on_changes: &[PropertyPath],
) -> Verdict {
    let Diff { differs, changed: reported, mut replace, order } = diff;
    let explicit = differs.is_some();
    if differs == Some(false) && replace.is_empty() {
        return Verdict { explicit, order, ..Verdict::default() };
    }
    // Providers often name only the top-level property; the inputs tell where in it.
    let edited = changed_paths(old, new);
    let refine = |path: &PropertyPath| {
        let within: Vec<PropertyPath> =
            edited.iter().filter(|edit| loosely_overlap(edit, path)).cloned().collect();
        if within.is_empty() { vec![path.clone()] } else { within }
    };
    let mut changed: Vec<PropertyPath> = reported.iter().chain(&replace).flat_map(refine).collect();
    if reported.is_empty() {
        changed.extend(edited);
    }
    changed.sort();
    changed.dedup();
    replace.extend(
        changed
            .iter()
            .filter(|path| replace_on_changes.iter().any(|listed| listed.overlaps(path)))
            .cloned(),
    );
    replace.sort();
    replace.dedup();
    Verdict {
        differs: differs == Some(true) || !changed.is_empty(),
        explicit,
        changed,
        replace,
        order,
    }
}

/// Allows for a Terraform block that the program gave as a map, and its provider sees as a list of one.
pub(in crate::pass) fn loosely_overlap(one: &PropertyPath, other: &PropertyPath) -> bool {
    let (mut one, mut other) = (&one.0[..], &other.0[..]);
    loop {
        (one, other) = match (one, other) {
            ([], _) | (_, []) => return true,
            ([Segment::Index(0), rest @ ..], [Segment::Key(_), ..]) => (rest, other),
            ([Segment::Key(_), ..], [Segment::Index(0), rest @ ..]) => (one, rest),
            ([a, one @ ..], [b, other @ ..]) if a == b => (one, other),
            _ => return false,
        };
    }
}

/// The changes to show for going from `prior` to `inputs`.
pub(in crate::pass) fn describe(
    prior: &Object,
    inputs: &Properties,
    verdict: &Verdict,
) -> Vec<PropertyChange> {
    let same = |a: &Option<Value>, b: &Option<Value>| {
        a.as_ref().unwrap_or(&Value::Null).same_as(b.as_ref().unwrap_or(&Value::Null))
    };
    let change = |path: &PropertyPath| {
        let (stored, after) = (path.get(&prior.inputs), path.get(inputs));
        // With the input as it was, it is the object that has drifted.
        let before = if same(&stored, &after) { path.get(&prior.outputs) } else { stored };
        let forces_replacement =
            verdict.replace.iter().any(|replace| loosely_overlap(replace, path));
        let secret = before.iter().chain(&after).any(|value| matches!(value, Value::Secret(_)));
        let shown = forces_replacement || !same(&before, &after);
        let (before, after) =
            (before.map(|it| it.secret_if(secret)), after.map(|it| it.secret_if(secret)));
        shown.then(|| PropertyChange { path: path.clone(), before, after, forces_replacement })
    };
    // An item put into a list moves all after it, so a list that changes its length is shown whole.
    let whole_list = |path: &PropertyPath| {
        let lengths = |at: &PropertyPath| {
            [&prior.inputs, inputs].map(|it| {
                if let Some(Value::List(items)) = at.get(it) { Some(items.len()) } else { None }
            })
        };
        let mut lists = (1..path.0.len())
            .filter(|end| matches!(path.0[*end], Segment::Index(_)))
            .map(|end| PropertyPath(path.0[..end].to_vec()));
        lists
            .find(|at| matches!(lengths(at), [Some(old), Some(new)] if old != new))
            .unwrap_or_else(|| path.clone())
    };
    let mut paths: Vec<PropertyPath> = verdict.changed.iter().map(whole_list).collect();
    paths.dedup();
    paths.iter().filter_map(change).collect()
}

impl Verdict {
    /// For two sets of properties that no provider has a say in.
    pub fn between(old: &Properties, new: &Properties) -> Self {
        verdict(Diff::default(), old, new, &[])
    }
}
