//! How an object differs from what is wanted, or from how it was, and how to show that.

use std::collections::BTreeMap;

use resmon_model::call::{Diff, ReplaceOrder};
use resmon_model::conventions::{is_own_note, is_provider_note, loosely_overlap};
use resmon_model::{Object, Properties, PropertyPath, Segment, Value, changed_paths};

use crate::event::PropertyChange;

/// What it would take to give an object new inputs.
#[derive(Debug, Default)]
pub struct Verdict {
    pub differs: bool,
    /// The provider said so itself, rather than leaving it to a comparison of the inputs.
    pub explicit: bool,
    pub changed: Vec<PropertyPath>,
    pub replace: Vec<PropertyPath>,
    pub order: ReplaceOrder,
    pub(crate) foreseen: BTreeMap<PropertyPath, Value>,
}

impl Verdict {
    /// For two sets of properties that no provider has a say in.
    pub fn between(old: &Properties, new: &Properties) -> Self {
        Self::from_diff(Diff::default(), old, new, &[])
    }

    pub fn from_diff(
        diff: Diff,
        old: &Properties,
        new: &Properties,
        replace_on_changes: &[PropertyPath],
    ) -> Self {
        let Diff { differs, changed: reported, mut replace, order, foreseen } = diff;
        let explicit = differs.is_some();
        if differs == Some(false) && replace.is_empty() {
            return Self { explicit, order, ..Self::default() };
        }
        // Providers often name only the top-level property; the inputs tell where in it.
        let edited = changed_paths(old, new);
        let refine = |path: &PropertyPath| {
            let within: Vec<PropertyPath> =
                edited.iter().filter(|edit| loosely_overlap(edit, path)).cloned().collect();
            if within.is_empty() { vec![path.clone()] } else { within }
        };
        let mut changed: Vec<PropertyPath> =
            reported.iter().chain(&replace).flat_map(refine).collect();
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
        Self {
            differs: differs == Some(true) || !changed.is_empty(),
            explicit,
            changed,
            replace,
            order,
            foreseen: foreseen.into_iter().collect(),
        }
    }
}

/// The changes to show for going from `prior` to `inputs`.
pub fn describe(prior: &Object, inputs: &Properties, verdict: &Verdict) -> Vec<PropertyChange> {
    let same = |a: &Option<Value>, b: &Option<Value>| {
        a.as_ref().unwrap_or(&Value::Null).same_as(b.as_ref().unwrap_or(&Value::Null))
    };
    let change = |path: &PropertyPath| {
        // An object from a state file may have come with no inputs.
        let known = if prior.inputs.is_empty() && prior.id.is_some() {
            &prior.outputs
        } else {
            &prior.inputs
        };
        let (stored, after) = (path.get(known), path.get(inputs));
        // With the input as it was, the object has drifted, or the provider has a value of its own.
        let (before, after) = match same(&stored, &after) {
            true => (path.get(&prior.outputs), verdict.foreseen.get(path).cloned().or(after)),
            false => (stored, after),
        };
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
    paths.retain(|path| !path.first_key().is_some_and(is_own_note));
    paths.iter().filter_map(change).collect()
}

/// Leaves the values out of the changes that `hidden` paths touch. That they change still shows.
pub fn hiding(mut changes: Vec<PropertyChange>, hidden: &[PropertyPath]) -> Vec<PropertyChange> {
    for change in changes.iter_mut().filter(|it| hidden.iter().any(|path| path.overlaps(&it.path)))
    {
        (change.before, change.after) = (None, None);
    }
    changes
}

/// The changes to show for properties that no provider has a say in.
pub fn describe_plainly(old: &Properties, new: &Properties) -> Vec<PropertyChange> {
    let before = Object { inputs: old.clone(), ..Object::default() };
    describe(&before, new, &Verdict::between(old, new))
}

/// Gives `inputs` the stored values at an ignored path. An item that only one of them has is added
/// or removed whole: nothing in it has a value to keep.
pub fn keep_stored(ignored: &PropertyPath, stored: &Properties, inputs: &mut Properties) {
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

/// What has changed outside resmon.
#[derive(Default)]
pub struct Drift(Vec<PropertyChange>);

impl Drift {
    pub fn between(stored: &Object, found: &Object) -> Self {
        let mut changes = real_differences(&stored.outputs, &found.outputs);
        let mut of_inputs = real_differences(&stored.inputs, &found.inputs);
        of_inputs.retain(|input| changes.iter().all(|it| !it.path.overlaps(&input.path)));
        changes.append(&mut of_inputs);
        Self(changes)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn all(self) -> Vec<PropertyChange> {
        self.0
    }

    /// The part that a provider's verdict on the object, as it was found, is about. The rest is
    /// nothing that an apply would act on.
    pub fn acted_on(mut self, verdict: &Verdict, ignored: &[PropertyPath]) -> Vec<PropertyChange> {
        let is_named = |path: &PropertyPath| {
            verdict.changed.is_empty() || verdict.changed.iter().any(|it| loosely_overlap(it, path))
        };
        let is_ignored = |path: &PropertyPath| {
            ignored.iter().any(|it| it.0.len() <= path.0.len() && it.overlaps(path))
        };
        self.0.retain(|it| verdict.differs && is_named(&it.path) && !is_ignored(&it.path));
        self.0
    }
}

fn real_differences(old: &Properties, new: &Properties) -> Vec<PropertyChange> {
    let mut changes = describe_plainly(old, new);
    changes.retain(|PropertyChange { path, before, after, .. }| {
        let value = |side: &Option<Value>| side.clone().unwrap_or_default();
        !is_provider_note(path) && !value(before).equivalent(&value(after))
    });
    changes
}
