use resmon_model::{Properties, Value};

pub fn properties(json: serde_json::Value) -> Properties {
    let Value::Map(map) = json.into() else { panic!("not a map") };
    map
}
