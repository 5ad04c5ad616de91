//! The stages of a pass, and what happens when no task is left to run.

use std::sync::Arc;

use resmon_model::{Kind, State, Value};

use super::forecast::Veto;
use super::intake::Activity;
use super::knowledge::{Census, Declared};
use super::node::{Fate, Phase};
use super::{Ended, Halt, Pass, Signal, Task};
use crate::{Diagnostic, End, Goal, PassKind};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    New,
    /// Reads what is in doubt, and everything if asked to refresh.
    Reading,
    /// Takes the program's steps.
    Declaring(Surveying),
    /// A survey looks for renames.
    Matching,
    /// Deletes the leavers.
    Sweeping,
    /// Looks for what the deletes took with them.
    ReadingBack,
    Over,
}

/// How far a survey beside this pass has got.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Surveying {
    No,
    Wanted(Beside),
    Running,
}

/// What a pass can ask to have run beside it. To a program, both are surveys.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Beside {
    Survey,
    Forecast,
}

impl Pass {
    pub(crate) fn has_program(&self) -> bool {
        self.kind == PassKind::Survey || self.setup.options.goal == Goal::Up
    }

    pub(crate) fn is_over(&self) -> bool {
        self.stage == Stage::Over
    }

    pub(super) fn is_declaring(&self) -> bool {
        matches!(self.stage, Stage::Declaring(_))
    }

    pub(super) fn is_sweeping(&self) -> bool {
        self.stage == Stage::Sweeping
    }

    /// Called when no task is left. Returns whether it got anywhere.
    pub(super) fn advance_stage(&mut self) -> bool {
        if self.is_declaring()
            && self.halt.is_none()
            && self.program.is_paused()
            && !self.program.examined
        {
            self.look_at_graph();
            return true;
        }
        if !self.calls.are_idle() || self.stage == Stage::Over {
            return false;
        }
        if self.halt.is_none() && self.overtake_riders() {
            return true;
        }
        let result = match self.stage {
            _ if self.halt.is_some() => Ok(Stage::Over),
            Stage::New => self.begin_reading().map(|()| Stage::Reading),
            Stage::Reading => self.begin_declaring(),
            Stage::Declaring(Surveying::No) if self.program.is_paused() => {
                if self.wake(&Signal::Quiet) {
                    return true;
                }
                if self.program.activity == Activity::Idle && !self.program.is_waiting() {
                    return false;
                }
                if self.fail_hopeless_waits() {
                    return true;
                }
                self.end_declaring()
            }
            Stage::Declaring(_) => return false,
            Stage::Matching => {
                self.accept_renames();
                self.check_gone_targets().map(|()| Stage::Over)
            }
            Stage::Sweeping => {
                self.begin_reading_back();
                Ok(Stage::ReadingBack)
            }
            Stage::ReadingBack | Stage::Over => {
                self.end_reading_back();
                Ok(Stage::Over)
            }
        };
        match result {
            Ok(stage) => self.stage = stage,
            Err(diagnostic) => self.abort(diagnostic),
        }
        if self.stage == Stage::Over {
            self.close_open_steps();
            self.warn_of_vacancies();
            self.warn_of_doubts();
        }
        true
    }

    /// The program has said all that it will for now.
    fn look_at_graph(&mut self) {
        if self.program.activity == Activity::Succeeded {
            self.check_slots();
            self.fail_hopeless_waits();
        }
        if self.halt.is_none() {
            self.cut_cycles();
        }
        self.program.examined = true;
        self.wake(&Signal::Program);
    }

    fn begin_declaring(&mut self) -> Result<Stage, Diagnostic> {
        if !self.is_silent() && !self.failed && !self.deletes.unread {
            self.end_watches();
        }
        if self.has_program() {
            self.tasks.extend(self.program.early.drain(..).map(Task::Node));
            self.delete_early()?;
        } else {
            match self.setup.options.goal.clone() {
                Goal::Import(goal) => self.register_import(goal)?,
                Goal::Adopt { resource, id } => self.adopt(&resource, id)?,
                Goal::Up | Goal::Destroy | Goal::Refresh => {}
            }
            self.end_program(End::Succeeded {
                skipped_callbacks: Vec::new(),
                depends_on_pass: false,
            });
        }
        Ok(Stage::Declaring(Surveying::No))
    }

    fn end_declaring(&mut self) -> Result<Stage, Diagnostic> {
        if let Some((_, stuck)) = self
            .nodes
            .iter()
            .find(|(_, node)| !matches!(node.phase, Phase::Done(_) | Phase::Failed))
        {
            let error = Diagnostic::error(format!(
                "{} waits for something that cannot happen before it",
                stuck.label()
            ));
            return Err(error
                .at(stuck.registration.source.clone())
                .hint("look for a cycle through a resource reference"));
        }
        if self.kind == PassKind::Survey {
            self.check_excludes_matched()?;
            self.knowledge.census = Some(Arc::new(self.take_census()));
            self.look_for_renames();
            return Ok(Stage::Matching);
        }
        if self.is_forecast() {
            return Ok(Stage::Over);
        }
        self.check_patterns_matched()?;
        match self.setup.options.goal {
            Goal::Up => self.check_plan_is_done()?,
            Goal::Destroy => {}
            Goal::Refresh | Goal::Import(_) | Goal::Adopt { .. } => return Ok(Stage::Over),
        }
        if self.has_program() && !self.program.casualties {
            self.record_exports();
        }
        self.repeat |=
            self.setup.options.until_stable && !self.changed.is_empty() && !self.is_dry();
        self.repeat &= self.has_program() && !self.failed;
        if self.repeat {
            return Ok(Stage::Over);
        }
        self.warn_of_unseen();
        self.sweep().map(|()| Stage::Sweeping)
    }

    fn take_census(&self) -> Census {
        let skipped_callbacks = self.program.skipped_callbacks.clone();
        let mut census = Census {
            skipped_callbacks,
            excluded: self.selection.excluded(),
            objects: self.nodes.objects.clone(),
            whole: !self.program.asks(),
            ..Census::default()
        };
        for (id, node) in self.nodes.iter().filter(|(_, node)| node.is_stored()) {
            census.urns.insert(node.urn().clone());
            let stored = self
                .untouched
                .as_ref()
                .zip(node.entry)
                .and_then(|(state, entry)| state.entry(entry));
            let Some(entry) = stored.map(|entry| entry.id) else { continue };
            let inputs = node.given.clone().unwrap_or_default();
            let (feeds, veto) = (self.edges_of(id).properties, Veto::of(&node.registration));
            census.entries.insert(entry, Declared { inputs, feeds, veto });
            let settings =
                node.outputs().filter(|_| node.is(Kind::Provider) && node.fate != Fate::Replaced);
            if let Some(settings) = settings
                .map(|it| &it.object.inputs)
                .filter(|it| !it.values().any(Value::has_unknown))
            {
                census.settings.insert(entry, settings.clone());
            }
        }
        census
    }

    /// Whoever asks waits for [`Signal::Program`], and asks again if another came first.
    pub(super) fn want_beside(&mut self, wanted: Beside) {
        if self.stage == Stage::Declaring(Surveying::No) {
            self.stage = Stage::Declaring(Surveying::Wanted(wanted));
        }
    }

    /// What this pass has come to need, and the state to run it on.
    pub(crate) fn take_request(&mut self) -> Option<(Beside, State)> {
        let Stage::Declaring(Surveying::Wanted(wanted)) = self.stage else { return None };
        self.stage = Stage::Declaring(Surveying::Running);
        Some((wanted, self.untouched.as_ref().unwrap_or(&self.journal).clone()))
    }

    pub(crate) fn surveyed(&mut self, ended: Ended) {
        if self.is_declaring() {
            self.stage = Stage::Declaring(Surveying::No);
        }
        match (ended.forecast, ended.knowledge.census) {
            (Some(forecast), _) => self.knowledge.forecast = Some(Arc::new(forecast)),
            (None, Some(census)) if !ended.failed => {
                self.selection.heed(&census);
                self.knowledge.census = Some(census);
            }
            // The survey has said why it failed.
            _ => self.halt(Halt::Failed),
        }
        self.wake(&Signal::Program);
    }
}
