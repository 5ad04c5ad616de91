//! Reading a provider's objects through new settings, to see whether those reach the same ones.
//!
//! Finding an object by its name proves nothing, since another server may have a namesake. Finding
//! one whose id a server made up does, unless the provider "finds" any id that it is asked for.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use resmon_model::call::ProviderSpec;
use resmon_model::{Entry, EntryId, Object, Properties, Urn, Value};

use crate::pass::node::NodeId;
use crate::pass::report::{Fallible, Owner, Trouble};
use crate::pass::{Pass, Signal};
use crate::text::list;

type Key = (EntryId, Urn);

#[derive(Default)]
pub(in crate::pass) struct Evidence {
    reads_left: usize,
    found: HashSet<EntryId>,
    /// Those of them with an id that a server made, and their types.
    witnesses: HashMap<EntryId, String>,
    /// For each of those types, whether its provider really looks an id up.
    looks_up: HashMap<String, bool>,
    missing: Vec<Urn>,
    error: Option<String>,
}

impl Evidence {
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

    pub fn why_unproven(&self) -> String {
        let mut missing: Vec<&str> = self.missing.iter().map(Urn::name).collect();
        missing.sort_unstable();
        match &self.error {
            Some(error) => format!("Reading through the new settings failed: {error}"),
            None if missing.is_empty() => "What the new settings find could be namesakes".into(),
            None => format!("The new settings do not find {}", list(missing)),
        }
    }
}

impl Pass {
    /// `None` if the reads are under way: the node's step then begins again after them.
    pub(super) fn evidence_for(
        &mut self,
        node: NodeId,
        former: &Arc<Entry>,
        new: &Arc<ProviderSpec>,
    ) -> Option<&Evidence> {
        let key = (former.id, new.urn.clone());
        if !self.places.evidence.contains_key(&key) {
            self.gather_evidence(&key, former, new);
        }
        if self.places.evidence[&key].reads_left > 0 {
            self.park(node, Signal::Place(former.id));
            return None;
        }
        self.places.evidence.get(&key)
    }

    fn gather_evidence(&mut self, key: &Key, former: &Arc<Entry>, new: &Arc<ProviderSpec>) {
        let (objects, in_doubt): (Vec<_>, Vec<_>) =
            self.reached_by(former.id).cloned().partition(|entry| entry.object.id.is_some());
        let missing = in_doubt.iter().map(|draft| draft.urn.clone()).collect();
        let evidence = Evidence { reads_left: objects.len(), missing, ..Evidence::default() };
        self.places.evidence.insert(key.clone(), evidence);
        for entry in objects {
            let (key, former, spec) = (key.clone(), former.clone(), new.clone());
            let owner = Owner::Pass(entry.urn.clone());
            self.read_through(owner, new, entry, move |pass, entry, found| {
                pass.weigh(&key, &former.object.inputs, &spec, &entry, found);
                pass.read_for_evidence(&key);
                Ok(())
            });
        }
    }

    fn weigh(
        &mut self,
        key: &Key,
        old_settings: &Properties,
        new: &Arc<ProviderSpec>,
        entry: &Entry,
        found: Fallible<Option<Object>>,
    ) {
        let changed =
            self.settings_of(new.urn.package()).place_changes(old_settings, &new.settings);
        let Some(evidence) = self.places.evidence.get_mut(key) else { return };
        let stays_behind = |found: &Object| {
            changed
                .iter()
                .any(|it| found.names_old_place(it, old_settings.get(it), new.settings.get(it)))
        };
        let found = match found {
            Ok(Some(found)) if !found.contradicts(&entry.object) && !stays_behind(&found) => found,
            other => {
                if let Err(Trouble::Provider(error)) = other {
                    evidence.error.get_or_insert(error.message);
                }
                return evidence.missing.push(entry.urn.clone());
            }
        };
        evidence.found.insert(entry.id);
        let part = entry.object.server_made_part(old_settings);
        let Some(part) = part.filter(|part| found.has_server_made(part)) else { return };
        let type_token = entry.urn.type_token().to_owned();
        evidence.witnesses.insert(entry.id, type_token.clone());
        if evidence.looks_up.contains_key(&type_token) {
            return;
        }
        evidence.looks_up.insert(type_token.clone(), false);
        evidence.reads_left += 1;
        let (key, made_up) = (key.clone(), altered(part));
        let object = Arc::new(with_text(&entry.object, part, &made_up));
        let control = Arc::new(Entry { object, ..entry.clone() });
        self.read_through(Owner::Pass(entry.urn.clone()), new, control, move |pass, _, found| {
            let echoed = matches!(found, Ok(Some(found)) if found.has_server_made(&made_up));
            if let Some(evidence) = pass.places.evidence.get_mut(&key) {
                evidence.looks_up.insert(type_token, !echoed);
            }
            pass.read_for_evidence(&key);
            Ok(())
        });
    }

    fn read_for_evidence(&mut self, key: &Key) {
        let Some(evidence) = self.places.evidence.get_mut(key) else { return };
        evidence.reads_left -= 1;
        if evidence.reads_left == 0 {
            self.wake(&Signal::Place(key.0));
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
