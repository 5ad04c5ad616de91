//! An update leaves an ignored path as it is on the server, not as it was last recorded.

use resmon_integration_tests::need;
use resmon_sdk::{Options, Program, Stack, inputs, value};
use serde_json::json;

use crate::{kubernetes, postgresql};

#[tokio::test]
async fn a_role_keeps_memberships_that_were_granted_by_hand() {
    let (server, stack) = need!(postgresql::set_up("ignore-roles"));
    let program = |connection_limit: u32| {
        move |stack: &Stack| {
            let inputs = inputs! { name: "joiner", connection_limit };
            let ignoring = stack.with(Options::new().ignore_changes("roles"));
            ignoring.resource("postgresql_role", "role", inputs);
            Ok(())
        }
    };
    stack.up(program(1)).await.changed(["create role"]);
    for (limit, skip_refresh) in [(2, false), (3, true)] {
        server.query(&format!("create role club{limit} role joiner"));
        let stack = stack.with_options(|options| options.skip_refresh = skip_refresh);
        stack.up(program(limit)).await.changed(["update role"]);
        let found = server.query(&format!(
            "select rolconnlimit, pg_has_role(oid, 'club{limit}', 'member') from pg_roles where rolname = 'joiner'"
        ));
        assert_eq!(found, format!("{limit}|t"));
    }
}

fn deployment(image: &'static str) -> impl Program + Clone {
    move |stack: &Stack| {
        let pod = value!({
            metadata: [{ labels: { app: "scaled" } }],
            spec: [{ container: [{ name: "web", image }] }],
        });
        let inputs = inputs! {
            metadata: [{ name: "scaled" }],
            spec: [{ replicas: "1", selector: [{ match_labels: { app: "scaled" } }], template: [pod] }],
            wait_for_rollout: false,
        };
        let ignoring = stack.with(Options::new().ignore_changes("spec[0].replicas"));
        ignoring.resource("kubernetes_deployment_v1", "web", inputs);
        Ok(())
    }
}

#[tokio::test]
async fn a_deployment_keeps_the_replicas_that_it_was_scaled_to() {
    let (cluster, stack) = need!(kubernetes::set_up("ignore-replicas"));
    let path = "/apis/apps/v1/namespaces/default/deployments/scaled";
    stack.up(deployment("web:1")).await.changed(["create web"]);
    for (image, replicas, skip_refresh) in [("web:2", 4, false), ("web:3", 7, true)] {
        cluster.patch(path, &json!({"spec": {"replicas": replicas}}));
        let stack = stack.with_options(|options| options.skip_refresh = skip_refresh);
        stack.up(deployment(image)).await.changed(["update web"]);
        let spec = &cluster.get(path).unwrap()["spec"];
        assert_eq!(spec["template"]["spec"]["containers"][0]["image"], image);
        assert_eq!(spec["replicas"], replicas);
    }
}

#[tokio::test]
async fn a_new_port_keeps_its_field_under_an_ignored_wildcard() {
    let (cluster, stack) = need!(kubernetes::set_up("ignore-wildcard"));
    let service = |ports: &'static [(u16, &str)]| {
        move |stack: &Stack| {
            let port = |(port, target): &(u16, &str)| json!({"name": format!("p{port}"), "port": port, "target_port": target});
            let ports: serde_json::Value = ports.iter().map(port).collect();
            let inputs = inputs! { metadata: [{ name: "ports" }], spec: [{ port: ports }] };
            let ignoring = Options::new().ignore_changes("spec[0].port[*].target_port");
            stack.with(ignoring).resource("kubernetes_service_v1", "service", inputs);
            Ok(())
        }
    };
    stack.up(service(&[(80, "8080")])).await.changed(["create service"]);
    stack.up(service(&[(80, "9090"), (443, "8443")])).await.changed(["update service"]);
    let found = cluster.get("/api/v1/namespaces/default/services/ports").unwrap();
    assert_eq!([0, 1].map(|at| &found["spec"]["ports"][at]["targetPort"]), [8080, 8443]);
}
