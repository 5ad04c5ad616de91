//! What a pass does when no task is left to run, from its first stage to its last.

use std::sync::Arc;

use resmon_model::{Entry, Kind, Properties, State};
use resmon_problem::{Diagnostic, Problem};

use crate::base::halt::Halt;
use crate::base::rules::Purpose;
use crate::base::scheduler::{Signal, Task};
use crate::cycles::readers;
use crate::declared::declarations::SidePass;
use crate::declared::program_status::Activity;
use crate::declared::{intake, missing, survey};
use crate::delete::approve::Facts;
use crate::delete::{awaited, early, last, order, read_back};
use crate::findings::{Applied, Findings, Forecast, Survey};
use crate::goals::renames::Progress;
use crate::goals::take_in::{PendingAdoption, declare_imports};
use crate::io::Effect;
use crate::options::{Goal, Mode};
use crate::outbox::Outbox;
use crate::pass::ended::{Ended, Repeat};
use crate::pass::routing::{Pass, Stage};
use crate::{doubts, outputs};

/// Keeps one huge stack from starving the other runs of a daemon: a few milliseconds of work.
const TASKS_PER_POLL: usize = 1024;

impl Pass {
    /// Does a bounded amount of work, and puts what comes of it into the outbox.
    pub fn work(&mut self, outbox: &mut Outbox) {
        self.cx.scheduler.exhausted = false;
        for _ in 0..TASKS_PER_POLL {
            if let Some(task) = self.cx.scheduler.pop() {
                self.run(task);
            } else if !self.dispatch_commands() && !self.give_room() && !self.get_further() {
                self.cx.scheduler.exhausted = true;
                break;
            }
        }
        for begun in self.cx.calls().dispatch() {
            self.read_back.operation_began(&mut self.cx.journal, begun);
        }
        self.give_room();
        let changes = self.cx.journal.take_changes();
        self.touched_state |= !changes.is_empty();
        if !self.cx.rules.is_dry() {
            outbox.record(changes);
        }
        for effect in self.cx.report.drain() {
            outbox.push(effect);
        }
    }

    fn give_room(&mut self) -> bool {
        self.cx.dispatcher.has_room() && self.cx.scheduler.give_room()
    }

    pub fn has_work(&self) -> bool {
        self.cx.scheduler.has_work()
    }

    pub fn is_over(&self) -> bool {
        self.stage == Stage::Over
    }

    /// Returns whether it got anywhere.
    ///
    /// This order is why a pass cannot hang. Each remedy is tried only when the gentler ones before
    /// it have nothing to do, and the last is an error that names every wait:
    ///
    /// 1. cut the cycles, once the program has paused;
    /// 2. wait for the calls, callbacks and timers that are under way;
    /// 3. let a removal overtake the `deleted_with` entries that it waits for;
    /// 4. wake what has waited for all else to stop, such as a conflict;
    /// 5. fail the nodes that wait for something unregistered;
    /// 6. end the stage, which fails if any node or removal is left.
    fn get_further(&mut self) -> bool {
        let (is_halted, program) = (self.cx.halt.is_halted(), &self.declared.program);
        let is_declaring = self.stage == Stage::Declaring && !is_halted;
        if is_declaring && program.is_paused() && !program.analysed {
            self.analyse();
            return true;
        }
        if !self.cx.is_idle() || self.is_over() {
            return false;
        }
        if !is_halted && order::overtake(&mut self.cx.scheduler, &mut self.removals) {
            return true;
        }
        if !is_halted && self.stage == (Stage::Holding { may_delete: false }) {
            return false;
        }
        if is_declaring {
            if !program.is_paused() || self.declared.side_pass != SidePass::None {
                return false;
            }
            if self.cx.scheduler.wake(&Signal::Quiet) {
                return true;
            }
            if self.readers.has_postponed() {
                self.leave_readers_to_next_pass();
                return true;
            }
            if program.activity == Activity::Idle && !program.awaits_answer() {
                return false;
            }
            if self.fail_hopeless_waits() {
                return true;
            }
            if self.apply_needs_survey() {
                _ = self.declared.request_side_pass(Purpose::Survey);
                return false;
            }
        }
        match if is_halted { Ok(Stage::Over) } else { self.next_stage() } {
            Ok(stage) => self.stage = stage,
            Err(error) => self.cx.abort(error),
        }
        self.cx.providers.are_final_deletes_running = self.stage == Stage::Deleting;
        if self.is_over() {
            self.report_loose_ends();
        }
        true
    }

    /// The program waits for them, so it is stopped where it stands. A delete that is under way
    /// must not be left like that, and then they take their steps now.
    fn leave_readers_to_next_pass(&mut self) {
        if self.removals.any_is_scheduled() {
            return self
                .readers
                .release()
                .into_iter()
                .for_each(|id| self.cx.scheduler.push(Task::Step(id)));
        }
        self.repeat = Repeat::after_steps(&self.cx, true);
        self.stage = Stage::Over;
        self.report_loose_ends();
    }

    /// Whether this preview has found something dropped, which its apply may have to delete first.
    fn apply_needs_survey(&self) -> bool {
        let Self { cx, declared, .. } = self;
        let is_dropped = |it: &Arc<Entry>| it.owns_object() && !declared.graph.is_claimed(it.id);
        declared.lacks_planned_survey()
            && cx.rules.options().mode != Mode::Preview
            && !cx.report.has_error()
            && cx.journal.entries().any(is_dropped)
    }

    fn next_stage(&mut self) -> Result<Stage, Diagnostic> {
        match self.stage {
            Stage::New => self.begin_refreshing().map(|()| Stage::Refreshing),
            Stage::Refreshing => self.begin_declaring().map(|()| Stage::Declaring),
            Stage::Declaring => self.end_declaring(),
            Stage::Matching => self.end_matching(),
            Stage::Holding { .. } => self.begin_deleting(),
            Stage::Deleting => {
                self.check_nothing_waits()?;
                self.read_back.begin(&mut self.cx);
                Ok(Stage::ReadingBack)
            }
            Stage::ReadingBack | Stage::Over => {
                self.end_reading_back();
                Ok(Stage::Over)
            }
        }
    }

    fn begin_refreshing(&mut self) -> Result<(), Diagnostic> {
        let Self { cx, declared, refresh, read_back, readings, .. } = self;
        if cx.rules.is_silent() {
            return Ok(());
        }
        if cx.rules.options().stop_in_doubt {
            doubts::check_none(&cx.journal)?;
        }
        refresh.begin(cx, &declared.selection, read_back, readings)
    }

    fn begin_declaring(&mut self) -> Result<(), Diagnostic> {
        if !self.cx.rules.is_silent() && !self.cx.report.has_error() {
            self.read_back.discharge(&mut self.cx.journal);
        }
        if self.cx.rules.has_program() {
            for id in std::mem::take(&mut self.early_nodes) {
                self.cx.scheduler.push(Task::Step(id));
            }
            return early::schedule(&mut self.cx, &mut self.declared, &mut self.removals);
        }
        match self.cx.rules.goal().clone() {
            Goal::Import(goals) => {
                let (imports, stored) = declare_imports(&self.cx, &mut self.declared.graph, goals)?;
                for id in stored {
                    self.step(id).leave_as_stored();
                }
                for import in imports {
                    intake::register(&mut self.cx, &mut self.declared, Arc::new(import), None);
                }
            }
            Goal::Adopt { resource, id } => {
                self.adoption = Some(PendingAdoption::begin(&mut self.cx, &resource, id)?);
            }
            Goal::Up | Goal::Destroy | Goal::Refresh => {}
        }
        intake::end_program(&mut self.cx, &mut self.declared, Vec::new());
        Ok(())
    }

    /// The program has said all that it will for now.
    fn analyse(&mut self) {
        if self.declared.program.has_succeeded() {
            if !self.declared.program.has_failed_nodes {
                self.slots.report_unfinished(&mut self.cx, &self.declared.graph);
            }
            self.fail_hopeless_waits();
        }
        let is_waiting = |id| self.steps.is_unstarted(id);
        if !self.cx.halt.is_halted() && self.cycles.has_new(&mut self.declared.graph, is_waiting) {
            let waiting = self.steps.unstarted(&self.declared.graph);
            let Self { cx, declared, cycles, .. } = self;
            for (members, stuck) in cycles.cut_all(&mut cx.scheduler, &mut declared.graph, waiting)
            {
                self.deadlocked(members, &stuck);
            }
        }
        self.declared.program.analysed = true;
        self.cx.scheduler.wake(&Signal::Program);
    }

    /// Returns whether there were any.
    fn fail_hopeless_waits(&mut self) -> bool {
        let mut any = false;
        for id in self.steps.unstarted(&self.declared.graph) {
            let Some((via, urn)) = missing::first_missing(&mut self.declared.graph, id) else {
                continue;
            };
            let mut error = missing::error(&self.declared, id, via, &urn);
            if !any {
                error.hints.extend(missing::suggestion(&self.declared.graph, &urn));
            }
            self.step(id).fail(Some(error));
            any = true;
        }
        any
    }

    fn end_declaring(&mut self) -> Result<Stage, Diagnostic> {
        if let Some(stuck) = self.declared.graph.nodes().find(|node| node.result.is_none()) {
            let problem = Problem::Stuck { first: stuck.label(), waits: self.waits() };
            return Err(problem.error().at(stuck.registration.source.clone()));
        }
        match self.cx.rules.purpose {
            Purpose::Survey => return self.begin_matching().map(|()| Stage::Matching),
            Purpose::Forecast => return Ok(Stage::Over),
            Purpose::Preview | Purpose::Apply => {}
        }
        let Self { cx, declared, cycles, .. } = self;
        declared.selection.check_all_matched(&declared.graph).map_err(Problem::error)?;
        match cx.rules.goal() {
            Goal::Up => {
                cx.plan
                    .check_all_declared(|urn| declared.graph.id(urn).is_some())
                    .map_err(Problem::error)?;
                match declared.program.has_failed_nodes {
                    false => outputs::record_exports(cx, &declared.graph),
                    true => outputs::record_surviving_exports(cx, &declared.graph),
                }
            }
            Goal::Destroy => {}
            Goal::Refresh | Goal::Import(_) | Goal::Adopt { .. } => return Ok(Stage::Over),
        }
        self.repeat = Repeat::after_steps(cx, cycles.has_stale_answers());
        if self.repeat.is_some() {
            return Ok(Stage::Over);
        }
        missing::report_unseen(cx, declared);
        if cx.rules.options().in_group && !cx.rules.is_dry() && *cx.rules.goal() == Goal::Up {
            return Ok(self.hold_deletes());
        }
        self.begin_deleting()
    }

    fn hold_deletes(&mut self) -> Stage {
        let Self { cx, declared, .. } = self;
        // Its readers will be skipped, and so go on using the old halves.
        if cx.report.has_error() {
            return Stage::Over;
        }
        let is_leaving = |it: &Arc<Entry>| it.owns_object() && !declared.graph.is_claimed(it.id);
        let has_deletes = cx.journal.entries().any(is_leaving);
        cx.report.emit(Effect::Settled { outputs: cx.journal.outputs().clone(), has_deletes });
        Stage::Holding { may_delete: false }
    }

    fn begin_deleting(&mut self) -> Result<Stage, Diagnostic> {
        last::schedule(&mut self.cx, &self.declared, &mut self.removals).map(|()| Stage::Deleting)
    }

    fn check_nothing_waits(&self) -> Result<(), Diagnostic> {
        let waits = self.waits();
        let Some(first) = waits.first().map(|wait| wait.who.clone()) else { return Ok(()) };
        Err(Problem::Stuck { first, waits }.error())
    }

    fn begin_matching(&mut self) -> Result<(), Diagnostic> {
        let real = self.real_state.as_ref().unwrap_or(&self.cx.journal);
        self.declared
            .selection
            .check_excludes_matched(&self.declared.graph)
            .map_err(Problem::error)?;
        self.set_survey(Arc::new(survey::summarize(&self.cx, &self.declared, real)));
        if self.cx.rules.scope().detect_renames
            && let Some(real) = &self.real_state
        {
            self.renames.begin(&mut self.cx, &self.declared, &self.removals, real);
        }
        Ok(())
    }

    fn set_survey(&mut self, survey: Arc<Survey>) {
        self.cx.providers.survey = Some(survey.clone());
        self.declared.set_survey(survey);
    }

    fn end_matching(&mut self) -> Result<Stage, Diagnostic> {
        match self.renames.end_round(&mut self.cx, &mut self.declared, &self.removals) {
            Progress::Asking => return Ok(Stage::Matching),
            Progress::FoundSome => self.repeat = Some(Repeat::NewRenames),
            Progress::FoundNone => {
                let real = self.real_state.as_ref().unwrap_or(&self.cx.journal);
                awaited::check_all(Facts::new(&self.cx, &self.declared, &self.removals), real)?;
            }
        }
        Ok(Stage::Over)
    }

    fn end_reading_back(&mut self) {
        let cx = &mut self.cx;
        cx.journal.remove_idle_joins();
        if cx.report.has_error() {
            return;
        }
        if *cx.rules.goal() == Goal::Destroy
            && cx.journal.entries().all(|it| it.kind == Kind::Provider)
        {
            outputs::set_stack_outputs(cx, Properties::new());
        }
        if self.read_back.discharge(&mut cx.journal) {
            read_back::settle(&mut cx.journal, &self.declared.graph);
        }
    }

    fn report_loose_ends(&mut self) {
        if self.read_back.wants_repair() {
            self.repeat = Some(Repeat::Repair);
        }
        let Self { cx, steps, removals, doubts, repeat, .. } = self;
        steps.close_conflicts(cx, removals);
        if !cx.rules.is_dry() && repeat.is_none() {
            removals.report_half_replaced(cx);
        }
        let is_last = repeat.is_none() || cx.report.has_error();
        if is_last && !cx.rules.is_silent() && !cx.rules.options().stop_in_doubt {
            doubts.warn(cx);
        }
    }

    /// The side pass that this one has come to need, and the state to run it on.
    pub fn take_side_pass(&mut self) -> Option<(Purpose, State)> {
        let (Stage::Declaring, SidePass::Wanted(purpose)) = (self.stage, self.declared.side_pass)
        else {
            return None;
        };
        self.declared.side_pass = SidePass::Running;
        Some((purpose, self.real_state.as_ref().unwrap_or(&self.cx.journal).clone()))
    }

    pub fn side_pass_ended(&mut self, purpose: Purpose, ended: Ended) {
        self.declared.side_pass = SidePass::None;
        self.readers.outsiders = self.readers.outsiders.take().or(ended.findings.outsiders);
        match (purpose, ended.findings.survey) {
            (Purpose::Forecast, _) => self.declared.forecast = ended.findings.forecast,
            (_, Some(survey)) if !ended.failed => {
                self.set_survey(survey);
                self.declared.forecast = self.declared.forecast.take().or(ended.findings.forecast);
            }
            // The survey has said why it failed.
            _ => self.cx.halt(Halt::Failed),
        }
        self.cx.scheduler.wake(&Signal::Program);
    }

    pub fn end(self) -> Ended {
        let Self { cx, mut declared, repeat, .. } = self;
        let mut survey = declared.take_survey();
        let outsiders = match cx.rules.is_dry() && !self.slots.is_empty() {
            true => Some(readers::find_outsiders(&declared.graph, &self.slots)),
            false => self.readers.outsiders,
        };
        // What an apply made in a callback was hidden from the survey, but is not dropped.
        if let (Some(survey), Some(_), Purpose::Apply) = (&mut survey, repeat, cx.rules.purpose) {
            Arc::make_mut(survey).urns.extend(declared.graph.nodes().map(|it| it.urn().clone()));
        }
        let forecast = match cx.rules.steps_as() {
            Purpose::Survey | Purpose::Preview => declared.forecast,
            Purpose::Forecast => Some(Arc::new(Forecast {
                expected: declared.expected,
                imports: declared.imports,
                failure: cx.report.withheld_error.clone(),
                undecided: Arc::new(declared.program.undecided),
            })),
            // What it foresaw has happened.
            Purpose::Apply => None,
        };
        Ended {
            outputs: cx.journal.outputs().clone(),
            needs_consent: cx.journal.needs_consent || !cx.report.changed.is_empty(),
            failed: cx.report.has_error() || cx.halt.is_halted(),
            state: self.real_state.unwrap_or_else(|| cx.journal.into_state()),
            findings: Findings {
                survey,
                forecast,
                renames: declared.renames,
                outsiders,
                unstable_holders: self.cycles.into_unstable_holders(),
                same_place_is_used: self.places.same_place_is_used(),
                data_reads: declared.data_reads.hand_on(cx.rules.purpose),
            },
            applied: Applied {
                counts: cx.report.counts,
                read: self.readings.into_read(),
                deleted_early: self.removals.into_deleted_early(),
                surprises: cx.plan.surprises,
            },
            plan: cx.plan.shown,
            changed: cx.report.changed,
            touched_state: self.touched_state,
            repeat,
        }
    }
}
