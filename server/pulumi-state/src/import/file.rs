//! Finds the deployment in an export or in a local backend's checkpoint.

use std::borrow::Cow;
use std::io::Read;

use flate2::read::MultiGzDecoder;
use resmon_model::{JsonSize, decode_file};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Import, ImportError};
use crate::document::{self as doc, Deployment};
use crate::values::Raw;

/// Those that resmon keeps, and two that change nothing about what exists.
const KNOWN_FEATURES: [&str; 7] = [
    doc::EXTENSIONS_FEATURE,
    doc::VIEWS_FEATURE,
    doc::HOOKS_FEATURE,
    doc::REPLACE_WITH_FEATURE,
    doc::TAINT_FEATURE,
    "byteString",
    "refreshBeforeUpdate",
];
const MOST_UNPACKED_TO_COUNT: usize = 1 << 30;
/// What a resource takes in memory beside its JSON.
const RESOURCE_BYTES: usize = 2 << 10;

#[derive(Deserialize)]
struct File<D> {
    version: Option<u64>,
    features: Option<Vec<String>>,
    deployment: Option<D>,
    checkpoint: Option<Checkpoint<D>>,
}

#[derive(Deserialize)]
struct Checkpoint<D> {
    /// Absent until the stack's first update.
    latest: Option<D>,
}

/// As much of a deployment as can be read whatever its version.
#[derive(Default, Deserialize)]
pub struct Outline {
    pub resources: Option<Vec<IgnoredAny>>,
    pending_operations: Option<Vec<IgnoredAny>>,
    pub secrets_providers: Option<doc::SecretsProvider>,
    resmon: Option<Format>,
}

#[derive(Deserialize)]
struct Format {
    format: u64,
}

pub fn outline(bytes: &[u8]) -> Result<Outline, ImportError> {
    parse(&text(bytes, MOST_UNPACKED_TO_COUNT)?)?.into_deployment()
}

pub fn has_ciphertext(bytes: &[u8]) -> bool {
    text(bytes, MOST_UNPACKED_TO_COUNT).is_ok_and(|text| text.contains("\"ciphertext\""))
}

/// Also gives how much of the target's memory that leaves.
pub fn deployment(bytes: &[u8], target: &Import) -> Result<(Deployment<Raw>, usize), ImportError> {
    let text = text(bytes, target.memory / 4)?;
    let less = |memory: usize, needed| memory.checked_sub(needed).ok_or(ImportError::TooLarge);
    let memory = less(target.memory, JsonSize::of(&text).memory())?;
    let Outline { resources, pending_operations, .. } = check_version(parse(&text)?)?;
    let [resources, pending] =
        [resources, pending_operations].map(|it| it.map_or(0, |it| it.len()));
    // An export may have made up a root, which is no entry.
    if resources > target.limits.max_resources + 1 {
        return Err(ImportError::TooManyResources(target.limits.max_resources));
    }
    let memory = less(memory, (resources + pending) * RESOURCE_BYTES)?;
    Ok((parse(&text)?.into_deployment()?, memory))
}

fn parse<D: DeserializeOwned>(text: &str) -> Result<File<D>, ImportError> {
    serde_json::from_str(text).map_err(unreadable)
}

impl<D: Default> File<D> {
    fn into_deployment(self) -> Result<D, ImportError> {
        (self.deployment.or(self.checkpoint.map(|it| it.latest.unwrap_or_default())))
            .ok_or_else(|| unreadable("it has no `deployment` or `checkpoint`"))
    }
}

fn check_version(mut file: File<Outline>) -> Result<Outline, ImportError> {
    let (version, features) = (file.version, file.features.take());
    let outline = file.into_deployment()?;
    match version {
        Some(doc::BASE_VERSION | doc::FEATURES_VERSION) => {}
        Some(other) => return Err(ImportError::Version(other)),
        None => return Err(unreadable("it has no `version`")),
    }
    if let Some(feature) =
        features.iter().flatten().find(|it| !KNOWN_FEATURES.contains(&it.as_str()))
    {
        return Err(ImportError::Feature(feature.clone()));
    }
    match outline.resmon {
        Some(Format { format }) if format > doc::EXTRAS_FORMAT => Err(ImportError::NewerResmon),
        _ => Ok(outline),
    }
}

/// Undoes what backends, editors and shells do to a file.
fn text(bytes: &[u8], most_unpacked: usize) -> Result<Cow<'_, str>, ImportError> {
    match bytes {
        [0x1f, 0x8b, ..] => {
            let mut unzipped = Vec::new();
            (MultiGzDecoder::new(bytes).take(most_unpacked as u64).read_to_end(&mut unzipped))
                .map_err(|error| unreadable(format!("it cannot be unzipped: {error}")))?;
            if unzipped.len() == most_unpacked {
                return Err(ImportError::TooLarge);
            }
            Ok(decode_file(&unzipped).map_err(unreadable)?.into_owned().into())
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Err(unreadable("it is compressed; run `zstd -d` on it")),
        _ => decode_file(bytes).map_err(unreadable),
    }
}

fn unreadable(why: impl ToString) -> ImportError {
    ImportError::Unreadable(why.to_string())
}
