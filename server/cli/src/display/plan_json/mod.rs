//! A preview in the JSON of `tofu show -json`, for the policy tools that read it. The names here
//! are a promise: docs/plan-json.md lists them.

mod changes;
mod document;
mod naming;
#[cfg(test)]
mod tests;
mod values;

use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Action, Event, Outcome, PassKind, Step};

use self::document::Document;
use super::words;
use crate::failure::{Failure, Result};
use crate::text::inert_json;

/// The problems which say that an apply may do what the preview does not show.
const GAPS: [&str; 3] = ["preview-incomplete", "plan-may-be-incomplete", "undecided"];

#[derive(Default)]
pub struct PlanJson {
    pub is_part: bool,
    steps: Vec<Step>,
    started_ms: i64,
    has_gaps: bool,
    succeeded: bool,
}

impl PlanJson {
    /// Leaves the event without its objects, which may have secrets in them.
    pub fn take_from(&mut self, event: &mut Event) {
        match &mut event.kind {
            // A preview that starts over has thought better of its steps.
            Some(Kind::PassBegan(began)) if began.kind() == PassKind::Preview => {
                *self =
                    Self { started_ms: event.time_ms, is_part: self.is_part, ..Self::default() };
            }
            Some(Kind::Step(step)) => {
                let (mut before, mut after) = (step.before.take(), step.after.take());
                if !words::is_root(step) {
                    before.iter_mut().chain(&mut after).for_each(values::drop_notes);
                }
                let particulars = step.particulars.take();
                self.steps.push(Step { before, after, particulars, ..step.clone() });
            }
            Some(Kind::Diagnostic(found)) => self.has_gaps |= GAPS.contains(&found.code.as_str()),
            Some(Kind::Summary(summary)) => {
                self.succeeded = summary.outcome() == Outcome::Succeeded
            }
            _ => {}
        }
    }

    /// Empty for a preview that has failed, since a part of a plan would pass any policy.
    pub fn render(&self) -> Result<String> {
        if !self.succeeded {
            return Ok(String::new());
        }
        let is_bare = |step: &Step| {
            let changes = [Action::Create, Action::Update, Action::Replace, Action::Delete];
            let is_provider = step.urn.contains(resmon_model::PROVIDER_TYPE_PREFIX);
            changes.contains(&step.action())
                && !(step.structural || is_provider)
                && step.particulars.is_none()
        };
        if self.steps.iter().any(is_bare) {
            return Err(Failure::failed("the daemon is too old to report whole objects")
                .hint("start one of this release"));
        }
        let document = Document::of(&self.steps, self.started_ms, !self.has_gaps && !self.is_part);
        let json = serde_json::to_string(&document).map_err(Failure::failed)?;
        Ok(inert_json(&json) + "\n")
    }
}
