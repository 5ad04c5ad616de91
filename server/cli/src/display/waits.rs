//! Which of a preview's steps wait for which, so that a slow one can name what it holds up.

use std::collections::{HashMap, HashSet};

use resmon_proto::v1::{Action, Step};

use super::words;
use crate::text::number;

const NAMED: usize = 3;

#[derive(Default)]
pub struct Waits {
    /// By URN, what waits for that resource to be made or changed.
    for_change: HashMap<String, Waiters>,
    /// By URN, the deletes that wait for that resource's.
    for_delete: HashMap<String, Waiters>,
}

#[derive(Default)]
struct Waiters {
    named: Vec<String>,
    unnamed: u64,
}

impl Waits {
    pub fn among(steps: &[Step]) -> Self {
        let (deletes, changes): (Vec<_>, Vec<_>) = steps.iter().partition(|it| words::deletes(it));
        let deleted: HashSet<_> = deletes.iter().map(|step| &step.urn).collect();
        let mut waits = Self::default();
        for step in changes.into_iter().filter(|step| !is_second_visit(step)) {
            for dependency in &step.dependencies {
                waits.for_change.entry(dependency.clone()).or_default().add(&step.urn);
            }
        }
        for step in &deletes {
            for dependency in step.dependencies.iter().filter(|urn| deleted.contains(urn)) {
                waits.for_delete.entry(step.urn.clone()).or_default().add(dependency);
            }
        }
        waits
    }

    /// `holds up a, b, c and 4 more`, if anything waits for this very step.
    pub fn on(&self, step: &Step) -> Option<String> {
        if is_second_visit(step) {
            return None;
        }
        let waits = if words::deletes(step) { &self.for_delete } else { &self.for_change };
        let Waiters { named, unnamed } = waits.get(&step.urn)?;
        let more = if *unnamed > 0 { format!(" and {} more", number(*unnamed)) } else { "".into() };
        Some(format!("holds up {}{more}", named.join(", ")))
    }
}

impl Waiters {
    fn add(&mut self, urn: &str) {
        match self.named.len() {
            ..NAMED => self.named.push(words::name_and_type(urn).0),
            _ => self.unnamed += 1,
        }
    }
}

/// The resource has another step, and that is the one that its dependencies order.
fn is_second_visit(step: &Step) -> bool {
    matches!(step.action(), Action::Link | Action::Unlink | Action::Refresh | Action::Move)
}
