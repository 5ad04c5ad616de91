//! What a pass leaves to its run.

use std::collections::BTreeSet;

use resmon_model::{Properties, State};
use resmon_problem::Changed;

use crate::base::cx::Cx;
use crate::findings::{Applied, Findings};
use crate::plan::Plan;

pub struct Ended {
    /// The real state, also after a dry pass.
    pub state: State,
    pub outputs: Properties,
    pub findings: Findings,
    pub applied: Applied,
    /// What a preview has shown.
    pub plan: Option<Plan>,
    pub changed: BTreeSet<Changed>,
    pub touched_state: bool,
    /// It did more than note how objects stand, or has something to show.
    pub needs_consent: bool,
    pub repeat: Option<Repeat>,
    pub failed: bool,
}

/// Why another pass of the same kind is called for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Repeat {
    /// A survey has found renames, whose stored outputs may reveal more.
    NewRenames,
    /// The program has built on outputs that were not final.
    StaleAnswers,
    /// The user has asked for passes until one changes nothing.
    NotStable,
    /// A delete has harmed something that stays.
    Repair,
}

impl Repeat {
    /// Once every node has had its step.
    pub(super) fn after_steps(
        Cx { rules, report, .. }: &Cx,
        has_stale_answers: bool,
    ) -> Option<Self> {
        if !rules.has_program() || report.has_error() {
            None
        } else if has_stale_answers {
            Some(Self::StaleAnswers)
        } else if rules.options().until_stable && !rules.is_dry() && !report.changed.is_empty() {
            Some(Self::NotStable)
        } else {
            None
        }
    }
}
