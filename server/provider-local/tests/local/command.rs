use std::fs;
use std::time::Duration;

use resmon_model::Value;
use resmon_model::call::{Create, ReplaceOrder, SideEffect};

use crate::{Project, inputs};

#[tokio::test]
async fn a_command_gets_its_environment_directory_and_input() {
    let project = Project::new("Command").await;
    fs::create_dir(project.path("sub")).unwrap();
    let wanted = inputs!(
        "create": "touch ran; echo $RUN $OWN; cat >&2",
        "environment": {"OWN": "own"}, "dir": "sub", "stdin": "in\n\n"
    );
    assert_eq!(project.preview(wanted.clone()).await["stdout"], Value::Unknown);
    assert!(!project.path("sub/ran").exists());
    let command = project.create(wanted).await.unwrap();
    assert_eq!(
        [&command.outputs["stdout"], &command.outputs["stderr"]],
        [&"run own".into(), &"in\n".into()]
    );
    assert!(project.path("sub/ran").exists());
    assert_eq!(project.read(&command).await, Some(command));
}

#[tokio::test]
async fn a_list_never_meets_a_shell() {
    let project = Project::new("Command").await;
    let command = project.create(inputs!("create": ["echo", "$RUN; touch x"])).await.unwrap();
    assert_eq!(command.outputs["stdout"], "$RUN; touch x".into());
    assert!(project.is_empty());
}

#[tokio::test]
async fn a_change_updates_replaces_or_is_only_recorded() {
    let project = Project::new("Command").await;
    let command = project.create(inputs!("create": "echo made")).await.unwrap();
    assert_eq!(project.step(&command, inputs!("create": "true")).await, "replace create");

    let recorded = inputs!("create": "echo made", "update": "cat", "delete": "true");
    assert_eq!(project.step(&command, recorded.clone()).await, "update delete update");
    let command = project.update(&command, recorded.clone()).await.unwrap();
    assert_eq!(command.outputs["stdout"], "made".into());

    let with =
        |more| recorded.clone().into_iter().chain::<resmon_model::Properties>(more).collect();
    assert_eq!(project.step(&command, with(inputs!("triggers": [1]))).await, "replace triggers");
    assert_eq!(
        project.diff(&command, with(inputs!())).await.order,
        ReplaceOrder::DeleteFirstUnlessNamed
    );
    assert_eq!(project.step(&command, with(inputs!("stdin": "new"))).await, "update stdin");
    let command = project.update(&command, with(inputs!("stdin": "new"))).await.unwrap();
    assert_eq!(command.outputs["stdout"], "new".into());
}

#[tokio::test]
async fn the_delete_command_runs_where_the_create_did_or_not_at_all() {
    let (here, elsewhere) = (Project::new("Command").await, Project::new("Command").await);
    fs::write(elsewhere.path("a"), "bystander").unwrap();
    let command = here.create(inputs!("create": "touch a", "delete": "rm a")).await.unwrap();
    let command = elsewhere
        .update(&command, inputs!("create": "touch a", "delete": "rm -f a"))
        .await
        .unwrap();
    elsewhere.delete(&command).await.unwrap();
    assert!(here.is_empty());

    drop(here);
    assert!(elsewhere.delete(&command).await.unwrap_err().message.contains("does not exist"));
    assert_eq!(elsewhere.text("a"), "bystander");
}

#[tokio::test]
async fn a_failure_quotes_the_end_of_the_output() {
    let project = Project::new("Command").await;
    let error = project.create(inputs!("create": "seq 100 >&2; exit 3")).await.unwrap_err();
    assert!(
        error.message.starts_with("the `create` command exited with status 3:\n81\n"),
        "{error}"
    );
    assert!(matches!(error.side_effect, SideEffect::Nothing));
    let error = project.create(inputs!("create": ["no-such-program"])).await.unwrap_err();
    assert!(error.message.contains("cannot run no-such-program"), "{error}");
}

#[tokio::test]
async fn one_secret_input_keeps_all_that_is_printed_secret() {
    let project = Project::new("Command").await;
    let with = |script: &str| inputs!("create": script, "environment": {"KEY": "!abc"});
    let command = project.create(with("echo $KEY | tr a-z A-Z")).await.unwrap();
    assert_eq!(command.outputs["stdout"], Value::from("ABC").secret());
    let error = project.create(with("echo $KEY | tr a-z A-Z; false")).await.unwrap_err();
    assert!(error.message.contains("not shown") && !error.message.contains("ABC"), "{error}");
}

#[tokio::test]
async fn a_command_that_times_out_or_is_cancelled_is_in_doubt() {
    let project = Project::new("Command").await;
    let slow = project.creation(inputs!("create": "sleep 600")).await;
    let timeout = Some(Duration::from_millis(50));
    let error = project.provider.create(Create { timeout, ..slow }).await.unwrap_err();
    assert!(
        error.message.contains("timed out") && matches!(error.side_effect, SideEffect::InDoubt)
    );

    let cancel = async {
        while project.is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        project.provider.cancel().await;
    };
    let error = tokio::join!(project.create(inputs!("create": "touch a; sleep 600")), cancel)
        .0
        .unwrap_err();
    assert!(
        error.message.contains("cancelled") && matches!(error.side_effect, SideEffect::InDoubt)
    );
}

#[tokio::test]
async fn an_import_runs_nothing() {
    let project = Project::new("Command").await;
    let wanted = inputs!("create": "touch a", "delete": "touch b");
    let command = project.import("done", wanted.clone()).await.unwrap().unwrap();
    assert!(project.is_empty() && project.step(&command, wanted).await == "same");
    project.delete(&command).await.unwrap();
    assert!(project.path("b").exists());
}
