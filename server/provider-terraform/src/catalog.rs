//! A provider's schemas: fetched once per binary, kept on disk, and unpacked one type at a time.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use prost::Message;
use resmon_model::nearest;
use resmon_proto_terraform::{IdentitySchemas, Nothing, Schemas};
use sha2::{Digest, Sha256};
use tonic::Code;

use crate::convert::suggestion;
use crate::diagnostics::errors;
use crate::plugin::{Plugin, Protocol};
use crate::schema::Schema;

/// Part of every cache key. Raise it when the `.proto` files declare more of a schema.
const CACHE_FORMAT: u32 = 2;

/// A provider's file as it was when it was looked at. Hashing it would mean reading a gigabyte.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Binary {
    pub path: PathBuf,
    fingerprint: String,
    /// A wrapper stays the same when what it wraps changes.
    is_script: bool,
}

impl Binary {
    pub fn examine(path: &Path) -> io::Result<Self> {
        let file = fs::metadata(path)?;
        let facts = (CACHE_FORMAT, path, file.ino(), file.len(), file.mtime(), file.mtime_nsec());
        let fingerprint = hex::encode(&Sha256::digest(format!("{facts:?}"))[..12]);
        let mut start = [0; 2];
        let readable = File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        Ok(Self { path: path.into(), fingerprint, is_script: readable && &start == b"#!" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Resource,
    DataSource,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Resource => "resource type",
            Self::DataSource => "data source",
        }
    }

    fn other(self) -> Self {
        match self {
            Self::Resource => Self::DataSource,
            Self::DataSource => Self::Resource,
        }
    }
}

/// What a cache file holds, after a SHA-256 of it.
#[derive(Message)]
struct Contents {
    #[prost(message, required, tag = "1")]
    schemas: Schemas,
    #[prost(message, required, tag = "2")]
    identities: IdentitySchemas,
}

pub struct Catalog {
    package: String,
    protocol: Protocol,
    contents: Contents,
    unpacked: Mutex<HashMap<(Kind, String), Arc<Schema>>>,
}

impl Catalog {
    /// Reads the cache, or else asks the provider and fills the cache.
    pub(crate) async fn load(
        package: &str,
        plugin: &Plugin,
        binary: &Binary,
        cache_folder: &Path,
    ) -> Result<Self, String> {
        let file = cache_folder.join(format!("{package}-{}", binary.fingerprint));
        let source = file.clone();
        let contents = match crate::unblock(move || read_cache(&source)).await {
            Some(contents) => contents,
            None => {
                let contents = fetch(plugin).await.map_err(|it| format!("{package} {it}"))?;
                let abilities = contents.schemas.abilities.unwrap_or_default();
                if abilities.schemas_may_be_cached && !binary.is_script {
                    let encoded = contents.encode_to_vec();
                    if let Err(error) = crate::unblock(move || write_cache(&file, &encoded)).await {
                        tracing::warn!(package, %error, "cannot cache a provider's schemas");
                    }
                }
                contents
            }
        };
        let protocol = plugin.protocol;
        Ok(Self { package: package.into(), protocol, contents, unpacked: Mutex::default() })
    }

    pub fn package(&self) -> &str {
        &self.package
    }

    pub fn plans_deletes(&self) -> bool {
        self.contents.schemas.abilities.is_some_and(|abilities| abilities.plans_deletes)
    }

    pub fn moves_states(&self) -> bool {
        self.contents.schemas.abilities.is_some_and(|abilities| abilities.moves_states)
    }

    pub fn settings(&self) -> Result<Schema, String> {
        Schema::decode(&self.contents.schemas.settings, self.protocol, None)
            .map_err(|problem| format!("{} has a malformed schema: {problem}", self.package))
    }

    pub fn names(&self, kind: Kind) -> impl Iterator<Item = &String> {
        self.encoded(kind).keys()
    }

    pub fn has(&self, kind: Kind, name: &str) -> bool {
        self.encoded(kind).contains_key(name)
    }

    pub fn schema(&self, kind: Kind, name: &str) -> Result<Arc<Schema>, String> {
        let mut unpacked = self.unpacked.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (kind, name.to_owned());
        if let Some(schema) = unpacked.get(&key) {
            return Ok(schema.clone());
        }
        let encoded = self.encoded(kind).get(name).ok_or_else(|| self.no_such(kind, name))?;
        let identity = self.contents.identities.resources.get(name);
        let schema = Schema::decode(encoded, self.protocol, identity)
            .map_err(|problem| format!("`{name}` has a malformed schema: {problem}"))?;
        Ok(unpacked.entry(key).or_insert(Arc::new(schema)).clone())
    }

    fn encoded(&self, kind: Kind) -> &BTreeMap<String, Vec<u8>> {
        match kind {
            Kind::Resource => &self.contents.schemas.resources,
            Kind::DataSource => &self.contents.schemas.data_sources,
        }
    }

    fn no_such(&self, kind: Kind, name: &str) -> String {
        let provider = self.package.trim_start_matches(resmon_install::terraform::PACKAGE_PREFIX);
        let near = |name: &str| nearest(name, self.names(kind).map(String::as_str));
        let advice = if self.has(kind.other(), name) {
            format!(". That is a {}", kind.other().noun())
        } else if near(name).is_none()
            && let Some(full) = near(&format!("{provider}_{name}"))
        {
            format!(". Did you mean `{full}`?")
        } else {
            suggestion(name, self.names(kind))
        };
        format!("{} has no {} `{name}`{advice}", self.package, kind.noun())
    }
}

async fn fetch(plugin: &Plugin) -> Result<Contents, String> {
    let ask = async {
        let schemas = plugin.schemas(Nothing {}).await?;
        let identities = match plugin.identity_schemas(Nothing {}).await {
            Err(status) if status.code() == Code::Unimplemented => IdentitySchemas::default(),
            reply => reply?,
        };
        Ok(Contents { schemas, identities })
    };
    let contents = match ask.await {
        Ok(contents) => contents,
        Err(status) => return Err(plugin.explain(&status).await),
    };
    match errors(&contents.schemas.diagnostics).or(errors(&contents.identities.diagnostics)) {
        Some(text) => Err(format!("cannot give its schemas: {text}")),
        None => Ok(contents),
    }
}

/// `None` if the file is missing or damaged.
fn read_cache(file: &Path) -> Option<Contents> {
    let bytes = fs::read(file).ok()?;
    let (checksum, encoded) = bytes.split_first_chunk::<32>()?;
    (Sha256::digest(encoded)[..] == checksum[..]).then(|| Contents::decode(encoded).ok())?
}

fn write_cache(file: &Path, encoded: &[u8]) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let draft = resmon_scratch::Draft::inside(folder, 0o600)?;
    draft.file().write_all(&Sha256::digest(encoded))?;
    draft.file().write_all(encoded)?;
    draft.replace(file)
}
