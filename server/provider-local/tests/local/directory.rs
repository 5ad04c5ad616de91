use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::file::mode;
use crate::{Project, inputs};

#[tokio::test]
async fn a_directory_is_created_refreshed_imported_and_deleted() {
    let project = Project::new("Directory").await;
    let wanted = inputs!("path": "a/b/", "mode": "0750");
    let previewed = project.preview(wanted.clone()).await;
    assert!(project.is_empty());
    let directory = project.create(wanted.clone()).await.unwrap();
    assert_eq!(directory.id.as_deref(), project.path("a/b").to_str());
    assert_eq!((&directory.outputs, mode(&project.path("a/b"))), (&previewed, 0o750));

    fs::set_permissions(project.path("a/b"), Permissions::from_mode(0o700)).unwrap();
    let drifted = project.read(&directory).await.unwrap();
    assert_eq!(project.step(&drifted, wanted.clone()).await, "update mode");
    project.update(&drifted, wanted.clone()).await.unwrap();
    assert_eq!(project.import("a/b", wanted).await.unwrap(), Some(directory.clone()));

    project.delete(&directory).await.unwrap();
    assert_eq!(project.read(&directory).await, None);
    assert!(project.path("a").is_dir());
}

#[tokio::test]
async fn contents_are_deleted_only_when_asked_and_never_through_a_link() {
    let (project, other) = (Project::new("Directory").await, Project::new("File").await);
    let directory = project.create(inputs!("path": "a")).await.unwrap();
    fs::write(project.path("a/data"), "").unwrap();
    fs::write(other.path("data"), "").unwrap();
    symlink(other.path(""), project.path("a/link")).unwrap();
    assert!(project.delete(&directory).await.unwrap_err().message.contains("not empty"));
    assert!(project.path("a/data").exists());

    let asked = inputs!("path": "a", "recursive_delete": true);
    project.delete(&project.update(&directory, asked).await.unwrap()).await.unwrap();
    assert!(project.is_empty() && !other.is_empty());
}

#[tokio::test]
async fn the_project_itself_is_never_emptied() {
    let project = Project::new("Directory").await;
    fs::write(project.path("program"), "").unwrap();
    let directory = project.create(inputs!("path": ".", "recursive_delete": true)).await.unwrap();
    assert!(project.delete(&directory).await.unwrap_err().message.contains("holds the project"));
    assert!(!project.is_empty());
}

#[tokio::test]
async fn a_file_in_the_way_is_a_conflict() {
    let project = Project::new("Directory").await;
    fs::write(project.path("a"), "").unwrap();
    let error = project.create(inputs!("path": "a")).await.unwrap_err();
    assert!(error.message.contains("already exists, as a file"), "{error}");
}
