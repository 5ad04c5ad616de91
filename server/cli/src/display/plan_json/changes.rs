//! Gathers steps into changes. Terraform has one for each object, where a preview may have several
//! steps: a move, the two halves of a replacement, or the links of a cycle.

use std::collections::{HashMap, HashSet};

use resmon_proto::v1::{Action, Cause, Step, Value};

use crate::display::words;

#[derive(Default)]
pub struct Change<'a> {
    /// In their order. All have particulars.
    steps: Vec<&'a Step>,
}

/// In the order of the steps. Drift, and what has no object, are left out.
pub fn gather(steps: &[Step]) -> Vec<Change<'_>> {
    let has_object = |step: &&Step| {
        step.particulars.is_some() && !words::is_root(step) && step.action() != Action::Refresh
    };
    let mut steps: Vec<_> = steps.iter().filter(has_object).collect();
    // To set a link back is only the first part of such an entry's removal.
    let removed: HashSet<_> = steps.iter().filter(|it| removes(it)).map(|it| entry(it)).collect();
    steps.retain(|step| step.action() != Action::Unlink || !removed.contains(&entry(step)));
    // An entry may be removed under one name, before its resource moves to another.
    let staying = steps.iter().filter(|step| !removes(step));
    let claims: HashMap<_, _> = staying.filter_map(|it| Some((entry(it)?, &it.urn))).collect();
    let (mut changes, mut places) = (Vec::<Change>::new(), HashMap::new());
    for step in steps {
        let key = match entry(step).and_then(|entry| claims.get(&entry)) {
            Some(urn) if removes(step) => (*urn, None),
            _ => (&step.urn, old_half(step).filter(|_| removes(step))),
        };
        let place = *places.entry(key).or_insert_with(|| {
            changes.push(Change::default());
            changes.len() - 1
        });
        changes[place].steps.push(step);
    }
    changes.retain(|change| change.before().or(change.after()).is_some());
    changes
}

fn entry(step: &Step) -> Option<u64> {
    step.particulars.as_ref()?.entry
}

fn old_half(step: &Step) -> Option<u64> {
    step.particulars.as_ref().filter(|it| it.old_half)?.entry
}

fn removes(step: &Step) -> bool {
    words::deletes(step) || step.action() == Action::Forget
}

fn creates(step: &Step) -> bool {
    matches!(step.action(), Action::Create | Action::Replace)
}

impl<'a> Change<'a> {
    /// What a read has found.
    pub fn drift(step: &'a Step) -> Self {
        Self { steps: vec![step] }
    }

    /// The step that names the resource as it will be.
    pub fn subject(&self) -> &'a Step {
        self.steps.iter().rfind(|step| !removes(step)).unwrap_or(&self.steps[0])
    }

    fn find(&self, wanted: impl Fn(&Step) -> bool) -> Option<&'a Step> {
        self.steps.iter().copied().find(|step| wanted(step))
    }

    pub fn actions(&self) -> Vec<&'static str> {
        let removal = |step: &Step| if words::deletes(step) { "delete" } else { "forget" };
        let updates = |step: &Step| match step.action() {
            Action::Update | Action::Link | Action::Unlink => true,
            Action::Refresh => step.after.is_some(),
            _ => false,
        };
        match (self.steps.iter().position(|step| creates(step)), self.find(removes)) {
            (Some(at), Some(step)) if self.steps[..at].iter().any(|it| removes(it)) => {
                vec![removal(step), "create"]
            }
            (Some(_), Some(step)) => vec!["create", removal(step)],
            (Some(_), None) if self.before().is_some() => vec!["create", "delete"],
            (Some(_), None) => vec!["create"],
            (None, Some(step)) => vec![removal(step)],
            (None, None) if self.find(updates).is_some() => vec!["update"],
            (None, None) if self.after().is_none() => vec!["delete"],
            (None, None) => vec!["no-op"],
        }
    }

    pub fn before(&self) -> Option<&'a Value> {
        self.steps[0].before.as_ref()
    }

    pub fn after(&self) -> Option<&'a Value> {
        let stays = self.find(creates).is_some() || self.find(removes).is_none();
        self.subject().after.as_ref().filter(|_| stays)
    }

    pub fn former_urn(&self) -> Option<&'a str> {
        self.find(|step| !step.former_urn.is_empty()).map(|step| step.former_urn.as_str())
    }

    pub fn import_id(&self) -> Option<&'a Value> {
        self.steps.iter().find_map(|step| step.particulars.as_ref()?.import_id.as_ref())
    }

    /// A key for an object that is left over from an earlier replacement.
    pub fn deposed(&self) -> Option<String> {
        old_half(self.subject()).map(|entry| format!("{entry:08x}"))
    }

    pub fn cause(&self) -> Cause {
        let causes = self.steps.iter().filter_map(|step| Some(step.particulars.as_ref()?.cause()));
        let mut causes = causes.filter(|cause| *cause != Cause::Unspecified);
        causes.next().unwrap_or_default()
    }

    /// The paths that cannot change in place.
    pub fn replace_paths(&self) -> impl Iterator<Item = &'a str> {
        let changes = self.find(creates).into_iter().flat_map(|step| &step.changes);
        changes.filter(|change| change.forces_replacement).map(|change| change.path.as_str())
    }
}
