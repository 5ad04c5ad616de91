//! `resmon plugin`. Providers are installed on this machine, whichever daemon is in use.

use std::fs;
use std::path::Path;

use resmon_install::{Plugin, Request, pulumi, terraform};
use resmon_pulumi_launch::is_in_range;
use serde_json::json;

use crate::args::{Globals, PluginCommand};
use crate::failure::{Exit, Failure, Result};
use crate::project::guard::Pulumi;
use crate::{plugins, terminal, text};

pub async fn run(globals: &Globals, command: PluginCommand) -> Result<()> {
    match command {
        PluginCommand::Install { words, server, checksum } => {
            install(&words, server, checksum).await
        }
        PluginCommand::Ls(format) => list(format.json),
        PluginCommand::Rm { words, all, yes } => {
            remove(globals, &removable(without_kind(&words), all)?, yes)
        }
    }
}

/// Pulumi's commands name a kind of plugin first, and providers are its kind `resource`.
fn without_kind(words: &[String]) -> &[String] {
    words.strip_prefix(&["resource".to_owned()]).unwrap_or(words)
}

async fn install(words: &[String], url: Option<String>, checksum: Option<String>) -> Result<()> {
    let words = without_kind(words);
    let ([source] | [source, _]) = words else {
        return Err(Failure::invalid("give a provider's name, and a version if you want one")
            .hint("for example: `resmon plugin install tf-aws 6.2.0`"));
    };
    let request = Request { source: source.clone(), version: words.get(1).cloned(), url, checksum };
    plugins::install(&request).await
}

/// Never any from RESMON_PLUGIN_PATH, whose folders are the user's own.
pub fn removable(words: &[String], all: bool) -> Result<Vec<Plugin>> {
    if words.len() > 2 || words.is_empty() && !all {
        return Err(Failure::invalid("give a provider's name and any versions, or --all"));
    }
    let mut plugins = terraform::installed(&resmon_daemon::home(), &[]);
    plugins.extend(pulumi::installed(&Pulumi::from_env().home));
    let mut chosen = Vec::new();
    for plugin in
        plugins.into_iter().filter(|it| words.first().is_none_or(|name| *name == it.package))
    {
        let is_chosen = match (words.get(1), &plugin.version) {
            (Some(range), Some(version)) => {
                is_in_range(version, range).map_err(Failure::invalid)?
            }
            (range, _) => range.is_none(),
        };
        chosen.extend(is_chosen.then_some(plugin));
    }
    Ok(chosen)
}

pub fn remove(globals: &Globals, plugins: &[Plugin], yes: bool) -> Result<()> {
    let names = Vec::from_iter(plugins.iter().map(|it| row(it)[..2].join(" "))).join(", ");
    if plugins.is_empty() {
        terminal::note("No such provider is installed.");
        return Ok(());
    }
    if !yes && (globals.non_interactive || !terminal::can_ask()) {
        return Err(Failure::cannot_ask().hint("add --yes to go ahead"));
    }
    if !yes && !terminal::confirm(&format!("Remove {names}?")) {
        return Err(Failure::new(Exit::Declined, "declined: nothing was changed"));
    }
    for Plugin { path, version, .. } in plugins {
        // A Terraform provider's path is its binary, which may have a folder to itself.
        let version = version.as_ref().map(ToString::to_string).unwrap_or_default();
        let own = path.parent().filter(|it| {
            it.parent().is_some_and(|above| !version.is_empty() && above.ends_with(&version))
        });
        let removed = match own {
            _ if path.is_dir() => pulumi::remove(path),
            Some(folder) => fs::remove_dir_all(folder),
            None => fs::remove_file(path),
        };
        removed.map_err(|error| {
            Failure::failed(format!("cannot remove {}: {error}", path.display()))
        })?;
    }
    terminal::note(format!("Removed {names}."));
    Ok(())
}

fn list(json: bool) -> Result<()> {
    let search_path = plugins::search_path(Path::new(""));
    let mut plugins = terraform::installed(&resmon_daemon::home(), &search_path);
    plugins.extend(pulumi::installed(&Pulumi::from_env().home));
    let rows: Vec<_> = plugins.iter().map(row).collect();
    if json {
        let record = |[package, version, path]: &[String; 3]| json!({"package": package, "version": version, "path": path});
        return terminal::print_json(&rows.iter().map(record).collect::<Vec<_>>());
    }
    terminal::print(&text::table(["PACKAGE", "VERSION", "PATH"], &rows))
}

fn row(plugin: &Plugin) -> [String; 3] {
    let version = plugin.version.as_ref().map(ToString::to_string).unwrap_or_default();
    [plugin.package.clone(), version, plugin.path.display().to_string()]
}
