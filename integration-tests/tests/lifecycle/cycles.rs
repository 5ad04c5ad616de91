use resmon_sdk::proto::Severity;
use resmon_sdk::{Options, Output, Program, Stack, inputs, text};

use crate::COMMAND;
use crate::cloud::{Cloud, address, object};

/// A DNS record that points at a load balancer, whose certificate is validated by that record.
fn ring(balancer: Options) -> impl Program + Clone {
    move |stack: &Stack| {
        object(stack, "record", inputs! { NEEDS: address(stack, "balancer").deferred("0.0.0.0") });
        object(stack, "certificate", inputs! { NEEDS: address(stack, "record") });
        let inputs = inputs! { NEEDS: address(stack, "certificate") };
        object(&stack.with(balancer.clone()), "balancer", inputs);
        Ok(())
    }
}

#[track_caller]
fn assert_closed(cloud: &Cloud) {
    let ring = ["record", "balancer", "certificate", "record"];
    for link in ring.windows(2) {
        assert_eq!(cloud.field(link[0], "needs"), cloud.field(link[1], "address"), "{link:?}");
    }
}

#[tokio::test]
async fn a_record_a_certificate_and_a_balancer_settle_in_one_run() {
    let (cloud, stack) = Cloud::with_stack("ring");
    let steps = ["create record", "create certificate", "create balancer", "link record"];
    stack.preview(ring(Options::new())).await.changed_in_order(steps);
    assert_eq!(cloud.calls(), [""; 0]);
    stack.up(ring(Options::new())).await.changed_in_order(steps);
    assert_closed(&cloud);
    stack.assert_settled(ring(Options::new())).await;
    assert_eq!(cloud.calls().len(), steps.len());

    let teardown = ["unlink record", "delete balancer", "delete certificate", "delete record"];
    stack.destroy().await.changed_in_order(teardown);
    assert_eq!(cloud.names(), [""; 0]);
}

#[tokio::test]
async fn a_member_that_is_deleted_first_is_unlinked_and_relinked() {
    let (cloud, stack) = Cloud::with_stack("ring-replace");
    let version = |number: u32| ring(Options::new().replacement_trigger(number));
    stack.up(version(1)).await.succeeded();
    let steps = ["unlink record", "delete_replaced balancer", "replace balancer", "link record"];
    stack.up(version(2)).await.changed_in_order(steps);
    assert_closed(&cloud);
    stack.assert_settled(version(2)).await;
}

#[tokio::test]
async fn a_ring_that_was_left_open_is_closed_by_the_next_run() {
    let (cloud, stack) = Cloud::with_stack("ring-open");
    cloud.fail_next("update");
    stack.up(ring(Options::new())).await.failed_with("bad day");
    assert_eq!(cloud.field("record", "needs"), "0.0.0.0");

    let before = cloud.calls().len();
    stack.up(ring(Options::new())).await.succeeded();
    assert_eq!(cloud.calls()[before..], ["update record"]);
    assert_closed(&cloud);
}

#[tokio::test]
async fn a_ring_can_be_dropped_whole_or_but_for_one_member() {
    let (cloud, stack) = Cloud::with_stack("ring-drop");
    stack.up(ring(Options::new())).await.succeeded();
    let record_alone = |stack: &Stack| {
        object(stack, "record", inputs! {});
        Ok(())
    };
    let steps = ["update record", "delete balancer", "delete certificate"];
    stack.up(record_alone).await.changed_in_order(steps);

    stack.up(ring(Options::new())).await.succeeded();
    assert_closed(&cloud);
    stack.up(|_: &Stack| Ok(())).await.succeeded();
    assert_eq!(cloud.names(), [""; 0]);
}

#[tokio::test]
async fn a_gateway_holds_its_own_name_from_the_preview_to_the_retry() {
    let program = |stack: &Stack| {
        let own_name = stack.reference(COMMAND, "gateway").get("environment.NAME");
        let settings = text!("/gateways/", own_name, "/listeners $self/ports/http");
        object(stack, "gateway", inputs! { NAME: Output::generated_name(""), SETTINGS: settings });
        Ok(())
    };
    let (cloud, stack) = Cloud::with_stack("gateway");
    let preview = stack.preview(program).await;
    cloud.fail_next("create");
    stack.up(program).await.failed_with("bad day");
    stack.up(program).await.changed(["create gateway"]);

    let [name] = cloud.names().try_into().unwrap();
    assert_eq!(cloud.calls(), [format!("create {name}"), format!("create {name}")]);
    let settings = format!("/gateways/{name}/listeners $self/ports/http");
    assert_eq!(cloud.field(&name, "settings"), settings);
    let previewed = format!("{:?}", preview.step("create gateway").changes);
    assert!(previewed.contains(&settings), "{previewed}");

    stack.assert_settled(program).await;
    stack.destroy().await.changed(["delete gateway"]);
    assert_eq!(cloud.names(), [""; 0]);
}

#[tokio::test]
async fn two_names_that_need_each_other_are_a_located_error() {
    let line = line!();
    let program = |stack: &Stack| {
        let name_of = |name| stack.reference(COMMAND, name).get("environment.NAME");
        object(stack, "hen", inputs! { NAME: text!("from-", name_of("egg")) });
        object(stack, "egg", inputs! { NAME: text!("from-", name_of("hen")) });
        Ok(())
    };
    let (cloud, stack) = Cloud::with_stack("true-cycle");
    let report = stack.up(program).await;
    for text in ["cycle", "hen", "egg", "environment.NAME"] {
        report.failed_with(text);
    }
    for line in [line + 3, line + 4] {
        report.failed_with(&format!("{}:{line}", file!()));
    }
    assert_eq!(report.messages(Severity::Error).len(), 1, "{report:?}");
    assert_eq!(cloud.calls(), [""; 0]);
}

#[tokio::test]
async fn a_stack_that_reads_its_own_outputs_settles_in_one_run_until_stable() {
    let program = |stack: &Stack| {
        let last_time = stack.outputs_of("dev").get("back").optional();
        let back = stack.apply(last_time, |_, known: Option<String>| Ok(known.unwrap_or_default()));
        object(stack, "front", inputs! { NEEDS: back });
        object(stack, "back", inputs! { NEEDS: address(stack, "front") });
        stack.export("back", address(stack, "back"));
        Ok(())
    };
    let (cloud, stack) = Cloud::with_stack("own-outputs");
    let repeating = stack.with_options(|options| options.until_stable = true);
    repeating.up(program).await.changed_in_order(["create front", "create back", "update front"]);
    assert_eq!(cloud.field("front", "needs"), cloud.field("back", "address"));
    stack.up(program).await.unchanged();
}
