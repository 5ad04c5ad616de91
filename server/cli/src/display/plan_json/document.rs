//! The shape of the JSON.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use resmon_model::{InstanceKey, PropertyPath, Segment};
use resmon_proto::v1::{Action, Cause, Step, Value};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::changes::{Change, gather};
use super::naming::{Name, Names};
use super::values::{Known, entries, has, is_secret, is_unknown, marks};
use crate::display::terraform::TYPES;
use crate::display::value::Json;
use crate::display::words;
use crate::text::timestamp;

/// The release of OpenTofu that the tests compare this with. Readers expect a version here.
const TERRAFORM_VERSION: &str = "1.11.5";

#[derive(Serialize)]
pub struct Document<'a> {
    format_version: &'static str,
    terraform_version: &'static str,
    planned_values: Values<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resource_drift: Vec<ResourceChange<'a>>,
    resource_changes: Vec<ResourceChange<'a>>,
    output_changes: BTreeMap<&'a str, Difference<'a>>,
    prior_state: State<'a>,
    timestamp: String,
    complete: bool,
    errored: bool,
}

#[derive(Serialize)]
struct State<'a> {
    format_version: &'static str,
    terraform_version: &'static str,
    values: Values<'a>,
}

#[derive(Default, Serialize)]
struct Values<'a> {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    outputs: BTreeMap<&'a str, Output<'a>>,
    root_module: Module<'a>,
}

#[derive(Serialize)]
struct Output<'a> {
    sensitive: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Known<'a>>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    its_type: Option<serde_json::Value>,
}

#[derive(Default, Serialize)]
struct Module<'a> {
    #[serde(skip_serializing_if = "String::is_empty")]
    address: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resources: Vec<Resource<'a>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty", serialize_with = "as_list")]
    child_modules: BTreeMap<String, Module<'a>>,
}

#[derive(Serialize)]
struct Resource<'a> {
    #[serde(flatten)]
    name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    deposed_key: Option<String>,
    values: Known<'a>,
    sensitive_values: serde_json::Value,
}

#[derive(Serialize)]
struct ResourceChange<'a> {
    #[serde(flatten)]
    name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    module_address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deposed: Option<String>,
    urn: &'a str,
    change: Difference<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action_reason: Option<&'static str>,
}

#[derive(Serialize)]
struct Difference<'a> {
    actions: Vec<&'static str>,
    before: Option<Known<'a>>,
    /// Left out if all of it is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Option<Known<'a>>>,
    after_unknown: serde_json::Value,
    before_sensitive: serde_json::Value,
    after_sensitive: serde_json::Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    replace_paths: Vec<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    importing: Option<serde_json::Value>,
}

/// A key of an instance that stays, by its module, type and name.
type Survivors = HashMap<(Option<String>, String, String), InstanceKey>;

impl<'a> Document<'a> {
    pub fn of(steps: &'a [Step], started_ms: i64, complete: bool) -> Self {
        let mut names = Names::among(steps);
        let mut name = |change: Change<'a>| {
            let subject = change.subject();
            Some((names.of(&subject.urn, subject)?, change))
        };
        let mut changes: Vec<_> = gather(steps).into_iter().filter_map(&mut name).collect();
        let reads = steps.iter().filter(|it| it.action() == Action::Refresh && it.before.is_some());
        let mut drift: Vec<_> = reads.map(Change::drift).filter_map(&mut name).collect();
        for list in [&mut changes, &mut drift] {
            list.sort_by_cached_key(|(name, change)| {
                (name.modules.len(), block(name), name.index.clone(), change.deposed())
            });
        }

        let (mut prior, mut planned) = (Values::default(), Values::default());
        let mut survivors = Survivors::new();
        for (name, change) in &changes {
            prior.root_module.add(name, change.deposed(), change.before());
            planned.root_module.add(name, None, change.after());
            survivors.extend(change.after().map(|_| (block(name), name.index.clone())));
        }
        let mut record = |(name, change): (Name, Change<'a>)| {
            let former = change.former_urn().and_then(|urn| names.of(urn, change.subject()));
            ResourceChange {
                module_address: name.modules.last().cloned(),
                previous_address: former.map(|it| it.address).filter(|it| *it != name.address),
                deposed: change.deposed(),
                urn: &change.subject().urn,
                change: Difference::of_object(&change),
                action_reason: reason(&name, &change, &survivors),
                name,
            }
        };

        let mut roots = steps.iter().filter(|it| words::is_root(it) && it.particulars.is_some());
        let root = roots.next_back();
        let [before, after] =
            [root.and_then(|it| it.before.as_ref()), root.and_then(|it| it.after.as_ref())];
        (prior.outputs, planned.outputs) = (outputs(before), outputs(after));
        let output_names: BTreeSet<_> =
            prior.outputs.keys().chain(planned.outputs.keys()).collect();
        let output_change = |name: &&'a str| {
            let [before, after] = [before, after].map(|all| entries(all)?.get(*name));
            let is_listed = |path: &str| {
                path.parse::<PropertyPath>().is_ok_and(|path| path.first_key() == Some(name))
            };
            // Two withheld secrets look alike.
            let is_changed = root.iter().flat_map(|it| &it.changes).any(|it| is_listed(&it.path));
            (*name, Difference::of_output(before, after, is_changed))
        };
        Self {
            format_version: "1.2",
            terraform_version: TERRAFORM_VERSION,
            output_changes: output_names.into_iter().map(output_change).collect(),
            planned_values: planned,
            resource_drift: drift.into_iter().map(&mut record).collect(),
            resource_changes: changes.into_iter().map(&mut record).collect(),
            prior_state: State {
                format_version: "1.0",
                terraform_version: TERRAFORM_VERSION,
                values: prior,
            },
            timestamp: timestamp(started_ms),
            complete,
            errored: false,
        }
    }
}

impl<'a> Module<'a> {
    fn add(&mut self, name: &Name, deposed_key: Option<String>, object: Option<&'a Value>) {
        let Some(object) = object else { return };
        let module = name.modules.iter().fold(self, |above, address| {
            let new = || Self { address: address.clone(), ..Self::default() };
            above.child_modules.entry(address.clone()).or_insert_with(new)
        });
        let (values, sensitive_values) = (Known(object), marks(object, is_secret));
        module.resources.push(Resource {
            name: name.clone(),
            deposed_key,
            values,
            sensitive_values,
        });
    }
}

impl<'a> Difference<'a> {
    fn of_object(change: &Change<'a>) -> Self {
        let (before, after) = (change.before(), change.after());
        let sensitive = |side: Option<&Value>| side.map_or(json!(false), |it| marks(it, is_secret));
        let actions = change.actions();
        let is_idle = actions == ["no-op"];
        Self {
            before: before.map(Known),
            after: Some(after.map(Known)),
            after_unknown: after.filter(|_| !is_idle).map_or(json!({}), |it| marks(it, is_unknown)),
            before_sensitive: sensitive(before),
            after_sensitive: sensitive(after),
            replace_paths: change.replace_paths().filter_map(segments).collect(),
            importing: change.import_id().map(|id| json!({"id": Json(id)})),
            actions,
        }
    }

    fn of_output(before: Option<&'a Value>, after: Option<&'a Value>, is_changed: bool) -> Self {
        let action = match (before, after) {
            (None, _) => "create",
            (_, None) => "delete",
            _ if is_changed || before != after => "update",
            _ => "no-op",
        };
        let sensitive = json!(before.into_iter().chain(after).any(|it| has(it, is_secret)));
        let unknown = after.filter(|it| has(it, is_unknown));
        Self {
            actions: vec![action],
            before: before.map(Known),
            after: (!after.is_some_and(is_unknown)).then(|| after.map(Known)),
            after_unknown: unknown.map_or(json!(false), |it| marks(it, is_unknown)),
            before_sensitive: sensitive.clone(),
            after_sensitive: sensitive,
            replace_paths: Vec::new(),
            importing: None,
        }
    }
}

fn outputs(all: Option<&Value>) -> BTreeMap<&str, Output<'_>> {
    let types = entries(entries(all).and_then(|all| all.get(TYPES)));
    let mut outputs = BTreeMap::new();
    for (name, value) in entries(all).into_iter().flatten().filter(|(name, _)| *name != TYPES) {
        let known = Some(value).filter(|value| !has(value, is_unknown));
        let its_type = known.and(types).and_then(|types| types.get(name)).map(|it| {
            let text = Json(it).to_text();
            serde_json::from_str(&text).unwrap_or(json!(text))
        });
        let sensitive = has(value, is_secret);
        outputs.insert(name.as_str(), Output { sensitive, value: known.map(Known), its_type });
    }
    outputs
}

fn block(name: &Name) -> (Option<String>, String, String) {
    (name.modules.last().cloned(), name.type_name.clone(), name.name.clone())
}

/// Only the program knows why it has dropped an instance, so that is told from those that stay.
fn reason(name: &Name, change: &Change, survivors: &Survivors) -> Option<&'static str> {
    use InstanceKey::{Index, Text};

    let actions = change.actions();
    let is_replaced = actions.len() == 2;
    Some(match change.cause() {
        Cause::CannotUpdate if is_replaced => "replace_because_cannot_update",
        Cause::Tainted if is_replaced => "replace_because_tainted",
        Cause::Requested if is_replaced => "replace_by_request",
        Cause::Triggered if is_replaced => "replace_by_triggers",
        Cause::Dropped if actions == ["delete"] => match (&name.index, survivors.get(&block(name)))
        {
            (Index(_), Some(Index(_))) => "delete_because_count_index",
            (Text(_), Some(Text(_))) => "delete_because_each_key",
            (_, Some(_)) => "delete_because_wrong_repetition",
            (_, None) if !name.address.contains('[') => "delete_because_no_resource_config",
            (_, None) => return None,
        },
        _ => return None,
    })
}

fn segments(path: &str) -> Option<serde_json::Value> {
    let segment = |segment| match segment {
        Segment::Key(key) => json!(key),
        Segment::Index(index) => json!(index),
        Segment::Any => json!("*"),
    };
    Some(path.parse::<PropertyPath>().ok()?.0.into_iter().map(segment).collect())
}

fn as_list<S: Serializer>(map: &BTreeMap<String, Module>, into: S) -> Result<S::Ok, S::Error> {
    into.collect_seq(map.values())
}
