//! Reading a provider's objects through new settings, to see whether those reach the same ones.
//!
//! Finding an object by its name proves nothing, since another server may have a namesake. Finding
//! one whose id a server made up does, unless the provider "finds" any id that it is asked for.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use resmon_model::call::ProviderSpec;
use resmon_model::{Entry, EntryId, Object, Urn, Value};
use resmon_problem::Unproven;

use crate::base::cx::Cx;
use crate::base::failure::{Failure, Fallible};
use crate::base::question::Question;
use crate::base::response::{ReplyTo, Response};
use crate::base::rules::Rules;
use crate::base::scheduler::Signal;
use crate::base::tickets::{Ticket, Tickets};

/// The old provider's entry, and the new one's URN.
type Key = (EntryId, Urn);

#[derive(Default)]
pub struct Inquiries {
    evidence: HashMap<Key, Evidence>,
    asked: Tickets<(Key, Asked)>,
}

enum Asked {
    Object(Arc<Entry>),
    /// For an id of this type that belongs to nothing.
    Control {
        type_token: String,
        made_up: String,
    },
}

pub struct Evidence {
    former: Arc<Entry>,
    new: Arc<ProviderSpec>,
    reads_left: usize,
    found: HashSet<EntryId>,
    /// Those of them with an id that a server made, and their types.
    witnesses: HashMap<EntryId, String>,
    /// For each of those types, whether its provider really looks an id up.
    looks_up: HashMap<String, bool>,
    missing: Vec<Urn>,
    error: Option<String>,
}

impl Inquiries {
    /// `None` while the reads are under way: wait for `Signal::Place`, and ask again.
    pub fn evidence(
        &mut self,
        cx: &mut Cx,
        former: &Arc<Entry>,
        new: &Arc<ProviderSpec>,
    ) -> Option<&Evidence> {
        let key = (former.id, new.urn.clone());
        let evidence = self.evidence.entry(key.clone()).or_insert_with(|| {
            let (objects, in_doubt): (Vec<_>, Vec<_>) =
                cx.journal.reached_by(former.id).cloned().partition(|it| it.object.id.is_some());
            let reads_left = objects.len();
            for entry in objects {
                let question = Question::read(new.clone(), &entry);
                let ticket = self.asked.put((key.clone(), Asked::Object(entry)));
                cx.ask(ReplyTo::Evidence(ticket), question);
            }
            Evidence {
                former: former.clone(),
                new: new.clone(),
                reads_left,
                found: HashSet::new(),
                witnesses: HashMap::new(),
                looks_up: HashMap::new(),
                missing: in_doubt.iter().map(|draft| draft.urn.clone()).collect(),
                error: None,
            }
        });
        if evidence.reads_left > 0 { None } else { Some(evidence) }
    }

    pub fn on_response(&mut self, cx: &mut Cx, ticket: Ticket, response: Response) {
        let Some((key, asked)) = self.asked.take(ticket) else { return };
        let Some(evidence) = self.evidence.get_mut(&key) else { return };
        match asked {
            Asked::Object(entry) => {
                if let Some(part) = evidence.add(&cx.rules, &entry, response.found()) {
                    let (type_token, made_up) = (entry.urn.type_token().into(), altered(part));
                    let object = Arc::new(with_text(&entry.object, part, &made_up));
                    let control = Entry { object, ..Entry::clone(&entry) };
                    let ticket = self.asked.put((key, Asked::Control { type_token, made_up }));
                    let question = Question::read(evidence.new.clone(), &control);
                    return cx.ask(ReplyTo::Evidence(ticket), question);
                }
            }
            Asked::Control { type_token, made_up } => {
                let echoed =
                    matches!(response.found(), Ok(Some(it)) if it.has_server_made(&made_up));
                evidence.looks_up.insert(type_token, !echoed);
            }
        }
        evidence.reads_left -= 1;
        if evidence.reads_left == 0 {
            cx.scheduler.wake(&Signal::Place(key.0));
        }
    }
}

impl Evidence {
    /// For the first witness of a type, returns the part of its id that a server made.
    fn add<'a>(
        &mut self,
        rules: &Rules,
        entry: &'a Entry,
        found: Fallible<Option<Object>>,
    ) -> Option<&'a str> {
        let (old, new) = (&self.former.object.inputs, &self.new.settings);
        let changed = rules.settings_of(self.new.urn.package()).place_changes(old, new);
        let stays_behind = |found: &Object| {
            changed.iter().any(|name| found.names_old_place(name, old.get(name), new.get(name)))
        };
        let found = match found {
            Ok(Some(found)) if !found.contradicts(&entry.object) && !stays_behind(&found) => found,
            other => {
                if let Err(Failure::Provider(error)) = other {
                    self.error.get_or_insert(error.message);
                }
                self.missing.push(entry.urn.clone());
                return None;
            }
        };
        self.found.insert(entry.id);
        let part = entry.object.server_made_part(old).filter(|part| found.has_server_made(part))?;
        let type_token = entry.urn.type_token();
        self.witnesses.insert(entry.id, type_token.into());
        if self.looks_up.contains_key(type_token) {
            return None;
        }
        self.looks_up.insert(type_token.into(), false);
        Some(part)
    }

    pub fn found(&self, entry: &Entry) -> bool {
        self.found.contains(&entry.id)
    }

    pub fn proves(&self, entry: &Entry) -> bool {
        self.witnesses.get(&entry.id).is_some_and(|type_token| self.looks_up[type_token])
    }

    pub fn finds_all(&self) -> bool {
        self.missing.is_empty()
    }

    /// One witness is not enough if others are missing: some objects are seen from every region.
    pub fn proves_all(&self) -> bool {
        self.finds_all() && self.looks_up.values().any(|looks_up| *looks_up)
    }

    pub fn why_unproven(&self) -> Unproven {
        let mut missing: Vec<String> = self.missing.iter().map(|urn| urn.name().into()).collect();
        missing.sort_unstable();
        match &self.error {
            Some(error) => Unproven::ReadFailed(error.clone()),
            None if missing.is_empty() => Unproven::MayBeNamesakes,
            None => Unproven::NotFound(missing),
        }
    }
}

/// An id of the same form, which almost surely belongs to nothing.
fn altered(part: &str) -> String {
    let next = |letter: char| match letter {
        '2'..='6' => char::from(letter as u8 + 1),
        '0'..='9' => '2',
        other => other,
    };
    part.chars().map(next).collect()
}

fn with_text(object: &Object, old: &str, new: &str) -> Object {
    let mut outputs = object.outputs.clone();
    outputs.values_mut().for_each(|output| replace_text(output, old, new));
    Object { id: object.id.as_ref().map(|id| id.replace(old, new)), outputs, ..object.clone() }
}

fn replace_text(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) => *text = text.replace(old, new),
        Value::Secret(inner) => replace_text(inner, old, new),
        Value::List(items) => items.iter_mut().for_each(|item| replace_text(item, old, new)),
        Value::Map(map) => map.values_mut().for_each(|item| replace_text(item, old, new)),
        _ => {}
    }
}
