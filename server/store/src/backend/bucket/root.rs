//! A stack's root: the one object of it that is rewritten, and only ever over the version that its
//! writer has seen. It says who holds the stack, and which other objects make up the state.

use std::time::Duration;

use object_store::UpdateVersion;
use resmon_model::StackName;
use serde::{Deserialize, Serialize};

use super::objects::{Fetched, Objects, Written};
use crate::backend::Uid;
use crate::system::random_name;
use crate::version::{FORMAT, Readable, check_format_of};
use crate::{Lapse, StoreError};

pub const FOLDER: &str = "stacks";
/// A server gives times in whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Document {
    format: u32,
    /// So that no version comes back: S3 makes its tags from the content.
    nonce: String,
    /// `None` once the stack is removed. A delete could not be made to depend on a version.
    stack: Option<Root>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Root {
    #[serde(with = "hex")]
    pub uid: Vec<u8>,
    /// These three are as of the last commit that has been packed. The oldest pack comes first.
    #[serde(with = "hex")]
    pub head: Vec<u8>,
    pub commits: u64,
    pub packs: Vec<Pack>,
    /// The log that may hold later commits.
    pub log: Option<String>,
    /// There have been at least so many commits.
    pub known_commits: u64,
    /// Counts the holders.
    pub epoch: u64,
    pub lease: Option<Lease>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Pack {
    pub key: String,
    pub weight: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Lease {
    pub holder: String,
    pub token: String,
    pub seconds: u64,
}

/// A root as it was read or written.
#[derive(Clone)]
pub struct Seen {
    /// `None` for a stack that was removed.
    pub root: Option<Root>,
    pub version: UpdateVersion,
    format: Readable,
    age: Duration,
}

impl Seen {
    pub fn uid(&self, root: &Root) -> Uid {
        Uid::new(self.format, root.uid.clone())
    }

    /// Unless the lease has run out by the server's clock.
    pub fn holder(&self) -> Option<(String, Lapse)> {
        let lease = self.root.as_ref()?.lease.as_ref()?;
        let term = Duration::from_secs(lease.seconds).saturating_add(ROUNDING);
        let within = term.checked_sub(self.age).filter(|left| !left.is_zero())?;
        let renewal = self.version.e_tag.clone().unwrap_or_default();
        Some((lease.holder.clone(), Lapse { renewal, within }))
    }

    pub fn is_held_by(&self, token: &str) -> bool {
        self.root.as_ref().and_then(|root| root.lease.as_ref()).is_some_and(|it| it.token == token)
    }
}

#[derive(Clone)]
pub struct RootObject {
    pub objects: Objects,
    pub stack: StackName,
}

impl RootObject {
    /// The stack whose root has this key and size, unless it was removed.
    pub fn stack_of(key: &str, bytes: u64) -> Option<StackName> {
        let name = key.strip_prefix(FOLDER)?.strip_prefix('/')?.strip_suffix(".json")?;
        let is_removed = encode(None).is_ok_and(|removed| removed.len() as u64 == bytes);
        StackName::from_displayed(name).filter(|_| !is_removed)
    }

    pub fn key(&self) -> String {
        format!("{FOLDER}/{}.json", self.stack)
    }

    pub async fn read(&self) -> Result<Option<Seen>, StoreError> {
        self.objects.get(&self.key()).await?.map(|fetched| self.decode(fetched)).transpose()
    }

    /// Writes over what was seen, or where nothing was. If another write came first, the inner
    /// error is what is there now.
    pub async fn swap(
        &self,
        over: Option<&Seen>,
        root: Option<Root>,
    ) -> Result<Result<Seen, Option<Seen>>, StoreError> {
        let bytes = bytes::Bytes::from(encode(root)?);
        match self.objects.put_if(&self.key(), bytes.clone(), over.map(|it| &it.version)).await? {
            Written::Done(version) => {
                self.decode(Fetched { bytes, version, age: Duration::ZERO }).map(Ok)
            }
            Written::Beaten(there) => there.map(|it| self.decode(it)).transpose().map(Err),
        }
    }

    fn decode(&self, Fetched { bytes, version, age }: Fetched) -> Result<Seen, StoreError> {
        let origin = self.objects.url(&self.key());
        let format = check_format_of(&bytes, &origin)?;
        let document: Document =
            serde_json::from_slice(&bytes).map_err(|_| StoreError::altered(&origin))?;
        Ok(Seen { root: document.stack, version, format, age })
    }
}

fn encode(stack: Option<Root>) -> Result<Vec<u8>, StoreError> {
    let document = Document { format: FORMAT, nonce: random_name()?, stack };
    Ok(serde_json::to_vec(&document).expect("strings and integers are valid JSON"))
}
