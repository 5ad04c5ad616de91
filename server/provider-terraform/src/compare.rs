//! Differences between states: what a plan changes, and where a provider broke its word.

use std::collections::BTreeSet;

use resmon_model::{PropertyPath, Segment};
use resmon_proto_terraform::{Path, step};

use crate::data::Data;
use crate::schema::Type;

pub(crate) fn path_from_wire(path: &Path) -> PropertyPath {
    let segment = |step: &resmon_proto_terraform::Step| match step.kind.as_ref()? {
        step::Kind::Attribute(key) | step::Kind::Key(key) => Some(Segment::Key(key.clone())),
        step::Kind::Index(index) => usize::try_from(*index).ok().map(Segment::Index),
    };
    PropertyPath(path.steps.iter().map_while(segment).collect())
}

/// The deepest paths at which two states differ. A set is compared whole.
pub(crate) fn changes(before: &Data, after: &Data) -> Vec<PropertyPath> {
    let mut found = Vec::new();
    collect(before, after, &PropertyPath::default(), &|a, b| a == b, &mut found);
    found
}

/// The paths at which the result of an apply is not what its plan promised.
pub(crate) fn broken_promises(planned: &Data, actual: &Data) -> Vec<PropertyPath> {
    let kept = |planned: &Data, actual: &Data| match (planned.bare(), actual.bare()) {
        (Data::Unknown, _) => true,
        // There is no telling which element became which.
        (Data::Set(_), Data::Set(_)) if planned.has_unknown() => true,
        (Data::Number(planned), Data::Number(actual)) => planned.to_f64() == actual.to_f64(),
        _ => planned == actual,
    };
    let mut found = Vec::new();
    collect(planned, actual, &PropertyPath::default(), &kept, &mut found);
    found
}

fn collect(
    before: &Data,
    after: &Data,
    at: &PropertyPath,
    agree: &dyn Fn(&Data, &Data) -> bool,
    found: &mut Vec<PropertyPath>,
) {
    if agree(before, after) {
        return;
    }
    let steps: BTreeSet<_> = match (before.bare(), after.bare()) {
        (Data::Map(old), Data::Map(new)) => {
            old.keys().chain(new.keys()).cloned().map(Segment::Key).collect()
        }
        (Data::List(old), Data::List(new)) => {
            (0..old.len().max(new.len())).map(Segment::Index).collect()
        }
        _ => return found.push(at.clone()),
    };
    let earlier = found.len();
    for step in steps {
        collect(before.get(&step), after.get(&step), &at.join(step), agree, found);
    }
    // All that is left to differ is a null that came or went.
    if found.len() == earlier && before.parts().count() != after.parts().count() {
        found.push(at.clone());
    }
}

/// Of the paths that a plan lists as forcing a replacement, the ones that do.
pub(crate) fn replacements(
    shape: &Type,
    before: &Data,
    after: &Data,
    listed: &[Path],
) -> Vec<PropertyPath> {
    let up_to_a_set = |path: &Path| {
        let PropertyPath(mut steps) = path_from_wire(path);
        let is_set = |data: &Data, depth| matches!(data.at(&steps[..depth]).bare(), Data::Set(_));
        let depth = (0..steps.len()).find(|depth| is_set(before, *depth) || is_set(after, *depth));
        steps.truncate(depth.unwrap_or(steps.len()));
        PropertyPath(steps)
    };
    let paths: BTreeSet<_> = listed.iter().map(up_to_a_set).collect();
    let forces = |PropertyPath(steps): &PropertyPath| {
        before.at(steps) != after.at(steps)
            || shape.attribute_at(steps).is_some_and(|it| it.write_only)
    };
    paths.into_iter().filter(forces).collect()
}

/// Keeps the prior's form where a read has only swapped null and empty. A computed attribute that
/// it has filled in stays so: the older SDK would plan to compute a null afresh.
pub(crate) fn keep_form(shape: &Type, prior: &Data, read: &mut Data) {
    let element = shape.element().unwrap_or(&Type::Dynamic);
    if prior.is_blank() && read.is_blank() {
        *read = prior.clone();
    } else if matches!(read, Data::Set(_)) {
        read.edit_parts(&mut |_, item| {
            if let Some(old) = prior.parts().find(|old| same_but_for_form(old, item)) {
                keep_form(element, old, item);
            }
        });
    } else {
        // A key or an element that is new is a change, even if it is empty.
        read.edit_parts(&mut |step, part| match (prior.bare(), &step) {
            (Data::Map(old), Segment::Key(key)) => match (old.get(key), shape.attribute(key)) {
                (Some(old), Some(attribute)) if attribute.computed && old.is_null() => {}
                (Some(old), Some(attribute)) => keep_form(&attribute.shape, old, part),
                (Some(old), None) => keep_form(element, old, part),
                (None, _) => {}
            },
            (Data::List(old), Segment::Index(index)) if *index < old.len() => {
                keep_form(element, &old[*index], part);
            }
            _ => {}
        });
    }
}

/// Whether the two differ at most in what is null and what is empty.
pub(crate) fn same_but_for_form(one: &Data, other: &Data) -> bool {
    if one.is_blank() && other.is_blank() {
        return true;
    }
    match (one.bare(), other.bare()) {
        (Data::Map(ours), Data::Map(theirs)) => {
            ours.keys().eq(theirs.keys())
                && ours.values().zip(theirs.values()).all(|(a, b)| same_but_for_form(a, b))
        }
        (Data::List(ours), Data::List(theirs)) => {
            ours.len() == theirs.len()
                && ours.iter().zip(theirs).all(|(a, b)| same_but_for_form(a, b))
        }
        (Data::Set(ours), Data::Set(theirs)) => {
            let mut unused: Vec<_> = theirs.iter().collect();
            let pair_off = |item| {
                let partner = unused.iter().position(|theirs| same_but_for_form(item, theirs));
                partner.map(|index| unused.remove(index)).is_some()
            };
            ours.len() == theirs.len() && ours.iter().all(pair_off)
        }
        _ => one == other,
    }
}

/// Keeps the prior's order in each set that has not changed.
pub(crate) fn keep_order(prior: &Data, read: &mut Data) {
    if !matches!(read, Data::Set(_)) {
        read.edit_parts(&mut |step, part| keep_order(prior.get(&step), part));
    } else if matches!(prior, Data::Set(_)) && prior == read {
        *read = prior.clone();
    }
}

/// Makes `planned` unknown wherever `proposal` is.
pub(crate) fn carry_unknowns(proposal: &Data, planned: &mut Data) {
    if !proposal.has_unknown() {
        return;
    }
    match proposal.bare() {
        Data::Unknown | Data::Set(_) => *planned = proposal.clone(),
        _ => planned.edit_parts(&mut |step, part| carry_unknowns(proposal.get(&step), part)),
    }
}
