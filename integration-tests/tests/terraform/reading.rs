//! Reading an object that nobody has touched finds nothing, and plans nothing.

use resmon_integration_tests::need;
use resmon_model::{Object, Properties, Value};
use serde_json::json;

use crate::rig::{Rig, Site, at, aws, with_note};
use crate::{kubernetes, postgresql, props};

async fn settled(rig: &Rig, kind: &str, inputs: Properties) -> Object {
    println!("{kind}");
    let object = rig.of(kind).create(inputs).await.unwrap();
    rig.of(kind).assert_settled(&object).await;
    object
}

/// For an object that something else has changed, or whose provider learns more by a read.
async fn plans_nothing(rig: &Rig, kind: &str, object: &Object) {
    println!("{kind}");
    let read = rig.of(kind).read(object).await.unwrap().unwrap();
    rig.of(kind).assert_settled(&read).await;
}

#[tokio::test]
async fn objects_that_need_no_server() {
    for (kind, inputs) in [
        ("random_password", json!({"length": 9, "keepers": {}})),
        ("random_shuffle", json!({"input": ["a", {"$secret": "swordfish"}]})),
        ("random_id", json!({"byte_length": 4, "prefix": ""})),
        ("time_rotating", json!({"rotation_days": 1})),
        ("time_static", json!({})),
        ("time_sleep", json!({"create_duration": "1ms", "triggers": {}})),
        ("tls_private_key", json!({"algorithm": "ED25519"})),
        ("local_sensitive_file", json!({"filename": "key", "content": "swordfish"})),
        ("null_resource", json!({"triggers": {"a": ""}})),
    ] {
        let rig = need!(Site::with(kind.split('_').next().unwrap())).rig(kind, props! {}).await;
        settled(&rig, kind, crate::rig::properties(inputs)).await;
    }
}

#[tokio::test]
async fn a_read_marks_what_the_schema_calls_sensitive() {
    let files = need!(Site::with("local")).rig("local_sensitive_file", props! {}).await;
    let file = files.create(props! {"filename": "key", "content": "swordfish"}).await.unwrap();
    let bare =
        |all: &Properties| all.iter().map(|(k, v)| (k.clone(), v.without_secrets())).collect();
    let unmarked =
        Object { inputs: bare(&file.inputs), outputs: bare(&file.outputs), ..file.clone() };
    let read = files.read(&unmarked).await.unwrap().unwrap();
    assert_eq!(at(&read.inputs, "content"), Value::from("swordfish").secret());
    assert_eq!(read, file);
}

#[tokio::test]
async fn objects_in_postgresql() {
    let (rig, _) = need!(postgresql::roles().await);
    let inputs = props! {"name": "reader", "password": "swordfish", "search_path": []};
    let role = settled(&rig, "postgresql_role", inputs).await;
    settled(&rig, "postgresql_database", props! {"name": "library"}).await;
    settled(&rig, "postgresql_schema", props! {"name": "shelf", "database": "library"}).await;
    let grant = props! {
        "database": "library", "schema": "shelf", "role": "reader", "object_type": "schema",
        "privileges": ["USAGE", "CREATE"],
    };
    settled(&rig, "postgresql_grant", grant).await;

    // The record of an import does not say which SDK its type is on, and this process has not planned.
    let (fresh, _) = need!(postgresql::roles().await);
    assert_eq!(at(&role.outputs, "roles"), Value::Null);
    assert_eq!(
        fresh.read(&with_note(&role, "legacy", false)).await.unwrap().unwrap().outputs,
        role.outputs
    );
}

#[tokio::test]
async fn objects_in_kubernetes() {
    let (rig, _) = need!(kubernetes::rig("kubernetes_secret_v1").await);
    let metadata = json!({"name": "untouched", "labels": {}});
    settled(&rig, "kubernetes_secret_v1", props! {"metadata": metadata, "data": {"a": "b"}}).await;
    let rule =
        json!({"api_groups": [""], "resources": ["pods", "nodes"], "verbs": ["list", "get"]});
    settled(&rig, "kubernetes_role_v1", props! {"metadata": metadata, "rule": rule}).await;
    let spec = json!({"port": {"port": 80}});
    settled(&rig, "kubernetes_service_v1", props! {"metadata": metadata, "spec": spec}).await;
    let labels = json!({"app": "web"});
    let pod = json!({"container": {"name": "main", "image": "none", "env": {"name": "A"}}});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"selector": {"match_labels": labels}, "template": template});
    let inputs = props! {"metadata": metadata, "spec": spec, "wait_for_rollout": false};
    settled(&rig, "kubernetes_deployment_v1", inputs).await;
}

#[tokio::test]
async fn objects_in_aws_and_what_their_siblings_do_to_them() {
    let rig = need!(aws("aws_vpc").await);
    let vpc = settled(&rig, "aws_vpc", props! {"cidr_block": "10.7.0.0/16", "tags": {}}).await;
    settled(&rig, "aws_subnet", props! {"vpc_id": vpc.id, "cidr_block": "10.7.1.0/24"}).await;
    settled(&rig, "aws_route_table", props! {"vpc_id": vpc.id}).await;
    settled(&rig, "aws_sns_topic", props! {"name": "news", "tags": {"a": "1"}}).await;
    settled(&rig, "aws_ssm_parameter", props! {"name": "p", "type": "String", "value": "x"}).await;
    let table = props! {
        "name": "orders", "hash_key": "id", "billing_mode": "PAY_PER_REQUEST",
        "attribute": {"name": "id", "type": "S"},
    };
    settled(&rig, "aws_dynamodb_table", table).await;

    let group = settled(&rig, "aws_security_group", props! {"vpc_id": vpc.id}).await;
    let rule = props! {
        "security_group_id": group.id, "ip_protocol": "tcp", "from_port": 1, "to_port": 1,
        "cidr_ipv4": "10.0.0.0/8",
    };
    settled(&rig, "aws_vpc_security_group_ingress_rule", rule).await;
    plans_nothing(&rig, "aws_security_group", &group).await;

    let policy = |statement| json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    let principal = json!({"Service": "ec2.amazonaws.com"});
    let trust =
        policy(json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": principal}));
    let role = settled(&rig, "aws_iam_role", props! {"assume_role_policy": trust}).await;
    let allowed = policy(json!({"Effect": "Allow", "Action": "s3:*", "Resource": "*"}));
    settled(&rig, "aws_iam_role_policy", props! {"role": role.id, "policy": allowed}).await;
    plans_nothing(&rig, "aws_iam_role", &role).await;

    let bucket = settled(&rig, "aws_s3_bucket", props! {"bucket": "untouched"}).await;
    let imported = rig.of("aws_s3_bucket").import("untouched").await.unwrap().unwrap();
    rig.of("aws_s3_bucket").assert_settled(&imported).await;
    let tags = props! {"resource_id": vpc.id, "key": "a", "value": ""};
    settled(&rig, "aws_ec2_tag", tags).await;
    let cors = json!({"allowed_methods": ["GET"], "allowed_origins": ["*"]});
    let cors = props! {"bucket": "untouched", "cors_rule": cors};
    let cors = rig.of("aws_s3_bucket_cors_configuration").create(cors).await.unwrap();
    plans_nothing(&rig, "aws_s3_bucket_cors_configuration", &cors).await;
    plans_nothing(&rig, "aws_s3_bucket", &bucket).await;

    // As if an older provider had written it, before the attribute was added.
    let mut older = vpc.clone();
    older.outputs.remove("ipv6_association_id");
    let read = rig.read(&older).await.unwrap().unwrap();
    assert_eq!(at(&read.outputs, "ipv6_association_id"), "".into());
}
