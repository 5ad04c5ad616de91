//! Providers that need no server: random, tls, local and time.

use std::fs;

use resmon_integration_tests::need;
use resmon_model::call::ReplaceOrder;
use resmon_model::{Object, Value};

use crate::props;
use crate::rig::{Site, at, fails_with, names, with_note};

#[tokio::test]
async fn a_file_is_previewed_created_read_and_deleted() {
    let files = need!(Site::with("local")).rig("local_file", props! {}).await;
    let path = files.site.path("note.txt");
    let inputs = props! {"filename": "note.txt", "content": 42};

    let previewed = files.preview(None, inputs.clone()).await;
    assert_eq!((previewed.id, at(&previewed.outputs, "content_md5")), (None, Value::Unknown));
    assert_eq!(at(&previewed.outputs, "file_permission"), "0777".into());
    assert!(!path.exists());

    let file = files.create(inputs.clone()).await.unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "42");
    assert_eq!(file.inputs, inputs);
    files.assert_settled(&file).await;

    files.delete(&file).await.unwrap();
    assert!(!path.exists());
    assert_eq!(files.read(&file).await.unwrap(), None);
}

#[tokio::test]
async fn a_replacement_names_its_cause_and_is_never_done_as_an_update() {
    let integers = need!(Site::with("random")).rig("random_integer", props! {}).await;
    let integer = integers.create(props! {"min": "1", "max": 9}).await.unwrap();
    for max in [serde_json::json!(10), "?".into()] {
        let diff = integers.diff(&integer, props! {"min": 1, "max": max}).await.unwrap();
        assert_eq!((diff.differs, diff.order), (Some(true), ReplaceOrder::DeleteFirstUnlessNamed));
        assert_eq!(names(&diff.replace), ["max"]);
    }
    let update = integers.update(&integer, props! {"min": 1, "max": 10}).await;
    fails_with(update, "changing `max` would replace");
}

#[tokio::test]
async fn ignored_changes_are_no_changes() {
    let mut pets = need!(Site::with("random")).rig("random_pet", props! {}).await;
    let pet = pets.create(props! {"keepers": {"a": "1", "b": "1"}}).await.unwrap();
    pets.ignored = vec!["keepers.a".parse().unwrap(), "prefix".parse().unwrap()];
    let diff = pets.diff(&pet, props! {"keepers": {"b": "1"}, "prefix": "x"}).await.unwrap();
    assert_eq!(diff.differs, Some(false));
    let diff = pets.diff(&pet, props! {"keepers": {"a": "2", "b": "2"}}).await.unwrap();
    assert_eq!(names(&diff.changed), ["keepers.b"]);
}

#[tokio::test]
async fn mistakes_are_named_with_the_way_out() {
    let pets = need!(Site::with("random")).rig("random_pet", props! {}).await;
    fails_with(pets.of("random_pets").check(props! {}).await, "Did you mean `random_pet`?");
    fails_with(pets.of("password").check(props! {}).await, "Did you mean `random_password`?");
    fails_with(pets.invoke(props! {}).await, "That is a resource type");
    fails_with(pets.check(props! {"lenght": 2}).await, "Did you mean `length`?");
    fails_with(pets.check(props! {"length": "two"}).await, "`length` must be a number");
    fails_with(pets.check(props! {"id": "rex"}).await, "`id` is an output");
    let strings = pets.of("random_string");
    fails_with(strings.check(props! {}).await, "`length` is required");
    fails_with(strings.check(props! {"length": -1}).await, "`length`: Invalid Attribute Value");
    fails_with(strings.create(props! {"length": "?"}).await, "`length` is not known yet");
}

#[tokio::test]
async fn a_warning_reaches_the_run_once() {
    let strings = need!(Site::with("random")).rig("random_string", props! {}).await;
    for _ in 0..2 {
        strings.check(props! {"length": 4, "number": true}).await.unwrap();
    }
    let [warning] = &strings.site.logged()[..] else { panic!("not one warning") };
    assert!(warning.text.contains("Deprecated"), "{}", warning.text);
    assert_eq!(warning.urn.as_ref(), Some(&strings.urn));
}

#[tokio::test]
async fn secrets_stay_secret_at_any_depth() {
    let keys = need!(Site::with("tls")).rig("tls_private_key", props! {}).await;
    let key = keys.create(props! {"algorithm": "ED25519"}).await.unwrap();
    let pem = at(&key.outputs, "private_key_pem");
    assert!(pem.has_secret() && !at(&key.outputs, "public_key_pem").has_secret());

    let certificates = keys.of("tls_self_signed_cert");
    let inputs = props! {
        "private_key_pem": pem.as_str(),
        "subject": {"common_name": {"$secret": "db"}, "organization": "Shop"},
        "validity_period_hours": 12,
        "allowed_uses": r#"["server_auth"]"#,
    };
    let certificate = certificates.create(inputs).await.unwrap();
    assert_eq!(at(&certificate.inputs, "private_key_pem"), pem);
    certificates.assert_settled(&certificate).await;
    let without_inputs = Object { inputs: props! {}, ..certificate.clone() };
    let read = certificates.read(&without_inputs).await.unwrap().unwrap();
    for outputs in [&certificate.outputs, &read.outputs] {
        assert_eq!(at(outputs, "subject[0].common_name"), Value::from("db").secret());
        assert_eq!(at(outputs, "subject[0].organization"), "Shop".into());
    }
}

#[tokio::test]
async fn every_object_gets_an_id_that_shows_no_secret() {
    let pets = need!(Site::with("random")).rig("random_pet", props! {}).await;
    let pet = pets.create(props! {"prefix": {"$secret": "swordfish"}}).await.unwrap();
    assert!(at(&pet.outputs, "id").has_secret());
    assert!(!pet.id.as_ref().unwrap().contains("swordfish"));
    pets.assert_settled(&pet).await;

    let bytes = pets.of("random_bytes").create(props! {"length": 4}).await.unwrap();
    assert!(!bytes.outputs.contains_key("id") && bytes.id.is_some());
    pets.of("random_bytes").assert_settled(&bytes).await;
}

#[tokio::test]
async fn no_digit_of_a_large_number_is_lost() {
    let integers = need!(Site::with("random")).rig("random_integer", props! {}).await;
    let odd = (1i64 << 60) + 1;
    let integer = integers.create(props! {"min": odd, "max": odd}).await.unwrap();
    assert_eq!(at(&integer.outputs, "result"), odd.into());
    integers.assert_settled(&integer).await;
}

#[tokio::test]
async fn an_old_state_is_upgraded_and_a_newer_one_refused() {
    let passwords = need!(Site::with("random")).rig("random_password", props! {}).await;
    let password = passwords.create(props! {"length": 12}).await.unwrap();
    fails_with(passwords.read(&with_note(&password, "schema_version", 4)).await, "newer tf-random");

    let mut old = with_note(&password, "schema_version", 0);
    old.outputs.retain(|name, _| name != "bcrypt_hash" && name != "numeric");
    let upgraded = passwords.read(&old).await.unwrap().unwrap();
    assert_eq!(at(&upgraded.outputs, "result"), at(&password.outputs, "result"));
    assert_eq!(at(&upgraded.outputs, "numeric"), true.into());
    assert!(at(&upgraded.outputs, "bcrypt_hash").has_secret());
    assert_eq!(upgraded.private, password.private);

    let by_hand = Object { private: Vec::new(), ..password.clone() };
    assert_eq!(passwords.read(&by_hand).await.unwrap().as_ref(), Some(&password));
    assert_eq!(
        passwords.diff(&by_hand, by_hand.inputs.clone()).await.unwrap().differs,
        Some(false)
    );
    fails_with(passwords.read(&Object { private: b"{".into(), ..password }).await, "damaged");
}

#[tokio::test]
async fn a_data_source_is_read_once_its_arguments_are_known() {
    let files = need!(Site::with("local")).rig("local_sensitive_file", props! {}).await;
    fs::write(files.site.path("key"), "open").unwrap();
    let result = files.invoke(props! {"filename": "key"}).await.unwrap();
    assert_eq!(at(&result, "content"), Value::from("open").secret());
    let result = files.invoke(props! {"filename": "?"}).await.unwrap();
    assert_eq!(at(&result, "content_md5"), Value::Unknown);
    fails_with(files.invoke(props! {"filename": "missing"}).await, "no such file");
    fails_with(files.invoke(props! {"file_name": "key"}).await, "Did you mean `filename`?");
}

#[tokio::test]
async fn a_previewed_update_is_unknown_only_where_the_provider_says_so() {
    let offsets = need!(Site::with("time")).rig("time_offset", props! {}).await;
    let inputs = |days| props! {"base_rfc3339": "2020-01-01T00:00:00Z", "offset_days": days};
    let offset = offsets.create(inputs(1)).await.unwrap();
    assert_eq!(offsets.preview(Some(&offset), inputs(1)).await.outputs, offset.outputs);
    let previewed = offsets.preview(Some(&offset), inputs(2)).await;
    assert_eq!(at(&previewed.outputs, "day"), 3.into());
    assert_eq!(offsets.update(&offset, inputs(2)).await.unwrap().outputs, previewed.outputs);
}
