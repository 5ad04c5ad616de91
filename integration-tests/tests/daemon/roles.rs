//! `--access`: every call with every role, and the file as it changes.

use std::collections::BTreeSet;
use std::process::Command;

use prost::Message;
use resmon_integration_tests::{Daemon, Home, RawRun, TestStack};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::{self, Mode, Open, edit_state_request as edit, open::Operation};
use resmon_sdk::{Connection, Endpoint};
use tonic::codegen::http::uri::PathAndQuery;
use tonic::{Code, Request};
use tonic_prost::ProstCodec;

use crate::sidecar::on_tcp;
use crate::support::*;

/// From the lowest. Each is a caller's name, its token, and its role on `shop/*`.
const ROLES: [&str; 4] = ["read", "plan", "deploy", "admin"];

pub fn digest(token: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, token.as_bytes());
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `rest` follows the four roles and `stranger`, who is an admin of another project.
pub fn access_file(rest: &str) -> String {
    let caller = |name: &str, role: &str, stacks: &str| {
        format!("  {name}: {{token_sha256: '{}', {role}: '{stacks}'}}\n", digest(name))
    };
    let callers = ROLES.map(|role| caller(role, role, "shop/*")).concat();
    format!("callers:\n{callers}{}{rest}", caller("stranger", "admin", "other/*"))
}

pub fn with_access(file: &str, adjust: impl FnOnce(&mut Command)) -> Daemon {
    let home = Home::new();
    let file = home.write("access.yaml", file);
    on_tcp(&home, "http", |command| adjust(command.arg("--access").arg(file)))
}

pub async fn connect(daemon: &Daemon, token: &str) -> Connection {
    Endpoint { token: Some(token.into()), ..daemon.endpoint.clone() }.connect().await.unwrap()
}

pub async fn run_as(
    daemon: &Daemon,
    token: &str,
    open: Open,
    program: Vec<Kind>,
) -> Result<resmon_integration_tests::Report, tonic::Status> {
    let run = RawRun::open(&connect(daemon, token).await, open).await?;
    run.send(program);
    run.end();
    run.finish().await
}

/// Any message, as its bytes.
#[derive(Clone, Debug, Default)]
struct Encoded(Vec<u8>);

impl Message for Encoded {
    fn encode_raw(&self, buffer: &mut impl prost::bytes::BufMut) {
        buffer.put_slice(&self.0);
    }

    fn merge_field(
        &mut self,
        tag: u32,
        kind: prost::encoding::WireType,
        buffer: &mut impl prost::bytes::Buf,
        context: prost::encoding::DecodeContext,
    ) -> Result<(), prost::DecodeError> {
        match kind {
            prost::encoding::WireType::LengthDelimited => {
                let mut field = Vec::new();
                prost::encoding::bytes::merge(kind, &mut field, buffer, context)?;
                self.0.extend(field);
                Ok(())
            }
            _ => prost::encoding::skip_field(kind, tag, buffer, context),
        }
    }

    fn encoded_len(&self) -> usize {
        self.0.len()
    }

    fn clear(&mut self) {
        self.0.clear();
    }
}

pub struct Call {
    method: String,
    /// The lowest role that may make it. `None` if it names no stack, and any caller may.
    role: Option<&'static str>,
    request: Vec<u8>,
}

impl Call {
    /// How it ends, and all the text in its answers.
    pub async fn make(&self, connection: &Connection) -> (Code, String) {
        let mut client = tonic::client::Grpc::new(connection.channel());
        client.ready().await.unwrap();
        let (path, mut text) = (PathAndQuery::try_from(&self.method).unwrap(), String::new());
        let request = Request::new(Encoded(self.request.clone()));
        let read = async {
            let answers =
                client.server_streaming(request, path, ProstCodec::<Encoded, Encoded>::new());
            let mut answers = answers.await?.into_inner();
            while let Some(answer) = answers.message().await? {
                text += &String::from_utf8_lossy(&answer.0);
            }
            Ok(())
        };
        let ending: Result<(), tonic::Status> = read.await;
        ending.map_or_else(
            |it| (it.code(), text.clone() + it.message()),
            |()| (Code::Ok, text.clone()),
        )
    }
}

/// Every call of the protocol, and each way of making it that needs another role.
pub fn calls(stack: &TestStack) -> Vec<Call> {
    use proto::*;
    let mut all = Vec::new();
    macro_rules! call {
        ($role:expr, $method:literal, $request:ident { $($field:ident: $value:expr),* }) => {{
            #[allow(clippy::needless_update)]
            let request = $request { $($field: $value,)* ..Default::default() }.encode_to_vec();
            all.push(Call { method: format!("/resmon.v1.{}", $method), role: $role, request });
        }};
    }
    let [read, plan, deploy, admin] = ROLES.map(Some);
    let (it, other) =
        (|| stack.name(), || Some(StackName { project: "shop".into(), stack: "spare".into() }));
    call!(None, "Schemas/DescribeSchema", DescribeSchemaRequest {});
    call!(None, "Schemas/GenerateClasses", GenerateClassesRequest {});
    call!(None, "Schemas/GetSchemas", GetSchemasRequest {});
    call!(None, "Stacks/GetStore", GetStoreRequest {});
    call!(None, "Stacks/ListStacks", ListStacksRequest {});
    call!(None, "Stacks/ListRuns", ListRunsRequest {});
    call!(None, "Stacks/ListDrift", ListDriftRequest {});
    call!(read, "Stacks/GetOutputs", GetOutputsRequest { stack: it() });
    call!(read, "Stacks/ListEntries", ListEntriesRequest { stack: it(), with_values: true });
    call!(read, "Stacks/CheckStack", CheckStackRequest { stack: it() });
    call!(read, "Stacks/ListPending", ListPendingRequest { stack: it() });
    call!(read, "Stacks/ListHistory", ListHistoryRequest { stack: it() });
    call!(read, "Stacks/Watch", WatchRequest { stack: it() });
    call!(deploy, "Stacks/GetOutputs", GetOutputsRequest { stack: it(), show_secrets: true });
    call!(deploy, "Stacks/ListEntries", ListEntriesRequest { stack: it(), show_secrets: true });
    call!(deploy, "Stacks/ExportStack", ExportStackRequest { stack: it() });
    call!(deploy, "Stacks/GetConfigKey", GetConfigKeyRequest { stack: it() });
    call!(deploy, "Stacks/CreateStack", CreateStackRequest { stack: it() });
    call!(deploy, "Stacks/SetTag", SetTagRequest { stack: it(), name: "team".into() });
    call!(deploy, "Stacks/Cancel", CancelRequest { stack: it() });
    call!(deploy, "Stacks/PendDelete", PendDeleteRequest { stack: it(), resource: "a".into() });
    call!(deploy, "Stacks/Unpend", UnpendRequest { stack: it(), resource: "a".into() });
    for (role, edit) in [
        (deploy, edit::Edit::Taint(Default::default())),
        (deploy, edit::Edit::Protect(Default::default())),
        (admin, edit::Edit::Unprotect(Default::default())),
        (admin, edit::Edit::Forget(Default::default())),
        (admin, edit::Edit::Rename(Default::default())),
    ] {
        call!(
            role,
            "Stacks/EditState",
            EditStateRequest { stack: it(), resource: "a".into(), edit: Some(edit) }
        );
    }
    call!(admin, "Stacks/SetRetention", SetRetentionRequest { stack: it(), kept_runs: 9 });
    call!(admin, "Stacks/RestoreStack", RestoreStackRequest { stack: it(), preview: true });
    call!(admin, "Stacks/ImportStack", ImportStackRequest { stack: it() });
    call!(
        admin,
        "Stacks/MoveResources",
        MoveResourcesRequest { stack: it(), destination: other(), resources: vec!["a".into()] }
    );
    call!(admin, "Stacks/RenameStack", RenameStackRequest { stack: it(), new_name: other() });
    call!(admin, "Stacks/RemoveStack", RemoveStackRequest { stack: it() });

    let (id, name) = ("x".to_owned(), "a".to_owned());
    let import =
        Import { r#type: VALUE.into(), name: name.clone(), id: id.clone(), ..Default::default() };
    let changing = [
        Operation::Up(Up {}),
        Operation::Destroy(Destroy {}),
        Operation::Refresh(Refresh {}),
        Operation::Import(import),
        Operation::Adopt(Adopt { resource: name, id }),
    ];
    let modes = [
        Mode::Preview,
        Mode::Unspecified,
        Mode::Apply,
        Mode::PreviewThenApply,
        Mode::PreviewThenAsk,
    ];
    let mut opens = vec![
        (plan, Operation::Drift(Drift {}), Mode::Preview, false),
        (deploy, Operation::Up(Up {}), Mode::Preview, true),
    ];
    for (operation, mode) in changing.iter().flat_map(|it| modes.map(|mode| (it.clone(), mode))) {
        opens.push((if mode == Mode::Preview { plan } else { deploy }, operation, mode, false));
    }
    for (role, operation, mode, report_secrets) in opens {
        let options =
            Some(RunOptions { report_objects: true, report_secrets, ..Default::default() });
        let open = Open {
            stack: it(),
            operation: Some(operation),
            mode: mode.into(),
            options,
            ..Default::default()
        };
        call!(
            role,
            "Monitor/Run",
            RunRequest {
                messages: vec![ClientMessage { pass: 0, kind: Some(Kind::Open(open.into())) }]
            }
        );
    }
    all
}

#[tokio::test]
async fn every_call_needs_its_role_and_no_higher_one() {
    let daemon = with_access(&access_file(""), |_| {});
    let calls = calls(&daemon.stack("shop"));
    let protocol = prost_types::FileDescriptorSet::decode(resmon_proto::DESCRIPTORS).unwrap();
    let services = protocol.file.iter().flat_map(|file| &file.service);
    let methods = services.flat_map(|it| {
        it.method.iter().map(|method| format!("/resmon.v1.{}/{}", it.name(), method.name()))
    });
    assert_eq!(
        BTreeSet::from_iter(calls.iter().map(|it| it.method.clone())),
        methods.collect(),
        "add a new call to `calls`"
    );

    let rank = |role: &str| ROLES.iter().position(|it| *it == role);
    for token in ["stranger"].into_iter().chain(ROLES).chain([crate::sidecar::TOKEN]) {
        let connection = connect(&daemon, token).await;
        for (row, call) in calls.iter().enumerate() {
            let (code, text) = call.make(&connection).await;
            let is_allowed =
                token == crate::sidecar::TOKEN || rank(token) >= call.role.and_then(rank);
            let case = format!("{token}, row {row}, {}: {code:?} {text}", call.method);
            assert_eq!(code != Code::PermissionDenied, is_allowed, "{case}");
            assert!(![Code::Unauthenticated, Code::Unimplemented].contains(&code), "{case}");
        }
    }
}

#[tokio::test]
async fn lists_leave_out_other_stacks_and_a_move_needs_both_of_its_ends() {
    let daemon = with_access(&access_file(""), |command| {
        _ = command.args(["--drift-every", "100ms", "--allow-provider", "resmon"])
    });
    let shop = daemon.stack("shop");
    run(&daemon, &shop, vec![value("a", text("1"))]).await.unwrap().succeeded();
    let _in_progress =
        open(&daemon, &Open { mode: Mode::Preview.into(), ..shop.open.clone() }).await;
    let lists = async |token| {
        let (connection, mut shown) = (connect(&daemon, token).await, 0);
        for call in calls(&shop).iter().filter(|it| it.role.is_none()) {
            shown += usize::from(call.make(&connection).await.1.contains("shop"));
        }
        shown
    };
    resmon_integration_tests::eventually("all three lists have it", async || {
        lists("read").await == 3
    })
    .await;
    assert_eq!(lists("stranger").await, 0);

    let new_name = Some(proto::StackName { project: "other".into(), stack: "dev".into() });
    let rename = proto::RenameStackRequest { stack: shop.name(), new_name, attribution: None };
    for (token, lacking) in [("admin", "on other/dev"), ("stranger", "on shop/dev")] {
        let refused = connect(&daemon, token).await.stacks().rename_stack(rename.clone()).await;
        assert_refused(refused, Code::PermissionDenied, lacking);
    }
}

#[tokio::test]
async fn the_file_is_reloaded_and_a_broken_one_changes_nothing() {
    let mut daemon = with_access(&access_file(""), |_| {});
    let code = async |token| {
        let listed =
            connect(&daemon, token).await.stacks().list_runs(proto::ListRunsRequest {}).await;
        listed.map_or_else(|it| it.code(), |_| Code::Ok)
    };
    assert_eq!([code("read").await, code("ann").await], [Code::Ok, Code::Unauthenticated]);
    let ann = format!(
        "\u{feff}callers:\r\n  ann:\r\n    token_sha256: '{}'\r\n    read: '*'\r\n",
        digest("ann").to_uppercase()
    );
    for content in [ann.as_str(), "", "callers: {read: ["] {
        daemon.home.write("access.yaml", content);
        assert_eq!([code("read").await, code("ann").await], [Code::Unauthenticated, Code::Ok]);
    }
    let status = |token| {
        resmon_integration_tests::run(
            daemon
                .home
                .command()
                .arg("status")
                .env("RESMON_ADDR", &daemon.endpoint.address)
                .env("RESMON_TOKEN", token),
        )
    };
    status("ann").succeeded().printed("access file has a mistake");
    status("").succeeded().printed("is serving");
    status("read").failed_with("did not accept");
    daemon.stop().printed("last valid rules still hold").printed("access.yaml:1");
}

#[test]
fn a_callers_own_token_does_not_become_the_admins() {
    let home = Home::new();
    let mut serve = home.command();
    serve
        .args(["serve", "--listen", "127.0.0.1:0", "--access"])
        .arg(home.write("access.yaml", access_file("")));
    resmon_integration_tests::run(serve.env("RESMON_TOKEN", "plan"))
        .failed_with("would be an admin's");
}

#[tokio::test]
async fn history_and_the_log_name_the_caller() {
    let mut daemon = with_access(&access_file(""), |_| {});
    let shop = daemon.stack("shop");
    run_as(&daemon, "deploy", shop.open.clone(), Vec::new()).await.unwrap().succeeded();
    assert_refused(
        run_as(&daemon, "plan", shop.open.clone(), Vec::new()).await,
        Code::PermissionDenied,
        "needs the role `deploy` on shop/dev",
    );
    assert_eq!(history(&shop).await[0].caller, "deploy");
    daemon.stop().printed("caller=deploy").printed("denied caller=plan");
}

#[tokio::test]
async fn the_allow_list_takes_types_and_a_role_may_have_a_shorter_one() {
    let file =
        access_file("providers:\n  deploy: ['resmon:local:Value', 'resmon:local:Command']\n");
    let daemon = with_access(&file, |command| {
        _ = command.args(["--allow-provider", &format!("{RANDOM},{VALUE}")])
    });
    let (shop, length) = (daemon.stack("shop"), expression(proto::expression::Kind::IntValue(8)));
    let up = async |token, resource: &Kind| {
        run_as(&daemon, token, shop.open.clone(), vec![resource.clone()]).await.unwrap()
    };
    let random = Kind::Register(registration(RANDOM, "r", "length", length).into());
    let command = Kind::Register(registration(COMMAND, "c", "create", text("touch ran")).into());

    up("deploy", &value("a", text("1"))).await.succeeded();
    up("deploy", &random).await.failed_with("not on the allow-list of your role");
    up("admin", &random).await.succeeded();
    for token in ["deploy", "admin"] {
        up(token, &command).await.failed_with(&format!("--allow-provider {COMMAND}"));
    }
    assert!(!daemon.home.work().join("ran").exists());
}

#[tokio::test]
async fn a_programs_token_reads_its_own_stack_and_ends_with_its_run() {
    let daemon = with_access(&access_file(""), |_| {});
    let shop = daemon.stack("shop");
    let open = Open { program: proto::ProgramKind::Launched.into(), ..shop.open.clone() };
    let mut launcher = RawRun::open(&connect(&daemon, "deploy").await, open).await.unwrap();
    let start = next_pass(&mut launcher).await;
    daemon.home.write("access.yaml", "callers: {}");
    let program = connect(&daemon, &start.token).await;
    for call in calls(&shop).iter().filter(|it| it.role.is_some() && !it.method.ends_with("Watch"))
    {
        assert_eq!(
            call.make(&program).await.0 == Code::Ok,
            call.role == Some("read"),
            "{}",
            call.method
        );
    }
    let joined =
        RawRun::begin(&program, Kind::Join(proto::Join { ticket: start.ticket })).await.unwrap();
    joined.end();
    _ = joined.finish().await.unwrap();
    launcher
        .send([Kind::ProgramExit(proto::ProgramExit { succeeded: true, error: String::new() })]);
    launcher.finish().await.unwrap().succeeded();
    assert_eq!(calls(&shop)[0].make(&program).await.0, Code::Unauthenticated);
}
