//! `terraform_data`, and the types of dynamic values.

use resmon_model::Value;
use serde_json::json;

use crate::props;
use crate::rig::{Rig, Site, at, fails_with, names, value};

const SET: &str = r#"["set","string"]"#;

async fn data() -> Rig {
    Site::new().rig("terraform_data", props! {}).await
}

#[tokio::test]
async fn a_new_input_updates_and_a_new_trigger_replaces() {
    let data = data().await;
    let first = data.create(props! {"input": {"a": 1, "b": [true]}}).await.unwrap();
    assert_eq!(first.outputs["output"], first.inputs["input"]);
    assert!(!first.outputs.contains_key("__types"));
    data.assert_settled(&first).await;

    let inputs = props! {"input": {"a": 2, "b": [true]}};
    let diff = data.diff(&first, inputs.clone()).await.unwrap();
    assert_eq!((names(&diff.changed), diff.replace), (vec!["input.a".into()], vec![]));
    let planned = data.preview(Some(&first), inputs.clone()).await;
    assert_eq!((&planned.outputs["output"], &planned.id), (&Value::Unknown, &first.id));
    let second = data.update(&first, inputs).await.unwrap();
    assert_eq!((at(&second.outputs, "output.a"), &second.id), (2.into(), &first.id));

    for trigger in [json!("x"), json!("?")] {
        let inputs = props! {"input": {"a": 2, "b": [true]}, "triggers_replace": trigger};
        assert_eq!(names(&data.diff(&second, inputs).await.unwrap().replace), ["triggers_replace"]);
    }
    fails_with(data.update(&second, props! {"triggers_replace": 1}).await, "would replace");
    fails_with(data.check(props! {"output": 1}).await, "`output` is an output");
    fails_with(data.check(props! {"inptu": 1}).await, "Did you mean `input`?");
}

#[tokio::test]
async fn a_declared_type_comes_back_and_counts_as_part_of_the_value() {
    let data = data().await;
    let inputs = props! {"input": ["a"], "__types": {"input": SET, "triggers_replace": "string"}};
    let types = json!({"input": SET, "output": SET, "triggers_replace": "\"string\""});
    assert_eq!(data.preview(None, inputs.clone()).await.outputs["__types"], value(types.clone()));
    let made = data.create(inputs).await.unwrap();
    assert_eq!(made.outputs["__types"], value(types));
    data.assert_settled(&made).await;
    let diff = data.diff(&made, props! {"input": ["a"]}).await.unwrap();
    assert_eq!(names(&diff.changed), ["input"]);
    let malformed = props! {"input": 1, "__types": {"input": ["set"]}};
    fails_with(data.check(malformed).await, "no valid type for `input`");
}

#[tokio::test]
async fn a_plan_says_what_is_known_of_a_type_and_guesses_nothing() {
    let data = data().await;
    let planned =
        data.preview(None, props! {"input": {"a": "?", "b": 1}, "__types": {"input": "?"}}).await;
    let shape = r#"["object",{"a":"dynamic","b":"number"}]"#;
    assert_eq!(planned.outputs["__types"], value(json!({"output": shape})));
    let planned = data.preview(None, props! {"input": "?", "__types": {"input": SET}}).await;
    assert_eq!(planned.outputs["__types"], value(json!({"input": SET, "output": SET})));
    assert_eq!(data.preview(None, props! {}).await.outputs["output"], Value::Null);
}

#[tokio::test]
async fn an_ignored_part_keeps_its_value_and_its_type() {
    let mut data = data().await;
    let shape = json!(["object", {"a": ["set", "string"], "b": "number"}]);
    let inputs = props! {"input": {"a": ["x"], "b": 1}, "__types": {"input": shape}};
    let made = data.create(inputs).await.unwrap();
    for ignored in ["input.a", "input", "*"] {
        data.ignored = vec![ignored.parse().unwrap()];
        let diff = data.diff(&made, props! {"input": {"a": "y", "b": 1}}).await.unwrap();
        assert_eq!(diff.differs, Some(false), "{ignored}");
    }
}

#[tokio::test]
async fn it_is_imported_by_any_id_and_made_of_a_null_resource() {
    let data = data().await;
    let imported = data.import("given").await.unwrap().unwrap();
    let empty = props! {"id": "given", "input": null, "output": null, "triggers_replace": null};
    assert_eq!(imported.outputs, empty);

    let outputs = props! {"id": "17", "triggers": {"a": {"$secret": "b"}}};
    let old = resmon_model::Object { outputs, ..Default::default() };
    let moved = data.retype("tf-null:index:null_resource", &old).await.unwrap();
    assert_eq!(moved.id.as_deref(), Some("17"));
    assert!(at(&moved.outputs, "triggers_replace.a").has_secret());
    let diff = data.diff(&moved, props! {"triggers_replace": {"a": "b"}}).await.unwrap();
    assert_eq!(diff.differs, Some(false));
    fails_with(data.retype("tf-random:index:random_pet", &old).await, "only a null_resource");
}
