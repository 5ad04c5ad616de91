//! Faults and odd answers. Real plugins are tested in integration-tests.

use std::sync::Arc;

use resmon_model::call::{Obstacle, ReplaceOrder, SideEffect};
use resmon_model::{PropertyPath, Value};
use resmon_proto_pulumi::diff_response::DiffChanges;
use resmon_proto_pulumi::property_diff::Kind;
use resmon_provider::{Host, LogLevel};
use serde_json::json;
use tempfile::tempdir;
use tonic::{Code, Status};

use super::fake::{Fake, with_detail};
use super::*;
use crate::PulumiHost;
use crate::testing::{context, executable, properties, spec, urn};
use crate::wire::{self, ASSET, SIGNATURE};

const THING: &str = "acme:index:Thing::x";

fn create(inputs: Properties, preview: bool) -> Create {
    Create { urn: urn(THING), inputs, preview, timeout: None }
}

fn object(values: Properties) -> Arc<Object> {
    Arc::new(Object {
        id: Some("i".into()),
        inputs: values.clone(),
        outputs: values,
        private: vec![],
    })
}

fn compare(prior: Arc<Object>, inputs: Properties) -> Compare {
    Compare { urn: urn(THING), prior, inputs, ignore_changes: Vec::new() }
}

fn asset(path: &str) -> Properties {
    properties(json!({"code": {SIGNATURE: ASSET, "hash": "h", "path": path}}))
}

async fn refused(refusal: Status) -> ProviderError {
    let provider = Fake { refusal: Some(refusal), ..Fake::default() }.start().await;
    provider.create(create(Properties::new(), false)).await.unwrap_err()
}

#[tokio::test]
async fn a_plugin_that_cannot_preview_is_never_asked_to() {
    let (fake, inputs) = (Fake::default(), properties(json!({"size": 2})));
    let provider = fake.start().await;
    let created = provider.create(create(inputs.clone(), true)).await.unwrap();
    let update = Update {
        urn: urn(THING),
        prior: object(properties(json!({"size": 1, "url": "old"}))),
        inputs: inputs.clone(),
        ignore_changes: Vec::new(),
        preview: true,
        timeout: None,
    };
    for made in [created, provider.update(update).await.unwrap()] {
        assert_eq!((made.id, &made.outputs, made.partial), (None, &inputs, true));
    }
    assert_eq!(*fake.changes.lock().unwrap(), []);
}

#[tokio::test]
async fn secrets_go_bare_to_a_plugin_that_knows_none_and_come_back_marked() {
    let login =
        Properties::from([("key".into(), Value::from("k").secret()), ("user".into(), "u".into())]);
    let inputs = Properties::from([("login".into(), Value::Map(login))]);
    let fake = Fake { id: "i", ..Fake::default() };
    let made = fake.start().await.create(create(inputs.clone(), false)).await.unwrap();
    assert_eq!(made.outputs, inputs);
    let sent = wire::decode(fake.changes.lock().unwrap().first(), &Default::default()).unwrap();
    assert_eq!(sent, properties(json!({"login": {"key": "k", "user": "u"}})));
}

#[tokio::test]
async fn a_status_code_says_what_a_failed_change_left() {
    for (code, expected) in [
        (Code::Unknown, SideEffect::Nothing),
        (Code::AlreadyExists, SideEffect::by_status(Obstacle::NameTaken)),
        (Code::ResourceExhausted, SideEffect::by_status(Obstacle::CountFull)),
        (Code::Unavailable, SideEffect::InDoubt),
        (Code::DeadlineExceeded, SideEffect::InDoubt),
    ] {
        let error = refused(Status::new(code, "no")).await;
        assert_eq!(error.message, "no");
        assert_eq!(format!("{:?}", error.side_effect), format!("{expected:?}"));
    }
}

#[tokio::test]
async fn a_half_made_object_is_kept_even_if_it_is_large() {
    let outputs = properties(json!({"manifest": "x".repeat(40_000)}));
    let detail = rpc::ErrorResourceInitFailed {
        id: "i".into(),
        properties: Some(wire::encode(&outputs, Accepts::ALL)),
        reasons: vec!["it failed".into(), "no pod is ready".into()],
        inputs: None,
    };
    let error = refused(with_detail("ErrorResourceInitFailed", detail)).await;
    assert_eq!(error.message, "it failed\nno pod is ready");
    let SideEffect::Unfinished(made) = error.side_effect else { panic!("{:?}", error.side_effect) };
    assert_eq!((made.id.as_deref(), made.outputs), (Some("i"), outputs));
}

#[tokio::test]
async fn an_object_is_kept_even_if_its_outputs_are_unusable() {
    let outputs = Some(wire::encode(&[("url".into(), Value::Unknown)].into(), Accepts::ALL));
    let provider = Fake { id: "i", outputs, ..Fake::default() }.start().await;
    let error = provider.create(create(Properties::new(), false)).await.unwrap_err();
    assert!(error.message.contains("`url` is unknown"));
    assert!(matches!(error.side_effect, SideEffect::Unfinished(made) if made.id.is_some()));
}

#[tokio::test]
async fn a_create_without_an_id_is_in_doubt() {
    let provider = Fake::default().start().await;
    let error = provider.create(create(Properties::new(), false)).await.unwrap_err();
    assert!(error.message.contains("no id") && matches!(error.side_effect, SideEffect::InDoubt));
}

#[tokio::test]
async fn a_read_with_no_id_is_gone_and_one_not_implemented_is_unchanged() {
    let prior = object(asset("a.txt"));
    let read = async |reply: Option<&str>| {
        let read = reply.map(|id| rpc::ReadResponse { id: id.into(), ..Default::default() });
        let provider = Fake { read, ..Fake::default() }.start().await;
        provider.read(Read { urn: urn(THING), prior: prior.clone(), timeout: None }).await.unwrap()
    };
    assert_eq!(read(Some("")).await, None);
    assert_eq!(read(None).await.as_ref(), Some(&*prior));
    assert_eq!(read(Some("i")).await.as_ref(), Some(&*prior), "an asset keeps its path");
}

#[tokio::test]
async fn a_detailed_diff_refines_the_keys_even_of_an_object_with_no_id() {
    let change = |kind: Kind| rpc::PropertyDiff { kind: kind.into() };
    let diff = rpc::DiffResponse {
        changes: DiffChanges::DiffSome.into(),
        diffs: vec!["disk".into(), "tags".into()],
        replaces: vec!["disk".into(), "zone".into()],
        detailed_diff: [
            ("disk.kind".into(), change(Kind::UpdateReplace)),
            (r#"tags["a.b"]"#.into(), change(Kind::Add)),
        ]
        .into(),
        has_detailed_diff: true,
        delete_before_replace: true,
    };
    let provider = Fake { diff: Some(diff), ..Fake::default() }.start().await;
    let diff = provider.diff(compare(Arc::default(), Properties::new())).await.unwrap();
    let texts = |paths: &[PropertyPath]| paths.iter().map(ToString::to_string).collect::<Vec<_>>();
    assert_eq!(texts(&diff.changed), ["disk.kind", r#"tags["a.b"]"#, "zone"]);
    assert_eq!(texts(&diff.replace), ["disk.kind", "zone"]);
    assert_eq!((diff.differs, diff.order), (Some(true), ReplaceOrder::DeleteFirst));
}

#[tokio::test]
async fn with_no_opinion_the_engine_compares_but_a_moved_asset_is_no_change() {
    let provider = Fake::default().start().await;
    let differs = async |inputs| {
        provider.diff(compare(object(asset("a.txt")), inputs)).await.unwrap().differs
    };
    assert_eq!(differs(Properties::new()).await, None);
    assert_eq!(differs(asset("b.txt")).await, Some(false));
}

#[tokio::test]
async fn a_plugin_that_dies_in_a_change_leaves_it_in_doubt_and_is_quoted() {
    // The script is the process, and a relay to the fake is its connection. Both end together.
    let (root, target) = (tempdir().unwrap(), Fake::default().serve().await);
    let relay = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = relay.local_addr().unwrap().port();
    let script = "until [ -e die ]; do /bin/sleep 0.02; done; echo 'panic: oh' >&2; exit 2";
    executable(root.path(), format!("#!/bin/sh\necho {port}\necho hello\n{script}"));
    let (freeze, frozen) = tokio::sync::oneshot::channel::<()>();
    let signal = root.path().join("die");
    tokio::spawn(async move {
        let (mut ours, _) = relay.accept().await.unwrap();
        let mut theirs = tokio::net::TcpStream::connect(("127.0.0.1", target)).await.unwrap();
        tokio::select! {
            biased;
            _ = frozen => {}
            _ = tokio::io::copy_bidirectional(&mut ours, &mut theirs) => {}
        }
        let mut received = Vec::new();
        while !received.windows(THING.len()).any(|window| window == THING.as_bytes()) {
            tokio::io::AsyncReadExt::read_buf(&mut ours, &mut received).await.unwrap();
        }
        std::fs::write(signal, "").unwrap();
    });
    let (context, mut log) = context(root.path(), &[("PATH", root.path().to_str().unwrap())]);
    let provider =
        PulumiHost::new(&context.directory).start(&spec(json!({})), &context).await.unwrap();
    provider.configure(&Properties::new()).await.unwrap();
    assert!(!provider.reassign(&context), "a script is never kept warm");
    let line = log.recv().await.unwrap();
    assert_eq!((line.level, &*line.text), (LogLevel::Info, "hello"));

    drop(freeze);
    let error = provider.create(create(Properties::new(), false)).await.unwrap_err();
    assert!(matches!(error.side_effect, SideEffect::InDoubt));
    assert!(error.message.ends_with("exit status: 2. Its last output was:\npanic: oh"), "{error}");

    let never_sent = provider.create(create(Properties::new(), false)).await.unwrap_err();
    assert!(!provider.is_alive() && matches!(never_sent.side_effect, SideEffect::Nothing));
}

#[tokio::test]
async fn a_plugin_that_does_not_start_says_why() {
    for (script, complaint) in [
        ("echo 'no module named x' >&2; exit 1", "no module named x"),
        ("echo Welcome; /bin/sleep 60", "should be a port, but was \"Welcome\""),
    ] {
        let root = tempdir().unwrap();
        executable(root.path(), format!("#!/bin/sh\n{script}"));
        let (context, _) = context(root.path(), &[("PATH", root.path().to_str().unwrap())]);
        let error = PulumiHost::new(&context.directory)
            .start(&spec(json!({})), &context)
            .await
            .err()
            .unwrap();
        assert!(error.message.contains(complaint), "{error}");
    }
}
