use serde_json::json;

use super::*;
use crate::testing::properties;

const URN: &str = "urn:pulumi:dev::shop::a:index:Thing::x";

/// What a peer means by a Struct that holds exactly this JSON.
fn read(json: serde_json::Value) -> Result<(Properties, Dependencies), WireError> {
    decode_with_dependencies(Some(&encode(&properties(json), Accepts::default())), &Limits::DEFAULT)
}

fn resource(id: Value) -> Value {
    let urn = Urn::parse(URN).unwrap();
    Value::Resource(Box::new(ResourceRef { urn, id, package_version: "1.0.0".into() }))
}

fn round_trip(value: &Value, accepts: Accepts) -> Result<Value, WireError> {
    decode_value(&encode_value(value, accepts), &Limits::DEFAULT)
}

#[test]
fn a_struct_has_the_bytes_of_protobufs_own() {
    use prost_types::value::Kind as Theirs;
    let theirs = |kind| prost_types::Value { kind: Some(kind) };
    let values = [Theirs::NullValue(0), Theirs::NumberValue(0.0), Theirs::BoolValue(false)];
    let list = prost_types::ListValue { values: values.map(theirs).into() };
    let fields = [("a", Theirs::ListValue(list)), ("b", Theirs::StringValue(String::new()))];
    let fields = fields.map(|(key, kind)| (key.to_owned(), theirs(kind)));
    let expected = prost_types::Struct { fields: fields.into() }.encode_to_vec();

    let ours = properties(json!({"a": [null, 0, false], "b": ""}));
    assert_eq!(encode(&ours, Accepts::ALL).encode_to_vec(), expected);
    assert_eq!(decode(Some(&Struct::decode(&expected[..]).unwrap()), &Limits::DEFAULT), Ok(ours));
}

#[test]
fn every_kind_of_value_survives_a_peer_that_accepts_it() {
    let references = [Value::Null, Value::Unknown, "i-1".into()].map(resource);
    let secrets = [Value::Null, Value::Unknown, json!({"a": [1.5]}).into()].map(Value::secret);
    let value = Value::List(references.into_iter().chain(secrets).collect());
    assert_eq!(round_trip(&value, Accepts::ALL), Ok(value));
}

#[test]
fn an_older_peer_gets_bare_values_ids_and_urns() {
    let value =
        Value::List(vec![Value::from("a").secret(), resource("i".into()), resource(Value::Null)]);
    assert_eq!(round_trip(&value, Accepts::default()), Ok(json!(["a", "i", URN]).into()));
}

#[test]
fn an_output_value_gives_up_its_secrecy_and_dependencies() {
    let (values, dependencies) = read(json!({
        "a": [{SIGNATURE: OUTPUT, "value": 1, "secret": true, "dependencies": [URN]}],
        "b": {SIGNATURE: OUTPUT},
        "c": TYPED_UNKNOWNS[2],
    }))
    .unwrap();
    assert_eq!(values["a"], Value::List(vec![Value::from(1).secret()]));
    assert_eq!([&values["b"], &values["c"]], [&Value::Unknown; 2]);
    assert_eq!(dependencies, [("a".into(), [URN.into()].into())].into());
}

#[test]
fn an_infinity_goes_back_as_it_came() {
    let wire = rpc::Value { kind: Some(Kind::Number(f64::NEG_INFINITY)) };
    assert_eq!(encode_value(&decode_value(&wire, &Limits::DEFAULT).unwrap(), Accepts::ALL), wire);
}

#[test]
fn depth_is_limited_by_us_and_not_by_prost() {
    let nested = |depth| {
        (0..depth).fold(Value::Null, |inner, _| Value::Map([("a".to_owned(), inner)].into()))
    };
    assert_eq!(round_trip(&nested(MAX_DEPTH), Accepts::ALL), Ok(nested(MAX_DEPTH)));
    let error = round_trip(&nested(MAX_DEPTH + 1), Accepts::ALL).unwrap_err();
    assert_eq!(error.problem, Problem::Beyond(Excess::Depth(Limits::DEFAULT.max_depth)));
}

#[test]
fn decoding_stops_at_the_size_that_the_engine_would_refuse() {
    let mut values = properties(json!({"list": [null, "text", {"key": 1}], "small": 2}));
    values.insert("secret".into(), Value::from("hidden").secret());
    values.insert("tail".into(), "x".repeat(SECRET_WRAPPER).into());
    let (wire, size) = (encode(&values, Accepts::ALL), Size::of_all(&values).bytes);
    let within = |max_resource_bytes| Limits { max_resource_bytes, ..Limits::DEFAULT };
    assert_eq!(decode(Some(&wire), &within(size)), Ok(values));
    let error = decode(Some(&wire), &within(size - 1)).unwrap_err();
    assert_eq!(error.problem, Problem::Beyond(Excess::Bytes(size - 1)));
    assert_eq!(small_part(&wire, &within(100)), properties(json!({"small": 2})));
}

#[test]
fn a_bad_reference_is_an_error_that_names_its_property() {
    let error = read(json!({"lb": {SIGNATURE: RESOURCE, "urn": "nonsense"}})).unwrap_err();
    assert!(error.to_string().starts_with("the value of `lb` holds a resource reference"));
}
