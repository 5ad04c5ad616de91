//! Assets and archives: maps that name some content, and carry its hash so that an edit shows.

mod content;
mod go_tar;

use std::collections::HashMap;
use std::path::PathBuf;

use resmon_model::{Properties, Value};
use tokio::runtime::Handle;

use self::content::Reader;
use crate::wire::{ARCHIVE, ASSET, SIGNATURE, signature};

const HASH: &str = "hash";

/// Where the files that a program names are found.
#[derive(Clone, Debug)]
pub struct Sources {
    /// What relative paths start from.
    pub directory: PathBuf,
    /// False makes every path and URI an error, for a daemon that reads nothing a client names.
    pub may_read: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read the asset or archive in `{property}`: {reason}")]
pub struct AssetError {
    property: String,
    reason: String,
}

/// Gives each asset and archive the hash that Pulumi would, unless it has one.
pub async fn add_hashes(properties: &mut Properties, sources: &Sources) -> Result<(), AssetError> {
    for (property, value) in properties.iter_mut() {
        if !value.any(&mut |value| needs_work(value, sources)) {
            continue;
        }
        let (mut hashed, reader) = (value.clone(), Reader::new(sources.clone(), Handle::current()));
        let work = move || hash_within(&mut hashed, &reader).map(|()| hashed);
        *value = (tokio::task::spawn_blocking(work).await)
            .unwrap_or_else(|stopped| Err(stopped.to_string()))
            .map_err(|reason| AssetError { property: property.clone(), reason })?;
    }
    Ok(())
}

fn needs_work(value: &Value, sources: &Sources) -> bool {
    // A hash does not make a forbidden path harmless, since the provider would go on to read it.
    matches!(value, Value::Map(map) if is_asset(map) && !(sources.may_read && map.contains_key(HASH)))
}

fn hash_within(value: &mut Value, reader: &Reader) -> Result<(), String> {
    match value {
        Value::Secret(inner) => hash_within(inner, reader).map_err(|_| {
            "it is missing or unreadable, and its source is not shown because it is secret".into()
        }),
        Value::List(items) => items.iter_mut().try_for_each(|item| hash_within(item, reader)),
        Value::Map(map) => {
            map.values_mut().try_for_each(|item| hash_within(item, reader))?;
            if is_asset(map) {
                reader.permit(map).map_err(|error| error.to_string())?;
                if !map.contains_key(HASH) {
                    let hash = reader.hash(map).map_err(|error| error.to_string())?;
                    map.insert(HASH.into(), hash.into());
                }
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn is_asset(map: &Properties) -> bool {
    matches!(signature(map), Some(ASSET | ARCHIVE))
}

/// Puts an asset or archive in the one form that Pulumi stores, whichever SDK sent it. Providers
/// take it only whole, so a secret or unknown part makes all of it so.
pub(crate) fn normalize(mut map: Properties) -> Value {
    let archive = signature(&map) == Some(ARCHIVE);
    let inline = if archive { "assets" } else { "text" };
    map.retain(|key, item| {
        [SIGNATURE, HASH, "path", "uri", inline].contains(&key.as_str())
            && !item.is_null()
            && item.as_str() != Some("")
    });
    if archive && (map.contains_key("path") || map.contains_key("uri")) {
        map.remove(inline);
    } else if archive {
        map.get_or_insert(inline, Value::Map(Properties::new()));
    }
    let whole = Value::Map(map);
    match (whole.has_unknown(), whole.has_secret()) {
        (true, secret) => Value::Unknown.secret_if(secret),
        (false, true) => whole.without_secrets().secret(),
        (false, false) => whole,
    }
}

/// A copy in which assets are only their hashes. Providers expect that of old values, whose files
/// may have changed or gone.
pub(crate) fn without_contents(properties: &Properties) -> Properties {
    let mut copy = properties.clone();
    each_asset(&mut copy, &mut |asset| {
        if asset.contains_key(HASH) {
            asset.retain(|key, _| key == SIGNATURE || key == HASH);
        }
    });
    copy
}

/// Undoes [`without_contents`] in a provider's reply.
pub(crate) fn restore_contents(reply: &mut Properties, originals: &[&Properties]) {
    let mut by_hash = HashMap::new();
    for value in originals.iter().flat_map(|original| original.values()) {
        value.any(&mut |value| {
            if let Value::Map(map) = value
                && is_asset(map)
                && has_contents(map)
            {
                by_hash.extend(identity(map).map(|identity| (identity, map.clone())));
            }
            false
        });
    }
    each_asset(reply, &mut |asset| {
        if !has_contents(asset)
            && let Some(original) = identity(asset).and_then(|identity| by_hash.get(&identity))
        {
            asset.clone_from(original);
        }
    });
}

fn identity(asset: &Properties) -> Option<(bool, String)> {
    Some((signature(asset) == Some(ARCHIVE), asset.get(HASH)?.as_str()?.into()))
}

fn has_contents(asset: &Properties) -> bool {
    ["text", "path", "uri"].iter().any(|key| asset.contains_key(key))
        || matches!(asset.get("assets"), Some(Value::Map(members)) if !members.is_empty())
}

fn each_asset(properties: &mut Properties, change: &mut impl FnMut(&mut Properties)) {
    let mut waiting: Vec<&mut Value> = properties.values_mut().collect();
    while let Some(value) = waiting.pop() {
        match value {
            Value::Secret(inner) => waiting.push(inner),
            Value::List(items) => waiting.extend(items),
            Value::Map(map) => match is_asset(map) {
                true => change(map),
                false => waiting.extend(map.values_mut()),
            },
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests;
