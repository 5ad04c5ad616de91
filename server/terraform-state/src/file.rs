//! Tells a state file from its look-alikes, and says what is wrong with one that cannot be read.

use std::collections::BTreeMap;
use std::fmt;

use resmon_model::{JsonSize, decode_file};
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::ImportError;
use crate::document::{File, VERSION};

/// Whether Terraform or OpenTofu wrote this, even if it is damaged or not their state after all.
pub fn is_state_file(bytes: &[u8]) -> bool {
    let text = decode_file(bytes).unwrap_or_else(|_| {
        let ascii = bytes.iter().filter(|byte| (1..128).contains(*byte));
        ascii.map(|byte| char::from(*byte)).collect()
    });
    let mut verdict = false;
    // It stops at the first key that tells, so the reading as a whole fails.
    serde_json::Deserializer::from_str(&text).deserialize_map(FirstSign(&mut verdict)).ok();
    verdict
}

struct FirstSign<'a>(&'a mut bool);

impl<'de> Visitor<'de> for FirstSign<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            match key.as_str() {
                "deployment" | "checkpoint" => break,
                "terraform_version" | "lineage" | "serial" | "check_results" | "encrypted_data"
                | "format_version" | "backend" => {
                    *self.0 = true;
                    break;
                }
                _ => members.next_value::<IgnoredAny>()?,
            };
        }
        Ok(())
    }
}

/// `memory` is how many bytes reading it may take.
pub fn read(bytes: &[u8], memory: usize) -> Result<File, ImportError> {
    let text = decode_file(bytes).map_err(|why| ImportError::Unreadable(why.to_string()))?;
    if JsonSize::of(&text).memory() > memory {
        return Err(ImportError::TooLarge);
    }
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(&text).map_err(unreadable)?;
    let has = |key: &str| members.contains_key(key);
    if has("encrypted_data") {
        return Err(ImportError::Encrypted);
    }
    if has("format_version") {
        return Err(ImportError::NotAState("what `show -json` prints"));
    }
    if has("backend") && !has("resources") {
        return Err(ImportError::NotAState("a working folder's note of its backend"));
    }
    match members.get("version").map(|version| version.get().parse()) {
        Some(Ok(VERSION)) => serde_json::from_str(&text).map_err(unreadable),
        Some(Ok(older @ ..VERSION)) => Err(ImportError::OldVersion(older)),
        Some(Ok(newer)) => Err(ImportError::NewVersion(newer)),
        _ => Err(ImportError::Unreadable("it has no `version` number".into())),
    }
}

fn unreadable(error: serde_json::Error) -> ImportError {
    let (text, place) =
        (error.to_string(), format!("line {} column {}", error.line(), error.column()));
    ImportError::Unreadable(if error.is_eof() {
        format!("it is cut short, at {place}")
    } else if error.is_syntax() || text.starts_with("missing field") {
        text
    } else {
        // The other messages quote the value, which may be a secret.
        format!("the value at {place} is not of the kind that belongs there")
    })
}
