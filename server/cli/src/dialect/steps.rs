//! One step, as Pulumi's engine events describe it.

use std::collections::{BTreeMap, BTreeSet};

use resmon_model::{JOIN_TYPE, MASK, PropertyPath, Urn};
use resmon_proto::v1::value::Kind;
use resmon_proto::v1::{self, Action, PropertyChange, Record, Step};
use resmon_proto_pulumi::signatures::{SECRET, SIGNATURE, UNKNOWN};
use serde_json::{Value, json};

use crate::display::value::Json;

#[derive(Clone, Copy)]
pub struct Op {
    pub name: &'static str,
    /// False for the two halves of a replacement, which has a step of its own to be counted.
    pub is_logical: bool,
}

impl Op {
    pub const REFRESH: Self = Self::logical("refresh");

    const fn logical(name: &'static str) -> Self {
        Self { name, is_logical: true }
    }

    const fn half(name: &'static str) -> Self {
        Self { name, is_logical: false }
    }
}

/// Empty for what the engine has made by itself.
pub fn ops(step: &Step) -> &'static [Op] {
    if Urn::parse(&step.urn)
        .is_ok_and(|urn| urn.is_default_provider() || urn.type_token() == JOIN_TYPE)
    {
        return &[];
    }
    match step.action() {
        Action::Same | Action::Move => const { &[Op::logical("same")] },
        Action::Create => const { &[Op::logical("create")] },
        Action::Refresh if step.changes.is_empty() => const { &[Op::logical("delete")] },
        Action::Update | Action::Link | Action::Unlink | Action::Refresh => {
            const { &[Op::logical("update")] }
        }
        Action::Replace => const { &[Op::half("create-replacement"), Op::logical("replace")] },
        Action::DeleteReplaced => const { &[Op::half("delete-replaced")] },
        Action::Delete | Action::Forget => const { &[Op::logical("delete")] },
        Action::Read => const { &[Op::logical("read")] },
        Action::Import => const { &[Op::logical("import")] },
        Action::Unspecified => &[],
    }
}

pub fn metadata(step: &Step, op: Op) -> Value {
    let particulars = step.particulars.as_deref().cloned().unwrap_or_default();
    let urn = Urn::parse(&step.urn).ok();
    let type_token = urn.as_ref().map_or("", Urn::type_token);
    let state = |record: Option<&Record>| {
        let record = record.cloned().unwrap_or_default();
        json!({
            "urn": step.urn,
            "type": type_token,
            "custom": !step.structural || urn.as_ref().is_some_and(Urn::is_provider),
            "id": record.id,
            "parent": step.parent,
            "provider": particulars.provider,
            "protect": particulars.protected,
            "inputs": properties(&record.inputs),
            "outputs": properties(&record.outputs),
        })
    };
    let is_new = matches!(op.name, "create" | "import" | "read");
    let mut metadata = json!({
        "op": op.name,
        "urn": step.urn,
        "type": type_token,
        "provider": particulars.provider,
        "logical": op.is_logical,
        "old": (!is_new).then(|| state(particulars.old.as_ref())),
        "new": (!op.name.starts_with("delete")).then(|| state(particulars.new.as_ref())),
        "detailedDiff": null,
    });
    if !is_new && !op.name.starts_with("delete") && !step.changes.is_empty() {
        let detailed = step
            .changes
            .iter()
            .map(|it| (&it.path, json!({"diffKind": kind(it), "inputDiff": false})));
        metadata["detailedDiff"] = json!(BTreeMap::from_iter(detailed));
        metadata["diffs"] = json!(top_keys(step.changes.iter()));
        if step.action() == Action::Replace {
            metadata["keys"] =
                json!(top_keys(step.changes.iter().filter(|it| it.forces_replacement)));
        }
    }
    metadata
}

/// The same under the names that `preview --json` has.
pub fn for_digest(metadata: &Value) -> Value {
    let names = [
        ("op", "op"),
        ("urn", "urn"),
        ("provider", "provider"),
        ("old", "oldState"),
        ("new", "newState"),
        ("diffs", "diffReasons"),
        ("keys", "replaceReasons"),
    ];
    let given = names.into_iter().filter(|(name, _)| !metadata[name].is_null());
    let mut step = Value::from_iter(given.map(|(name, renamed)| (renamed, metadata[name].clone())));
    let rename = |(path, diff): (&String, &Value)| {
        (path.clone(), json!({"kind": diff["diffKind"], "inputDiff": false}))
    };
    step["detailedDiff"] = metadata["detailedDiff"]
        .as_object()
        .map(|all| Value::from_iter(all.iter().map(rename)))
        .into();
    step
}

fn kind(change: &PropertyChange) -> String {
    let kind = match (&change.before, &change.after) {
        (None, Some(_)) => "add",
        (Some(_), None) => "delete",
        _ => "update",
    };
    format!("{kind}{}", if change.forces_replacement { "-replace" } else { "" })
}

fn top_keys<'a>(changes: impl Iterator<Item = &'a PropertyChange>) -> BTreeSet<String> {
    changes
        .filter_map(|it| Some(it.path.parse::<PropertyPath>().ok()?.first_key()?.to_owned()))
        .collect()
}

fn properties(values: &BTreeMap<String, v1::Value>) -> Value {
    values.iter().map(|(key, value)| (key.clone(), plain(value))).collect()
}

fn plain(value: &v1::Value) -> Value {
    match &value.kind {
        Some(Kind::Unknown(_)) => UNKNOWN.into(),
        Some(Kind::Secret(_)) => json!({SIGNATURE: SECRET, "ciphertext": MASK}),
        Some(Kind::List(list)) => list.items.iter().map(plain).collect(),
        Some(Kind::Map(map)) => properties(&map.entries),
        _ => serde_json::to_value(Json(value)).unwrap_or_default(),
    }
}
