//! `resmon.yaml`.

use std::path::Path;

use resmon_daemon::seconds;
use resmon_proto::v1::ProviderPolicy;
use resmon_yaml::{Document, Field, Result};

use super::{Program, Project, RunDefaults, read_name};
use crate::config::Declaration;

const KEYS: [&str; 11] = [
    "name",
    "description",
    "command",
    "runtime",
    "store",
    "config",
    "providers",
    "conflict_patterns",
    "refresh",
    "options",
    "organization",
];

/// `pulumi` is the project of a `Pulumi.yaml` in the same folder, which this file then adds to.
pub fn read(root: &Path, file: &Document, pulumi: Option<Project>) -> Result<Project> {
    let top = file.top();
    top.allow(&KEYS)?;
    let mut project = match pulumi {
        Some(project) => project,
        None => Project {
            name: read_name(top.require("name")?)?,
            root: root.into(),
            file: Some(file.path.clone()),
            program: program(top)?,
            ..Project::default()
        },
    };
    if let Some(name) = top.get("name")?.filter(|name| name.node.text() != Some(&project.name)) {
        return Err(name.must_be(&format!("`{}`, as in the Pulumi.yaml beside it", project.name)));
    }
    if let Some(config) = top.get("config")? {
        project.config.extend(Declaration::read_all(config, &project.name)?);
    }
    if let Some(providers) = top.get("providers")? {
        project.policies = providers.entries()?.into_iter().map(policy).collect::<Result<_>>()?;
    }
    let named = top.entries()?.into_iter().find(|field| field.name == "store");
    project.store = named.map(|field| store(root, field)).transpose()?;
    project.conflict_patterns = top.read("conflict_patterns", patterns)?.unwrap_or_default();
    project.refresh = top.read("refresh", Field::flag)?.or(project.refresh);
    project.defaults = top.read("options", RunDefaults::read)?.unwrap_or_default();
    project.organization = top.read("organization", Field::text)?.map(String::from);
    Ok(project)
}

fn program(top: Field) -> Result<Option<Program>> {
    let Some(runtime) = top.get("runtime")? else { return top.read("command", command) };
    if runtime.text()? != "hcl" {
        return Err(runtime.must_be("`hcl`; any other program is given as a `command`"));
    }
    if top.get("command")?.is_some() {
        return Err(runtime.must_be("left out where there is a `command`"));
    }
    Ok(Some(Program::Hcl { declared: true }))
}

fn store(root: &Path, field: Field) -> Result<String> {
    // Either would pass for a store on this machine, which a CI job throws away.
    let location = if field.node.is_null() { "" } else { field.text()? };
    if location.trim().is_empty() {
        return Err(field.must_be("a folder or a URL, or else left out"));
    }
    if location.starts_with('~') || location.contains('$') {
        return Err(field
            .error("`store` is taken as it is written, with no variables and no `~`")
            .hint("for a location that differs between machines, set RESMON_STORE"));
    }
    if resmon_daemon::has_password(location) {
        return Err(field
            .error("`store` must hold no password, since this file is shared")
            .hint("give it in PGPASSWORD or ~/.pgpass, or the whole URL in RESMON_STORE"));
    }
    // The store says what is wrong with anything else.
    let is_folder = location.starts_with('.')
        || location.starts_with(char::is_alphanumeric)
            && !location.contains([':', '=', '@'])
            && !location.contains("//");
    Ok(if is_folder { root.join(location).display().to_string() } else { location.into() })
}

fn command(field: Field) -> Result<Program> {
    let words = match field.node.text() {
        Some(script) if script.trim().is_empty() => Vec::new(),
        Some(script) => ["/bin/sh", "-c", script].map(String::from).into(),
        None => field.texts()?,
    };
    if words.first().is_none_or(String::is_empty) {
        return Err(field.must_be("a shell command, or a list of a program and its arguments"));
    }
    Ok(Program::Command(words))
}

fn policy(field: Field) -> Result<ProviderPolicy> {
    field.allow(&["concurrency", "rate", "deadline", "retry", "harmless_settings"])?;
    let mut policy = ProviderPolicy {
        scope: field.name.into(),
        concurrency: field.read("concurrency", count)?.unwrap_or_default(),
        calls_per_second: field.read("rate", rate)?.unwrap_or_default(),
        deadline_seconds: field.read("deadline", time)?.unwrap_or_default(),
        harmless_settings: field.read("harmless_settings", Field::texts)?.unwrap_or_default(),
        ..ProviderPolicy::default()
    };
    match field.get("retry")? {
        Some(retry) if retry.node.text().is_some() => policy.retries = count(retry)?,
        Some(retry) => {
            retry.allow(&["times", "backoff", "on"])?;
            policy.retries = count(retry.require("times")?)?;
            policy.backoff_seconds = retry.read("backoff", time)?.unwrap_or_default();
            policy.retry_on = retry.read("on", patterns)?.unwrap_or_default();
        }
        None => {}
    }
    Ok(policy)
}

fn count(field: Field) -> Result<u32> {
    field.text()?.parse().map_err(|_| field.must_be("a whole number"))
}

fn rate(field: Field) -> Result<f64> {
    let rate = field.text()?.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate >= 0.0);
    rate.ok_or_else(|| field.must_be("a number of calls a second, such as 5 or 0.5"))
}

fn time(field: Field) -> Result<f64> {
    seconds(field.text()?).map_err(|problem| field.error(problem))
}

fn patterns(field: Field) -> Result<Vec<String>> {
    let checked = |item: Field| match regex::Regex::new(item.text()?) {
        Ok(pattern) => Ok(pattern.as_str().to_owned()),
        Err(problem) => Err(item.error(problem)),
    };
    field.items()?.into_iter().map(checked).collect()
}
