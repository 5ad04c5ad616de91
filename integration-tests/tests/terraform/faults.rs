//! What real providers cannot be made to do on demand.

use std::time::Duration;

use resmon_model::call::SideEffect;
use resmon_model::{Object, Value};
use resmon_proto_terraform::{ApplyReply, Encoded, Identity, ReadReply};
use serde_json::{Value as Json, json};

use crate::fake::{self, encoded, error, unpacked};
use crate::props;
use crate::rig::{at, fails_with, with_note};

fn applied(state: Json) -> ApplyReply {
    ApplyReply { state: encoded(state), ..ApplyReply::default() }
}

fn found(state: Json) -> Option<ReadReply> {
    Some(ReadReply { state: encoded(state), ..ReadReply::default() })
}

#[tokio::test]
async fn a_create_that_goes_wrong_never_loses_track_of_an_object() {
    let (things, script) = fake::start().await;
    let failed = |state| ApplyReply { diagnostics: error("no room"), ..applied(state) };
    // `{"size": unknown}`
    let msgpack = b"\x81\xa4size\xd4\0\0".into();
    let unfinished =
        ApplyReply { state: Some(Encoded { msgpack, json: vec![] }), ..Default::default() };
    for (reply, message, expected) in [
        (Some(failed(Json::Null)), "no room", "Nothing"),
        (Some(failed(json!({"size": 1}))), "no room", "Tainted"),
        (Some(applied(json!({"size": 2}))), "did not keep to its plan for `size`", "Tainted"),
        (Some(unfinished), "left outputs unknown", "Tainted"),
        (Some(applied(Json::Null)), "no object", "InDoubt"),
        (Some(applied(json!({"size": []}))), "bad value", "InDoubt"),
        (None, "out of order", "InDoubt"),
    ] {
        script.lock().unwrap().apply = reply;
        let error = things.create(props! {"size": 1}).await.unwrap_err();
        assert!(error.message.contains(message), "{error}");
        assert!(format!("{:?}", error.side_effect).starts_with(expected), "{error:?}");
        if let SideEffect::Tainted(made) = error.side_effect {
            assert!(made.id.is_some() && !Value::Map(made.outputs).has_unknown());
        }
    }
}

#[tokio::test]
async fn only_the_older_sdk_may_break_its_plan_or_swap_null_and_empty() {
    let (things, script) = fake::start().await;
    script.lock().unwrap().apply = Some(ApplyReply { legacy: true, ..applied(json!({"size": 0})) });
    let thing = things.create(props! {}).await.unwrap();

    // What counts is the SDK that the type is on now, whatever the record says.
    for (legacy, tags) in [(true, Value::Null), (false, Value::List(vec![]))] {
        let (things, script) = fake::start().await;
        let read = found(json!({"size": 0, "tags": []}));
        *script.lock().unwrap() = fake::Script { legacy, read, ..Default::default() };
        let read = things.read(&with_note(&thing, "legacy", !legacy)).await.unwrap().unwrap();
        assert_eq!(at(&read.outputs, "tags"), tags);
    }
}

#[tokio::test]
async fn a_state_is_sent_to_be_upgraded_only_if_it_is_not_of_the_present_schema() {
    let (things, script) = fake::start().await;
    script.lock().unwrap().apply = Some(applied(json!({"size": 1})));
    script.lock().unwrap().read = found(json!({"size": 1}));
    let thing = things.create(props! {"size": 1}).await.unwrap();
    things.assert_settled(&thing).await;
    assert_eq!(script.lock().unwrap().upgrades, 0);

    let with = |outputs| Object { outputs, ..thing.clone() };
    let others = [
        with_note(&thing, "schema_version", -1),
        with(props! {"size": 1, "tags": null}),
        with(props! {"size": 1, "tags": null, "timeouts": null, "color": "red"}),
        with(props! {"size": "1", "tags": null, "timeouts": null}),
    ];
    for (count, other) in others.iter().enumerate() {
        assert_eq!(things.read(other).await.unwrap().as_ref(), Some(&thing));
        assert_eq!(script.lock().unwrap().upgrades, count + 1);
    }
}

#[tokio::test]
async fn a_failed_update_that_cannot_be_read_back_is_in_doubt() {
    let (things, script) = fake::start().await;
    let thing = Object { id: Some("1".into()), outputs: props! {"size": 1}, ..Object::default() };
    let failure = ApplyReply { diagnostics: error("too big"), ..applied(json!({"size": 2})) };
    script.lock().unwrap().apply = Some(failure);
    let error = things.update(&thing, props! {"size": 2}).await.unwrap_err();
    assert!(matches!(error.side_effect, SideEffect::InDoubt) && error.message == "too big");
    assert_eq!(unpacked(&script.lock().unwrap().reads[0].state)["size"], 1.into());
}

#[tokio::test]
async fn a_delete_counts_only_if_the_object_is_gone() {
    let (things, script) = fake::start().await;
    let thing = Object { id: Some("1".into()), outputs: props! {"size": 1}, ..Object::default() };
    assert!(matches!(things.delete(&thing).await.unwrap_err().side_effect, SideEffect::InDoubt));
    script.lock().unwrap().apply = Some(applied(json!({"size": 1})));
    fails_with(things.delete(&thing).await, "kept the object");
    script.lock().unwrap().apply =
        Some(ApplyReply { diagnostics: error("busy"), ..applied(Json::Null) });
    fails_with(things.delete(&thing).await, "busy");
}

#[tokio::test]
async fn private_data_and_identity_are_handed_back_and_upgraded() {
    let (things, script) = fake::start().await;
    // `{"n": 7}`
    let identity =
        Some(Identity { value: Some(Encoded { msgpack: b"\x81\xa1n\x07".into(), json: vec![] }) });
    let private = b"\xff\0kept".to_vec();
    let reply =
        ApplyReply { private: private.clone(), identity: identity.clone(), ..applied(json!({})) };
    *script.lock().unwrap() =
        fake::Script { apply: Some(reply), read: found(json!({})), ..Default::default() };
    let thing = things.create(props! {}).await.unwrap();
    things.read(&thing).await.unwrap();
    things.read(&with_note(&thing, "identity_version", 1)).await.unwrap();
    fails_with(things.read(&with_note(&thing, "identity_version", 3)).await, "newer tf-fake");
    script.lock().unwrap().apply = Some(applied(Json::Null));
    things.delete(&thing).await.unwrap();

    let fake::Script { applies, reads, .. } = &*script.lock().unwrap();
    assert_eq!(applies[0].private, b"planned");
    assert_eq!((&reads[0].private, &reads[0].identity), (&private, &identity));
    assert_eq!((&applies[1].private, &applies[1].identity), (&private, &identity));
    let upgraded = encoded(json!({"from": 1, "old": {"n": 7}}));
    assert_eq!(reads[1].identity, Some(Identity { value: upgraded }));
}

#[tokio::test]
async fn timeouts_reach_the_provider_and_leave_no_trace() {
    const KEY: &str = "e2bfb730-ecaa-11e6-8f88-34363bc7c4c0";
    let (mut things, script) = fake::start().await;
    things.timeout = Some(Duration::from_secs(90));
    let thing = Object { id: Some("1".into()), outputs: props! {"size": 1}, ..Object::default() };
    let private = json!({KEY: {"delete": 1}}).to_string().into_bytes();
    let state = json!({"size": 2, "timeouts": {"update": "90000ms"}});
    script.lock().unwrap().apply = Some(ApplyReply { private, ..applied(state) });
    let thing = things.update(&thing, props! {"size": 2}).await.unwrap();
    assert_eq!(things.diff(&thing, props! {"size": 2}).await.unwrap().differs, Some(false));
    script.lock().unwrap().apply = Some(applied(Json::Null));
    things.delete(&thing).await.unwrap();

    let [update, delete] = &script.lock().unwrap().applies[..] else { panic!("not two applies") };
    assert_eq!(unpacked(&update.config)["timeouts"]["update"], "90000ms".into());
    assert_eq!(unpacked(&delete.prior)["timeouts"]["delete"], "90000ms".into());
    let private: Json = serde_json::from_slice(&delete.private).unwrap();
    assert_eq!(private[KEY]["delete"], 90_000_000_000u64);
}

#[tokio::test]
async fn an_object_whose_state_is_beyond_the_limits_is_kept_without_the_large_part() {
    let (things, script) = fake::start().await;
    // Three million nulls in a list, and one in a thousand lists.
    let many = [&b"\xdd"[..], &3_000_000u32.to_be_bytes(), &vec![0xc0; 3_000_000]].concat();
    let deep = [&[0x91; 1000][..], b"\xc0"].concat();
    for (tags, limit) in [(many, "--max-resource-bytes"), (deep, "--max-depth")] {
        let msgpack = [&b"\x82\xa4tags"[..], &tags, b"\xa4size\x01"].concat();
        let state = Some(Encoded { msgpack, json: vec![] });
        script.lock().unwrap().read =
            Some(ReadReply { state: state.clone(), ..Default::default() });
        script.lock().unwrap().apply = Some(ApplyReply { state, ..Default::default() });
        let error = things.create(props! {"size": 1}).await.unwrap_err();
        assert!(error.message.contains(limit), "{error}");
        let SideEffect::Unfinished(made) = error.side_effect else { panic!("{error:?}") };
        assert_eq!(at(&made.outputs, "size"), Value::from(1));

        let thing = Object { id: made.id, outputs: made.outputs, ..Object::default() };
        assert!(things.read(&thing).await.unwrap_err().message.contains(limit));
    }
}
