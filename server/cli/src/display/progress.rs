//! What a run is doing right now.

use std::collections::BTreeMap;

use resmon_proto::v1::{PassKind, Step};

use super::waits::Waits;
use super::words;
use crate::text::{BOLD, CYAN, DIM, Line, between, duration, number};

const SPINNER: [&str; 8] = ["⠋", "⠙", "⠸", "⢰", "⣠", "⣄", "⡆", "⠇"];
const BAR_WIDTH: usize = 14;
const PANEL_ROWS: usize = 13;
/// The column of a running step's name.
const SUBJECT: usize = 23;
const RUNNING_SHOWN: usize = 8;
const RUNNING_IN_HEARTBEAT: usize = 3;

#[derive(Default)]
pub struct Progress {
    pub pass: PassKind,
    pub started_ms: i64,
    /// How many notable steps the preview showed, if there was one.
    pub expected: Option<usize>,
    /// The width that lines up the names of those steps.
    pub name_width: usize,
    pub waits: Waits,
    /// Notable steps that have ended.
    pub finished: usize,
    /// Every step that this pass has reported.
    pub seen: u64,
    /// By step id, with when each started.
    pub running: BTreeMap<u64, (Step, i64)>,
}

impl Progress {
    /// The lines that a terminal redraws, no more than `rows` of them.
    pub fn panel(&self, now_ms: i64, columns: usize, rows: usize) -> Vec<Line> {
        let frame = SPINNER[(now_ms / 100).rem_euclid(SPINNER.len() as i64) as usize];
        let head = Line::new(CYAN, frame).with(BOLD, format!(" {} ", self.activity()));
        let mut lines = vec![head.join(self.bar()).then(self.figures(now_ms))];
        let (room, mut shown) = (PANEL_ROWS.min(rows.saturating_sub(2)), 0);
        for (step, since) in self.longest(RUNNING_SHOWN) {
            if lines.len() >= room {
                break;
            }
            shown += 1;
            let verb = words::verb(step.action());
            let time = Line::new(DIM, format!("{:>7}", duration(between(*since, now_ms))));
            let lead = words::lead(verb.sign, verb.style, verb.running);
            lines.push(time.join(lead).join(words::subject(step, self.name_width)));
            if lines.len() < room
                && let Some(held_up) = self.waits.on(step)
            {
                lines.push(Line::indented(SUBJECT).with(DIM, format!("↳ {held_up}")));
            }
        }
        if self.running.len() > shown {
            let more = number((self.running.len() - shown) as u64);
            lines.push(Line::indented(9).with(DIM, format!("… and {more} more")));
        }
        lines.into_iter().map(|line| line.fit(columns.saturating_sub(1))).collect()
    }

    /// One line for a log that has been silent for a while.
    pub fn heartbeat(&self, now_ms: i64) -> Line {
        // No event has come, so there is no start to count from.
        if self.started_ms == 0 {
            return Line::new(DIM, "  … waiting for the stack");
        }
        let mut text = format!("  … {} {}", self.activity().to_lowercase(), self.figures(now_ms));
        for (step, since) in self.longest(RUNNING_IN_HEARTBEAT) {
            let (doing, name) =
                (words::verb(step.action()).running, words::name_and_type(&step.urn).0);
            text += &format!("; {doing} {name} for {}", duration(between(*since, now_ms)));
            text.extend(self.waits.on(step).map(|held_up| format!(" ({held_up})")));
        }
        Line::new(DIM, text)
    }

    fn activity(&self) -> &'static str {
        match self.pass {
            PassKind::Unspecified => "Working",
            PassKind::Survey => "Surveying",
            PassKind::Preview => "Previewing",
            PassKind::Apply => "Applying",
        }
    }

    fn total(&self) -> Option<usize> {
        let expected = self.expected.filter(|total| *total > 0 && self.pass == PassKind::Apply)?;
        Some(expected.max(self.finished + self.running.len()))
    }

    fn bar(&self) -> Line {
        let Some(total) = self.total() else { return Line::default() };
        let full = BAR_WIDTH * self.finished / total;
        Line::new(CYAN, "━".repeat(full)).with(DIM, "─".repeat(BAR_WIDTH - full)).then(" ")
    }

    fn figures(&self, now_ms: i64) -> String {
        let [finished, running] = [self.finished, self.running.len()].map(|n| number(n as u64));
        let mut parts = vec![duration(between(self.started_ms, now_ms))];
        match self.total() {
            Some(total) => parts.push(format!("{finished}/{}", number(total as u64))),
            None if self.finished > 0 => parts.push(format!("{finished} done")),
            None if self.seen > 0 => parts.push(format!("{} seen", number(self.seen))),
            None => {}
        }
        let waiting = self.total().map_or(0, |total| total - self.finished - self.running.len());
        match (self.running.len(), number(waiting as u64)) {
            (0, _) if waiting == 0 => {}
            (0, waiting) => parts.push(format!("{waiting} waiting")),
            (_, _) if waiting == 0 => parts.push(format!("{running} running")),
            (_, waiting) => parts.push(format!("{waiting} waiting on {running} running")),
        }
        parts.join(" · ")
    }

    fn longest(&self, count: usize) -> Vec<&(Step, i64)> {
        let mut running: Vec<_> = self.running.values().collect();
        running.sort_by_key(|(_, since)| *since);
        running.truncate(count);
        running
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_for_the_lock_is_not_timed_from_1970() {
        let shown = crate::text::render(&[Progress::default().heartbeat(1 << 41)], false);
        assert_eq!(shown.trim(), "… waiting for the stack");
    }
}
