//! Events on their way out. Every text and value in one passes through the run's redactor.

use resmon_engine::{
    Action, Counts, Diagnostic, Event, Outcome, PassKind, PropertyChange, Reason, Severity, Source,
    Step, StepStatus, Summary,
};
use resmon_model::{Redactor, Urn};
use resmon_proto::v1;
use resmon_proto::v1::event::Kind;

use super::values::Secrets;

pub fn event(event: &Event, redactor: &mut Redactor) -> Kind {
    match event {
        Event::PassBegan(kind) => Kind::PassBegan(v1::PassBegan { kind: pass_kind(*kind).into() }),
        Event::Step(it) => Kind::Step(step(it, redactor)),
        Event::Diagnostic(it) => Kind::Diagnostic(diagnostic(it, redactor)),
        Event::Previewed(it) => Kind::Previewed(counts(it)),
    }
}

pub fn summary(summary: &Summary, redactor: &mut Redactor) -> v1::Summary {
    let outcome = match summary.outcome {
        Outcome::Succeeded => v1::Outcome::Succeeded,
        Outcome::Failed => v1::Outcome::Failed,
        Outcome::Cancelled => v1::Outcome::Cancelled,
        Outcome::Declined => v1::Outcome::Declined,
    };
    v1::Summary {
        outcome: outcome.into(),
        counts: Some(counts(&summary.counts)),
        outputs: Secrets::Masked(redactor).properties(&summary.outputs),
        ..v1::Summary::default()
    }
}

pub fn pass_kind(kind: PassKind) -> v1::PassKind {
    match kind {
        PassKind::Survey => v1::PassKind::Survey,
        PassKind::Preview => v1::PassKind::Preview,
        PassKind::Apply => v1::PassKind::Apply,
    }
}

fn step(step: &Step, redactor: &mut Redactor) -> v1::Step {
    let status = match step.status {
        StepStatus::Planned => v1::StepStatus::Planned,
        StepStatus::Started => v1::StepStatus::Started,
        StepStatus::Done => v1::StepStatus::Done,
        StepStatus::Failed => v1::StepStatus::Failed,
        StepStatus::Skipped => v1::StepStatus::Skipped,
    };
    v1::Step {
        before: None,
        after: None,
        particulars: None,
        former_urn: match &step.reason {
            Reason::Renamed(old) => old.to_string(),
            _ => String::new(),
        },
        id: step.id,
        urn: step.urn.as_str().into(),
        action: action(step.action).into(),
        status: status.into(),
        reason: redactor.redact(&step.reason.to_string()).into_owned(),
        changes: step.changes.iter().map(|it| change(it, redactor)).collect(),
        early: step.early,
        source: step.source.as_ref().map(source),
        parent: step.parent.as_ref().map(Urn::to_string).unwrap_or_default(),
        structural: step.structural,
        dependencies: step.dependencies.iter().map(|urn| urn.as_str().into()).collect(),
    }
}

fn action(action: Action) -> v1::Action {
    match action {
        Action::Same => v1::Action::Same,
        Action::Create => v1::Action::Create,
        Action::Update => v1::Action::Update,
        Action::Replace => v1::Action::Replace,
        Action::Delete => v1::Action::Delete,
        Action::DeleteReplaced => v1::Action::DeleteReplaced,
        Action::Forget => v1::Action::Forget,
        Action::Read => v1::Action::Read,
        Action::Import => v1::Action::Import,
        Action::Refresh => v1::Action::Refresh,
        Action::Move => v1::Action::Move,
        Action::Link => v1::Action::Link,
        Action::Unlink => v1::Action::Unlink,
    }
}

fn change(change: &PropertyChange, redactor: &mut Redactor) -> v1::PropertyChange {
    let path = redactor.redact(&change.path.to_string()).into_owned();
    let mut secrets = Secrets::Masked(redactor);
    v1::PropertyChange {
        path,
        before: change.before.as_ref().map(|value| secrets.value(value)),
        after: change.after.as_ref().map(|value| secrets.value(value)),
        forces_replacement: change.forces_replacement,
    }
}

fn diagnostic(diagnostic: &Diagnostic, redactor: &mut Redactor) -> v1::Diagnostic {
    let severity = match diagnostic.severity {
        Severity::Info => v1::Severity::Info,
        Severity::Warning => v1::Severity::Warning,
        Severity::Error => v1::Severity::Error,
    };
    v1::Diagnostic {
        severity: severity.into(),
        code: diagnostic.code().unwrap_or_default().into(),
        message: redactor.redact(&diagnostic.message).into_owned(),
        urn: diagnostic.urn.as_ref().map(Urn::to_string).unwrap_or_default(),
        source: diagnostic.source.as_ref().map(source),
        hints: diagnostic
            .hints
            .iter()
            .map(|hint| redactor.redact(&hint.to_string()).into_owned())
            .collect(),
    }
}

fn counts(counts: &Counts) -> v1::Counts {
    v1::Counts {
        same: counts.same,
        create: counts.create,
        update: counts.update,
        replace: counts.replace,
        delete: counts.delete,
        forget: counts.forget,
        imported: counts.imported,
        refresh: counts.refresh,
        r#move: counts.moved,
        failed: counts.failed,
        skipped: counts.skipped,
    }
}

fn source(source: &Source) -> v1::SourcePosition {
    v1::SourcePosition { file: source.file.to_string(), line: source.line, column: source.column }
}
