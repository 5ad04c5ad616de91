//! Random edits to a program, and random ways to run it.

use fastrand::Rng;
use resmon_engine::{DeleteBeforeCreate, Goal, Mode, RunOptions};
use resmon_model::UrnPattern;

use crate::cloud::{FILE, GRANT, THING, kind};
use crate::program::{Program, Thing, thing};
use crate::world::Fault;

pub const FAULTS: [Fault; 9] = [
    Fault::Crash,
    Fault::Cancel,
    Fault::CallRefused,
    Fault::ReplyLost,
    Fault::Unfinished,
    Fault::Tainted,
    Fault::CommitFails,
    Fault::DiskFull,
    Fault::ProgramFails,
];

pub struct History {
    pub random: Rng,
    pub program: Program,
    pub dropped: Vec<Thing>,
    serial: u32,
}

/// Whether it can refer to others, and they to it.
fn is_joined(thing: &Thing) -> bool {
    kind(thing.type_token) == THING
}

impl History {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let program = Program { awaits_each: random.bool(), ..Program::default() };
        let mut history = Self { random, program, dropped: Vec::new(), serial: 0 };
        (0..history.random.usize(2..7)).for_each(|_| history.add());
        history.mend();
        history
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.random.u32(..odds) == 0
    }

    pub fn fresh(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}{}", self.serial)
    }

    /// A name from the program, one time in `odds`.
    fn maybe_other(&mut self, odds: u32) -> Option<String> {
        let name = self.random.choice(&self.program.things).map(|thing| thing.name.clone());
        name.filter(|_| self.one_in(odds))
    }

    fn add(&mut self) {
        let mut new = thing(&self.fresh("r"));
        new.type_token = [THING, THING, THING, THING, GRANT, FILE][self.random.usize(..6)];
        new.physical = (new.type_token != THING || self.random.bool()).then(|| self.fresh("p"));
        new.group = self.one_in(4).then(|| format!("g{}", self.random.u8(..2)));
        new.options.delete_before_replace = self.one_in(3).then_some(true);
        new.options.delete_before_create = self.one_in(8);
        new.inside = self.maybe_other(8);
        new.cascade = self.one_in(3);
        self.program.things.push(new);
        self.rewire(self.program.things.len() - 1);
    }

    fn rewire(&mut self, index: usize) {
        let (within, needs, replace_with) =
            (self.maybe_other(3), self.maybe_other(2), self.maybe_other(6));
        let (links, tags) = ([self.maybe_other(3), self.maybe_other(5)], self.maybe_other(5));
        let thing = &mut self.program.things[index];
        (thing.within, thing.needs, thing.replace_with) =
            (within, Vec::from_iter(needs), Vec::from_iter(replace_with));
        (thing.links, thing.tags) = (links.into_iter().flatten().collect(), Vec::from_iter(tags));
    }

    pub fn edit(&mut self) {
        for _ in 0..self.random.usize(1..4) {
            let Some(index) = self.random.choice(0..self.program.things.len()) else {
                self.add();
                continue;
            };
            match self.random.u8(..12) {
                0 => self.add(),
                1 => self.dropped.push(self.program.things.remove(index)),
                2 => self.program.things[index].value += 1,
                3 | 4 => self.program.things[index].fixed += 1,
                5 | 6 => self.rewire(index),
                7 => self.rename(index, true),
                8 => self.rename(index, false),
                9 => self.random.shuffle(&mut self.program.things),
                10 => self.program.things[index].options.protect = self.one_in(2).then_some(true),
                _ => self.program.things.extend(self.dropped.pop()),
            }
        }
        self.mend();
    }

    fn rename(&mut self, index: usize, alias: bool) {
        let (name, group, waits) =
            (self.fresh("r"), self.one_in(3).then(|| "g0".to_owned()), self.one_in(3));
        let thing = &mut self.program.things[index];
        if alias {
            thing.aliases.push(thing.urn());
        } else {
            thing.aliases.clear();
            thing.options.after_delete_of =
                Vec::from_iter(waits.then(|| UrnPattern::new(&thing.name)));
        }
        let old = std::mem::replace(&mut thing.name, name.clone());
        thing.group = group;
        for it in &mut self.program.things {
            let names = it
                .within
                .iter_mut()
                .chain(&mut it.inside)
                .chain(&mut it.needs)
                .chain(&mut it.links)
                .chain(&mut it.tags);
            names
                .chain(&mut it.replace_with)
                .filter(|other| **other == old)
                .for_each(|other| other.clone_from(&name));
        }
    }

    /// Drops the edges that no program could have. Plain ones point up the list; those that a
    /// cycle can cut point anywhere, if the program's language can say so.
    pub fn mend(&mut self) {
        let awaits_each = self.program.awaits_each;
        let usable = |thing: &Thing| is_joined(thing) && thing.inside.is_none();
        let all: Vec<String> =
            self.program.things.iter().filter(|it| usable(it)).map(|it| it.name.clone()).collect();
        let mut above: Vec<String> = Vec::new();
        for thing in &mut self.program.things {
            // What is left behind when it is dropped must hold nothing else up.
            let refers = is_joined(thing) && thing.options.retain_on_delete.is_none();
            let plain = |name: &String| above.contains(name) && refers;
            let cuttable = |name: &String| all.contains(name) && refers && thing.inside.is_none();
            let either = |name: &String| if awaits_each { plain(name) } else { cuttable(name) };
            thing.within.take_if(|name| !plain(name));
            thing.needs.retain(plain);
            thing.links.retain(cuttable);
            thing.links.dedup();
            thing.tags.retain(either);
            thing.replace_with.retain(|name| either(name) && *name != thing.name);
            thing.inside.take_if(|name| !all.contains(name));
            above.extend(all.contains(&thing.name).then(|| thing.name.clone()));
        }
    }

    pub fn options(&mut self) -> RunOptions {
        let mut options = RunOptions {
            parallel: self.random.usize(..4),
            continue_on_error: self.one_in(3),
            ..RunOptions::default()
        };
        options.mode =
            [Mode::Apply, Mode::PreviewThenApply, Mode::PreviewThenAsk][self.random.usize(..3)];
        options.until_stable = self.one_in(8);
        let scope = &mut options.scope;
        scope.delete_before_create =
            [None, Some(DeleteBeforeCreate::Always), Some(DeleteBeforeCreate::OnConflict)]
                [self.random.usize(..3)];
        (scope.detect_renames, scope.refresh) = (self.one_in(5), self.one_in(6));
        (scope.target_dependents, scope.exclude_dependents) =
            (self.random.bool(), self.random.bool());
        scope.targets.extend(self.maybe_other(6));
        scope.excludes.extend(self.maybe_other(10));
        scope.replaces.extend(self.maybe_other(10));
        if self.one_in(15) {
            options.goal = if self.random.bool() { Goal::Destroy } else { Goal::Refresh };
        }
        options
    }

    pub fn fault(&mut self) -> Option<(usize, Fault)> {
        self.random
            .bool()
            .then(|| (self.random.usize(..120), FAULTS[self.random.usize(..FAULTS.len())]))
    }
}
