use resmon_model::{Number, Properties, PropertyPath, Value};
use resmon_proto_terraform::{Encoded, Path, Step, step};
use serde_json::{Value as Json, json};

use crate::codec::{decode, encode};
use crate::compare::{broken_promises, changes, keep_form, keep_order, replacements};
use crate::convert::{broken_rules, convert};
use crate::data::Data;
use crate::ignore::Target;
use crate::propose::propose;
use crate::schema::{Attribute, Form, Type};
use crate::secrets::{Secrets, as_written, mark_sensitive};

const BLOCK: Form = Form::Block { fewest: 0, most: None };

fn object<const N: usize>(attributes: [(&str, Attribute); N]) -> Type {
    Type::Object(attributes.map(|(name, attribute)| (name.into(), attribute)).into())
}

fn text() -> Attribute {
    Attribute::plain(Type::String)
}

fn rule() -> Type {
    object([
        ("port", Attribute::plain(Type::Number)),
        ("note", text()),
        ("key", Attribute { sensitive: true, ..text() }),
        ("id", Attribute { computed: true, read_only: true, ..text() }),
    ])
}

/// A resource type with one of each kind of attribute.
fn shape() -> Type {
    let block = |shape| Attribute { form: BLOCK, ..Attribute::plain(shape) };
    let login = object([("password", Attribute { write_only: true, ..text() })]);
    object([
        ("zone", Attribute { computed: true, ..text() }),
        ("tags", Attribute::plain(Type::Map(Type::String.into()))),
        ("list", block(Type::List(rule().into()))),
        ("set", block(Type::Set(rule().into()))),
        ("map", block(Type::Map(rule().into()))),
        ("single", block(rule())),
        ("login", block(Type::List(login.into()))),
        ("group", Attribute { form: Form::Group, ..Attribute::plain(object([("a", text())])) }),
        ("nested", Attribute { form: Form::Nested, computed: true, ..Attribute::plain(rule()) }),
    ])
}

/// `"?"` is unknown, and a string that starts with `!` is secret.
fn value(json: Json) -> Value {
    match json {
        Json::String(text) if text == "?" => Value::Unknown,
        Json::String(text) if text.starts_with('!') => Value::from(&text[1..]).secret(),
        Json::Array(items) => Value::List(items.into_iter().map(value).collect()),
        Json::Object(map) => Value::Map(map.into_iter().map(|(k, it)| (k, value(it))).collect()),
        plain => plain.into(),
    }
}

fn properties(json: Json) -> Properties {
    let Value::Map(map) = value(json) else { panic!("not a map") };
    map
}

fn data(json: Json) -> Data {
    convert(&properties(json), &shape()).unwrap()
}

fn path(text: &str) -> PropertyPath {
    text.parse().unwrap()
}

fn bytes(msgpack: &[u8], shape: &Type) -> Result<Data, String> {
    decode(Some(&Encoded { msgpack: msgpack.into(), json: Vec::new() }), shape)
}

#[test]
fn what_is_left_out_takes_the_form_that_providers_expect() {
    let expected = json!({
        "zone": null, "tags": null, "list": [], "set": [], "map": {}, "single": null,
        "login": [], "group": {"a": null}, "nested": null,
    });
    assert_eq!(data(json!({})).to_value(), value(expected.clone()));
    // `{"list": nil}`, as the older SDK may send it.
    assert_eq!(bytes(b"\x81\xa4list\xc0", &shape()).unwrap().to_value(), value(expected));
}

#[test]
fn what_has_one_meaning_is_accepted() {
    let exact = data(json!({"zone": "1", "tags": {"é": "true"}, "list": [{"port": 80}]}));
    let loose = json!({"zone": 1, "tags": {"e\u{301}": true}, "list": {"port": "80"}});
    assert_eq!(data(loose), exact);
    let config = json!({"zone": "1", "tags": r#"{"é": "true"}"#, "list": r#"[{"port": 80}]"#});
    assert_eq!(data(config), exact);
}

#[test]
fn every_problem_is_listed_and_no_value_is_quoted() {
    let inputs = json!({"zon": 1, "tags": ["!hush"], "list": [{"port": "!hush"}], "set": [null]});
    assert_eq!(
        convert(&properties(inputs), &shape()).unwrap_err(),
        [
            "`zon` is not an attribute. Did you mean `zone`?",
            "`list[0].port` must be a number, not a string",
            "`set` must not hold a null",
            "`tags` must be a map, not a list",
        ]
    );
    let broken = broken_rules(&data(json!({"map": {"a": {"id": "x"}}})), &shape());
    assert_eq!(broken, ["`map.a.id` is an output, and cannot be set"]);
}

#[test]
fn unknowns_numbers_and_dynamic_values_have_terraforms_bytes() {
    assert_eq!(encode(&Data::Unknown).msgpack, [0xd4, 0, 0]);
    assert_eq!(bytes(b"\xc7\x03\x0c\x81\x01\xc2", &Type::String), Ok(Data::Unknown));

    let largest = Data::Number(Number::parse("18446744073709551615").unwrap());
    assert_eq!(encode(&largest).msgpack, b"\xb418446744073709551615");
    assert_eq!(bytes(b"\xcf\xff\xff\xff\xff\xff\xff\xff\xff", &Type::Number), Ok(largest));
    assert_eq!(bytes(b"\xca\x40\xa0\0\0", &Type::Number), Ok(Data::Number(5.into())));

    let slot = object([("a", Attribute::plain(Type::Dynamic))]);
    let filled = convert(&properties(json!({"a": true})), &slot).unwrap();
    assert_eq!(encode(&filled).msgpack, b"\x81\xa1a\x92\xc4\x06\"bool\"\xc3");
}

#[test]
fn a_proposal_keeps_what_was_computed_and_pairs_elements_up() {
    let rules = json!([{"port": 1, "id": "one"}, {"port": 2, "id": "two"}]);
    let map = json!({"a": {"port": 1, "id": "a"}});
    let prior = json!({"zone": "z", "tags": {"a": "b"}, "list": rules, "set": rules, "map": map});
    let wanted = json!([{"port": 2}, {"port": 3}]);
    let config = json!({"list": wanted, "set": wanted, "map": {"a": {"port": 5}, "b": {}}});
    let expected = json!({
        "zone": "z",
        "list": [{"port": 2, "id": "one"}, {"port": 3, "id": "two"}],
        "set": [{"port": 2, "id": "two"}, {"port": 3}],
        "map": {"a": {"port": 5, "id": "a"}, "b": {}},
    });
    assert_eq!(propose(&shape(), &data(prior), &data(config)), data(expected));
}

#[test]
fn a_nested_attribute_that_was_taken_out_is_not_kept() {
    let (computed, configured) = (json!({"nested": {"id": "x"}}), json!({"nested": {"port": 1}}));
    let nothing = data(json!({}));
    assert_eq!(propose(&shape(), &data(computed.clone()), &nothing), data(computed));
    assert_eq!(propose(&shape(), &data(configured), &nothing), nothing);
}

#[test]
fn ignored_paths_take_their_values_from_the_state() {
    let prior = json!({"zone": "z", "tags": {"a": "1"}, "list": [{"port": 1, "id": "x"}]});
    let config = json!({"tags": {"a": "2", "b": "2"}, "list": [{"port": 2}, {"port": 3}]});
    for (ignored, tags, list) in [
        ("tags.a", json!({"a": "1", "b": "2"}), config["list"].clone()),
        ("tags.b", json!({"a": "2"}), config["list"].clone()),
        ("list[*].port", config["tags"].clone(), json!([{"port": 1}, {"port": 3}])),
        ("list.port", config["tags"].clone(), json!([{"port": 1}, {"port": 3}])),
        ("*", json!({"a": "1"}), json!([{"port": 1}])),
    ] {
        let mut config = data(config.clone());
        Target::Config.keep(&shape(), &data(prior.clone()), &mut config, &[path(ignored)]);
        let zone = (ignored == "*").then_some("z");
        assert_eq!(config, data(json!({"zone": zone, "tags": tags, "list": list})), "{ignored}");
    }
}

#[test]
fn an_ignored_path_applies_only_where_both_sides_have_its_holder() {
    let rule = |port, note| json!({"port": port, "note": note});
    for (ignored, prior, config, expected) in [
        ("zone", json!({"zone": "z"}), json!({}), json!({"zone": "z"})),
        ("tags.a", json!({"tags": {"a": "1"}}), json!({}), json!({"tags": {"a": "1"}})),
        ("tags.a", json!({}), json!({"tags": {"a": "1"}}), json!({})),
        ("tags.a", json!({"tags": {"a": "1"}}), json!({"tags": "?"}), json!({"tags": "?"})),
        (
            "single.note",
            json!({}),
            json!({"single": rule(1, "a")}),
            json!({"single": rule(1, "a")}),
        ),
        ("single.note", json!({"single": rule(1, "a")}), json!({}), json!({})),
        (
            "list[*].note",
            json!({"list": [rule(1, "a"), rule(2, "b")]}),
            json!({"list": [rule(1, "?")]}),
            json!({"list": [rule(1, "a")]}),
        ),
        (
            "map.*.note",
            json!({"map": {"x": rule(1, "a"), "y": rule(2, "b")}}),
            json!({"map": {"x": rule(3, "c"), "z": rule(4, "d")}}),
            json!({"map": {"x": rule(3, "a"), "z": rule(4, "d")}}),
        ),
        ("set", json!({"set": [rule(1, "a")]}), json!({}), json!({"set": [rule(1, "a")]})),
        (
            "set[*].note",
            json!({"set": [rule(1, "a"), rule(2, "b"), rule(5, "e")]}),
            json!({"set": [rule(3, "x"), rule(2, "x"), rule(1, "x"), rule(1, "a")]}),
            json!({"set": [rule(3, "x"), rule(2, "b"), rule(1, "x"), rule(1, "a")]}),
        ),
        (
            "set[1].note",
            json!({"set": [{"port": 1, "note": "a", "key": "a default"}, rule(2, "b")]}),
            json!({"set": [rule(2, "x"), rule(1, "x")]}),
            json!({"set": [rule(2, "x"), rule(1, "a")]}),
        ),
        (
            "login[0].password",
            json!({"login": [{}]}),
            json!({"login": [{"password": "p"}]}),
            json!({"login": [{"password": "p"}]}),
        ),
    ] {
        let mut config = data(config);
        Target::Config.keep(&shape(), &data(prior), &mut config, &[path(ignored)]);
        assert_eq!(config, data(expected), "{ignored}");
    }
}

#[test]
fn a_set_that_has_not_changed_keeps_its_order_and_its_marks() {
    let stored = properties(json!({"set": [{"note": "!b"}, {"note": "a"}]}));
    let prior = convert(&stored, &shape()).unwrap();
    let mut read = data(json!({"set": [{"note": "a"}, {"note": "b"}]}));
    keep_order(&prior, &mut read);
    let outputs = Secrets::default().with_outputs(&stored).mark(prior.to_properties(), &shape());
    assert_eq!(path("set[0].note").get(&read.to_properties()), Some("b".into()));
    let mut exact = prior.to_properties();
    assert!(path("set[0].note").set(&mut exact, Some(value(json!("!b")))));
    assert_eq!(Secrets::default().with_outputs(&exact).mark(read.to_properties(), &shape()), exact);
    // Where the elements cannot be lined up, any of them may be the secret one.
    assert!(path("set[1].note").get(&outputs).unwrap().has_secret());
}

#[test]
fn only_a_listed_path_that_changes_or_is_write_only_forces_a_replacement() {
    let step = |part: &str| Step {
        kind: Some(part.parse().map_or(step::Kind::Attribute(part.into()), step::Kind::Index)),
    };
    let listed = ["zone", "tags/a", "tags/b", "tags/none", "set/0/port", "login/0/password"]
        .map(|text| Path { steps: text.split('/').map(step).collect() });
    let before = data(json!({"zone": "z", "tags": {"a": "1", "b": "1"}, "set": [{"port": 1}]}));
    let after = data(json!({"zone": "?", "tags": {"a": "1"}, "set": [{"port": 2}]}));
    assert_eq!(
        replacements(&shape(), &before, &after, &listed),
        ["login[0].password", "set", "tags.b", "zone"].map(path)
    );
}

#[test]
fn a_result_may_differ_from_its_plan_only_where_that_was_unknown() {
    let planned = data(json!({"zone": "?", "set": [{"id": "?"}], "tags": {"a": "1"}}));
    let actual = data(json!({"zone": "z", "set": [{"id": "x"}], "tags": {"a": "2"}}));
    assert_eq!(broken_promises(&planned, &actual), [path("tags.a")]);
}

#[test]
fn null_turning_empty_is_no_change_but_a_new_empty_element_is() {
    let prior = data(json!({"set": [{"port": 1}, {"port": 2}]}));
    let set = json!([{"port": 2, "note": ""}, {"port": 1, "note": ""}]);
    let mut read = data(json!({"tags": {}, "set": set}));
    keep_form(&shape(), &prior, &mut read);
    assert_eq!(read, prior);

    let mut read = data(json!({"zone": "", "set": set}));
    keep_form(&shape(), &prior, &mut read);
    assert_eq!(changes(&prior, &read), [path("zone")], "a computed attribute is filled in");

    let prior = data(json!({"tags": {"a": "1"}}));
    let mut read = data(json!({"tags": {"a": "1", "b": ""}}));
    keep_form(&shape(), &prior, &mut read);
    assert_eq!(changes(&prior, &read), [path("tags.b")]);
}

#[test]
fn inputs_are_marked_in_the_shape_that_they_were_written_in() {
    let mut inputs = properties(json!({
        "list": {"port": 1, "key": "k"}, "set": r#"[{"key": "k"}]"#, "login": {"password": "p"},
    }));
    assert_eq!(mark_sensitive(&mut inputs, &shape()), [path("login.password")]);
    let marked = json!({
        "list": {"port": 1, "key": "!k"}, "set": r#"![{"key": "k"}]"#, "login": {"password": "!p"},
    });
    assert_eq!(inputs, properties(marked));
}

#[test]
fn a_secret_input_is_secret_wherever_it_comes_back() {
    let inputs = json!({"set": [{"note": "!a"}, {"port": 1}], "tags": {"x": "!swordfish"}});
    let inputs = properties(inputs);
    let outputs =
        json!({"set": [{"port": 1}, {"note": "a"}], "zone": "to/swordfish", "tags": null});
    let marked =
        json!({"set": [{"port": 1}, {"note": "!a"}], "zone": "!to/swordfish", "tags": null});
    let secrets = Secrets::default().with_inputs(&inputs);
    assert_eq!(secrets.mark(properties(outputs), &shape()), properties(marked));
}

#[test]
fn a_path_shows_no_key_of_a_secret() {
    let mut inputs = properties(json!({"list": {"port": 1}}));
    inputs.insert("tags".into(), value(json!({"root": "x"})).secret());
    assert_eq!(as_written(&path("tags.root"), &inputs, &Properties::new()), path("tags"));
    assert_eq!(as_written(&path("list[0].port"), &inputs, &Properties::new()), path("list.port"));
}
