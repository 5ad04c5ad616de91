//! grpcurl, with no `.proto` file, is a whole client.

use std::path::Path;

use resmon_integration_tests::{Daemon, need, run, tool};
use serde_json::{Value, json};

fn call(grpcurl: &Path, daemon: &Daemon, method: &str, request: Value) -> Vec<Value> {
    let socket = format!("unix://{}", daemon.home.path().join("resmon.sock").display());
    let mut command = daemon.home.command_for(grpcurl);
    command.args(["-plaintext", "-d", &request.to_string(), &socket, method]);
    let output = run(&mut command).succeeded().stdout;
    serde_json::Deserializer::from_str(&output).into_iter().map(Result::unwrap).collect()
}

#[test]
fn grpcurl_runs_a_stack_and_manages_markers_that_survive_a_restart() {
    let grpcurl = need!(tool("grpcurl"));
    let mut daemon = Daemon::start();
    let stack = json!({"project": "curl"});
    let up = |daemon: &Daemon| {
        let file = |name: &str| {
            let inputs =
                json!({"path": {"string_value": name}, "content": {"string_value": "hello"}});
            json!({"register": {"type": "resmon:local:File", "name": name, "inputs": inputs}})
        };
        let messages =
            json!([{"open": {"stack": stack}}, file("a"), file("b"), {"end": {"succeeded": true}}]);
        let responses =
            call(&grpcurl, daemon, "resmon.v1.Monitor/Run", json!({"messages": messages}));
        let last = responses.last().unwrap()["messages"].as_array().unwrap().last().unwrap();
        assert_eq!(last["event"]["summary"]["outcome"], "OUTCOME_SUCCEEDED", "{responses:?}");
        last["event"]["summary"]["counts"].clone()
    };
    let stacks = |daemon: &Daemon, method: &str, request| {
        call(&grpcurl, daemon, &format!("resmon.v1.Stacks/{method}"), request).remove(0)
    };

    assert_eq!(up(&daemon), json!({"create": "2"}));
    assert_eq!(std::fs::read_to_string(daemon.home.work().join("a")).unwrap(), "hello");
    for name in ["a", "b"] {
        stacks(&daemon, "PendDelete", json!({"stack": stack, "resource": name}));
    }
    stacks(&daemon, "Unpend", json!({"stack": stack, "resource": "b"}));
    daemon.restart();
    let pending = stacks(&daemon, "ListPending", json!({"stack": stack}));
    let [marker] = &pending["entries"].as_array().unwrap()[..] else { panic!("{pending}") };
    assert_eq!(marker["urn"], "urn:pulumi:dev::curl::resmon:local:File::a");
    assert_eq!(marker["reason"], "PENDING_REASON_MARKED");

    assert_eq!(up(&daemon)["same"], "1");
    assert_eq!(stacks(&daemon, "ListPending", json!({"stack": stack})), json!({}));
    let health = call(&grpcurl, &daemon, "grpc.health.v1.Health/Check", json!({}));
    assert_eq!(health, [json!({"status": "SERVING"})]);
}
