//! Steps that touch no object: components, functions, plain values, and resources left out of a run.

use std::sync::Arc;

use resmon_model::call::{Invoke, Request};
use resmon_model::conventions::is_data_block;
use resmon_model::{EntryId, Object, Properties, Status, Value};
use resmon_problem::Reason;

use crate::base::question::Question;
use crate::declared::node::{Impact, Outputs};
use crate::declared::program_status::LeftOut;
use crate::diff::{Verdict, describe};
use crate::doubts::Doubts;
use crate::event::Action;
use crate::findings::{DataCall, DataRead};
use crate::outputs::without_idle_unknowns;
use crate::steps::attempt::Attempt;
use crate::steps::desired::Desired;
use crate::steps::state::{Asked, Flow, Next};

pub fn leave_alone(attempt: &mut Attempt) -> Next {
    let status = attempt.entry().map(|entry| entry.status);
    // A survey has to see what a callback declares, even behind an object that is gone.
    if status == Some(Status::Live) || status.is_some() && attempt.cx.rules.answers_from_state() {
        attempt.report(Action::Same, Reason::NotTargeted, Vec::new());
        return Next::LeaveAlone(None);
    }
    let program = &mut attempt.declared.program;
    program.left_out =
        program.left_out.max(if status.is_some() { LeftOut::Vacant } else { LeftOut::New });
    attempt.declared.graph[attempt.id].impact = Impact::LeftOut;
    Next::LeaveAlone(Some(Outputs::unknown()))
}

pub fn record_component(attempt: &mut Attempt, doubts: &Doubts, desired: &Desired) -> Next {
    let old = attempt.live_entry();
    let prior = old.as_ref().map(|old| old.object.clone()).unwrap_or_default();
    let inputs = without_idle_unknowns(attempt.cx, desired.inputs.clone(), &prior.inputs);
    let verdict = Verdict::between(&prior.inputs, &inputs);
    let changes = describe(&prior, &inputs, &verdict);
    let object = Object { inputs, outputs: prior.outputs.clone(), ..Object::default() };
    let action = if let Some(old) = old {
        let entry = desired.revised_entry(attempt.cx, &old, object);
        attempt.cx.journal.put(entry);
        if verdict.differs { Action::Update } else { Action::Same }
    } else {
        let id = attempt.next_entry_id(doubts);
        attempt.install(desired.new_entry(attempt.cx, id, object));
        Action::Create
    };
    attempt.report(action, Reason::None, changes);
    Next::FinishStored { partial: false }
}

/// For a node whose outputs are its inputs. They may be those of a `component`, which stores them.
pub fn pass_through(attempt: &mut Attempt, component: Option<EntryId>) -> Flow {
    let values = attempt.inputs()?;
    if let Some(entry) = component.and_then(|id| attempt.cx.journal.entry(id)) {
        let outputs = without_idle_unknowns(attempt.cx, values.clone(), &entry.object.outputs);
        attempt
            .cx
            .journal
            .edit(entry.id, |entry| Arc::make_mut(&mut entry.object).outputs = outputs);
    }
    Ok(Next::Finish(Outputs::of(values)))
}

pub fn call_function(attempt: &mut Attempt) -> Flow {
    let arguments = attempt.inputs()?;
    let provider = attempt.provider()?;
    // A dry pass would read what an apply is about to change.
    let is_stale =
        |impact| impact == Impact::LeftOut || attempt.cx.rules.is_dry() && impact != Impact::Same;
    if attempt
        .declared
        .graph
        .needed(attempt.id)
        .any(|(_, it)| !it.is_structural() && is_stale(it.impact))
        || arguments.values().chain(provider.settings.values()).any(Value::has_unknown)
    {
        return Ok(Next::Finish(Outputs::unknown()));
    }
    let call = DataCall { arguments: arguments.clone(), settings: provider.settings.clone() };
    let earlier = attempt.declared.data_reads.earlier(attempt.urn());
    if let Some(result) = earlier.filter(|it| it.call == call).map(|it| it.result.clone()) {
        return Ok(on_returned(attempt, call, result));
    }
    let urn = attempt.urn().clone();
    let invoke = Invoke { token: urn.type_token().into(), urn: Some(urn), arguments };
    attempt.ask(Question::plain(provider, Request::Invoke(invoke)), Asked::Invoking(call.into()))
}

pub fn on_returned(attempt: &mut Attempt, call: DataCall, result: Properties) -> Next {
    let is_secret = call.arguments.values().any(Value::has_secret);
    // One that may fail is a check's, which is about what the apply has left.
    if is_data_block(attempt.urn()) && !attempt.node().may_fail() {
        let urn = attempt.urn().clone();
        attempt.declared.data_reads.note(urn, DataRead { call, result: result.clone() });
    }
    let marked = &attempt.node().registration.options.secret_outputs;
    let mark = |(key, value): (String, Value)| {
        let value = value.secret_if(is_secret || marked.contains(&key));
        (key, value)
    };
    Next::Finish(Outputs::of(result.into_iter().map(mark).collect()))
}
