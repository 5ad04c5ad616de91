//! How far the program has got, and what may have kept it from declaring everything.

use resmon_model::UrnPatterns;
use resmon_problem::Source;

use crate::base::reporter::Reporter;
use crate::io::Effect;
use crate::program::{Answer, RequestId, Unanswered};

#[derive(Default)]
pub struct ProgramStatus {
    pub activity: Activity,
    /// It is paused, and all that it has said has been admitted and searched for cycles.
    pub analysed: bool,
    /// A node has failed or been skipped.
    pub has_failed_nodes: bool,
    pub left_out: LeftOut,
    pub skipped_callbacks: Vec<Source>,
    /// What those may yet declare, if it has said.
    pub undecided: UrnPatterns,
    requests: u64,
    answers: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Activity {
    #[default]
    Running,
    Idle,
    Succeeded,
    Failed,
}

/// The resources with no object that the run leaves out. Their outputs are unknown.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeftOut {
    #[default]
    None,
    New,
    /// One once had an object, so callbacks on it may have declared what is stored.
    Vacant,
}

impl ProgramStatus {
    pub fn set_activity(&mut self, activity: Activity) {
        self.activity = activity;
        self.analysed = false;
    }

    pub fn count_request(&mut self) {
        self.requests += 1;
    }

    /// Whether it has asked for anything, so that an answer may have kept it from declaring more.
    pub fn has_asked(&self) -> bool {
        self.requests > 0
    }

    pub fn answers_sent(&self) -> u64 {
        self.answers
    }

    pub fn awaits_answer(&self) -> bool {
        self.requests > self.answers
    }

    /// Whether it will say nothing more unless it is answered.
    pub fn is_paused(&self) -> bool {
        self.activity != Activity::Running
    }

    pub fn has_succeeded(&self) -> bool {
        self.activity == Activity::Succeeded
    }

    pub fn answer(
        &mut self,
        report: &mut Reporter,
        request: RequestId,
        answer: Result<Answer, Unanswered>,
    ) {
        self.answers += 1;
        if self.activity == Activity::Idle {
            self.activity = Activity::Running;
        }
        report.emit(Effect::Answer(report.pass, request, answer));
    }
}
