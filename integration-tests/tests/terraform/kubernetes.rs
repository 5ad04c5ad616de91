//! A provider on protocol 6, against a real API server: identities, dynamic values and nested
//! attributes.

use resmon_integration_tests::{Kubernetes, Missing, need};
use resmon_model::{PropertyPath, Value};
use serde_json::{Value as Json, json};

use crate::props;
use crate::rig::{Rig, Site, at, fails_with, names};

pub async fn rig(kind: &str) -> Result<(Rig, &'static Kubernetes), Missing> {
    let cluster = Kubernetes::shared()?;
    let settings = props! {
        "host": cluster.url,
        "token": Kubernetes::TOKEN,
        "cluster_ca_certificate": cluster.authority(),
    };
    Ok((Site::with("kubernetes")?.rig(kind, settings).await, cluster))
}

fn config_map(cluster: &Kubernetes, name: &str) -> Option<Json> {
    cluster.get(&format!("/api/v1/namespaces/default/configmaps/{name}"))
}

#[tokio::test]
async fn an_identity_travels_with_its_object_and_finds_it_again() {
    let (maps, cluster) = need!(rig("kubernetes_config_map_v1").await);
    let inputs = |color| props! {"metadata": {"name": "paint"}, "data": {"color": color}};
    let map = maps.create(inputs("red")).await.unwrap();
    maps.assert_settled(&map).await;
    let map = maps.update(&map, inputs("blue")).await.unwrap();
    assert_eq!(config_map(cluster, "paint").unwrap()["data"]["color"], "blue");

    let generated = props! {"metadata": {"generate_name": "paint-"}};
    let generated = maps.create(generated).await.unwrap();
    let imported = maps.import(generated.id.as_ref().unwrap()).await.unwrap().unwrap();
    // Its state has both `name` and `generate_name`, which exclude each other.
    maps.check(imported.inputs.clone()).await.unwrap();
    maps.assert_settled(&imported).await;

    let identity =
        json!({"api_version": "v1", "kind": "ConfigMap", "namespace": "default", "name": "paint"});
    for id in ["default/paint", &identity.to_string()] {
        let imported = maps.import(id).await.unwrap().unwrap();
        assert_eq!(imported.id, map.id);
        maps.check(imported.inputs.clone()).await.unwrap();
        maps.assert_settled(&imported).await;
    }
    let found = maps.invoke(props! {"metadata": {"name": "paint"}}).await.unwrap();
    assert_eq!(at(&found, "data.color"), "blue".into());

    maps.delete(&map).await.unwrap();
    assert_eq!(config_map(cluster, "paint"), None);
}

#[tokio::test]
async fn a_previewed_object_says_which_links_would_replace_it() {
    let (maps, _) = need!(rig("kubernetes_config_map_v1").await);
    let inputs = |prefix, peer| {
        props! {"metadata": {"generate_name": prefix, "namespace": "?"}, "data": {"peer": peer}}
    };
    let previewed = maps.preview(None, inputs("a-", "none")).await;
    assert_eq!(previewed.id, None);

    let diff = maps.diff(&previewed, inputs("a-", "?")).await.unwrap();
    assert_eq!(names(&diff.replace), [""; 0]);
    assert!(names(&diff.changed).iter().all(|path| path.starts_with("data")), "{diff:?}");
    let diff = maps.diff(&previewed, inputs("?", "none")).await.unwrap();
    assert_eq!(names(&diff.replace), ["metadata.generate_name"]);

    let linked = maps.preview(Some(&previewed), inputs("a-", "b")).await;
    assert_eq!((&linked.id, at(&linked.outputs, "data.peer")), (&None, "b".into()));
    assert_eq!(at(&linked.outputs, "metadata[0].uid"), Value::Unknown);
}

#[tokio::test]
async fn block_counts_are_checked_once_they_are_known() {
    let (maps, _) = need!(rig("kubernetes_config_map_v1").await);
    fails_with(maps.check(props! {}).await, "`metadata` is required");
    fails_with(maps.check(props! {"metadata": [{}, {}]}).await, "takes at most 1");
    fails_with(maps.check(props! {"metadata": {"nmae": "a"}}).await, "`metadata.nmae`");
    maps.check(props! {"metadata": "?"}).await.unwrap();
    maps.preview(None, props! {"metadata": ["?"]}).await;
}

#[tokio::test]
async fn a_manifest_keeps_its_dynamic_types_between_calls() {
    let (manifests, cluster) = need!(rig("kubernetes_manifest").await);
    let inputs = |name, word| {
        props! {"manifest": {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name, "namespace": "default"},
            "data": {"word": {"$secret": word}, "plain": "text"},
        }}
    };
    manifests.preview(None, inputs("raw", "?")).await;
    let manifest = manifests.create(inputs("raw", "swordfish")).await.unwrap();
    assert!(manifest.id.is_some());
    assert_eq!(at(&manifest.outputs, "object.data.word"), Value::from("swordfish").secret());
    assert_eq!(at(&manifest.outputs, "object.data.plain"), "text".into());
    manifests.assert_settled(&manifest).await;

    let diff = manifests.diff(&manifest, inputs("other", "swordfish")).await.unwrap();
    assert_eq!(names(&diff.replace), ["manifest.metadata.name"]);
    let manifest = manifests.update(&manifest, inputs("raw", "marlin")).await.unwrap();
    assert_eq!(config_map(cluster, "raw").unwrap()["data"]["word"], "marlin");
    manifests.assert_settled(&manifest).await;

    manifests.delete(&manifest).await.unwrap();
    assert_eq!(config_map(cluster, "raw"), None);
}

#[tokio::test]
async fn any_part_of_a_manifest_may_be_unknown_in_a_preview() {
    let (manifests, _) = need!(rig("kubernetes_manifest").await);
    let known = props! {"manifest": {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "web", "namespace": "default", "labels": {"app": "web"}},
        "spec": {"ports": [{"port": 80}], "publishNotReadyAddresses": true},
    }};
    let service = manifests.create(known.clone()).await.unwrap();
    for path in [
        "manifest.metadata.labels.app",
        "manifest.spec.ports[0].port",
        "manifest.spec.publishNotReadyAddresses",
        "manifest.metadata.labels",
        "manifest.spec.ports[0]",
        "manifest.spec.ports",
        "manifest.spec",
    ] {
        let mut inputs = known.clone();
        assert!(path.parse::<PropertyPath>().unwrap().set(&mut inputs, Some(Value::Unknown)));
        let previewed = manifests.preview(None, inputs.clone()).await;
        assert_eq!(at(&previewed.outputs, "object.metadata.name"), "web".into());
        let diff = manifests.diff(&service, inputs).await.unwrap();
        assert_eq!((diff.differs, diff.replace), (Some(true), vec![]), "{path}");
    }
}

#[tokio::test]
async fn nested_attributes_are_created_and_updated() {
    let (policies, cluster) = need!(rig("kubernetes_validating_admission_policy_v1").await);
    let inputs = |limit: u32| {
        props! {
            "metadata": {"name": "few-replicas"},
            "spec": {
                "failure_policy": "Fail",
                "audit_annotations": [{"key": "seen", "value_expression": "'yes'"}],
                "match_constraints": {"resource_rules": [{
                    "api_groups": ["apps"],
                    "api_versions": ["v1"],
                    "operations": ["CREATE"],
                    "resources": ["deployments"],
                }]},
                "validations": [
                    {"expression": format!("object.spec.replicas <= {limit}"), "message": "No."},
                ],
            },
        }
    };
    let policy = policies.create(inputs(3)).await.unwrap();
    assert_eq!(policies.diff(&policy, inputs(3)).await.unwrap().differs, Some(false));
    let diff = policies.diff(&policy, inputs(5)).await.unwrap();
    assert_eq!(names(&diff.changed), ["spec.validations[0].expression"]);

    let policy = policies.update(&policy, inputs(5)).await.unwrap();
    let path = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/few-replicas";
    let expression = &cluster.get(path).unwrap()["spec"]["validations"][0]["expression"];
    assert_eq!(expression, "object.spec.replicas <= 5");
    policies.delete(&policy).await.unwrap();
    assert_eq!(cluster.get(path), None);
}

#[tokio::test]
async fn a_create_that_times_out_with_an_object_is_tainted() {
    let (mut jobs, cluster) = need!(rig("kubernetes_job_v1").await);
    // No pod can run here, so the job never completes.
    jobs.timeout = Some(std::time::Duration::from_secs(1));
    let pod = json!({"container": {"name": "main", "image": "none"}, "restart_policy": "Never"});
    let inputs = props! {
        "metadata": {"name": "endless"},
        "spec": {"template": {"metadata": {}, "spec": pod}},
    };
    let error = jobs.create(inputs).await.unwrap_err();
    let resmon_model::call::SideEffect::Tainted(made) = error.side_effect else {
        panic!("{error}")
    };
    assert!(cluster.get("/apis/batch/v1/namespaces/default/jobs/endless").is_some());
    assert_eq!(made.id.as_deref(), Some("default/endless"));
    assert_eq!(at(&made.outputs, "timeouts"), Value::Null);
}
