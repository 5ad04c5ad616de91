use resmon_integration_tests::{Daemon, TestStack};
use resmon_sdk::proto::{DeleteBeforeCreate, PassKind, PendDeleteRequest, PendingReason};
use resmon_sdk::{Options, Program, Result, Stack, inputs};

use crate::cloud::{Cloud, object};
use crate::{RANDOM, VALUE};

fn deleting(stack: &TestStack, mode: DeleteBeforeCreate) -> TestStack {
    stack.with_options(|options| options.set_delete_before_create(mode))
}

fn name_servers(options: Options) -> impl Program {
    move |stack: &Stack| {
        for name in ["ns1", "ns2", "ns3"] {
            object(&stack.with(options.clone()), name, inputs! { RECORD: "www NS" });
        }
        Ok(())
    }
}

fn cname(stack: &Stack) -> Result {
    object(stack, "cname", inputs! { RECORD: "www CNAME" });
    Ok(())
}

#[tokio::test]
async fn three_ns_records_give_way_to_a_cname_in_one_run() {
    for mode in [DeleteBeforeCreate::Always, DeleteBeforeCreate::OnConflict] {
        let (cloud, stack) = Cloud::with_stack(&format!("cname-{mode:?}"));
        stack.up(name_servers(Options::new())).await.succeeded();
        stack.up(cname).await.failed_with("a CNAME conflicts with other records");
        assert_eq!(cloud.names(), ["ns1", "ns2", "ns3"]);

        let swapped = deleting(&stack, mode).up(cname).await;
        swapped.changed(["delete ns1", "delete ns2", "delete ns3", "create cname"]);
        assert_eq!(cloud.names(), ["cname"]);
        stack.assert_settled(cname).await;
    }
}

#[tokio::test]
async fn a_stored_option_deletes_first_with_no_flag() {
    let (cloud, stack) = Cloud::with_stack("cname-stored");
    stack.up(name_servers(Options::new().delete_before_create())).await.succeeded();
    stack.up(cname).await.succeeded();
    assert_eq!(cloud.names(), ["cname"]);
}

#[tokio::test]
async fn a_failure_that_is_no_conflict_deletes_nothing() {
    let (cloud, stack) = Cloud::with_stack("cname-outage");
    stack.up(name_servers(Options::new())).await.succeeded();
    cloud.fail_next("create");
    deleting(&stack, DeleteBeforeCreate::OnConflict).up(cname).await.failed_with("bad day");
    assert_eq!(cloud.names(), ["ns1", "ns2", "ns3"]);
}

/// Declares `data` in a callback on the output of a resource with this name and length.
fn behind_a_callback(source: &'static str, length: u32) -> impl Program {
    move |stack: &Stack| {
        let drawn = stack.resource(RANDOM, source, inputs! { length }).get("result");
        stack.apply(drawn, |stack, _: String| Ok(object(stack, "data", inputs! {}).id()));
        Ok(())
    }
}

#[tokio::test]
async fn what_a_callback_declares_is_not_taken_for_dropped() {
    let (cloud, stack) = Cloud::with_stack("survey");
    let stack = deleting(&stack, DeleteBeforeCreate::Always);
    stack.up(behind_a_callback("first", 8)).await.changed(["create first", "create data"]);
    // The survey answers with the stored output, so the callback runs.
    stack
        .up(behind_a_callback("first", 9))
        .await
        .changed(["replace first", "delete_replaced first"]);
    // A new resource has no stored output, so resmon cannot tell and names the callback.
    stack.up(behind_a_callback("second", 9)).await.failed_with(file!());
    assert_eq!(cloud.calls(), ["create data"]);
}

fn value(name: &'static str) -> impl Program {
    move |stack: &Stack| {
        stack.resource(VALUE, name, inputs! {});
        Ok(())
    }
}

#[tokio::test]
async fn a_marker_survives_a_crash_of_the_daemon_and_fires_once() {
    let mut daemon = Daemon::start();
    let stack = daemon.stack("marker");
    stack.up(value("a")).await.changed(["create a"]);
    let marker =
        PendDeleteRequest { stack: stack.name(), resource: "a".into(), ..Default::default() };
    stack.client().await.pend_delete(marker).await.unwrap();

    daemon.restart();
    let [pending] = stack.pending().await.try_into().unwrap();
    assert_eq!(pending.reason(), PendingReason::Marked);
    stack.up(value("a")).await.changed_in_order(["delete_replaced a", "replace a"]);
    stack.up(value("a")).await.unchanged();
}

#[tokio::test]
async fn a_survey_runs_beside_an_apply_that_waits_for_a_deletion() {
    let (cloud, stack) = Cloud::with_stack("beside");
    let kept = behind_a_callback("source", 8);
    let before = move |stack: &Stack| name_servers(Options::new())(stack).and(kept(stack));
    stack.up(before).await.succeeded();

    let after = |stack: &Stack| {
        let waiting = stack.with(Options::new().after_delete_of("ns*"));
        let cname = object(&waiting, "cname", inputs! { RECORD: "www CNAME" });
        // The apply cannot end before the deletes, so it cannot itself show what is dropped.
        stack.export(
            "address",
            stack.apply(cname.get("environment.NAME"), |_, name: String| Ok(name)),
        );
        behind_a_callback("source", 8)(stack)
    };
    let report = stack.up(after).await;
    report.changed(["delete ns1", "delete ns2", "delete ns3", "create cname"]);
    assert_eq!(report.passes, [PassKind::Apply, PassKind::Survey]);
    assert_eq!(cloud.names(), ["cname", "data"]);
}

#[tokio::test]
async fn a_saved_plan_allows_only_the_deletes_that_it_showed() {
    let (cloud, stack) = Cloud::with_stack("saved-plan");
    let keeping = |names: &'static [&str]| {
        move |stack: &Stack| {
            for name in names {
                object(stack, name, inputs! {});
            }
            Ok(())
        }
    };
    stack.up(keeping(&["a", "b"])).await.succeeded();
    let saving = stack.with_options(|options| options.save_plan = true);
    let plan = saving.preview(keeping(&["a"])).await.changed(["delete b"]).plan.clone();
    let bound = stack.with_options(|options| options.plan = plan);
    bound.up(keeping(&["b"])).await.failed_with("plan");
    assert_eq!(cloud.names(), ["a", "b"]);

    let plan = saving.preview(keeping(&["a"])).await.succeeded().plan.clone();
    stack
        .with_options(|options| options.plan = plan)
        .up(keeping(&["a"]))
        .await
        .changed(["delete b"]);
}
