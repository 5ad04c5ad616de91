//! How far each run of a group has got, and what follows from that for the others. It never waits:
//! a question that cannot be answered yet gives `None`.

use std::collections::{BTreeMap, BTreeSet};

use resmon_engine::{Goal, Skip};
use resmon_model::{Properties, StackName};

use crate::notes::Notes;

pub struct Board {
    goal: Goal,
    /// A saved plan holds for all the stacks or for none.
    has_plan: bool,
    stacks: BTreeMap<StackName, Standing>,
    cycle: Option<Vec<StackName>>,
    /// Every preview has ended, and it is settled who is skipped.
    is_judged: bool,
}

#[derive(Default)]
pub struct Standing {
    /// As they were before this run.
    notes: Notes,
    has_entries: bool,
    /// The others that it has read in this run.
    reads: BTreeSet<StackName>,
    planned: Option<Planned>,
    skip: Option<Skip>,
    is_approved: bool,
    /// Its outputs, once they are final.
    settled: Option<Properties>,
    /// The others that it has read in this run or before. See [`Board::link`].
    uses: BTreeSet<StackName>,
    succeeded: Option<bool>,
}

/// What a preview has found.
#[derive(Clone, Default)]
pub struct Planned {
    pub outputs: Properties,
    pub deletes: bool,
    /// Some object may go before the final deletes, where nothing can hold it for a reader.
    pub deletes_early: bool,
    pub ran_program: bool,
}

impl Standing {
    pub fn new(notes: Notes, has_entries: bool) -> Self {
        Self { notes, has_entries, ..Self::default() }
    }

    fn is_out(&self) -> bool {
        self.succeeded == Some(false) || self.skip.is_some()
    }

    /// As far as they are known.
    fn outputs(&self) -> Option<&Properties> {
        self.settled.as_ref().or(self.planned.as_ref().map(|it| &it.outputs))
    }

    fn hides_its_reads(&self) -> bool {
        let ran_program = self.planned.as_ref().is_some_and(|it| it.ran_program);
        self.has_entries && self.notes.reads.is_none() && !ran_program
    }
}

impl Board {
    pub fn new(goal: Goal, has_plan: bool, mut stacks: BTreeMap<StackName, Standing>) -> Self {
        let names = BTreeSet::from_iter(stacks.keys().cloned());
        for (name, it) in stacks.iter_mut().filter(|(_, it)| it.has_entries) {
            it.uses = it.notes.upstream().filter(|it| names.contains(it) && it != name).collect();
            // A destroy may run no program, and what is deployed counts in any case.
            if goal == Goal::Destroy {
                it.reads = it.uses.clone();
            }
        }
        Self { goal, has_plan, stacks, cycle: None, is_judged: false }
    }

    pub fn has(&self, stack: &StackName) -> bool {
        self.stacks.contains_key(stack)
    }

    /// Whether outputs come from the other's run, rather than from the store.
    pub fn add_read(&mut self, reader: &StackName, source: &StackName) -> bool {
        if reader == source || !self.has(source) || self.goal == Goal::Refresh {
            return false;
        }
        if self.of(reader).reads.insert(source.clone()) && self.cycle.is_none() {
            self.cycle = self.path(source, reader, |it| &it.reads);
        }
        self.goal == Goal::Up
    }

    /// The planned outputs of `source`, or once the reader applies, the real ones.
    pub fn outputs(
        &self,
        reader: &StackName,
        source: &StackName,
    ) -> Option<Result<Properties, Skip>> {
        if let Some(cycle) =
            self.cycle.as_ref().filter(|it| it.contains(reader) && it.contains(source))
        {
            return Some(Err(Skip::Cycle(cycle.clone())));
        }
        let other = &self.stacks[source];
        let outputs = match self.stacks[reader].is_approved {
            true => other.settled.as_ref(),
            false => other.planned.as_ref().map(|it| &it.outputs),
        };
        let failure = || other.is_out().then(|| Err(Skip::Reads(source.clone())));
        outputs.cloned().map(Ok).or_else(failure)
    }

    pub fn plan(&mut self, stack: &StackName, planned: Planned) {
        self.of(stack).planned = Some(planned);
        self.judge();
    }

    /// Whether the run may be asked about.
    pub fn verdict(&self, stack: &StackName) -> Option<Result<(), Skip>> {
        self.is_judged.then(|| self.stacks[stack].skip.clone().map_or(Ok(()), Err))
    }

    pub fn approve(&mut self, stack: &StackName) {
        self.of(stack).is_approved = true;
    }

    /// Whether its apply may begin.
    pub fn turn(&self, stack: &StackName) -> Option<Result<(), Skip>> {
        if self.stacks.values().any(|it| !it.is_approved && it.succeeded.is_none()) {
            return None;
        }
        match self.goal {
            Goal::Up => {
                let sources = self.stacks[stack].reads.iter();
                let unsettled = sources.filter(|it| self.stacks[*it].settled.is_none());
                self.all_succeed(unsettled).map(|it| it.map_err(Skip::Reads))
            }
            Goal::Destroy => {
                self.all_succeed(self.readers(stack)).map(|it| it.map_err(Skip::StillRead))
            }
            _ => Some(Ok(())),
        }
    }

    pub fn settle(&mut self, stack: &StackName, outputs: Properties) {
        self.of(stack).settled = Some(outputs);
    }

    /// Whether its final deletes may begin. The error is a reader that still has the old outputs.
    pub fn release(&self, stack: &StackName) -> Option<Result<(), StackName>> {
        self.all_succeed(self.behind(stack).iter())
    }

    /// With its outputs, if it has succeeded. Only the first call counts.
    pub fn end(&mut self, stack: &StackName, outputs: Option<&Properties>) {
        let standing = self.of(stack);
        if standing.succeeded.is_some() {
            return;
        }
        standing.succeeded = Some(outputs.is_some());
        if let Some(outputs) = outputs {
            standing.settled = Some(outputs.clone());
            let unchanged =
                || Planned { outputs: outputs.clone(), ran_program: true, ..Planned::default() };
            standing.planned.get_or_insert_with(unchanged);
        }
        self.judge();
    }

    fn judge(&mut self) {
        let is_previewing = |it: &Standing| it.planned.is_none() && it.succeeded.is_none();
        if self.is_judged || self.stacks.values().any(is_previewing) {
            return;
        }
        self.is_judged = true;
        self.link();
        let for_all = self.obstacle_to_all();
        // Each skip may cause another.
        loop {
            let mut open =
                self.stacks.iter().filter(|(_, it)| it.succeeded.is_none() && !it.is_out());
            let found = open.find_map(|(name, _)| {
                Some((name.clone(), for_all.clone().or_else(|| self.obstacle_to(name))?))
            });
            let Some((name, skip)) = found else { return };
            self.of(&name).skip = Some(skip);
        }
    }

    fn obstacle_to_all(&self) -> Option<Skip> {
        let recorded_cycle = || {
            let mut edges =
                self.stacks.iter().flat_map(|(name, it)| it.reads.iter().map(move |to| (name, to)));
            edges.find_map(|(reader, source)| self.path(source, reader, |it| &it.reads))
        };
        if let Some(cycle) = self.cycle.clone().or_else(recorded_cycle) {
            return Some(Skip::Cycle(cycle));
        }
        let first = |test: fn(&Standing) -> bool| {
            Some(self.stacks.iter().find(|(_, it)| test(it))?.0.clone())
        };
        if self.has_plan {
            return first(Standing::is_out).map(Skip::PlanBroken);
        }
        let has_order = self.stacks.values().filter(|it| it.has_entries).count() > 1;
        let hidden = first(Standing::hides_its_reads).map(Skip::ReadsUnknown);
        hidden.filter(|_| self.goal == Goal::Destroy && has_order)
    }

    fn obstacle_to(&self, stack: &StackName) -> Option<Skip> {
        let is_out = |other: &&StackName| self.stacks[*other].is_out();
        let standing = &self.stacks[stack];
        if self.goal == Goal::Destroy {
            return self.readers(stack).find(is_out).cloned().map(Skip::StillRead);
        }
        let stranded = || {
            standing.planned.as_ref().filter(|it| it.deletes_early)?;
            self.behind(stack).iter().find(is_out).cloned().map(Skip::WouldStrand)
        };
        standing.reads.iter().find(is_out).cloned().map(Skip::Reads).or_else(stranded)
    }

    /// The error is the first that has failed.
    fn all_succeed<'a>(
        &self,
        stacks: impl Iterator<Item = &'a StackName>,
    ) -> Option<Result<(), StackName>> {
        let mut is_over = true;
        for stack in stacks {
            match self.stacks[stack].succeeded {
                Some(false) => return Some(Err(stack.clone())),
                succeeded => is_over &= succeeded.is_some(),
            }
        }
        is_over.then_some(Ok(()))
    }

    fn readers<'a>(&'a self, stack: &'a StackName) -> impl Iterator<Item = &'a StackName> {
        self.stacks.iter().filter(|(_, it)| it.reads.contains(stack)).map(|(name, _)| name)
    }

    /// Notes who may be using whose objects. What was once read the other way round is left out, or
    /// two stacks would hold their deletes for each other.
    fn link(&mut self) {
        for it in self.stacks.values_mut().filter(|it| it.has_entries) {
            it.uses.extend(it.reads.iter().cloned());
        }
        let names = Vec::from_iter(self.stacks.keys().cloned());
        for name in &names {
            let mut uses = self.stacks[name].uses.clone();
            let is_read_now = |source: &StackName| self.stacks[name].reads.contains(source);
            uses.retain(|it| is_read_now(it) || self.path(it, name, |it| &it.uses).is_none());
            self.of(name).uses = uses;
        }
    }

    /// The stacks downstream of this one, however far, that began with outputs which are no longer so.
    /// One that has no record counts too.
    fn behind(&self, stack: &StackName) -> BTreeSet<StackName> {
        let (mut sources, mut seen, mut behind) = (vec![stack], BTreeSet::new(), BTreeSet::new());
        while let Some(source) = sources.pop() {
            for (name, it) in self.stacks.iter().filter(|(_, it)| it.uses.contains(source)) {
                let is_stale = |outputs| !it.notes.staleness(source, outputs).is_empty();
                if it.notes.reads.is_none() || self.stacks[source].outputs().is_some_and(is_stale) {
                    behind.insert(name.clone());
                }
                sources.extend(seen.insert(name).then_some(name));
            }
        }
        behind
    }

    /// The stacks on a way from one to the other, both included.
    fn path(
        &self,
        from: &StackName,
        to: &StackName,
        edges: fn(&Standing) -> &BTreeSet<StackName>,
    ) -> Option<Vec<StackName>> {
        let (mut paths, mut seen) = (vec![vec![from]], BTreeSet::from([from]));
        while let Some(path) = paths.pop() {
            let last = *path.last()?;
            if last == to {
                return Some(path.into_iter().cloned().collect());
            }
            let unseen = edges(&self.stacks[last]).iter().filter(|next| seen.insert(next));
            paths.extend(unseen.map(|next| [&path[..], &[next]].concat()));
        }
        None
    }

    fn of(&mut self, stack: &StackName) -> &mut Standing {
        self.stacks.entry(stack.clone()).or_default()
    }
}
