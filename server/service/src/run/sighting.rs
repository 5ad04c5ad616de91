//! Holds back what a check for drift has seen, until it is known not to be another run's work.
//!
//! A check takes no lock. But a run records its intent before it changes an object, so whatever it
//! has done by the time of a read shows in any state that is loaded after it.

use resmon_engine::{Action, Counts, Event, PassId, Step};
use resmon_model::{StackName, State};
use resmon_store::{Store, StoreError};

pub struct Sightings {
    /// What the check began with.
    state: State,
    steps: Vec<(Option<PassId>, Step)>,
    /// The pass, if it has come to its end.
    previewed: Option<Option<PassId>>,
}

impl Sightings {
    pub fn new(state: State) -> Self {
        Self { state, steps: Vec::new(), previewed: None }
    }

    /// Whether it has taken the event.
    pub fn hold(&mut self, pass: Option<PassId>, event: &Event) -> bool {
        match event {
            Event::Step(step) if step.action == Action::Refresh => {
                self.steps.push((pass, step.clone()))
            }
            Event::Previewed(_) => self.previewed = Some(pass),
            _ => return false,
        }
        true
    }

    /// Gives the events that still stand, and corrects the counts.
    pub async fn confirm(
        mut self,
        store: &dyn Store,
        stack: &StackName,
        counts: &mut Counts,
    ) -> Result<Vec<(Option<PassId>, Event)>, StoreError> {
        if !self.steps.is_empty() {
            let now = store.read(stack).await?;
            self.steps.retain(|(_, step)| {
                let (Some(old), Some(new)) =
                    (self.state.current(&step.urn), now.current(&step.urn))
                else {
                    return false;
                };
                old == new
                    && !now.intents().contains_key(&new.id)
                    && !now.pending().contains_key(&new.id)
            });
        }
        counts.refresh = self.steps.len() as u64;
        self.steps.sort_by(|one, other| one.1.urn.cmp(&other.1.urn));
        let steps = self.steps.into_iter().map(|(pass, step)| (pass, Event::Step(step)));
        Ok(steps.chain(self.previewed.map(|pass| (pass, Event::Previewed(*counts)))).collect())
    }
}
