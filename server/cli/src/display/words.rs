//! How steps, counts and diagnostics are put into words.

use anstyle::Style;
use resmon_model::{TerraformAddress, Urn};
use resmon_proto::v1::{Action, Counts, Diagnostic, PendingReason, Severity, SourcePosition, Step};

use super::terraform::with_addresses;
use crate::text::{BOLD, CYAN, DIM, GREEN, Line, MAGENTA, RED, YELLOW, number, prose};

/// The column at which a step's details start.
pub const DETAILS: usize = 6;

pub struct Verb {
    pub sign: &'static str,
    pub style: Style,
    pub planned: &'static str,
    pub running: &'static str,
    pub done: &'static str,
}

pub fn verb(action: Action) -> Verb {
    let (sign, style, planned, running, done) = match action {
        Action::Unspecified => ("?", YELLOW, "change", "changing", "changed"),
        Action::Same => ("=", DIM, "keep", "keeping", "kept"),
        Action::Create => ("+", GREEN, "create", "creating", "created"),
        Action::Update => ("~", YELLOW, "update", "updating", "updated"),
        Action::Replace => ("±", MAGENTA, "replace", "replacing", "replaced"),
        Action::Delete => ("-", RED, "delete", "deleting", "deleted"),
        Action::DeleteReplaced => ("-", RED, "delete old", "deleting old", "deleted old"),
        Action::Forget => ("/", CYAN, "forget", "forgetting", "forgot"),
        Action::Read => ("<", CYAN, "read", "reading", "read"),
        Action::Import => ("<", CYAN, "import", "importing", "imported"),
        Action::Refresh => ("~", CYAN, "refresh", "refreshing", "refreshed"),
        Action::Move => (">", CYAN, "move", "moving", "moved"),
        Action::Link => ("~", YELLOW, "link", "linking", "linked"),
        Action::Unlink => ("~", YELLOW, "unlink", "unlinking", "unlinked"),
    };
    Verb { sign, style, planned, running, done }
}

/// Whether a step is worth a line. Components and providers come and go with their resources.
pub fn is_notable(step: &Step) -> bool {
    match step.action() {
        Action::Same | Action::Read => false,
        Action::Create | Action::Delete | Action::DeleteReplaced | Action::Forget => {
            !step.structural
        }
        _ => !is_root(step),
    }
}

pub fn deletes(step: &Step) -> bool {
    matches!(step.action(), Action::Delete | Action::DeleteReplaced)
}

/// Whether an object goes by it, from the world or from the state.
pub fn is_loss(step: &Step) -> bool {
    !step.structural && (deletes(step) || step.action() == Action::Forget)
}

pub fn is_skip(diagnostic: &Diagnostic) -> bool {
    diagnostic.code == "stack-skipped"
}

/// Whether a step is about the stack itself, whose properties are its outputs.
pub fn is_root(step: &Step) -> bool {
    step.structural && Urn::parse(&step.urn).is_ok_and(|urn| urn.is_root())
}

/// The name and type in a URN. The type is empty where the name tells it.
pub fn name_and_type(urn: &str) -> (String, String) {
    match Urn::parse(urn) {
        Ok(urn) if is_named_by_address(&urn) => (urn.title(), String::new()),
        Ok(urn) => (urn.title(), urn.type_token().into()),
        Err(_) => (urn.into(), String::new()),
    }
}

fn is_named_by_address(urn: &Urn) -> bool {
    TerraformAddress::of(urn).is_some() || urn.is_provider() && urn.name().contains("provider[\"")
}

/// What to count a resource under.
pub fn type_of(urn: &str) -> String {
    let Ok(urn) = Urn::parse(urn) else { return String::new() };
    let resource = TerraformAddress::of(&urn).and_then(|address| address.resource);
    resource.map_or_else(|| urn.type_token().into(), |resource| resource.type_name)
}

/// `web  aws:s3:Bucket in site`, with the name padded to `name_width`.
pub fn subject(step: &Step, name_width: usize) -> Line {
    let (name, type_token) = name_and_type(&step.urn);
    let mut line = Line::new(BOLD, name);
    if !type_token.is_empty() {
        line = line.pad(name_width).with(DIM, format!("  {type_token}"));
    }
    match Urn::parse(&step.parent) {
        Ok(parent) if !parent.is_root() => line.with(DIM, format!(" in {}", parent.name())),
        _ => line,
    }
}

/// `  + create      `, for a subject to follow.
pub fn lead(sign: &str, style: Style, word: &str) -> Line {
    Line::indented(2).with(style.bold(), format!("{sign} {word}")).pad(15).then(" ")
}

pub fn reason(step: &Step) -> impl Iterator<Item = Line> {
    prose(&with_addresses(&step.reason))
        .into_iter()
        .map(|line| Line::indented(DETAILS).with(DIM, line))
}

pub fn position(source: &SourcePosition) -> String {
    match (source.line, source.column) {
        (0, _) => source.file.clone(),
        (line, 0) => format!("{}:{line}", source.file),
        (line, column) => format!("{}:{line}:{column}", source.file),
    }
}

fn tally(counts: &Counts) -> [(u64, Style, &'static str, &'static str); 11] {
    [
        (counts.create, GREEN, "to create", "created"),
        (counts.update, YELLOW, "to update", "updated"),
        (counts.replace, MAGENTA, "to replace", "replaced"),
        (counts.delete, RED, "to delete", "deleted"),
        (counts.forget, CYAN, "to forget", "forgotten"),
        (counts.imported, CYAN, "to import", "imported"),
        (counts.r#move, CYAN, "to move", "moved"),
        (counts.refresh, CYAN, "to refresh", "refreshed"),
        (counts.failed, RED, "failed", "failed"),
        (counts.skipped, YELLOW, "skipped", "skipped"),
        (counts.same, DIM, "unchanged", "unchanged"),
    ]
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tense {
    Planned,
    Done,
    /// Of a check for drift.
    Drifted,
}

pub fn is_idle(counts: &Counts) -> bool {
    *counts == Counts { same: counts.same, ..Counts::default() }
}

/// `2 to create, 1 to delete, 7 unchanged`.
pub fn counts(counts: &Counts, tense: Tense) -> Line {
    let nothing = if tense == Tense::Drifted { "no drift" } else { "no changes" };
    let mut line = if is_idle(counts) { Line::plain(nothing) } else { Line::default() };
    for (count, style, planned, done) in tally(counts).into_iter().filter(|part| part.0 > 0) {
        let comma = if line.width() > 0 { ", " } else { "" };
        let what = match tense {
            Tense::Planned => planned,
            Tense::Drifted if done == "refreshed" => "changed or gone",
            Tense::Done | Tense::Drifted => done,
        };
        line = line.then(comma).with(style, format!("{} {what}", number(count)));
    }
    line
}

/// `code` is the text of the line that the diagnostic points at.
pub fn diagnostic(diagnostic: &Diagnostic, code: Option<&str>) -> Vec<Line> {
    let (label, style) = match diagnostic.severity() {
        Severity::Error => ("error: ", RED),
        Severity::Warning => ("warning: ", YELLOW),
        Severity::Info | Severity::Unspecified => ("info: ", CYAN),
    };
    let mut lines = hanging(Line::new(style.bold(), label), &diagnostic.message);
    let field = |name: &str| Line::new(CYAN, format!("{name:>10}: "));
    if !diagnostic.urn.is_empty() {
        lines.push(field("resource").then(resource(&diagnostic.urn)));
    }
    if let Some(source) = diagnostic.source.as_ref().filter(|source| !source.file.is_empty()) {
        lines.push(field("at").then(position(source)));
        let quote = |code| Line::new(CYAN, format!("{:>9} | ", source.line)).then(code).fit(160);
        lines.extend(code.map(quote));
    }
    for hint in &diagnostic.hints {
        lines.extend(hanging(field("hint"), hint));
    }
    lines
}

/// The URN, unless it ends in a name that the user never wrote.
fn resource(urn: &str) -> String {
    match Urn::parse(urn) {
        Ok(urn) if urn.is_default_provider() => {
            format!("{}, which the config keys `{}:*` set up", urn.title(), urn.package())
        }
        Ok(urn) if urn.is_stack_outputs() => urn.title(),
        _ => with_addresses(urn).into(),
    }
}

/// `text` after `head`, with its further lines indented.
fn hanging(head: Line, text: &str) -> Vec<Line> {
    let indent = head.width();
    let mut lines = prose(&with_addresses(text)).into_iter();
    let first = head.then(lines.next().unwrap_or_default());
    let further =
        |line: String| Line::indented(if line.is_empty() { 0 } else { indent }).then(line);
    std::iter::once(first).chain(lines.map(further)).collect()
}

pub fn pending(reason: PendingReason) -> &'static str {
    match reason {
        PendingReason::Unspecified => "",
        PendingReason::Marked => "marked for deletion",
        PendingReason::Queued => "queued for deletion",
        PendingReason::Replaced => "replaced, to be deleted",
        PendingReason::Vacant => "gone, to be created again",
        PendingReason::CreateInDoubt => "create in doubt",
        PendingReason::UpdateInDoubt => "update in doubt",
        PendingReason::DeleteInDoubt => "delete in doubt",
    }
}
