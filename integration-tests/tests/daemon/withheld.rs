//! No secret reaches a caller below `deploy`.

use resmon_integration_tests::{Daemon, RawRun, TestStack};
use resmon_sdk::proto::client_message::Kind;
use resmon_sdk::proto::expression::Kind as Expr;
use resmon_sdk::proto::{self, Expression, Mode, Open, RunOptions, server_message};

use crate::roles::{access_file, calls, connect, digest, run_as, with_access};
use crate::support::*;

const SECRET: &str = "s3cr3t-0f-the-shop";

fn secret(value: &str) -> Expression {
    expression(Expr::Secret(text(value).into()))
}

fn stored() -> Expression {
    reference(&format!("{VALUE}::a"), &["value"])
}

/// `a` has the secret, `copy` reads it, and the stack exports it.
fn program(a: Expression) -> Vec<Kind> {
    vec![
        value("a", a),
        value("copy", stored()),
        export("password", stored()),
        export("zone", text("north")),
    ]
}

/// With `app`, who deploys `app/*` and only reads `shop/*`.
async fn deployed() -> (Daemon, TestStack) {
    let app =
        format!("  app: {{token_sha256: '{}', deploy: 'app/*', read: 'shop/*'}}\n", digest("app"));
    let daemon =
        with_access(&access_file(&app), |command| _ = command.args(["--allow-provider", "resmon"]));
    let shop = daemon.stack("shop");
    run(&daemon, &shop, program(secret(SECRET))).await.unwrap().succeeded();
    (daemon, shop)
}

/// All that the caller hears of a preview in which the program asks for `wanted` in every way.
async fn heard(
    daemon: &Daemon,
    token: &str,
    shop: &TestStack,
    declared: Vec<Kind>,
    wanted: Expression,
) -> String {
    let options = RunOptions {
        save_plan: true,
        report_objects: true,
        continue_on_error: true,
        ..Default::default()
    };
    let open = Open { mode: Mode::Preview.into(), options: Some(options), ..shop.open.clone() };
    let mut run = RawRun::open(&connect(daemon, token).await, open).await.unwrap();
    let list = |items| proto::ExpressionList { items };
    let computed =
        expression(Expr::Computed(proto::Computed { key: 1, arguments: vec![wanted.clone()] }));
    let json = expression(Expr::Json(wanted.clone().into()));
    // An error that quotes only a part of it would get past the mask.
    let cut = expression(Expr::Concat(list(vec![text("shop/"), json.clone()])));
    run.send(declared);
    run.send([
        value("new", wanted.clone()),
        value("computed", computed),
        export("again", json.clone()),
    ]);
    run.send([Kind::Register(
        proto::Registration {
            name: "named".into(),
            inputs: [("name".into(), cut)].into(),
            ..stack_reader()
        }
        .into(),
    )]);
    let ask = |(id, value)| Kind::AwaitValue(proto::Await { id, value: Some(value), source: None });
    run.send([(1, wanted), (2, json), (3, reference(&format!("{VALUE}::computed"), &[]))].map(ask));
    let (mut all, mut answers) = (String::new(), 0);
    while let Some(message) = run.next().await.unwrap() {
        match &message {
            server_message::Kind::Callback(it) => {
                run.send([Kind::CallbackResult(proto::CallbackResult {
                    id: it.id,
                    value: Some(text("x")),
                    error: String::new(),
                })]);
            }
            server_message::Kind::Answer(_) => {
                answers += 1;
                run.send((answers == 3).then(end));
            }
            server_message::Kind::StopPass(it) => all += &String::from_utf8_lossy(&it.plan),
            _ => {}
        }
        all += &format!("{message:?}");
    }
    assert_eq!(answers, 3, "{all}");
    all
}

fn stack_reader() -> proto::Registration {
    let Kind::Register(registration) = reading("") else { unreachable!() };
    *registration
}

#[tokio::test]
async fn no_call_shows_one() {
    let (daemon, shop) = deployed().await;
    // The last shows that a leak would be seen.
    for (token, sees) in [("read", false), ("plan", false), ("deploy", true)] {
        let (connection, mut all) = (connect(&daemon, token).await, String::new());
        for call in calls(&shop) {
            all += &call.make(&connection).await.1;
        }
        let run_id = history(&shop).await.pop().unwrap().id;
        let mut events = connection
            .stacks()
            .watch(proto::WatchRequest { stack: shop.name(), run_id })
            .await
            .unwrap()
            .into_inner();
        while let Some(batch) = events.message().await.unwrap() {
            all += &format!("{batch:?}");
        }
        assert!(all.contains("north"));
        assert_eq!(all.contains(SECRET), sees, "{token}");
    }
}

#[tokio::test]
async fn no_answer_callback_event_or_plan_of_a_preview_has_one() {
    let (daemon, shop) = deployed().await;
    let mut spare = daemon.stack("shop");
    spare.open.stack.as_mut().unwrap().stack = "spare".into();
    spare.open.create = true;
    let mut kept = registration(VALUE, "a", "value", text("any"));
    kept.options.get_or_insert_default().ignore_changes.push("value".into());
    for (token, sees) in [("plan", false), ("deploy", true)] {
        let of_state =
            heard(&daemon, token, &shop, vec![Kind::Register(kept.clone().into())], stored()).await;
        let of_other =
            heard(&daemon, token, &spare, vec![reading("shop/dev")], read_output("password")).await;
        assert_eq!(
            [of_state.contains(SECRET), of_other.contains(SECRET)],
            [sees; 2],
            "{token}: {of_state}\n{of_other}"
        );
    }
}

#[tokio::test]
async fn a_planner_who_lacks_a_secret_saves_a_plan_that_a_deployer_can_apply() {
    let (daemon, shop) = deployed().await;
    let lacking = program(secret(resmon_model::WITHHELD));
    let options = Some(RunOptions { save_plan: true, ..Default::default() });
    let open = Open { mode: Mode::Preview.into(), options, ..shop.open.clone() };
    let mut run = RawRun::open(&connect(&daemon, "plan").await, open).await.unwrap();
    run.send(lacking.into_iter().chain([value("more", text("1")), end()]));
    let mut plan = Vec::new();
    while let Some(message) = run.next().await.unwrap() {
        if let server_message::Kind::StopPass(stop) = message {
            plan = stop.plan;
        }
    }
    let bound = shop.with_options(|options| options.plan = plan);
    let with = |more: &str| [program(secret(SECRET)), vec![value("more", text(more))]].concat();
    run_as(&daemon, "deploy", bound.open.clone(), with("2")).await.unwrap().failed_with("plan");
    run_as(&daemon, "deploy", bound.open.clone(), with("1"))
        .await
        .unwrap()
        .changed(["create more"]);
}

#[tokio::test]
async fn a_deployer_of_one_stack_can_build_on_anothers_plain_outputs_alone() {
    let (daemon, _) = deployed().await;
    let app = daemon.stack("app");
    let up = async |token, open: &Open, output| {
        run_as(
            &daemon,
            token,
            open.clone(),
            vec![reading("shop/dev"), value("b", read_output(output))],
        )
        .await
        .unwrap()
    };
    up("app", &app.open, "zone").await.changed(["create b"]);
    up("app", &app.open, "password").await.failed_with("takes the role `deploy` on that stack");
    let exporting = vec![reading("shop/dev"), export("copy", read_output("password"))];
    run_as(&daemon, "app", app.open.clone(), exporting)
        .await
        .unwrap()
        .failed_with("takes the role");
    up("stranger", &daemon.stack("other").open, "zone")
        .await
        .failed_with("needs the role `read` on shop/dev");
}
