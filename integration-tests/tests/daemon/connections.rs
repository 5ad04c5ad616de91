//! Connections with no token, and the limit on open files.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;

use resmon_integration_tests::{Daemon, Home, PATIENCE, free_port, wait_until};
use resmon_sdk::Endpoint;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::sidecar::{code_of, on_tcp};
use crate::support::*;

fn open_files(daemon: &Daemon) -> usize {
    fs::read_dir(format!("/proc/{}/fd", daemon.service.id())).unwrap().count()
}

fn connect(address: &str, first_bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(address.rsplit('/').next().unwrap()).unwrap();
    stream.write_all(first_bytes).unwrap();
    stream
}

fn wait_for_close(mut stream: TcpStream) {
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    if let Err(error) = stream.read_to_end(&mut Vec::new()) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn connections_with_no_token_are_closed_and_cost_those_with_one_nothing() {
    let (home, metrics) = (Home::new(), format!("127.0.0.1:{}", free_port()));
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    home.write("cert.pem", identity.cert.pem());
    home.write("key.pem", identity.signing_key.serialize_pem());
    let daemon = on_tcp(&home, "https", |command| {
        command.args(["--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
        command.args(["--metrics-listen", &metrics, "--allow-provider", "resmon"]);
        with_ulimit(&home, "-n 256", command);
    });
    let (address, stack) = (&daemon.endpoint.address, daemon.stack("flooded"));
    let stall = Stall::new(&stack);
    let idle = stall.begin(&daemon, &stack).await;

    let half_a_handshake = [0x16, 3, 1, 2, 0, 1];
    let mut flood = Vec::new();
    for _ in 0..150 {
        flood.extend([connect(address, &[]), connect(address, &half_a_handshake)]);
        flood.push(connect(&metrics, b"GET /metrics HTTP/1.1\r\n"));
    }
    run(&daemon, &daemon.stack("newcomer"), vec![value("a", text("1"))]).await.unwrap().succeeded();
    assert!(open_files(&daemon) < 160);

    let stranger = Endpoint { token: Some("wrong".into()), ..daemon.endpoint.clone() };
    assert_eq!(code_of(&stranger, "/resmon.v1.Stacks/ListStacks").await, Code::Unauthenticated);
    let mut health = HealthClient::new(stranger.connect().await.unwrap().channel());
    let mut watch = health.watch(HealthCheckRequest::default()).await.unwrap().into_inner();
    let closed = async { while let Ok(Some(_)) = watch.message().await {} };
    resmon_integration_tests::patiently("the stranger to be turned out", closed).await;
    flood.into_iter().for_each(wait_for_close);

    // It has been silent for longer than any of those.
    stall.release();
    idle.finish().await.unwrap().changed(["create slow", "create next"]);
    assert!(daemon.service.stderr().contains("hard limit on open files is 256"));
}

#[tokio::test]
async fn a_daemon_with_no_file_left_to_accept_with_waits_and_goes_on() {
    let home = Home::new();
    let daemon = Daemon::start_in(&home, |command| with_ulimit(&home, "-n 64", command));
    let socket = home.path().join("resmon.sock");
    let crowd = Vec::from_iter((0..80).map(|_| UnixStream::connect(&socket).unwrap()));
    let complaints = || daemon.service.stderr().matches("cannot accept connections").count();
    wait_until("it runs out of files", || complaints() > 0);
    drop(crowd);
    wait_until("it has closed them", || open_files(&daemon) < 30);
    run(&daemon, &daemon.stack("after"), vec![value("a", text("1"))]).await.unwrap().succeeded();
}

#[tokio::test]
async fn a_hundred_commands_run_whatever_the_limit_on_open_files() {
    // Under a soft limit all are under way at once, and under a hard one they take turns.
    for (flags, together) in [("-S -n 256", 60), ("-n 256", 10)] {
        let home = Home::new();
        let daemon = Daemon::start_in(&home, |command| with_ulimit(&home, flags, command));
        let script = format!(
            "touch began.$$; until set -- began.*; [ $# -ge {together} ]; do sleep 0.2; done"
        );
        let command = |n| registration(COMMAND, &format!("c{n}"), "create", text(&script)).into();
        let program = (0..100).map(command).map(resmon_sdk::proto::client_message::Kind::Register);
        let report = run(&daemon, &daemon.stack("crowd"), program.collect()).await.unwrap();
        let warned = report.diagnostics.iter().any(|it| it.message.contains("open files"));
        assert_eq!((report.succeeded().changes().len(), warned), (100, flags == "-n 256"));
    }
}
