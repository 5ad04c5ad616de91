//! `resmon plugin`. Providers are installed on this machine, whichever daemon is in use.

use std::path::Path;

use resmon_install::{Plugin, Request, pulumi, terraform};
use serde_json::json;

use crate::args::PluginCommand;
use crate::failure::{Failure, Result};
use crate::project::guard::Pulumi;
use crate::{plugins, terminal, text};

pub async fn run(command: PluginCommand) -> Result<()> {
    match command {
        PluginCommand::Install { words, server, checksum } => {
            install(&words, server, checksum).await
        }
        PluginCommand::Ls(format) => list(format.json),
    }
}

async fn install(words: &[String], url: Option<String>, checksum: Option<String>) -> Result<()> {
    // Pulumi's command names a kind of plugin first, and providers are its kind `resource`.
    let words = words.strip_prefix(&["resource".to_owned()]).unwrap_or(words);
    let ([source] | [source, _]) = words else {
        return Err(Failure::invalid("give a provider's name, and a version if you want one")
            .hint("for example: `resmon plugin install tf-aws 6.2.0`"));
    };
    let request = Request { source: source.clone(), version: words.get(1).cloned(), url, checksum };
    plugins::install(&request).await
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
