use resmon_proto::v1::value::Kind;
use resmon_proto::v1::{Action, Particulars, Step, Value, ValueMap};
use serde_json::json;

use super::document::Document;

/// Its object has one attribute, which tells the entry that it is of.
fn step(action: Action, name: &str, entry: u64, old_half: bool) -> Step {
    let object = |of: u64| {
        let entries = [("of".into(), Value { kind: Some(Kind::IntValue(of as i64)) })].into();
        Value { kind: Some(Kind::Map(ValueMap { entries })) }
    };
    let after = match action {
        Action::Delete | Action::DeleteReplaced | Action::Forget => None,
        Action::Replace => Some(object(entry + 100)),
        _ => Some(object(entry)),
    };
    Step {
        urn: format!("urn:pulumi:dev::shop::a:b:C::{name}"),
        action: action.into(),
        before: Some(object(entry)),
        after,
        particulars: Some(Box::new(Particulars {
            entry: Some(entry),
            old_half,
            ..Default::default()
        })),
        ..Step::default()
    }
}

#[test]
fn each_object_has_one_change_however_many_steps_it_takes() {
    use Action::*;

    let steps = [
        // Deleted first under its former name.
        step(DeleteReplaced, "former", 1, false),
        step(Replace, "a", 1, false),
        // Replaced, with an older half left over, and a link to set back in the newer.
        step(Replace, "b", 3, false),
        step(Unlink, "b", 3, true),
        step(DeleteReplaced, "b", 2, true),
        step(DeleteReplaced, "b", 3, true),
        step(Replace, "c", 4, false),
        step(Forget, "c", 4, true),
        step(Unlink, "d", 5, false),
        step(Delete, "d", 5, false),
        step(Same, "e", 6, false),
        step(Link, "e", 6, false),
    ];
    let plan = serde_json::to_value(Document::of(&steps, 0, true)).unwrap();
    let row = |it: &serde_json::Value| {
        let change = &it["change"];
        json!([
            it["name"],
            it["deposed"],
            change["actions"],
            change["before"]["of"],
            change["after"]["of"]
        ])
    };
    let rows: serde_json::Value =
        plan["resource_changes"].as_array().unwrap().iter().map(row).collect();
    let expected = json!([
        ["a", null, ["delete", "create"], 1, 101],
        ["b", null, ["create", "delete"], 3, 103],
        ["b", "00000002", ["delete"], 2, null],
        ["c", null, ["create", "forget"], 4, 104],
        ["d", null, ["delete"], 5, null],
        ["e", null, ["update"], 6, 6],
    ]);
    assert_eq!(rows, expected);
}
