//! What a preview showed, which the apply may not exceed.

use std::collections::{BTreeMap, BTreeSet};

use resmon_model::{Entry, Properties, PropertyPath, Segment, State, Urn, Value, WITHHELD};
use resmon_problem::{BadPlan, Deviation};
use serde::{Deserialize, Serialize};

use crate::event::Action;
use crate::scope::Scope;
use crate::seed;

/// Format 1 lacks the fields that have defaults.
const FORMAT: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    format: u32,
    /// Stands for one version of one stack.
    state: String,
    pub(crate) scope: Scope,
    /// By name: a digest under the stack's salt.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    premises: BTreeMap<String, String>,
    /// The entries to be deleted or replaced, with their URNs for whoever reads the file.
    destroys: BTreeMap<u64, String>,
    /// Those of them whose objects are to stay, or are gone already.
    #[serde(default, rename = "spared")]
    forgets: BTreeSet<u64>,
    /// The preview named callbacks that could not run, and may declare more.
    #[serde(default)]
    pub(crate) incomplete: bool,
    /// By URN.
    steps: BTreeMap<String, Planned>,
    /// The second steps of resources in cycles.
    links: BTreeMap<String, Planned>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Planned {
    action: Action,
    /// By path: a digest under the stack's salt, or `None` for a value that was unknown.
    inputs: BTreeMap<String, Option<String>>,
}

impl Plan {
    /// The plan file's content: versioned JSON with no plain secret.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec_pretty(self).unwrap_or_default()
    }

    /// The error says what is wrong with the file, for the user.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let damaged = |error: serde_json::Error| BadPlan::Unreadable(error.to_string()).to_string();
        match serde_json::from_slice::<Versioned>(bytes).map_err(damaged)?.format {
            1 | FORMAT => serde_json::from_slice(bytes).map_err(damaged),
            found => Err(BadPlan::TooNew { found, known: FORMAT }.to_string()),
        }
    }

    pub(crate) fn new(state: &State, scope: &Scope) -> Self {
        let (destroys, steps, links) = Default::default();
        Self {
            format: FORMAT,
            state: fingerprint(state),
            scope: scope.clone(),
            premises: BTreeMap::new(),
            destroys,
            forgets: BTreeSet::new(),
            incomplete: false,
            steps,
            links,
        }
    }

    pub(crate) fn was_made_for(&self, state: &State) -> bool {
        self.state == fingerprint(state)
    }

    pub(crate) fn resting_on(self, state: &State, premises: &BTreeMap<String, String>) -> Self {
        Self { premises: sealed(state, premises), ..self }
    }

    /// The names of those that are new, missing or changed.
    pub(crate) fn other_premises(
        &self,
        state: &State,
        premises: &BTreeMap<String, String>,
    ) -> Vec<String> {
        let given = sealed(state, premises);
        let names: BTreeSet<_> = given.keys().chain(self.premises.keys()).collect();
        let was_unknown = |name: &str| self.premises.get(name).is_some_and(|it| it == WITHHELD);
        let differs = |name: &&String| match given.get(*name) {
            Some(_) if was_unknown(name) => false,
            digest => digest != self.premises.get(*name),
        };
        names.into_iter().filter(differs).cloned().collect()
    }

    pub(crate) fn add_destroy(&mut self, entry: &Entry) {
        self.destroys.insert(entry.id.0, entry.urn.to_string());
    }

    pub(crate) fn destroys(&self, entry: &Entry) -> bool {
        self.destroys.contains_key(&entry.id.0)
    }

    pub(crate) fn add_forget(&mut self, entry: &Entry) {
        self.forgets.insert(entry.id.0);
    }

    pub(crate) fn forgets(&self, entry: &Entry) -> bool {
        self.forgets.contains(&entry.id.0)
    }

    pub(crate) fn has_step(&self, urn: &Urn) -> bool {
        self.steps.contains_key(urn.as_str())
    }

    pub(crate) fn add_step(
        &mut self,
        state: &State,
        urn: &Urn,
        action: Action,
        inputs: &Properties,
    ) {
        let mut digests = BTreeMap::new();
        walk(inputs, &mut |path, value| {
            let container = matches!(value, Value::Map(map) if !map.is_empty())
                || matches!(value, Value::List(items) if !items.is_empty());
            if !container {
                digests.insert(path.to_string(), digest(state, path, value));
            }
            container
        });
        let steps = if action == Action::Link { &mut self.links } else { &mut self.steps };
        steps.insert(urn.to_string(), Planned { action, inputs: digests });
    }

    /// The URNs that the program declared.
    pub(crate) fn urns(&self) -> impl Iterator<Item = &str> {
        self.steps.keys().map(String::as_str)
    }

    /// The error says how a step goes beyond the plan. A step may always do less, and the inputs
    /// that `is_free` accepts may have any value.
    pub(crate) fn check_step(
        &self,
        state: &State,
        urn: &Urn,
        action: Action,
        inputs: &Properties,
        is_free: impl Fn(&str) -> bool,
    ) -> Result<(), Deviation> {
        let steps = if action == Action::Link { &self.links } else { &self.steps };
        let planned = steps.get(urn.as_str()).ok_or(Deviation::NoSuchStep)?;
        let weight = |action| match action {
            Action::Same => 0,
            Action::Update | Action::Link => 1,
            _ => 2,
        };
        if weight(action) > weight(planned.action) {
            return Err(Deviation::Action { planned: planned.action.into(), now: action.into() });
        }
        let is_bound = |path: &str| !is_free(path.split(['.', '[']).next().unwrap_or(path));
        let mut unmet: BTreeMap<_, _> = planned.inputs.iter().filter(|it| is_bound(it.0)).collect();
        let mut strayed = None;
        walk(inputs, &mut |path, value| {
            if path.first_key().is_some_and(&is_free) {
                return false;
            }
            let container = matches!(value.revealed(), Value::Map(_) | Value::List(_));
            match unmet.remove(&path.to_string()) {
                Some(expected) if expected.is_none() || *expected == digest(state, path, value) => {
                }
                None if container => return true,
                _ => strayed = strayed.take().or(Some(path.to_string())),
            }
            false
        });
        let missing = || {
            unmet.into_iter().find(|(_, expected)| expected.is_some()).map(|(path, _)| path.clone())
        };
        strayed.or_else(missing).map_or(Ok(()), |path| Err(Deviation::Input(path)))
    }
}

fn fingerprint(state: &State) -> String {
    hex::encode(seed::digest(state, &["plan", &state.header().version.to_string()]))
}

fn sealed(state: &State, premises: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let seal = |name: &str, value: &str| match value {
        WITHHELD => WITHHELD.into(),
        _ => hex::encode(&seed::digest(state, &["premise", name, value])[..16]),
    };
    premises.iter().map(|(name, value)| (name.clone(), seal(name, value))).collect()
}

fn digest(state: &State, path: &PropertyPath, value: &Value) -> Option<String> {
    Some(hex::encode(&seed::digest(state, &["input", &path.to_string(), &value.to_json()?])[..16]))
}

/// Visits each value, and what is inside it if the visitor says so.
fn walk(properties: &Properties, visit: &mut impl FnMut(&PropertyPath, &Value) -> bool) {
    let mut stack: Vec<_> =
        properties.iter().map(|(key, value)| (PropertyPath::key(key), value)).collect();
    while let Some((path, value)) = stack.pop() {
        match visit(&path, value).then(|| value.revealed()) {
            Some(Value::Map(map)) => stack
                .extend(map.iter().map(|(key, item)| (path.join(Segment::Key(key.clone())), item))),
            Some(Value::List(items)) => {
                stack.extend(
                    items
                        .iter()
                        .enumerate()
                        .map(|(index, item)| (path.join(Segment::Index(index)), item)),
                );
            }
            _ => {}
        }
    }
}
