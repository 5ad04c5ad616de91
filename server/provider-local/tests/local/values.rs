//! The two types that exist only in the state.

use std::collections::BTreeMap;

use resmon_model::Value;

use crate::{Project, inputs};

#[tokio::test]
async fn a_value_gives_back_its_inputs() {
    let project = Project::new("Value").await;
    assert_eq!(project.preview(inputs!("a": ["?", 1])).await, inputs!("a": ["?", 1]));
    let wanted = inputs!("a": null, "b": {"c": "!d"});
    let value = project.create(wanted.clone()).await.unwrap();
    assert_eq!(value.outputs, wanted);
    assert_ne!(value.id, project.create(wanted.clone()).await.unwrap().id);
    assert_eq!(project.step(&value, wanted).await, "same");
    assert_eq!(project.step(&value, inputs!("a": null, "b": {"c": "?"})).await, "update b.c");
    assert_eq!(project.step(&value, inputs!("a": null, "b": {"c": "d"})).await, "update b");
    assert_eq!(project.update(&value, inputs!("e": 1)).await.unwrap().outputs, inputs!("e": 1));
}

#[tokio::test]
async fn a_random_string_stays_until_what_shapes_it_changes() {
    let project = Project::new("Random").await;
    assert_eq!(project.preview(inputs!()).await["result"], Value::Unknown);
    let random = project.create(inputs!()).await.unwrap();
    let result = &random.outputs["result"];
    assert_eq!(result.as_str().unwrap().len(), 16);
    assert_ne!(result, &project.create(inputs!()).await.unwrap().outputs["result"]);

    assert_eq!(project.step(&random, inputs!("length": 16)).await, "same");
    assert_eq!(project.step(&random, inputs!("keepers": {"a": 1})).await, "replace keepers");
    assert_eq!(project.step(&random, inputs!("secret": true)).await, "update secret");
    let hidden = project.update(&random, inputs!("secret": true)).await.unwrap();
    assert_eq!(hidden.outputs["result"], result.clone().secret());
}

#[tokio::test]
async fn every_character_of_the_alphabet_is_about_as_likely() {
    let wanted = inputs!("alphabet": "aé☃", "length": 30_000);
    let random = Project::new("Random").await.create(wanted).await.unwrap();
    let mut counts = BTreeMap::new();
    for character in random.outputs["result"].as_str().unwrap().chars() {
        *counts.entry(character).or_insert(0) += 1;
    }
    // Twelve standard deviations.
    assert!(
        counts.len() == 3 && counts.values().all(|it| (9000..11_000).contains(it)),
        "{counts:?}"
    );
}

#[tokio::test]
async fn an_imported_random_string_is_kept_but_is_not_the_id() {
    let project = Project::new("Random").await;
    let random = project.import("kept", inputs!("length": 4)).await.unwrap().unwrap();
    assert_eq!(random.outputs["result"], "kept".into());
    assert_ne!(random.id.as_deref(), Some("kept"));
    assert_eq!(project.step(&random, inputs!("length": 4)).await, "same");
}
