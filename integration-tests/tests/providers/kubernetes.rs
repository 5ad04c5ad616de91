use resmon_integration_tests::{Daemon, Kubernetes, Missing, TestStack, need, provider};
use resmon_sdk::{Options, Output, Program, Resource, Stack, inputs};
use serde_json::Value;

use crate::{deleting_first, deleting_on_conflict};

const CONFIG_MAP: &str = "kubernetes_config_map_v1";

pub fn set_up(project: &str) -> Result<(&'static Kubernetes, TestStack), Missing> {
    provider("kubernetes")?;
    let cluster = Kubernetes::shared()?;
    Ok((cluster, cluster.configure(Daemon::shared().stack(project))))
}

pub fn config_map(stack: &Stack, logical_name: &str, name: &str, value: &str) -> Resource {
    stack.resource(CONFIG_MAP, logical_name, inputs! { metadata: [{ name }], data: { value } })
}

pub fn stored(cluster: &Kubernetes, name: &str) -> Option<Value> {
    cluster.get(&format!("/api/v1/namespaces/default/configmaps/{name}"))
}

fn settings(name: &'static str, value: &'static str) -> impl Program + Clone {
    move |stack: &Stack| {
        config_map(stack, "map", name, value);
        Ok(())
    }
}

#[tokio::test]
async fn a_config_map_goes_through_its_whole_life() {
    let (cluster, stack) = need!(set_up("kube-life"));
    stack.up(settings("life", "1")).await.changed(["create map"]);
    let first = stored(cluster, "life").unwrap();
    stack.assert_settled(settings("life", "1")).await;
    assert_eq!(stored(cluster, "life").unwrap(), first);

    stack.up(settings("life", "2")).await.changed(["update map"]);
    let updated = stored(cluster, "life").unwrap();
    assert_eq!([&first["data"]["value"], &updated["data"]["value"]], ["1", "2"]);
    assert_eq!(updated["metadata"]["uid"], first["metadata"]["uid"]);

    stack.up(settings("afterlife", "2")).await.changed(["delete_replaced map", "replace map"]);
    assert!(stored(cluster, "life").is_none() && stored(cluster, "afterlife").is_some());

    stack.destroy().await.changed(["delete map"]);
    assert_eq!(stored(cluster, "afterlife"), None);
}

#[tokio::test]
async fn objects_move_into_a_component_under_new_logical_names() {
    fn declare(stack: &Stack, [map, binding]: [&str; 2], user: &str) {
        config_map(stack, map, "moving", user);
        let inputs = inputs! {
            metadata: [{ name: "moving" }],
            role_ref: [{ api_group: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "view" }],
            subject: [{ api_group: "rbac.authorization.k8s.io", kind: "User", name: user }],
        };
        stack.resource("kubernetes_cluster_role_binding_v1", binding, inputs);
    }
    let flat = |stack: &Stack| {
        declare(stack, ["old-map", "old-binding"], "first");
        Ok(())
    };
    let grouped = |stack: &Stack| {
        stack.component("test:index:App", "app", |app| {
            declare(app, ["map", "binding"], "second");
            Ok(inputs! {})
        });
        Ok(())
    };
    let (cluster, stack) = need!(set_up("kube-move"));
    let users = || {
        let binding = cluster.get("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/moving");
        let map = stored(cluster, "moving").unwrap();
        [map["data"]["value"].clone(), binding.unwrap()["subjects"][0]["name"].clone()]
    };
    stack.up(flat).await.changed(["create old-map", "create old-binding"]);
    stack.up(grouped).await.failed_with("already exists");
    assert_eq!(users(), ["first", "first"]);

    let moved = deleting_first(&stack).up(grouped).await;
    moved.changed(["delete old-map", "delete old-binding", "create map", "create binding"]);
    assert_eq!(users(), ["second", "second"]);
    stack.assert_settled(grouped).await;
}

/// A namespace with room for one ConfigMap, and the one that takes it.
fn seat(holder: &'static str) -> impl Program + Clone {
    move |stack: &Stack| {
        let inputs = inputs! { metadata: [{ name: "one-seat" }] };
        let namespace = stack.resource("kubernetes_namespace_v1", "namespace", inputs).id();
        let inputs = inputs! {
            metadata: [{ name: "seats", namespace: &namespace }],
            spec: [{ hard: { "count/configmaps": "1" } }],
        };
        let quota = stack.resource("kubernetes_resource_quota_v1", "quota", inputs);
        let inputs = inputs! { metadata: [{ name: holder, namespace }] };
        stack.with(Options::new().depends_on(quota)).resource(CONFIG_MAP, holder, inputs);
        Ok(())
    }
}

#[tokio::test]
async fn one_object_is_swapped_for_another_under_a_full_quota() {
    let (cluster, stack) = need!(set_up("kube-quota"));
    let holders = || {
        let list = cluster.get("/api/v1/namespaces/one-seat/configmaps").unwrap();
        let items = list["items"].as_array().unwrap().iter();
        items.map(|item| item["metadata"]["name"].clone()).collect::<Vec<_>>()
    };
    stack.up(seat("a")).await.changed(["create namespace", "create quota", "create a"]);
    stack.up(seat("b")).await.failed_with("exceeded quota");
    assert_eq!(holders(), ["a"]);

    deleting_first(&stack).up(seat("b")).await.changed_in_order(["delete a", "create b"]);
    assert_eq!(holders(), ["b"]);
    deleting_on_conflict(&stack).up(seat("c")).await.changed_in_order(["delete b", "create c"]);
    assert_eq!(holders(), ["c"]);
}

#[tokio::test]
async fn a_component_is_swapped_for_one_resource_through_after_delete_of() {
    let parts = |stack: &Stack| {
        config_map(stack, "stale", "site-stale", "");
        stack.component("test:index:Site", "site", |site| {
            config_map(site, "main", "site", "parts");
            config_map(site, "extra", "site-extra", "parts");
            Ok(inputs! {})
        });
        Ok(())
    };
    let whole = |options: Options| {
        move |stack: &Stack| {
            config_map(&stack.with(options.clone()), "whole", "site", "whole");
            Ok(())
        }
    };
    let (cluster, stack) = need!(set_up("kube-swap"));
    stack.up(parts).await.changed(["create stale", "create main", "create extra"]);
    stack.up(whole(Options::new())).await.failed_with("already exists");
    assert_eq!(stored(cluster, "site").unwrap()["data"]["value"], "parts");

    let waiting = whole(Options::new().after_delete_of("test:index:Site::site"));
    let swapped = stack.up(waiting.clone()).await;
    swapped.changed(["delete main", "delete extra", "create whole", "delete stale"]);
    swapped.ordered("delete extra", "create whole").ordered("create whole", "delete stale");
    assert_eq!(stored(cluster, "site").unwrap()["data"]["value"], "whole");
    assert_eq!(stored(cluster, "site-extra"), None);
    stack.assert_settled(waiting).await;
}

/// Two ConfigMaps that the server names, each with the other's uid.
fn twins(link: fn(Output) -> Output, pong_prefix: &'static str) -> impl Program + Clone {
    move |stack: &Stack| {
        let uid = |name| stack.reference(CONFIG_MAP, name).get("metadata[0].uid");
        for (name, generate_name, peer) in
            [("ping", "ping-", link(uid("pong"))), ("pong", pong_prefix, uid("ping"))]
        {
            let inputs = inputs! { metadata: [{ generate_name }], data: { peer } };
            stack.export(name, stack.resource(CONFIG_MAP, name, inputs).get("metadata[0].name"));
        }
        Ok(())
    }
}

#[tokio::test]
async fn two_config_maps_hold_each_others_uid() {
    let (cluster, stack) = need!(set_up("kube-cycle"));
    let assert_linked = |report: &resmon_integration_tests::Report| {
        let names = ["ping", "pong"].map(|name| report.output::<String>(name));
        let [ping, pong] = names.each_ref().map(|name| stored(cluster, name).unwrap());
        assert_eq!(ping["data"]["peer"], pong["metadata"]["uid"]);
        assert_eq!(pong["data"]["peer"], ping["metadata"]["uid"]);
        names
    };
    let uncut = stack.up(twins(|uid| uid, "pong-")).await;
    assert_eq!(uncut.failed_with("cycle").changes(), [""; 0]);

    let program = |prefix| twins(|uid| uid.deferred("none"), prefix);
    let steps = ["create ping", "create pong", "link ping"];
    stack.preview(program("pong-")).await.changed_in_order(steps);
    let [_, first_pong] = assert_linked(stack.up(program("pong-")).await.changed_in_order(steps));
    stack.assert_settled(program("pong-")).await;

    let replaced = stack.up(program("peng-")).await;
    replaced.changed_in_order(["unlink ping", "delete_replaced pong", "replace pong", "link ping"]);
    let names = assert_linked(&replaced);
    assert_eq!(stored(cluster, &first_pong), None);

    stack.destroy().await.changed_in_order(["unlink ping", "delete pong", "delete ping"]);
    assert_eq!(names.map(|name| stored(cluster, &name)), [None, None]);
}

#[tokio::test]
async fn a_link_that_cannot_be_updated_in_place_is_refused_before_any_create() {
    let program = |stack: &Stack| {
        let uid = |name| stack.reference(CONFIG_MAP, name).get("metadata[0].uid");
        let data = inputs! { peer: uid("thawed").deferred("none") };
        let inputs = inputs! { metadata: [{ name: "frozen" }], immutable: true, data };
        stack.resource(CONFIG_MAP, "frozen", inputs);
        let inputs = inputs! { metadata: [{ name: "thawed" }], data: { peer: uid("frozen") } };
        stack.resource(CONFIG_MAP, "thawed", inputs);
        Ok(())
    };
    let (cluster, stack) = need!(set_up("kube-immutable"));
    stack.up(program).await.failed_with("would replace").failed_with("data");
    assert_eq!([stored(cluster, "frozen"), stored(cluster, "thawed")], [None, None]);
}
