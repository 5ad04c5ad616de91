//! The preview: every step in an order that the apply could take, and what it destroys last.

use std::collections::{BTreeMap, HashSet};

use resmon_proto::v1::{Action, Counts, PropertyChange, Step, StepStatus};

use super::waits::Waits;
use super::words::{self, DETAILS, Tense};
use super::{Detail, diff};
use crate::text::{BOLD, DIM, GREEN, Line, RED, YELLOW, counted, number};

/// With more creates than this, a brief preview leaves out their properties.
const CREATES_IN_DETAIL: usize = 30;
/// A brief preview names this many creates, and counts the rest. No other step is ever left out.
const CREATES_NAMED: usize = 200;
/// The closing list fits a screen. The steps above it are complete.
const LOSSES_NAMED: usize = 20;
/// A longer name sticks out, rather than push every other line to the right.
const WIDEST_ALIGNED: usize = 28;

#[derive(Default)]
pub struct Plan {
    /// Its steps are what has happened outside resmon.
    is_drift: bool,
    steps: Vec<Step>,
    outputs: Vec<PropertyChange>,
    creates: usize,
    pub name_width: usize,
}

impl Plan {
    pub fn new(is_drift: bool) -> Self {
        Self { is_drift, ..Self::default() }
    }

    pub fn add(&mut self, mut step: Step, detail: Detail) {
        if words::is_notable(&step) {
            self.creates += usize::from(is_create(&step));
            if is_create(&step) && self.folds(detail) {
                step.changes = Vec::new();
            }
            let width = Line::plain(words::name_and_type(&step.urn).0).width();
            if width <= WIDEST_ALIGNED {
                self.name_width = self.name_width.max(width);
            }
            self.steps.push(step);
        } else if words::is_root(&step) {
            self.outputs.extend(step.changes);
        }
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn waits(&self) -> Waits {
        Waits::among(&self.steps)
    }

    fn folds(&self, detail: Detail) -> bool {
        detail == Detail::Brief && self.creates > CREATES_IN_DETAIL
    }

    pub fn steps(&self, detail: Detail) -> Vec<Line> {
        let fold = self.folds(detail);
        let (mut lines, mut named, mut unnamed) = (Vec::new(), 0, Vec::new());
        for step in &self.steps {
            if self.is_drift {
                let (sign, style, word) = if step.changes.is_empty() {
                    ("-", RED, "gone")
                } else {
                    ("~", YELLOW, "changed")
                };
                lines.push(
                    words::lead(sign, style, word).join(words::subject(step, self.name_width)),
                );
                lines.extend(diff::changes(&step.changes, DETAILS, detail));
            } else if !(fold && is_create(step)) {
                lines.push(headline(step, self.name_width));
                lines.extend(details(step, detail));
            } else if named < CREATES_NAMED {
                named += 1;
                lines.push(headline(step, self.name_width));
            } else {
                unnamed.push(step);
            }
        }
        if !unnamed.is_empty() {
            let more = format!("{} more", number(unnamed.len() as u64));
            lines.push(words::lead("+", GREEN, "create").with(BOLD, more));
            lines.extend(by_type(&unnamed));
        }
        if fold {
            lines.push(Line::new(DIM, "  (--diff shows every new resource, with its properties)"));
        }
        if !self.outputs.is_empty() {
            lines.extend((!lines.is_empty()).then(Line::default));
            lines.push(Line::new(BOLD, "Changes to outputs:"));
            lines.extend(diff::changed_outputs(&self.outputs, detail));
        }
        lines
    }

    /// The counts, and then each object that will cease to exist.
    pub fn conclusion(&self, counts: &Counts) -> Vec<Line> {
        if self.is_drift {
            return vec![Line::new(BOLD, "Found: ").join(words::counts(counts, Tense::Drifted))];
        }
        let totals = Line::new(BOLD, "Plan: ").join(words::counts(counts, Tense::Planned));
        let only_outputs = self.steps.is_empty() && !self.outputs.is_empty();
        let mut lines = vec![totals.then(if only_outputs { " (but for outputs)" } else { "" })];
        let losses = self.losses();
        if losses.is_empty() {
            return lines;
        }
        let title = format!("This destroys {}:", counted(losses.len(), "object"));
        lines.extend([Line::default(), Line::new(RED.bold(), title)]);
        for (step, fate) in losses.iter().take(LOSSES_NAMED) {
            let line = Line::new(RED.bold(), "  - ").join(words::subject(step, self.name_width));
            lines.push(if fate.is_empty() { line } else { line.with(RED, format!("  ({fate})")) });
        }
        if let Some(rest) = losses.get(LOSSES_NAMED..).filter(|rest| !rest.is_empty()) {
            let more = format!("  - and {} more, listed above", number(rest.len() as u64));
            lines.push(Line::new(RED.bold(), more));
            lines.extend(by_type(&rest.iter().map(|(step, _)| *step).collect::<Vec<_>>()));
        }
        lines
    }

    /// The steps that delete an object, in their order, each with anything to know about when.
    fn losses(&self) -> Vec<(&Step, &'static str)> {
        let real = || self.steps.iter().filter(|step| !step.structural);
        let replacements = real().filter(|step| step.action() == Action::Replace);
        let mut to_come: HashSet<_> = replacements.map(|step| step.urn.as_str()).collect();
        let replaced = to_come.clone();
        let mut losses = Vec::new();
        for step in real().filter(|step| step.status() == StepStatus::Planned) {
            let urn = step.urn.as_str();
            let fate = match step.action() {
                Action::Delete if step.early => "deleted early, ahead of creates",
                Action::Delete => "",
                Action::DeleteReplaced if to_come.contains(urn) => "deleted, then created again",
                Action::DeleteReplaced if replaced.contains(urn) => "replaced, then deleted",
                Action::DeleteReplaced => "left over from a replacement",
                Action::Replace => {
                    to_come.remove(urn);
                    continue;
                }
                _ => continue,
            };
            losses.push((step, fate));
        }
        losses
    }
}

fn is_create(step: &Step) -> bool {
    step.action() == Action::Create
}

fn headline(step: &Step, name_width: usize) -> Line {
    let verb = words::verb(step.action());
    let mut line =
        words::lead(verb.sign, verb.style, verb.planned).join(words::subject(step, name_width));
    if step.early {
        line = line.with(RED.bold(), "  (early)");
    }
    match step.status() {
        StepStatus::Failed => line.with(RED.bold(), "  (failed)"),
        StepStatus::Skipped => line.with(DIM, "  (skipped)"),
        _ => line,
    }
}

fn details(step: &Step, detail: Detail) -> Vec<Line> {
    let mut lines: Vec<_> = words::reason(step).collect();
    let goes = words::deletes(step) || step.action() == Action::Forget;
    if !goes || detail == Detail::Full {
        lines.extend(diff::changes(&step.changes, DETAILS, detail));
    }
    lines
}

fn by_type(steps: &[&Step]) -> Vec<Line> {
    let mut counts = BTreeMap::<String, u64>::new();
    for step in steps {
        *counts.entry(words::type_of(&step.urn)).or_default() += 1;
    }
    let line = |(name, count)| Line::indented(DETAILS).then(format!("{} × {name}", number(count)));
    counts.into_iter().map(line).collect()
}
