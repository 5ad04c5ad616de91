//! Ignored paths keep what the object has now.

use resmon_integration_tests::need;
use resmon_model::{Object, Properties, Value};
use serde_json::json;

use crate::rig::{Rig, Site, at, aws, names};
use crate::{kubernetes, postgresql, props};

fn ignoring(rig: &Rig, paths: &[&str]) -> Rig {
    Rig { ignored: paths.iter().map(|path| path.parse().unwrap()).collect(), ..rig.clone() }
}

async fn changed(rig: &Rig, object: &Object, inputs: Properties) -> Vec<String> {
    let diff = rig.diff(object, inputs).await.unwrap();
    assert_eq!(diff.differs, Some(!diff.changed.is_empty()), "{diff:?}");
    names(&diff.changed)
}

#[tokio::test]
async fn an_ignored_attribute_that_is_left_out_does_not_go_back_to_its_default() {
    let strings = need!(Site::with("random")).rig("random_string", props! {}).await;
    let string = strings.create(props! {"length": 8, "upper": false}).await.unwrap();
    assert_eq!(changed(&strings, &string, props! {"length": 8}).await, ["upper"]);
    for paths in [["upper"], ["*"]] {
        let strings = ignoring(&strings, &paths);
        assert_eq!(changed(&strings, &string, props! {"length": 8}).await, [""; 0]);
    }
}

#[tokio::test]
async fn an_ignored_key_that_would_be_a_maps_first_is_no_change() {
    let nulls = need!(Site::with("null")).rig("null_resource", props! {}).await;
    let nulls = ignoring(&nulls, &["triggers.a"]);
    let null = nulls.create(props! {}).await.unwrap();
    assert_eq!(changed(&nulls, &null, props! {"triggers": {"a": "1"}}).await, [""; 0]);
}

#[tokio::test]
async fn an_update_keeps_an_ignored_set_and_an_ignored_secret() {
    let (roles, server) = need!(postgresql::roles().await);
    let roles = ignoring(&roles, &["roles", "password"]);
    let role = roles.create(props! {"name": "joiner", "password": "swordfish"}).await.unwrap();
    server.query("create role club; grant club to joiner");
    let role = roles.read(&role).await.unwrap().unwrap();

    let inputs = props! {"name": "joiner", "connection_limit": 2};
    assert_eq!(changed(&roles, &role, inputs.clone()).await, ["connection_limit"]);
    let role = roles.update(&role, inputs).await.unwrap();
    assert_eq!(server.query("select pg_has_role('joiner', 'club', 'member')"), "t");
    assert_eq!(at(&role.outputs, "password"), Value::from("swordfish").secret());
}

#[tokio::test]
async fn a_new_list_item_is_as_the_program_wrote_it() {
    let (services, cluster) = need!(kubernetes::rig("kubernetes_service_v1").await);
    let services = ignoring(&services, &["spec.port[*].target_port"]);
    let port =
        |port, target| json!({"name": format!("p{port}"), "port": port, "target_port": target});
    let inputs = |ports| props! {"metadata": {"name": "doors"}, "spec": {"port": ports}};
    let targets = || {
        let service = cluster.get("/api/v1/namespaces/default/services/doors").unwrap();
        let ports = service["spec"]["ports"].as_array().unwrap();
        ports.iter().map(|port| port["targetPort"].as_i64().unwrap()).collect::<Vec<_>>()
    };
    let service = services.create(inputs(vec![port(1, 11)])).await.unwrap();
    let service = services.update(&service, inputs(vec![port(1, 99), port(2, 22)])).await.unwrap();
    assert_eq!(targets(), [11, 22]);
    services.update(&service, inputs(vec![port(1, 99)])).await.unwrap();
    assert_eq!(targets(), [11]);
}

#[tokio::test]
async fn a_path_reaches_into_a_manifest() {
    let (manifests, cluster) = need!(kubernetes::rig("kubernetes_manifest").await);
    let manifests = ignoring(&manifests, &["manifest.data.kept", "manifest.data.absent"]);
    let inputs = |data| {
        let metadata = json!({"name": "partly", "namespace": "default"});
        props! {"manifest": {
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data,
        }}
    };
    let first = json!({"kept": {"$secret": "swordfish"}, "other": "1"});
    let manifest = manifests.create(inputs(first)).await.unwrap();
    let same = inputs(json!({"kept": "marlin", "absent": "x", "other": "1"}));
    assert_eq!(changed(&manifests, &manifest, same).await, [""; 0]);

    let manifest = manifests.update(&manifest, inputs(json!({"other": "2"}))).await.unwrap();
    let found = cluster.get("/api/v1/namespaces/default/configmaps/partly").unwrap();
    assert_eq!(found["data"], json!({"kept": "swordfish", "other": "2"}));
    assert_eq!(at(&manifest.outputs, "object.data.kept"), Value::from("swordfish").secret());
}

#[tokio::test]
async fn hashes_and_set_elements_of_the_older_sdk_are_kept() {
    let launches = need!(aws("aws_launch_configuration").await);
    let inputs = |script, size| {
        props! {"name": "hashed", "image_id": "ami-12c6146b", "instance_type": size, "user_data": script}
    };
    let launch = launches.create(inputs("echo one", "t2.micro")).await.unwrap();
    assert_ne!(at(&launch.outputs, "user_data"), "echo one".into());
    for paths in [["user_data"], ["*"]] {
        let launches = ignoring(&launches, &paths);
        assert_eq!(changed(&launches, &launch, inputs("echo two", "t2.micro")).await, [""; 0]);
        let updated = launches.update(&launch, inputs("echo two", "t2.micro")).await.unwrap();
        assert_eq!(updated.outputs, launch.outputs);
    }
    let launches = ignoring(&launches, &["user_data"]);
    let diff = launches.diff(&launch, inputs("echo two", "t2.small")).await.unwrap();
    assert_eq!(names(&diff.replace), ["instance_type"]);

    let groups = ignoring(&launches.of("aws_security_group"), &["ingress[*].cidr_blocks"]);
    let rule = |port, source| json!({"protocol": "tcp", "from_port": port, "to_port": port, "cidr_blocks": [source]});
    let inputs = |rules| props! {"name": "wall", "ingress": rules};
    let group = groups.create(inputs(vec![rule(22, "10.1.0.0/16")])).await.unwrap();
    assert_eq!(changed(&groups, &group, inputs(vec![rule(22, "10.9.0.0/16")])).await, [""; 0]);
    let more = inputs(vec![rule(443, "10.2.0.0/16"), rule(22, "10.9.0.0/16")]);
    let group = groups.update(&group, more).await.unwrap();
    let read = groups.read(&group).await.unwrap().unwrap();
    let Value::List(rules) = at(&read.outputs, "ingress") else { panic!("no rules") };
    assert_eq!(rules.len(), 2);
    for index in 0..2 {
        let part = |name| at(&read.outputs, &format!("ingress[{index}].{name}"));
        let source = if part("to_port") == 22.into() { "10.1.0.0/16" } else { "10.2.0.0/16" };
        assert_eq!(part("cidr_blocks[0]"), source.into());
    }
}
