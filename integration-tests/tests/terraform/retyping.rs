//! An alias that crosses types.

use resmon_integration_tests::need;
use resmon_model::{Object, Value};
use resmon_proto_terraform::MoveReply;
use serde_json::{Value as Json, json};

use crate::fake::{self, encoded, error};
use crate::rig::{Site, at, aws, fails_with};
use crate::{kubernetes, props};

#[tokio::test]
async fn a_type_with_the_same_attributes_takes_the_record_as_it_is() {
    let (old, cluster) = need!(kubernetes::rig("kubernetes_config_map").await);
    let inputs = |word| props! {"metadata": {"name": "heir"}, "data": {"word": {"$secret": word}}};
    let map = old.create(inputs("one")).await.unwrap();
    let new = old.of("kubernetes_config_map_v1");
    let moved = new.retype(old.urn.type_token(), &map).await.unwrap();
    assert_eq!((&moved.id, &moved.inputs, &moved.outputs), (&map.id, &map.inputs, &map.outputs));
    assert_eq!(new.diff(&moved, inputs("one")).await.unwrap().differs, Some(false));
    new.update(&moved, inputs("two")).await.unwrap();
    let found = cluster.get("/api/v1/namespaces/default/configmaps/heir").unwrap();
    assert_eq!(found["data"]["word"], "two");
}

#[tokio::test]
async fn aws_takes_a_second_name_for_a_type_and_refuses_a_type_that_it_cannot_move() {
    let old = need!(aws("aws_alb_target_group").await);
    let vpc = old.of("aws_vpc").create(props! {"cidr_block": "10.6.0.0/16"}).await.unwrap();
    let inputs = props! {"name": "pool", "port": 80, "protocol": "HTTP", "vpc_id": vpc.id};
    let (pool, new) = (old.create(inputs).await.unwrap(), old.of("aws_lb_target_group"));
    new.assert_settled(&new.retype(old.urn.type_token(), &pool).await.unwrap()).await;

    let group = old.of("aws_security_group").create(props! {"vpc_id": vpc.id}).await.unwrap();
    let rules = old.of("aws_security_group_rule");
    let inputs = props! {
        "security_group_id": group.id, "type": "ingress", "protocol": "tcp", "from_port": 1,
        "to_port": 1, "cidr_blocks": ["10.0.0.0/8"],
    };
    let rule = rules.create(inputs).await.unwrap();
    let new = old.of("aws_vpc_security_group_ingress_rule");
    let refusal = new.retype(rules.urn.type_token(), &rule).await;
    fails_with(refusal.clone(), "no place for `cidr_blocks`");
    fails_with(refusal, "tf-aws said: ");
}

#[tokio::test]
async fn a_record_that_does_not_fit_is_refused_with_the_way_out() {
    let pets = need!(Site::with("random")).rig("random_pet", props! {}).await;
    let pet = pets.create(props! {}).await.unwrap();
    let refusal = pets.of("random_uuid").retype(pets.urn.type_token(), &pet).await;
    for part in ["no place for `length`, `separator`", "`resmon state delete 'urn:", "import the"] {
        fails_with(refusal.clone(), part);
    }
    let object = |outputs| Object { id: Some("1".into()), outputs, ..Object::default() };
    let null = object(props! {"id": "1", "triggers": null});
    let refusal = pets.of("random_string").retype("tf-null:index:null_resource", &null).await;
    fails_with(refusal, "has no `length`");
    let refusal = pets.retype("shop:index:Pet", &object(props! {"length": "long"})).await;
    fails_with(refusal, "`length` must be a number");
}

#[tokio::test]
async fn a_pulumi_record_is_respelt() {
    let passwords = need!(Site::with("random")).rig("random_password", props! {}).await;
    let outputs = props! {
        "__meta": "{\"schema_version\":\"3\"}", "bcryptHash": {"$secret": "hash"}, "length": 9,
        "lower": true, "minLower": 0, "minNumeric": 0, "minSpecial": 0, "minUpper": 2,
        "number": true, "numeric": true, "result": "SWordfish", "special": true, "upper": true,
    };
    let inputs = props! {"__defaults": [], "length": 9, "minUpper": 2};
    let old = Object { id: Some("none".into()), inputs, outputs, private: Vec::new() };
    let new = passwords.retype("random:index/randomPassword:RandomPassword", &old).await.unwrap();
    assert_eq!(new.inputs, props! {"length": 9, "min_upper": 2});
    assert_eq!(at(&new.outputs, "result"), Value::from("SWordfish").secret());
    passwords.assert_settled(&new).await;
}

/// None of the real providers that the tests install can move any pair.
#[tokio::test]
async fn a_provider_that_can_move_a_record_is_left_to() {
    let (things, script) = fake::start().await;
    let old = Object {
        id: Some("7".into()),
        inputs: props! {"label": {"$secret": "swordfish"}},
        outputs: props! {"label": {"$secret": "swordfish"}, "width": 3},
        private: json!({"schema_version": 4, "private": "b2xk"}).to_string().into_bytes(),
    };
    let retype = async || things.retype("tf-older:index:older_thing", &old).await;
    fails_with(retype().await, "out of order");
    let refusal = MoveReply { diagnostics: error("too wide"), ..MoveReply::default() };
    script.lock().unwrap().moved = Some(refusal);
    fails_with(retype().await, "tf-fake said: too wide");

    let state = encoded(json!({"size": 3, "tags": ["swordfish"]}));
    script.lock().unwrap().moved =
        Some(MoveReply { state, private: b"new".into(), ..MoveReply::default() });
    let new = retype().await.unwrap();
    assert_eq!(new.id, old.id);
    assert_eq!(new.inputs, props! {"size": 3, "tags": [{"$secret": "swordfish"}]});
    assert_eq!(at(&new.outputs, "tags[0]"), Value::from("swordfish").secret());
    let notes: Json = serde_json::from_slice(&new.private).unwrap();
    assert_eq!((&notes["schema_version"], &notes["private"]), (&json!(0), &json!("bmV3")));

    let asked = script.lock().unwrap().moves.pop().unwrap();
    assert!(asked.source_provider_address.ends_with("/hashicorp/older"));
    assert_eq!((&*asked.source_type, &*asked.r#type), ("older_thing", "fake_thing"));
    assert_eq!((asked.source_schema_version, &*asked.source_private), (4, &b"old"[..]));
    assert_eq!(asked.source_state.unwrap().json, br#"{"label":"swordfish","width":3}"#);
}
