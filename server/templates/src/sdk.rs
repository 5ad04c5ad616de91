//! A copy of each SDK, and what has a project's tools use it.

use serde_json::{Value, json};

use crate::{Files, copy, text_of};

/// Beside the program, where Python finds it with no install.
pub fn python_sdk() -> Files {
    let mut files = licensed("resmon/", copy("client-sdk/python/src/resmon/", "resmon/"));
    let manifest = text_of("client-sdk/python/pyproject.toml");
    let listed = manifest.lines().find_map(|line| line.strip_prefix("dependencies = "));
    let needs: Vec<String> = serde_json::from_str(listed.unwrap_or_default()).unwrap_or_default();
    files.insert("requirements.txt".into(), needs.join("\n") + "\n");
    files
}

/// A package in `sdk/` whose source tsx runs as it is.
pub fn typescript_sdk() -> Files {
    let mut files = licensed("sdk/", copy("client-sdk/typescript/src/", "sdk/"));
    let manifest: Value =
        serde_json::from_str(text_of("client-sdk/typescript/package.json")).unwrap_or_default();
    let manifest = json!({
        "name": manifest["name"],
        "version": manifest["version"],
        "private": true,
        "type": "module",
        "exports": {".": "./index.ts", "./testing": "./testing.ts"},
        "dependencies": manifest["dependencies"],
    });
    files.remove("sdk/pulumi.ts");
    files.insert("sdk/package.json".into(), format!("{manifest:#}\n"));
    files
}

/// With the project's module, which needs what the SDK needs.
pub fn go_sdk() -> Files {
    const SDK: &str = "resmon.invalid/sdk";
    let mut files = licensed("sdk/", copy("client-sdk/go/", "sdk/"));
    files.retain(|path, _| !path.ends_with("_test.go") && !path.starts_with("sdk/pulumi/"));
    let module = text_of("client-sdk/go/go.mod").replacen(SDK, "infra", 1);
    let module = format!("{module}\nrequire {SDK} v0.0.0\n\nreplace {SDK} => ./sdk\n");
    files.insert("go.mod".into(), module);
    files.insert("go.sum".into(), text_of("client-sdk/go/go.sum").into());
    files
}

/// A workspace in `sdk/`, and the versions of its dependencies that it is tested with.
pub fn rust_sdk() -> Files {
    let crates =
        copy("client-sdk/rust/", "sdk/client-sdk/rust/").chain(copy("proto/", "sdk/proto/"));
    let mut files = licensed("sdk/", crates);
    let inherited = text_of("Cargo.toml").split_once("[workspace.package]").unwrap_or_default().1;
    let members = r#"members = ["client-sdk/rust", "proto"]"#;
    let manifest =
        format!("[workspace]\nresolver = \"3\"\n{members}\n\n[workspace.package]{inherited}");
    files.insert("sdk/Cargo.toml".into(), manifest);
    files.insert("Cargo.lock".into(), text_of("Cargo.lock").into());
    files
}

fn licensed(folder: &str, files: impl Iterator<Item = (String, String)>) -> Files {
    files.chain([(format!("{folder}LICENSE"), text_of("LICENSE").into())]).collect()
}
