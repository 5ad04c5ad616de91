//! The listeners, and a daemon on TCP.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use resmon_integration_tests::{Daemon, Home, free_port};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{self, expression};
use resmon_sdk::{Endpoint, Stack, inputs};
use tonic::codegen::http::uri::PathAndQuery;
use tonic::{Code, Request};
use tonic_prost::ProstCodec;

use crate::support::*;

pub const TOKEN: &str = "a-token-for-this-test-alone";

pub fn on_tcp(home: &Home, scheme: &str, adjust: impl FnOnce(&mut Command)) -> Daemon {
    let listen = format!("127.0.0.1:{}", free_port());
    let mut endpoint = Endpoint::new(format!("{scheme}://{listen}"));
    endpoint.token = Some(TOKEN.into());
    endpoint.tls_ca = (scheme == "https").then(|| home.work().join("cert.pem"));
    let (token, key) =
        (home.write("token", format!("{TOKEN}\n")), home.write("key", "k".repeat(32)));
    Daemon::start_at(home, endpoint, |command| {
        command.args(["--listen", &listen, "--store", "state"]);
        adjust(command.arg("--token-file").arg(token).arg("--key-file").arg(key));
    })
}

/// Calls any method with an empty message.
pub async fn code_of(endpoint: &Endpoint, path: &'static str) -> Code {
    let mut client = tonic::client::Grpc::new(endpoint.connect().await.unwrap().channel());
    client.ready().await.unwrap();
    let path = PathAndQuery::from_static(path);
    let response = client.unary(Request::new(()), path, ProstCodec::<(), ()>::new()).await;
    response.map_or_else(|status| status.code(), |_| Code::Ok)
}

#[tokio::test]
async fn a_missing_or_wrong_token_is_refused_on_every_service_but_health() {
    let daemon = on_tcp(&Home::new(), "http", |_| {});
    let guarded = [
        "/resmon.v1.Monitor/Run",
        "/resmon.v1.Schemas/DescribeSchema",
        "/resmon.v1.Stacks/ListStacks",
        "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
    ];
    for token in [None, Some("wrong"), Some(&TOKEN[1..]), Some(TOKEN)] {
        let endpoint = Endpoint { token: token.map(Into::into), ..daemon.endpoint.clone() };
        assert_eq!(code_of(&endpoint, "/grpc.health.v1.Health/Check").await, Code::Ok);
        for path in guarded {
            let code = code_of(&endpoint, path).await;
            assert_ne!(code, Code::Unimplemented, "{path}");
            assert_eq!(code == Code::Unauthenticated, token != Some(TOKEN), "{path} {token:?}");
        }
    }
}

#[test]
fn a_daemon_that_would_be_unsafe_on_tcp_does_not_start() {
    let home = Home::new();
    let serve = |token: &str, arguments: &[&str]| {
        resmon_integration_tests::run(
            home.command().env("RESMON_TOKEN", token).arg("serve").args(arguments),
        )
    };
    serve("", &["--listen", "127.0.0.1:0"]).failed_with("needs a token");
    serve(TOKEN, &["--listen", "0.0.0.0:0"]).failed_with("needs TLS");
    serve(TOKEN, &["--listen", "127.0.0.1:0"]).failed_with("needs --store");
    serve(TOKEN, &["--listen", "127.0.0.1:0", "--store", "state"]).failed_with("--key-file");
    assert!(!home.path().exists());
}

#[test]
fn nor_does_one_with_the_images_variables_and_no_store() {
    let (home, dockerfile) = (Home::new(), include_str!("../../../Dockerfile"));
    let words = dockerfile.split_whitespace().filter(|word| word.starts_with("RESMON_"));
    let mut command = home.command();
    command.envs(words.filter_map(|word| word.split_once('='))).env("RESMON_HOME", home.path());
    command.env("RESMON_TOKEN", TOKEN).env("RESMON_PASSPHRASE", "a passphrase").arg("serve");
    resmon_integration_tests::run(&mut command).failed_with("needs --store");
}

#[tokio::test]
async fn over_tls_providers_get_the_daemons_environment_and_not_the_clients() {
    let home = Home::new();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    // As saved by an editor that adds a byte-order mark.
    home.write("cert.pem", format!("\u{feff}{}", identity.cert.pem()));
    home.write("key.pem", format!("\u{feff}{}", identity.signing_key.serialize_pem()));
    let daemon = on_tcp(&home, "https", |command| {
        command.args(["--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
        command
            .args(["--allow-provider", "resmon"])
            .env("WHOSE", "daemon")
            .env("RESMON_TOKEN", TOKEN);
    });
    let stack = daemon.stack("tls").with_variable("WHOSE", "client");
    let report = stack.up(|stack: &Stack| {
        let echo = stack.resource(COMMAND, "echo", inputs! { create: "echo $WHOSE$RESMON_TOKEN" });
        stack.export("said", echo.get("stdout"));
        Ok(())
    });
    assert_eq!(report.await.succeeded().output::<String>("said").trim(), "daemon");

    let unlisted = Kind::Register(registration("random_pet", "pet", "prefix", text("a")).into());
    run(&daemon, &stack, vec![unlisted]).await.unwrap().failed_with("--allow-provider tf-random");
    let entries = [
        ("4dabf18193072939515e22adb298388d".into(), text("c44067f5952c0a294b673a41bacd8c17")),
        ("path".into(), text("token")),
    ];
    let asset = expression(expression::Kind::Map(proto::ExpressionMap { entries: entries.into() }));
    run(&daemon, &stack, vec![value("asset", asset)]).await.unwrap().failed_with("names a file");
}

#[tokio::test]
async fn only_on_a_socket_is_the_store_named_and_also_where_the_first_release_looks() {
    let (local, remote) = (Daemon::start(), on_tcp(&Home::new(), "http", |_| {}));
    let folder = local.home.path().join("state").canonicalize().unwrap().display().to_string();
    for (daemon, expected) in [(local, folder), (remote, String::new())] {
        let mut stacks = daemon.endpoint.connect().await.unwrap().stacks();
        let store = stacks.get_store(proto::GetStoreRequest {}).await.unwrap().into_inner();
        assert_eq!(store.identity, expected);
        let runs = stacks.list_runs(proto::ListRunsRequest {}).await.unwrap();
        let header = runs.metadata().get_bin("resmon-store-bin").map(|it| it.to_bytes().unwrap());
        assert_eq!(header.unwrap_or_default(), expected);
    }
}

#[tokio::test]
async fn only_on_a_socket_do_project_plugins_count_and_also_as_the_first_release_sends_them() {
    let (local, remote) = (Daemon::start(), on_tcp(&Home::new(), "http", |_| {}));
    for (daemon, expected) in [(local, "own holds no executable"), (remote, "is not installed")] {
        let mut by_field = daemon.stack("field");
        let (name, path) = ("acme".into(), "own".into());
        by_field.open.plugins = vec![proto::ProjectPlugin { name, path, version: String::new() }];
        let json = r#"[{"name": "acme", "path": "own"}]"#;
        let by_variable = daemon.stack("variable").with_variable("RESMON_PULUMI_PLUGINS", json);
        for stack in [by_field, by_variable] {
            let thing =
                Kind::Register(registration("acme:index:Thing", "a", "b", text("c")).into());
            run(&daemon, &stack, vec![thing]).await.unwrap().failed_with(expected);
        }
    }
}

#[tokio::test]
async fn on_tcp_the_local_provider_is_off_by_default() {
    let daemon = on_tcp(&Home::new(), "http", |_| {});
    let touch = Kind::Register(registration(COMMAND, "touch", "create", text("touch ran")).into());
    run(&daemon, &daemon.stack("off"), vec![touch]).await.unwrap().failed_with("allow-list");
    assert!(!daemon.home.work().join("ran").exists());
}

#[tokio::test]
async fn a_run_shows_in_the_metrics_and_in_json_logs() {
    let metrics = format!("127.0.0.1:{}", free_port());
    let mut daemon = Daemon::start_in(&Home::new(), |command| {
        command.args(["--metrics-listen", &metrics, "--log-format", "json"]);
    });
    run(&daemon, &daemon.stack("seen"), vec![value("a", text("1"))]).await.unwrap().succeeded();

    let (mut scrape, mut page) = (TcpStream::connect(&metrics).unwrap(), String::new());
    scrape.write_all(b"GET /metrics HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n").unwrap();
    scrape.read_to_string(&mut page).unwrap();
    for line in [
        "resmon_active_runs 0",
        r#"resmon_runs_total{operation="up",outcome="succeeded"} 1"#,
        r#"resmon_provider_call_seconds_count{call="create",result="ok"} 1"#,
    ] {
        assert!(page.contains(line), "{page}");
    }
    let log = daemon.stop().succeeded().stderr;
    let lines: Vec<serde_json::Value> =
        log.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let ended = lines.iter().find(|line| line["message"] == "run ended").unwrap();
    assert_eq!(ended["span"]["stack"], "seen/dev");
}

#[test]
fn the_socket_is_its_owners_alone_and_replaces_only_a_dead_daemons() {
    let mut daemon = Daemon::start();
    let home = daemon.home.clone();
    let socket = home.path().join("resmon.sock");
    home.resmon(&["serve"]).failed_with("already listening");
    assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    daemon.kill();
    assert!(socket.exists());
    daemon.restart();

    let precious = home.write("notes", "keep me");
    home.resmon(&["serve", "--listen", "unix:notes"]).failed_with("not a socket");
    assert!(precious.is_file());
    home.resmon(&["serve", "--listen", &format!("unix:{}", "x".repeat(120))])
        .failed_with("at most");
}
