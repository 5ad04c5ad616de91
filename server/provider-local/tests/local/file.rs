use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use resmon_model::Value;
use resmon_model::call::{ReplaceOrder, SideEffect};

use crate::{Project, inputs};

const SHA256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

pub fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o7777
}

#[tokio::test]
async fn a_file_is_previewed_created_updated_and_deleted() {
    let project = Project::new("File").await;
    let first = inputs!("path": "a/b/c", "content": "abc", "mode": null);
    let previewed = project.preview(first.clone()).await;
    assert!(project.is_empty());

    let file = project.create(first.clone()).await.unwrap();
    assert_eq!(file.id.as_deref(), project.path("a/b/c").to_str());
    assert_eq!((&file.outputs, &file.outputs["sha256"]), (&previewed, &SHA256_OF_ABC.into()));
    assert_eq!((&*project.text("a/b/c"), mode(&project.path("a/b/c"))), ("abc", 0o644));
    assert_eq!(project.step(&file, first).await, "same");

    let second = inputs!("path": "./a/x/../b/c", "content": "d", "mode": "750");
    assert_eq!(project.step(&file, second.clone()).await, "update content mode path");
    assert_eq!(project.diff(&file, second.clone()).await.order, ReplaceOrder::DeleteFirst);
    let file = project.update(&file, second).await.unwrap();
    assert_eq!((&*project.text("a/b/c"), mode(&project.path("a/b/c"))), ("d", 0o750));
    assert_eq!(project.read(&file).await, Some(file.clone()));

    for _ in 0..2 {
        project.delete(&file).await.unwrap();
    }
    assert_eq!(fs::read_dir(project.path("a/b")).unwrap().count(), 0);
}

#[tokio::test]
async fn unknown_inputs_give_unknown_outputs_and_an_unknown_path_replaces() {
    let project = Project::new("File").await;
    let unknown = inputs!("path": "?", "content": "?");
    let expected =
        inputs!("path": "?", "content": "?", "absolute_path": "?", "sha256": "?", "size": "?");
    assert_eq!(project.preview(unknown.clone()).await, expected);
    let file = project.create(inputs!("path": "a", "content": "")).await.unwrap();
    assert_eq!(project.step(&file, unknown).await, "replace path");
    assert_eq!(project.step(&file, inputs!("path": "b", "content": "")).await, "replace path");
}

#[tokio::test]
async fn other_content_is_overwritten_only_when_asked() {
    let project = Project::new("File").await;
    fs::write(project.path("a"), "mine").unwrap();
    let error = project.create(inputs!("path": "a", "content": "ours")).await.unwrap_err();
    assert!(
        error.message.contains("already exists")
            && matches!(error.side_effect, SideEffect::Refused(_))
    );
    assert_eq!(project.text("a"), "mine");

    project.create(inputs!("path": "a", "content": "mine")).await.unwrap();
    project.create(inputs!("path": "a", "content": "ours", "overwrite": true)).await.unwrap();
    assert_eq!(project.text("a"), "ours");
}

#[tokio::test]
async fn a_link_in_a_files_place_is_neither_followed_nor_removed() {
    let project = Project::new("File").await;
    let file = project.create(inputs!("path": "a", "content": "x")).await.unwrap();
    fs::rename(project.path("a"), project.path("target")).unwrap();
    symlink("target", project.path("a")).unwrap();

    let forced = inputs!("path": "a", "content": "y", "overwrite": true);
    assert!(project.create(forced.clone()).await.unwrap_err().message.contains("symbolic link"));
    assert!(project.update(&file, forced).await.is_err());
    assert_eq!(project.read(&file).await, None);
    project.delete(&file).await.unwrap();
    assert!(project.path("a").is_symlink() && project.text("a") == "x");
}

#[tokio::test]
async fn a_run_from_elsewhere_touches_only_the_original() {
    let (here, elsewhere) = (Project::new("File").await, Project::new("File").await);
    fs::write(elsewhere.path("a"), "bystander").unwrap();
    let file = here.create(inputs!("path": "a", "content": "1")).await.unwrap();
    assert_eq!(elsewhere.step(&file, inputs!("path": "a", "content": "1")).await, "same");
    let file = elsewhere.update(&file, inputs!("path": "a", "content": "2")).await.unwrap();
    assert_eq!(here.text("a"), "2");
    elsewhere.delete(&file).await.unwrap();
    assert!(here.is_empty() && elsewhere.text("a") == "bystander");
}

#[tokio::test]
async fn repointing_a_link_on_the_way_does_not_move_the_file() {
    let project = Project::new("File").await;
    for release in ["one", "two"] {
        fs::create_dir(project.path(release)).unwrap();
    }
    symlink("one", project.path("current")).unwrap();
    let file = project.create(inputs!("path": "current/a", "content": "")).await.unwrap();
    fs::remove_file(project.path("current")).unwrap();
    symlink("two", project.path("current")).unwrap();
    fs::write(project.path("two/a"), "bystander").unwrap();
    project.delete(&file).await.unwrap();
    assert!(!project.path("one/a").exists() && project.path("two/a").exists());
}

#[tokio::test]
async fn a_refresh_sees_drift_and_absence() {
    let project = Project::new("File").await;
    let wanted = inputs!("path": "a", "content": "x", "mode": "0640");
    let file = project.create(wanted.clone()).await.unwrap();
    fs::write(project.path("a"), "abc").unwrap();
    fs::set_permissions(project.path("a"), Permissions::from_mode(0o666)).unwrap();

    let drifted = project.read(&file).await.unwrap();
    assert_eq!(drifted.outputs["sha256"], SHA256_OF_ABC.into());
    assert_eq!(project.step(&drifted, wanted.clone()).await, "update content mode");
    project.update(&drifted, wanted).await.unwrap();
    assert_eq!(project.read(&drifted).await, Some(file.clone()));

    fs::remove_file(project.path("a")).unwrap();
    assert_eq!(project.read(&file).await, None);
}

#[tokio::test]
async fn secret_content_makes_a_private_file_and_secret_outputs() {
    let project = Project::new("File").await;
    let file = project.create(inputs!("path": "a", "content": "abc")).await.unwrap();
    let secret = inputs!("path": "a", "content": "!abc");
    assert_eq!(project.step(&file, secret.clone()).await, "update content");
    let file = project.update(&file, secret).await.unwrap();
    assert_eq!(mode(&project.path("a")), 0o600);
    assert_eq!(file.outputs["sha256"], Value::from(SHA256_OF_ABC).secret());

    fs::write(project.path("a"), "rotated").unwrap();
    let drifted = project.read(&file).await.unwrap();
    assert!(["content", "sha256", "size"].iter().all(|name| drifted.outputs[*name].has_secret()));
}

#[tokio::test]
async fn an_imported_file_matches_the_program_that_describes_it() {
    let project = Project::new("File").await;
    let wanted = inputs!("path": "./a", "content": "abc");
    assert_eq!(project.import("a", wanted.clone()).await.unwrap(), None);
    fs::write(project.path("a"), "abc").unwrap();
    let file = project.import("a", wanted.clone()).await.unwrap().unwrap();
    assert_eq!(file.id.as_deref(), project.path("a").to_str());
    assert_eq!(project.step(&file, wanted).await, "same");

    fs::set_permissions(project.path("a"), Permissions::from_mode(0o600)).unwrap();
    let private = project.import("a", inputs!()).await.unwrap().unwrap();
    assert_eq!(private.inputs, inputs!("path": "a", "content": "!abc"));

    fs::write(project.path("a"), [0xff]).unwrap();
    assert!(project.import("a", inputs!()).await.unwrap_err().message.contains("UTF-8"));
}
