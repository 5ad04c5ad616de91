//! `resmon key`. It opens the store itself, so that no key travels to a daemon.

use std::path::Path;

use resmon_daemon::{KeyInfo, KeySource, Keys};
use serde_json::json;

use crate::args::{Globals, KeyCommand};
use crate::config::passphrase;
use crate::failure::{Failure, Result};
use crate::{daemon, terminal, text};

pub async fn run(globals: &Globals, command: KeyCommand) -> Result<()> {
    let storage = daemon::storage_in_use(globals).await?;
    let store = storage.open().await.map_err(Failure::failed)?;
    let (keys, place) = (store.keys(), resmon_daemon::store_name(&storage.identity()));
    let interactive = !globals.non_interactive && terminal::can_ask();
    match command {
        KeyCommand::Ls(format) => return list(keys, format.json).await,
        KeyCommand::Add { key, name } => {
            let key = new_key(&key, interactive)?;
            let name = keys.add(&key, name.as_deref()).await.map_err(Failure::failed)?;
            terminal::note(format!("Added the key `{name}` to {place}. {}", how_to_use(&key)));
        }
        KeyCommand::Rm { name, force } => {
            keys.remove(&name, force).await.map_err(Failure::failed)?;
            terminal::note(format!("Removed the key `{name}` from {place}."));
            terminal::note(
                "To shut out someone who had it, also take away their access to the store.",
            );
        }
        KeyCommand::Rotate { key, name } => {
            let key = key.map(|key| new_key(&key, interactive)).transpose()?;
            let name = keys.rotate(name.as_deref(), key.as_ref()).await.map_err(Failure::failed)?;
            let advice = key.as_ref().map(how_to_use).unwrap_or_default();
            terminal::note(format!("Rotated the key `{name}` of {place}. {advice}").trim_end());
        }
    }
    Ok(())
}

/// A key file that does not exist is made, before the store hears of it.
fn new_key(text: &str, interactive: bool) -> Result<KeySource> {
    if text == "passphrase" {
        return Ok(KeySource::Passphrase(passphrase::replacement(interactive)?.into()));
    }
    let key = text.parse().map_err(|why| Failure::invalid(format!("{why}, or as `passphrase`")))?;
    if let KeySource::File(path) = &key {
        check_expanded(path)?;
        if resmon_daemon::make_key_file(path).map_err(Failure::failed)? {
            terminal::note(format!("Made the key file {}. Back it up.", path.display()));
        }
    }
    Ok(key)
}

/// No shell expands a `~` that follows `file:`.
fn check_expanded(path: &Path) -> Result<()> {
    if path.to_string_lossy().starts_with('~') {
        return Err(Failure::invalid("the path starts with a `~`: write it out, or use $HOME"));
    }
    Ok(())
}

fn how_to_use(key: &KeySource) -> &'static str {
    match key {
        KeySource::Passphrase(_) => "Give it in RESMON_PASSPHRASE.",
        KeySource::File(_) | KeySource::DefaultFile(_) => {
            "Name it with --key-file or RESMON_KEY_FILE."
        }
        KeySource::Command(_) => "Give it in RESMON_KEY, as here.",
        KeySource::Service(_) => "It is used whenever no other is named.",
    }
}

async fn list(keys: &dyn Keys, json: bool) -> Result<()> {
    let keys = keys.list().await.map_err(Failure::failed)?;
    let added_ms = |key: &KeyInfo| key.added.map(|time| time.as_millisecond());
    if json {
        let record = |key: &KeyInfo| {
            json!({
                "name": key.name, "kind": key.kind, "url": key.url, "added_ms": added_ms(key),
                "in_use": key.in_use,
            })
        };
        return terminal::print_json(&keys.iter().map(record).collect::<Vec<_>>());
    }
    let row = |key: &KeyInfo| {
        let name = key.name.clone() + if key.in_use { "*" } else { "" };
        let added = added_ms(key).map(text::timestamp).unwrap_or_default();
        [name, key.kind.into(), added, key.url.clone().unwrap_or_default()]
    };
    let rows: Vec<_> = keys.iter().map(row).collect();
    terminal::print(&text::table(["NAME", "KIND", "ADDED", "KEPT AT"], &rows))
}
