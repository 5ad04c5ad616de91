//! What changes in a resource's properties.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anstyle::Style;
use resmon_proto::v1::value::Kind;
use resmon_proto::v1::{PropertyChange, Value};
use similar::{Algorithm, ChangeTag, DiffTag, TextDiff};

use super::Detail;
use super::value::{inline, key};
use crate::text::{DIM, GREEN, Line, MAGENTA, PLAIN, RED, YELLOW, counted};

/// A value, or a pair of them, goes on one line up to this length.
const SHORT: usize = 56;
/// In a brief diff, what is added or removed whole is cut to this many lines, of this width.
const BRIEF: (usize, usize) = (12, 200);
const OUTPUTS_SHOWN: usize = 40;
const CONTEXT_LINES: usize = 2;
/// After this a diff is still right, though perhaps not the shortest.
const PATIENCE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
struct Sign(&'static str, Style);

const ADDED: Sign = Sign("+ ", GREEN);
const REMOVED: Sign = Sign("- ", RED);
const CHANGED: Sign = Sign("~ ", YELLOW);
const KEPT: Sign = Sign("  ", PLAIN);

pub fn changes(changes: &[PropertyChange], indent: usize, detail: Detail) -> Vec<Line> {
    let mut diff = Diff { lines: Vec::new(), detail };
    for change in changes {
        let first = diff.lines.len();
        diff.property(indent, &change.path, change.before.as_ref(), change.after.as_ref());
        if change.forces_replacement
            && let Some(line) = diff.lines.get_mut(first)
        {
            *line = std::mem::take(line).with(MAGENTA.bold(), "  ← forces replacement");
        }
    }
    diff.lines
}

pub fn outputs(outputs: &BTreeMap<String, Value>, detail: Detail) -> Vec<Line> {
    let mut diff = Diff { lines: Vec::new(), detail };
    let (shown, note) = room_for_outputs(outputs.len(), detail);
    for (name, value) in outputs.iter().take(shown) {
        diff.whole(0, KEPT, &key(name), value);
    }
    diff.lines.into_iter().chain(note).collect()
}

pub fn changed_outputs(changed: &[PropertyChange], detail: Detail) -> Vec<Line> {
    let (shown, note) = room_for_outputs(changed.len(), detail);
    changes(&changed[..shown], 2, detail).into_iter().chain(note).collect()
}

/// How many of `count` outputs to show, and a line about the rest.
fn room_for_outputs(count: usize, detail: Detail) -> (usize, Option<Line>) {
    let shown = if detail == Detail::Full { count } else { count.min(OUTPUTS_SHOWN) };
    let note = format!("  … {} (--diff shows all)", counted(count - shown, "more output"));
    (shown, (shown < count).then(|| Line::new(DIM, note)))
}

struct Diff {
    lines: Vec<Line>,
    detail: Detail,
}

fn start(indent: usize, Sign(sign, style): Sign) -> Line {
    Line::indented(indent).with(style, sign)
}

fn labelled(indent: usize, sign: Sign, label: &str) -> Line {
    start(indent, sign).then(label).then(":")
}

impl Diff {
    fn property(&mut self, indent: usize, label: &str, old: Option<&Value>, new: Option<&Value>) {
        match (old, new) {
            (Some(old), Some(new)) => self.changed(indent, label, old, new),
            (None, Some(new)) => self.whole(indent, ADDED, label, new),
            (Some(old), None) => self.whole(indent, REMOVED, label, old),
            (None, None) => self.lines.push(start(indent, CHANGED).then(label)),
        }
    }

    fn changed(&mut self, indent: usize, label: &str, old: &Value, new: &Value) {
        let head = labelled(indent, CHANGED, label);
        let (before, after) = (inline(old), inline(new));
        if before == after {
            // The difference is inside a secret, or only the provider can see it.
            let shown = Line::plain(after).fit(SHORT);
            return self.lines.push(head.then(" ").join(shown).with(DIM, " (changed)"));
        }
        match (&old.kind, &new.kind) {
            (Some(Kind::Map(old)), Some(Kind::Map(new))) => {
                self.lines.push(head);
                self.maps(indent + 2, &old.entries, &new.entries);
            }
            (Some(Kind::List(old)), Some(Kind::List(new))) => {
                self.lines.push(head);
                self.lists(indent + 2, &old.items, &new.items);
            }
            (Some(Kind::StringValue(old)), Some(Kind::StringValue(new)))
                if let Some((form, old, new)) = as_lines(old, new) =>
            {
                self.lines.push(head.with(DIM, format!(" ({form})")));
                self.texts(indent + 2, &old, &new);
            }
            _ if before.len() + after.len() <= SHORT => {
                self.lines.push(head.then(" ").with(RED, before).then(" → ").with(GREEN, after));
            }
            _ => {
                self.lines.push(head);
                self.lines.push(start(indent + 2, REMOVED).with(RED, before));
                self.lines.push(start(indent + 2, ADDED).with(GREEN, after));
            }
        }
    }

    fn maps(
        &mut self,
        indent: usize,
        old: &BTreeMap<String, Value>,
        new: &BTreeMap<String, Value>,
    ) {
        let mut same = 0;
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            match (old.get(name), new.get(name)) {
                (old, new) if old == new => same += 1,
                (old, new) => self.property(indent, &key(name), old, new),
            }
        }
        self.unchanged(indent, same, "key");
    }

    /// Aligns the items, so that one inserted at the front does not show as a change to all.
    fn lists(&mut self, indent: usize, old: &[Value], new: &[Value]) {
        let [olds, news] = [old, new].map(|items| items.iter().map(inline).collect::<Vec<_>>());
        let deadline = Some(Instant::now() + PATIENCE);
        let mut same = 0;
        for op in similar::capture_diff_slices_deadline(Algorithm::Myers, &olds, &news, deadline) {
            let (tag, mut gone, mut come) = op.as_tag_tuple();
            if tag == DiffTag::Equal {
                same += gone.len();
                continue;
            }
            while let (from, to) = (gone.next(), come.next())
                && let Some(index) = to.or(from)
            {
                let (old, new) = (from.map(|from| &old[from]), to.map(|to| &new[to]));
                self.property(indent, &format!("[{index}]"), old, new);
            }
        }
        self.unchanged(indent, same, "item");
    }

    fn texts(&mut self, indent: usize, old: &str, new: &str) {
        let [old, new] = [old, new].map(|text| text.split('\n').collect::<Vec<_>>());
        let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new);
        let mut shown = 0;
        for op in diff.grouped_ops(CONTEXT_LINES).iter().flatten() {
            self.unchanged(indent, op.old_range().start.saturating_sub(shown), "line");
            shown = shown.max(op.old_range().end);
            for change in diff.iter_changes(op) {
                let (sign, style) = match change.tag() {
                    ChangeTag::Equal => (KEPT, DIM),
                    ChangeTag::Delete => (REMOVED, RED),
                    ChangeTag::Insert => (ADDED, GREEN),
                };
                self.lines.push(start(indent, sign).with(style, change.value()));
            }
        }
        self.unchanged(indent, old.len().saturating_sub(shown), "line");
    }

    fn unchanged(&mut self, indent: usize, count: usize, noun: &str) {
        if count > 0 {
            let note = format!("… {} unchanged", counted(count, noun));
            self.lines.push(start(indent, KEPT).with(DIM, note));
        }
    }

    /// A value that is added or removed whole.
    fn whole(&mut self, indent: usize, sign: Sign, label: &str, value: &Value) {
        let mut lines = Vec::new();
        unfold(labelled(indent, sign, label), indent + 4, sign.1, value, &mut lines);
        if self.detail == Detail::Full {
            return self.lines.extend(lines);
        }
        let (most, width) = BRIEF;
        let hidden = lines.len().saturating_sub(most);
        let shown = if hidden > 1 { most } else { lines.len() };
        self.lines.extend(lines.into_iter().take(shown).map(|line| line.fit(width)));
        if hidden > 1 {
            let note = format!("… {} (--diff shows all)", counted(hidden, "more line"));
            self.lines.push(Line::indented(indent + 4).with(DIM, note));
        }
    }
}

fn unfold(head: Line, indent: usize, style: Style, value: &Value, lines: &mut Vec<Line>) {
    let short = inline(value);
    let member = |label: String| Line::indented(indent).then(label).then(":");
    match &value.kind {
        Some(Kind::Map(map)) if short.len() > SHORT => {
            lines.push(head);
            for (name, value) in &map.entries {
                unfold(member(key(name)), indent + 2, style, value, lines);
            }
        }
        Some(Kind::List(list)) if short.len() > SHORT => {
            lines.push(head);
            for (index, item) in list.items.iter().enumerate() {
                unfold(member(format!("[{index}]")), indent + 2, style, item, lines);
            }
        }
        Some(Kind::StringValue(text)) if short.len() > SHORT || is_multiline(text) => {
            let (form, text) = match pretty_json(text) {
                Some(json) => (" (JSON)", json),
                None if is_multiline(text) => (" (text)", text.clone()),
                None => return lines.push(head.then(" ").with(style, short)),
            };
            lines.push(head.with(DIM, form));
            lines.extend(text.lines().map(|line| Line::indented(indent).with(style, line)));
        }
        Some(Kind::Unknown(_)) => lines.push(head.then(" ").with(DIM, short)),
        _ => lines.push(head.then(" ").with(style, short)),
    }
}

fn is_multiline(text: &str) -> bool {
    text.trim_end().contains('\n')
}

fn pretty_json(text: &str) -> Option<String> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    serde_json::to_string_pretty(&serde_json::from_str::<serde_json::Value>(text).ok()?).ok()
}

/// Two strings in the form in which they are best compared line by line, if there is one.
fn as_lines(old: &str, new: &str) -> Option<(&'static str, String, String)> {
    if let (Some(old), Some(new)) = (pretty_json(old), pretty_json(new))
        && old != new
    {
        return Some(("JSON", old, new));
    }
    // A final line break counts as a line only if it is what changes.
    let (old_lines, new_lines) =
        old.strip_suffix('\n').zip(new.strip_suffix('\n')).unwrap_or((old, new));
    (is_multiline(old) || is_multiline(new)).then(|| ("text", old_lines.into(), new_lines.into()))
}
