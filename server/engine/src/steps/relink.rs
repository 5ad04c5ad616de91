//! A step after a node's first, which gives its links their real values.

use std::sync::Arc;

use resmon_model::{Entry, Link, Object, Value};
use resmon_problem::{Problem, Reason};

use crate::cycles::rounds::Cycles;
use crate::diff::{Verdict, describe};
use crate::evaluate::Assume;
use crate::event::{Action, Step};
use crate::steps::attempt::Attempt;
use crate::steps::desired::Desired;
use crate::steps::state::Flow;

const MOST_RELINKS: u32 = 5;

/// Whether the node's inputs are no longer those of its last step.
pub fn has_changed(attempt: &mut Attempt, cycles: &mut Cycles) -> Flow<bool> {
    // An attempt that had to wait has noted its inputs as given already.
    if attempt.record.earlier.has_begun_relink {
        return Ok(true);
    }
    let live = attempt.live_entry();
    let names = live.as_ref().map(|live| live.names.clone()).unwrap_or_default();
    let desired = Desired::of(attempt.view(), attempt.id, Assume::Initial, &names)?;
    // In a preview, a neighbour's link makes its other outputs unknown. That is not a change here.
    let is_only_unknown = attempt.cx.rules.is_dry()
        && desired.links.is_empty()
        && live.is_some()
        && desired.inputs.values().any(Value::has_unknown);
    let is_as_given = attempt.node().given.as_ref() == Some(&desired.inputs)
        && !live.iter().any(|live| desired.links.iter().any(|link| is_set_unseen(link, live)));
    if is_only_unknown || is_as_given {
        if let Some(live) = live {
            attempt.cx.journal.edit(live.id, |entry| entry.links = desired.links);
        }
        return Ok(false);
    }
    if cycles.count_relink(attempt.id) > MOST_RELINKS && cycles.cycle_of(attempt.id).is_some() {
        let before = attempt.node().given.clone().unwrap_or_default();
        let paths = Verdict::between(&before, &desired.inputs).changed;
        return Err(Problem::CycleUnsettled { paths, updates: MOST_RELINKS }.into());
    }
    attempt.record.earlier.has_begun_relink = true;
    Ok(true)
}

/// Whether the link leaves its initial value, where a preview knows neither and so finds them equal.
fn is_set_unseen(link: &Link, holder: &Entry) -> bool {
    let was_unlinked = |old: &Link| old.path == link.path && old.sources.is_empty();
    link.value.has_unknown() && !link.sources.is_empty() && holder.links.iter().any(was_unlinked)
}

/// For a holder that the preview has only just imagined, so that no provider can diff it.
pub fn preview(attempt: &mut Attempt, desired: Desired, old: &Entry) -> Flow {
    attempt.permit(Action::Link, &desired)?;
    let (mut object, mut verdict) = (Object::clone(&old.object), Verdict::default());
    let is_set = |link: &Link| {
        !is_set_unseen(link, old)
            && old.links.iter().any(|it| (&it.path, &it.value) == (&link.path, &link.value))
    };
    for link in desired.links.iter().filter(|link| !is_set(link)) {
        // The provider may have found the input sensitive.
        let is_secret = link.path.get(&object.inputs).is_some_and(|it| it.has_secret());
        let value = link.value.clone().secret_if(is_secret);
        link.path.set(&mut object.inputs, Some(value.clone()));
        link.path.set(&mut object.outputs, Some(value));
        verdict.changed.push(link.path.clone());
    }
    if !verdict.changed.is_empty() {
        object.outputs.share_with(&object.inputs);
        let changes = describe(&old.object, &object.inputs, &verdict);
        let link = attempt.declared.step_with(
            attempt.cx,
            attempt.id,
            &desired.edges,
            Action::Link,
            Reason::None,
        );
        let partial = attempt.node().outputs().is_some_and(|it| it.partial);
        let link = link.leading_to(partial, || Some(Arc::new(object.clone())));
        attempt.cx.report.done(Step { changes, ..link });
    }
    attempt
        .cx
        .journal
        .edit(old.id, |entry| (entry.object, entry.links) = (Arc::new(object), desired.links));
    Ok(attempt.finish_as_before())
}
