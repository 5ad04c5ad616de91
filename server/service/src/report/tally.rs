//! What a summary counts beside the engine's own counts.

use resmon_model::{JOIN_TYPE, Urn};
use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Action, Counts, Event, PassKind, Step, StepStatus};

#[derive(Default)]
pub struct Tally {
    pub structural: Counts,
    pub gone: u64,
    has_applied: bool,
    /// The root has a second step for the stack's outputs.
    has_root: bool,
}

impl Tally {
    pub fn note(&mut self, event: &Event) {
        match &event.kind {
            Some(Kind::PassBegan(it)) if it.kind() != PassKind::Survey && !self.has_applied => {
                *self = Self { has_applied: it.kind() == PassKind::Apply, ..Self::default() };
            }
            Some(Kind::Step(step))
                if matches!(step.status(), StepStatus::Planned | StepStatus::Done) =>
            {
                self.gone += u64::from(step.action() == Action::Refresh && step.changes.is_empty());
                if step.structural {
                    self.count(step);
                }
            }
            _ => {}
        }
    }

    fn count(&mut self, step: &Step) {
        let Ok(urn) = Urn::parse(&step.urn) else { return };
        let is_for_outputs = urn.is_root()
            && (step.action() == Action::Update || std::mem::replace(&mut self.has_root, true));
        if is_for_outputs || urn.is_default_provider() || urn.type_token() == JOIN_TYPE {
            return;
        }
        let counts = &mut self.structural;
        match step.action() {
            Action::Same => counts.same += 1,
            Action::Create => counts.create += 1,
            Action::Update => counts.update += 1,
            Action::Replace => counts.replace += 1,
            Action::Delete => counts.delete += 1,
            Action::Move => counts.r#move += 1,
            _ => {}
        }
    }
}
