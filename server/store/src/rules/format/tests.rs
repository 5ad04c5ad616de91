//! What only the bytes can show. Whole stores are tested in `tests/store`.

use resmon_model::{Change, Entry, EntryId, Kind, Object, Properties, StackName, Value};

use super::{Stored, decode, encode, stored};

fn entry(inputs: Properties, outputs: Properties) -> Entry {
    let stack = StackName::new("shop", "dev").unwrap();
    let urn = stack.urn(None, "cloud:index:Thing", "a").unwrap();
    Entry::new(EntryId(1), urn, Kind::Managed, Object { inputs, outputs, ..Object::default() })
}

#[test]
fn nodes_that_do_not_add_up_are_refused() {
    use stored::node::Kind::{AsInput, Flag, List, Map, Secret};
    let nothing = stored::Nothing {};
    for kinds in [
        vec![List(u64::MAX), Flag(true)],
        vec![Map(2), Flag(true)],
        vec![Secret(nothing)],
        vec![AsInput(nothing)],
        vec![Flag(true), Flag(true)],
    ] {
        let nodes = kinds.into_iter().map(|it| stored::Node { key: "a".into(), kind: Some(it) });
        assert_eq!(Value::from_message(nodes.collect()), None);
    }
}

#[test]
fn a_value_deeper_than_any_daemon_accepts_comes_back() {
    let nest = |inner, _| Value::Map([("in".into(), inner)].into()).secret();
    let outputs = Change::Outputs([("deep".into(), (0..300).fold(Value::Null, nest))].into());
    assert!(decode(&encode(&outputs)) == Some(outputs));
}

#[test]
fn outputs_that_repeat_inputs_are_stored_once_and_shared_once_loaded() {
    let tags = || Value::Map([("note".into(), "x".repeat(10_000).into())].into());
    let inputs = || Properties::from([("tags".into(), tags())]);
    let with_id = Properties::from([("id".into(), "i-1".into()), ("tags".into(), tags())]);
    let note = |properties: &Properties| match &properties["tags"] {
        Value::Map(tags) => std::ptr::from_ref(&tags["note"]),
        other => panic!("{other:?} is not a map"),
    };
    for outputs in [inputs(), with_id] {
        let written = entry(inputs(), outputs);
        let encoded = encode(&written);
        assert!(encoded.len() < 10_200, "{}", encoded.len());
        let loaded: Entry = decode(&encoded).unwrap();
        assert_eq!(loaded, written);
        let Object { inputs, outputs, .. } = &*loaded.object;
        assert_eq!(note(inputs), note(outputs));
        assert_eq!(std::ptr::eq(&inputs["tags"], &outputs["tags"]), inputs == outputs);
    }
}
