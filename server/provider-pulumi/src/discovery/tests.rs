use serde_json::json;
use tempfile::tempdir;

use super::*;
use crate::testing::{context, executable, spec, write};

fn look(root: &Path, settings: serde_json::Value, variables: &[(&str, &str)]) -> Result<Location> {
    let variables = [&[("HOME", root.to_str().unwrap())], variables].concat();
    find(&Wanted::of(&spec(settings))?, &context(root, &variables).0)
}

fn install(root: &Path, version: &str) -> Location {
    let folder = root.join(format!(".pulumi/plugins/resource-acme-v{version}"));
    Location::Executable(executable(&folder, "#!/bin/sh"))
}

#[test]
fn the_project_comes_before_the_path_and_the_path_before_installs() {
    let root = tempdir().unwrap();
    let (root, bin) = (root.path(), root.path().join("bin"));
    let (installed, ambient) = (install(root, "1.0.0"), Location::Executable(executable(&bin, "")));
    write(&root.join("local/PulumiPlugin.yaml"), "runtime: python");
    let path = ("PATH", bin.to_str().unwrap());
    let project = [ProjectPlugin {
        name: "acme".into(),
        path: "local".into(),
        version: Some("1.0.0".into()),
    }];
    let found = |version, variables: &[_], plugins: &[ProjectPlugin]| {
        let variables = [&[("HOME", root.to_str().unwrap())], variables].concat();
        let context = Context { plugins: plugins.into(), ..context(root, &variables).0 };
        find(&Wanted::of(&spec(json!({"version": version}))).unwrap(), &context).unwrap()
    };

    assert_eq!(found("1.0.0", &[path], &project), Location::Source(root.join("local")));
    assert_eq!(found("2.0.0", &[path], &project), ambient);
    assert_eq!(found("1.0.0", &[path, ("PULUMI_IGNORE_AMBIENT_PLUGINS", "true")], &[]), installed);
    let debugged = ("PULUMI_DEBUG_PROVIDERS", "other:1,acme:2");
    assert_eq!(found("1.0.0", &[path, debugged], &project), Location::Running(2));
}

#[test]
fn an_install_is_the_exact_version_or_else_the_newest_finished_release() {
    let root = tempdir().unwrap();
    let [old, new, ..] =
        ["1.9.0", "1.10.0", "2.0.0-alpha", "3.0.0"].map(|it| install(root.path(), it));
    write(&root.path().join(".pulumi/plugins/resource-acme-v3.0.0.partial"), "");
    assert_eq!(look(root.path(), json!({"version": "v1.9"}), &[]).unwrap(), old);
    assert_eq!(look(root.path(), json!({}), &[]).unwrap(), new);
}

#[test]
fn a_missing_plugin_names_the_command_that_installs_it() {
    let root = tempdir().unwrap();
    install(root.path(), "1.0.0");
    let (os, arch) = resmon_install::platform();
    let internal = json!({
        "pluginDownloadURL": "https://example.com/${VERSION}",
        "pluginChecksums": {"plan9-386": "00", format!("{os}-{arch}"): "c0ffee"},
    });
    let error = look(root.path(), json!({"version": "2.0.0", "__internal": internal}), &[]);
    assert_eq!(
        error.unwrap_err().message,
        "the Pulumi plugin acme 2.0.0 is not installed (only 1.0.0): \
         run `resmon plugin install acme 2.0.0 --server 'https://example.com/${VERSION}' \
         --checksum c0ffee`"
    );
}

#[test]
fn settings_that_name_no_plugin_are_refused() {
    let root = tempdir().unwrap();
    for (settings, complaint) in [
        (json!({"version": "latest"}), "must be like"),
        (json!({"__internal": {"name": "../acme"}}), "is not the name of a Pulumi plugin"),
        (json!({"__internal": {"parameterization": "AQ=="}}), "needs a `version`"),
    ] {
        let message = look(root.path(), settings, &[]).unwrap_err().message;
        assert!(message.contains(complaint), "{message}");
    }
}

#[test]
fn only_a_compiled_plugin_has_a_build_and_rebuilding_changes_it() {
    let root = tempdir().unwrap();
    let build = |content: &[u8]| Location::Executable(executable(root.path(), content)).build();
    assert!(build(b"#!/bin/sh").is_none());
    assert!(build(b"\x7fELF one").unwrap() != build(b"\x7fELF another").unwrap());
}
