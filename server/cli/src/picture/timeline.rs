//! When each operation of a run happened, and which of them set its length.

use std::collections::HashMap;

use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Action, EntryInfo, Event, Step, StepStatus};

pub struct Operation<'a> {
    pub step: &'a Step,
    /// `Started` if the run was cut short first.
    pub status: StepStatus,
    pub start_ms: i64,
    pub end_ms: i64,
}

/// The provider operations, in the order in which they started.
pub fn operations(events: &[Event]) -> Vec<Operation<'_>> {
    let last_ms = events.last().map_or(0, |event| event.time_ms);
    let (mut operations, mut open) = (Vec::<Operation>::new(), HashMap::new());
    for event in events {
        let Some(Kind::Step(step)) = &event.kind else { continue };
        let status = step.status();
        if status == StepStatus::Started {
            open.insert(step.id, operations.len());
            operations.push(Operation { step, status, start_ms: event.time_ms, end_ms: last_ms });
        } else if let Some(index) = open.remove(&step.id) {
            (operations[index].status, operations[index].end_ms) = (status, event.time_ms);
        }
    }
    operations
}

/// Indices of the chain that ends with the last operation to finish, each preceded by the one
/// that it waited for longest. Dependencies come from the state. A delete has left none there, so
/// it is taken to have waited for whatever ended just before it.
pub fn critical_path(operations: &[Operation], entries: &[EntryInfo]) -> Vec<usize> {
    let needs = needs(entries);
    let mut by_urn = HashMap::<&str, Vec<usize>>::new();
    for (index, operation) in operations.iter().enumerate() {
        by_urn.entry(&operation.step.urn).or_default().push(index);
    }
    let end = |index: &usize| operations[*index].end_ms;
    let awaited = |&index: &usize| {
        let Operation { step, start_ms, .. } = &operations[index];
        let earlier = |other: &usize| *other < index && end(other) <= *start_ms;
        let deletes = matches!(step.action(), Action::Delete | Action::DeleteReplaced);
        match needs.get(step.urn.as_str()).filter(|_| !deletes) {
            Some(urns) => {
                let theirs = urns.iter().filter_map(|urn| by_urn.get(urn)).flatten();
                theirs.copied().filter(earlier).max_by_key(end)
            }
            None => (0..index).filter(earlier).max_by_key(end),
        }
    };
    let last = (0..operations.len()).max_by_key(end);
    let mut path: Vec<_> = std::iter::successors(last, awaited).collect();
    path.reverse();
    path
}

/// For each URN, those whose operations it can wait for, itself among them.
fn needs(entries: &[EntryInfo]) -> HashMap<&str, Vec<&str>> {
    let urns: HashMap<_, _> =
        entries.iter().map(|entry| (entry.entry, entry.urn.as_str())).collect();
    let mut needs = HashMap::<_, Vec<_>>::new();
    for entry in entries {
        let others = entry.dependencies.iter().chain(&entry.links).chain(&entry.provider);
        let found = others.chain(&entry.parent).chain([&entry.entry]).filter_map(|id| urns.get(id));
        needs.entry(entry.urn.as_str()).or_default().extend(found.copied());
    }
    needs
}
