use std::fs;
use std::path::Path;

use resmon_model::StackName;
use tempfile::TempDir;

use super::guard::Pulumi;
use super::{Program, Project};

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

fn refusal(name: &str, content: &str) -> String {
    let folder = folder(&[(name, content)]);
    let failure = Project::find(folder.path()).unwrap_err();
    let text = [vec![failure.message], failure.hints].concat().join("\n    ");
    text.replace(&format!("{}/", folder.path().display()), "")
}

fn dev() -> StackName {
    StackName::new("shop", "dev").unwrap()
}

const PULUMI: &str = "name: shop\nruntime: python\n";

#[test]
fn a_project_gives_its_command_and_policies() {
    let text = "name: shop\ncommand: [./infra, 1.10]\nconflict_patterns: [taken]\nproviders:\n  \
                tf-aws: {concurrency: '4', rate: 0.5, deadline: 1h30m, retry: {times: 3, backoff: 500ms, on: [throttl]}}\n  \
                'tf-aws:index:aws_vpc': {retry: 2}\n";
    let project = Project::find(folder(&[("resmon.yaml", text)]).path()).unwrap();
    assert_eq!(project.program, Some(Program::Command(vec!["./infra".into(), "1.10".into()])));
    assert_eq!(project.conflict_patterns, ["taken"]);
    let [package, vpc] = &project.policies[..] else { panic!("{:?}", project.policies) };
    assert_eq!((package.concurrency, package.calls_per_second), (4, 0.5));
    assert_eq!((package.deadline_seconds, package.backoff_seconds), (5400.0, 0.5));
    assert_eq!((package.retries, &package.retry_on[0][..]), (3, "throttl"));
    assert_eq!((&vpc.scope[..], vpc.retries), ("tf-aws:index:aws_vpc", 2));
}

#[test]
fn mistakes_are_named_with_their_line() {
    let ours = [
        "name: shop\ncomand: x\n",
        "name: my shop\n",
        "command: x\n",
        "just text\n",
        "name: shop\ncommand: []\n",
        "name: shop\nproviders:\n  tf-aws:\n    concurency: 4\n",
        "name: shop\nproviders:\n  tf-aws:\n    deadline: soon\n",
        "name: shop\nproviders:\n  tf-aws:\n    rate: -1\n",
        "name: shop\nconfig:\n  tags: {team: web}\n",
        "name: shop\nconfig:\n  size: {type: integer, default: big}\n",
    ];
    let theirs = ["name: shop\n", "name: shop\nruntime: go\noptions: {refresh: never}\n"];
    let all = [
        ours.map(|text| refusal("resmon.yaml", text)).join("\n"),
        theirs.map(|text| refusal("Pulumi.yaml", text)).join("\n"),
    ];
    insta::assert_snapshot!(all.join("\n"));
}

#[test]
fn a_pulumi_project_is_read_as_it_stands_from_a_folder_below() {
    let text = "name: shop\nruntime: {name: nodejs, options: {typescript: false}}\nmain: src/\n\
                stackConfigDir: stacks\noptions: {refresh: always}\ntemplate: {description: x}\n\
                plugins:\n  providers:\n    - {name: sim, path: bin, version: 1.10}\n\
                packages: {near: ./near, far: far@1.0.0}\n";
    let folder = folder(&[("Pulumi.yml", text), ("src/deep/x", "")]);
    let project = Project::find(&folder.path().join("src/deep")).unwrap();
    let Some(Program::Pulumi { runtime, main }) = &project.program else { panic!("{project:?}") };
    assert_eq!((&runtime.name[..], &runtime.options["typescript"][..]), ("nodejs", "false"));
    assert_eq!((main.as_deref(), project.refresh), (Some("src/"), Some(true)));
    assert_eq!(project.config_file(&dev()), folder.path().join("stacks/Pulumi.dev.yml"));
    let [sim, near] = &project.plugins[..] else { panic!("{:?}", project.plugins) };
    assert_eq!((&sim.path, sim.version.as_deref()), (&folder.path().join("bin"), Some("1.10")));
    assert_eq!(near.name, "near");
}

#[test]
fn a_resmon_file_with_no_command_adds_to_the_pulumi_project_beside_it() {
    let files = [("Pulumi.yaml", PULUMI), ("resmon.yaml", "providers: {aws: {rate: 2}}")];
    let project = Project::find(folder(&files).path()).unwrap();
    assert!(project.is_pulumi());
    assert_eq!((&project.name[..], project.policies.len()), ("shop", 1));
}

#[test]
fn a_folder_with_no_project_file_gives_its_name() {
    let folder = folder(&[("my infra/x", "")]);
    assert_eq!(Project::find(&folder.path().join("my infra")).unwrap().name, "my-infra");
}

#[test]
fn a_configuration_is_the_program_unless_a_file_names_another() {
    let program = |files: &[(&str, &str)]| {
        Project::find(&folder(files).path().join("app")).map(|project| project.program)
    };
    let (found, declared) = (Program::Hcl { declared: false }, Program::Hcl { declared: true });
    for name in ["app/a.tf", "app/a.tofu", "app/a.tf.json", "app/a.tofu.json"] {
        assert_eq!(program(&[(name, "")]).unwrap().as_ref(), Some(&found));
    }
    for name in ["app/.#a.tf", "app/a.tf~", "app/a.tfvars", "app/a.tf/b", "a.tf"] {
        assert_eq!(program(&[(name, ""), ("app/x", "")]).unwrap(), None, "{name}");
    }
    let beside = |name, text| program(&[("app/a.tf", ""), (name, text)]);
    assert_eq!(beside("app/resmon.yaml", "name: a").unwrap(), Some(found));
    assert_eq!(beside("resmon.yaml", "name: a").unwrap(), None);
    assert_eq!(beside("resmon.yaml", "{name: a, runtime: hcl}").unwrap(), Some(declared));
    assert!(matches!(beside("Pulumi.yaml", PULUMI), Ok(Some(Program::Pulumi { .. }))));
    let command = beside("app/resmon.yaml", "{name: a, command: [x]}");
    assert_eq!(command.unwrap(), Some(Program::Command(vec!["x".into()])));
    assert!(beside("app/resmon.yaml", "{name: a, runtime: hcl, command: x}").is_err());
    assert!(beside("app/resmon.yaml", "{name: a, runtime: python}").is_err());
}

const POPULATED: &str = r#"{"version": 3, "checkpoint": {"latest": {"resources": [
    {"urn": "urn:pulumi:dev::shop::a:b:C::c", "type": "a:b:C", "custom": true, "id": "c"}]}}}"#;
const EMPTY: &str = r#"{"version": 3, "checkpoint": {"stack": "organization/shop/dev"}}"#;

fn is_guarded(backend_url: Option<&str>, files: &[(&str, &str)]) -> bool {
    let folder = folder(&[&[("Pulumi.yaml", PULUMI)], files].concat());
    let at = |path: &str| Path::join(folder.path(), path);
    let backend_url = backend_url.map(String::from);
    let pulumi = Pulumi { user_home: at("user"), home: at("settings"), backend_url };
    pulumi.manages(&Project::find(folder.path()).unwrap(), &dev()).is_some()
}

#[test]
fn the_guard_finds_a_local_backend_however_it_is_named() {
    let state = ("state/.pulumi/stacks/shop/dev.json", POPULATED);
    assert!(is_guarded(Some("file://./state?x=1"), &[state]));
    let with_backend = format!("{PULUMI}backend: {{url: 'file://state'}}");
    assert!(is_guarded(None, &[state, ("Pulumi.yaml", &with_backend)]));
    let login = ("settings/credentials.json", r#"{"current": "file://~/s"}"#);
    assert!(is_guarded(None, &[login, ("user/s/.pulumi/stacks/shop/dev.json", POPULATED)]));
    assert!(is_guarded(None, &[("user/.pulumi/stacks/dev.json", POPULATED)]));
    assert!(is_guarded(None, &[("user/.pulumi/stacks/shop/dev.json.zst", "unreadable")]));
}

#[test]
fn the_guard_takes_a_selected_remote_stack_as_evidence() {
    let selection = ("settings/workspaces/shop-0a1b-workspace.json", r#"{"stack": "acme/dev"}"#);
    assert!(is_guarded(Some("s3://bucket.invalid"), &[selection]));
    assert!(!is_guarded(Some("s3://bucket.invalid"), &[]));
    assert!(!is_guarded(Some("file://state"), &[selection]));
}

#[test]
fn the_guard_lets_other_and_empty_stacks_pass() {
    assert!(!is_guarded(None, &[("Pulumi.dev.yaml", "config: {a: b}")]));
    assert!(!is_guarded(None, &[("user/.pulumi/stacks/shop/dev.json", EMPTY)]));
    assert!(!is_guarded(None, &[("user/.pulumi/stacks/shop/prod.json", POPULATED)]));
    assert!(!is_guarded(
        None,
        &[("user/.pulumi/stacks/dev.json", &POPULATED.replace("shop", "blog"))]
    ));
}
