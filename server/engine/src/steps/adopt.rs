//! A create in doubt that has failed again. The first attempt may have made its object.

use resmon_model::call::ProviderError;
use resmon_model::{Entry, Object};
use resmon_problem::Reason;

use crate::base::failure::Fallible;
use crate::base::question::Question;
use crate::delete::conflict::is_conflict;
use crate::doubts::{self, Doubts, import_request};
use crate::event::{Step, StepStatus};
use crate::reading::readings::Readings;
use crate::steps::attempt::Attempt;
use crate::steps::state::{Adoption, Asked, Flow, Next, Origin};

/// No one else can have chosen a generated name, so an object that has it is ours.
pub fn look_up(
    attempt: &mut Attempt,
    doubts: &mut Doubts,
    draft: &Entry,
    closing: Step,
    error: ProviderError,
) -> Flow {
    let is_taken = is_conflict(&attempt.cx.rules.options().conflict_patterns, &draft.urn, &error);
    let error = doubts.failed_again(draft, error.message);
    let name = match draft.names.values().next() {
        Some(name) if is_taken && draft.names.len() == 1 => name.clone(),
        _ => {
            attempt.cx.report.step(closing, StepStatus::Failed);
            return Err(error.into());
        }
    };
    // The object has the inputs of the create that made it, and uses what those name.
    let first = doubts.draft(&attempt.cx.journal, &draft.urn).map_or(draft, |it| it);
    let Entry { object, mut edges, links, .. } = first.clone();
    (edges.provider, edges.parent) = (draft.edges.provider, draft.edges.parent);
    let draft = Entry { object, edges, links, ..draft.clone() };
    let question = Question::plain(attempt.provider()?, import_request(&draft, name));
    attempt.ask(question, Asked::Adopting(Box::new(Adoption { draft, step: closing, error })))
}

pub fn on_found(
    attempt: &mut Attempt,
    doubts: &mut Doubts,
    readings: &mut Readings,
    Adoption { draft, step: closing, error }: Adoption,
    found: Fallible<Option<Object>>,
) -> Flow {
    let Ok(Some(found @ Object { id: Some(_), .. })) = found else {
        attempt.cx.report.step(closing, StepStatus::Failed);
        return Err(error.into());
    };
    doubts.settle(&mut attempt.cx.journal, &draft.urn);
    let entry = doubts::adopt(&mut attempt.cx.journal, &draft, found);
    readings.mark_read(entry.id);
    attempt.cx.plan.surprises.adopted.insert(entry.id);
    attempt.install(entry);
    attempt.cx.report.done(Step { reason: Reason::EarlierRunCreatedIt, ..closing });
    // One that has missed its callback is still to be replaced.
    if !draft.tainted {
        attempt.record.earlier.origin = Origin::Adopted;
    }
    Ok(Next::Restart)
}
