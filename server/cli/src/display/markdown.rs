//! A preview as a comment for a pull request. Names, values and messages appear only inside code
//! blocks, where they cannot act as markup.

use resmon_proto::v1::event::Kind;
use resmon_proto::v1::{Counts, Event, Outcome, PassKind, Severity};

use super::plan::Plan;
use super::{Detail, words};
use crate::text::{self, Line};

/// GitHub refuses a comment of more than 65,536 characters.
const ROOM_FOR_STEPS: usize = 45_000;
const ROOM_FOR_PROBLEMS: usize = 10_000;

#[derive(Default)]
pub struct Comment {
    pub is_drift: bool,
    plan: Plan,
    problems: Vec<Line>,
    counts: Option<Counts>,
    succeeded: bool,
}

impl Comment {
    pub fn event(&mut self, event: &Event, detail: Detail) {
        match &event.kind {
            // A preview that starts over has thought better of its steps.
            Some(Kind::PassBegan(began)) if began.kind() == PassKind::Preview => {
                self.plan = Plan::new(self.is_drift)
            }
            Some(Kind::Step(step)) => self.plan.add(step.clone(), detail),
            Some(Kind::Diagnostic(found)) if found.severity() != Severity::Info => {
                self.problems.extend(words::diagnostic(found, None));
            }
            Some(Kind::Previewed(counts)) => self.counts = Some(*counts),
            Some(Kind::Summary(summary)) => {
                self.succeeded = summary.outcome() == Outcome::Succeeded
            }
            _ => {}
        }
    }

    pub fn render(&self, stack: &str, detail: Detail) -> String {
        let verdict = if self.succeeded { "" } else { " failed" };
        let what = if self.is_drift { "Drift check of" } else { "Preview of" };
        let mut parts = vec![format!("### {what} `{stack}`{verdict}\n")];
        if let Some(counts) = &self.counts {
            let conclusion = self.plan.conclusion(counts);
            let (totals, losses) = conclusion.split_at(1);
            parts.push(format!("**{}**\n", text::render(totals, false).trim_end()));
            parts.extend(losses.get(1..).map(|losses| block("diff", losses, ROOM_FOR_PROBLEMS)));
        }
        if !self.problems.is_empty() {
            parts.push(block("text", &self.problems, ROOM_FOR_PROBLEMS));
        }
        let steps = self.plan.steps(detail);
        if !steps.is_empty() {
            let steps = block("diff", &steps, ROOM_FOR_STEPS);
            let title =
                text::counted(self.plan.len(), if self.is_drift { "object" } else { "step" });
            parts.push(format!("<details><summary>{title}</summary>\n\n{steps}\n</details>\n"));
        }
        parts.join("\n")
    }
}

/// One comment for several stacks. Where room is short, a stack keeps its totals and what it
/// destroys, and loses its steps.
pub fn of_several<'a>(
    title: &str,
    table: &[Line],
    comments: impl Iterator<Item = &'a str>,
) -> String {
    let mut parts = vec![format!("## {title}\n"), block("text", table, ROOM_FOR_PROBLEMS)];
    let split = |it: &'a str| {
        it.split_at(
            it.rfind("\n<details><summary>")
                .filter(|_| it.ends_with("</details>\n"))
                .unwrap_or(it.len()),
        )
    };
    let comments = Vec::from_iter(comments.map(split));
    let mut room = ROOM_FOR_STEPS + ROOM_FOR_PROBLEMS;
    let mut fits = |text: &str| room.checked_sub(text.len()).map(|left| room = left).is_some();
    let heads = Vec::from_iter(comments.iter().filter(|(head, _)| fits(head)));
    let mut is_cut = heads.len() < comments.len();
    for (head, steps) in heads {
        let has_room = fits(steps);
        is_cut |= !has_room;
        parts.push([*head, if has_room { steps } else { "" }].concat());
    }
    parts.extend(is_cut.then(|| "Some details are left out, for lack of room.\n".into()));
    parts.join("\n")
}

fn block(language: &str, lines: &[Line], room: usize) -> String {
    let mut body = String::new();
    for (shown, line) in text::render(lines, false).lines().enumerate() {
        if body.len() + line.len() > room {
            body += &format!("… {} left out\n", text::counted(lines.len() - shown, "line"));
            break;
        }
        body += &if language == "diff" { with_sign_first(line) } else { line.into() };
        body.push('\n');
    }
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest_run + 1));
    format!("{fence}{language}\n{body}{fence}\n")
}

/// A diff is coloured by the first character of each line.
fn with_sign_first(line: &str) -> String {
    let text = line.trim_start();
    let indent = &line[..line.len() - text.len()];
    match text.split_once(' ') {
        Some((sign @ ("+" | "-"), rest)) => format!("{sign}{indent} {rest}"),
        Some(("~" | "±", rest)) => format!("!{indent} {rest}"),
        _ => line.into(),
    }
}
