//! What a delete has done to an object that was to stay.
//!
//! Only that is recorded: a value that merely reads back respelled must not come to look like a
//! change.

use std::sync::Arc;

use resmon_model::conventions::expects_reads;
use resmon_model::{Entry, Object, Properties, State, Value};
use resmon_problem::Problem;

use crate::base::cx::Cx;
use crate::base::failure::Fallible;
use crate::base::question::{Prior, Question};
use crate::base::response::Response;
use crate::secrets::storable_reading;
use crate::seed;

#[derive(Clone, Copy, PartialEq)]
pub enum Harm {
    None,
    Changed,
    Gone,
}

pub enum Judgement {
    Known(Harm),
    /// Ask this, and hand the response to the check.
    Unsure(Box<Question>, Box<HarmCheck>),
}

/// An object that reads differently, and whose provider is asked whether that matters.
pub struct HarmCheck {
    pub entry: Arc<Entry>,
    found: Object,
}

pub fn judge(cx: &mut Cx, entry: &Arc<Entry>, found: Option<Object>) -> Fallible<Judgement> {
    // A file that another has overwritten reads as gone even before that one is deleted.
    let lost_to_its_type = found.is_none()
        && expects_reads(entry.urn.package())
        && cx.journal.header.read_back.contains(entry.urn.type_token());
    if reads_as_before(&cx.journal, entry, found.as_ref()) && !lost_to_its_type {
        return Ok(Judgement::Known(Harm::None));
    }
    let Some(found) = found.map(|found| storable_reading(entry, found)) else {
        cx.journal.vacate(entry.id);
        return Ok(Judgement::Known(Harm::Gone));
    };
    if (&found.inputs, &found.outputs) == (&entry.object.inputs, &entry.object.outputs) {
        return Ok(Judgement::Known(Harm::None));
    }
    let provider = cx.provider_for(entry)?;
    let prior = Prior::new(&entry.urn, provider, Arc::new(found.clone()), &entry.options);
    let question = Question::compare(prior, entry.object.inputs.clone());
    Ok(Judgement::Unsure(Box::new(question), Box::new(HarmCheck { entry: entry.clone(), found })))
}

impl HarmCheck {
    pub fn on_response(self, cx: &mut Cx, response: Response) -> Fallible<Harm> {
        let (Self { entry, found }, verdict) = (self, response.verdict()?);
        if verdict.differs && verdict.replace.is_empty() {
            cx.journal.observe(entry.id, found);
            return Ok(Harm::Changed);
        }
        if verdict.differs && entry.before_delete.is_some() {
            cx.warn(&entry.urn, Problem::HarmedBeyondRepair(verdict.replace));
        }
        Ok(Harm::None)
    }
}

/// A digest of a reading. It covers what the program has set, and not what a server computes anew
/// all the time.
pub fn baseline(state: &State, entry: &Entry, found: Option<&Object>) -> u64 {
    let set = |values: &Properties| {
        let given = values.iter().filter(|(name, _)| entry.object.inputs.contains_key(name));
        let given = given.map(|(name, value)| (name.clone(), value.clone())).collect();
        Value::Map(given).to_json().unwrap_or_default()
    };
    let (inputs, outputs) = found.map(|it| (set(&it.inputs), set(&it.outputs))).unwrap_or_default();
    let digest = seed::digest(state, &["reading", &inputs, &outputs]);
    digest.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

pub fn reads_as_before(state: &State, entry: &Entry, found: Option<&Object>) -> bool {
    entry.before_delete.is_some_and(|before| before == baseline(state, entry, found))
}
