//! `pulumi plugin`, which is about Pulumi's providers alone.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use resmon_install::{Plugin, pulumi};
use serde_json::{Value, json};

use super::error::Result;
use super::{history, perform};
use crate::args::{Command, Globals, InstallArgs, PluginCommand, Variables};
use crate::commands::plugin;
use crate::failure::Failure;
use crate::project::guard::Pulumi;
use crate::terminal;

const KIND: &str = "resource";

pub async fn run(globals: &Globals, command: PluginCommand) -> Result<()> {
    let installed = pulumi::installed(&Pulumi::from_env().home);
    match &command {
        PluginCommand::Install { words, .. } | PluginCommand::Rm { words, .. }
            if words.first().is_some_and(|kind| kind != KIND) =>
        {
            Err(Failure::invalid(format!(
                "resmon has only plugins of the kind `{KIND}`, which comes first"
            ))
            .into())
        }
        PluginCommand::Ls(format) if format.json => {
            Ok(terminal::print_json(&Vec::from_iter(installed.iter().map(record)))?)
        }
        PluginCommand::Rm { words, yes, .. } => {
            let mut chosen = plugin::removable(words.get(1..).unwrap_or_default(), true)?;
            chosen.retain(|it| installed.contains(it));
            Ok(plugin::remove(globals, &chosen, *yes)?)
        }
        _ => perform(globals, Command::Plugin(command)).await,
    }
}

pub async fn install_for_project(globals: &Globals) -> Result<()> {
    let args =
        InstallArgs { providers: Vec::new(), upgrade: false, variables: Variables(Vec::new()) };
    perform(globals, Command::Install(args)).await
}

fn record(plugin: &Plugin) -> Value {
    let folder = fs::metadata(&plugin.path).ok();
    let time = |read: fn(&fs::Metadata) -> std::io::Result<SystemTime>| {
        let time = folder.as_ref().and_then(|it| jiff::Timestamp::try_from(read(it).ok()?).ok());
        history::time(time.unwrap_or_default().as_millisecond())
    };
    json!({
        "name": plugin.package,
        "kind": KIND,
        "version": plugin.version.as_ref().map(ToString::to_string),
        "size": size(&plugin.path),
        "installTime": time(fs::Metadata::modified),
        "lastUsedTime": time(fs::Metadata::accessed),
    })
}

fn size(folder: &Path) -> u64 {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries
        .filter_map(|it| it.metadata().ok())
        .filter(fs::Metadata::is_file)
        .map(|it| it.len())
        .sum()
}
