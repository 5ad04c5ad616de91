//! `Pulumi.yaml` or `Pulumi.json`.
//!
//! Keys that mean nothing here, such as `template`, are passed over as Pulumi does.

use std::path::Path;

use resmon_install::Request;
use resmon_pulumi_launch::Runtime;
use resmon_yaml::{Document, Field, Result};

use super::{LocalPlugin, Program, Project, read_name};
use crate::config::Declaration;

pub fn read(root: &Path, file: &Document) -> Result<Project> {
    let top = file.top();
    let name = read_name(top.require("name")?)?;
    let runtime = Runtime::read(top.require("runtime")?)?;
    let program = Program::Pulumi { runtime, main: text(top, "main")? };
    let (mut config, mut config_folder) = (Vec::new(), text(top, "stackConfigDir")?);
    match top.get("config")? {
        // Before `stackConfigDir` existed, `config` named that folder.
        Some(field) if let Some(folder) = field.node.text() => {
            config_folder.get_or_insert(folder.into());
        }
        Some(field) => config = Declaration::read_paths(field, &name)?,
        None => {}
    }
    Ok(Project {
        name,
        root: root.into(),
        file: Some(file.path.clone()),
        program: Some(program),
        config,
        config_folder: config_folder.unwrap_or_default().into(),
        refresh: top.read("options", refresh)?.flatten(),
        pulumi_versions: text(top, "requiredPulumiVersion")?.unwrap_or_default(),
        plugins: plugins(root, top)?,
        packages: packages(top)?,
        backend_url: top.read("backend", |backend| text(backend, "url"))?.flatten(),
        ..Project::default()
    })
}

fn text(map: Field, key: &str) -> Result<Option<String>> {
    Ok(map.read(key, Field::text)?.map(String::from))
}

fn refresh(options: Field) -> Result<Option<bool>> {
    match options.get("refresh")? {
        Some(refresh) if refresh.text()? == "always" => Ok(Some(true)),
        Some(refresh) => Err(refresh.must_be("`always`, or left out")),
        None => Ok(None),
    }
}

fn plugins(root: &Path, top: Field) -> Result<Vec<LocalPlugin>> {
    let mut plugins = Vec::new();
    let providers = top.read("plugins", |plugins| plugins.read("providers", Field::items))?;
    for provider in providers.flatten().unwrap_or_default() {
        plugins.push(LocalPlugin {
            name: provider.require("name")?.text()?.into(),
            path: root.join(provider.require("path")?.text()?),
            version: text(provider, "version")?,
        });
    }
    for package in top.read("packages", Field::entries)?.unwrap_or_default() {
        let source = source_of(package);
        if is_local(source) {
            let (name, path) = (package.name.into(), root.join(source));
            plugins.push(LocalPlugin { name, path, version: None });
        }
    }
    Ok(plugins)
}

/// Each is `SOURCE[@VERSION]`, or a map.
fn packages(top: Field) -> Result<Vec<Request>> {
    let mut requests = Vec::new();
    for package in top.read("packages", Field::entries)?.unwrap_or_default() {
        let source = source_of(package);
        let key = |name| package.node.get(name).and_then(|it| it.text()).map(String::from);
        let (name, version) = match source.rsplit_once('@') {
            Some((name, version)) if !version.contains('/') => (name, Some(version.into())),
            _ => (source, key("version")),
        };
        if !is_local(source) {
            let url = key("pluginDownloadURL");
            requests.push(Request { source: name.into(), version, url, checksum: None });
        }
    }
    Ok(requests)
}

fn source_of<'a>(package: Field<'a>) -> &'a str {
    package.node.get("source").unwrap_or(package.node).text().unwrap_or_default()
}

fn is_local(source: &str) -> bool {
    ["./", "../", "/"].iter().any(|start| source.starts_with(start))
}
