//! The objects under one prefix of a bucket.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};

use super::address::Address;
use super::clients;
use super::transport::ServerTime;
use crate::{OUTAGE, StoreError};

const AT_ONCE: usize = 32;
/// A server may refuse a write because of a rival's that then fails.
const REFUSALS_FOR_NO_CAUSE: u32 = 5;

/// For how long a request is tried again.
#[derive(Clone, Copy)]
pub enum Patience {
    /// A wrong address should be reported soon.
    Brief,
    Usual,
    /// The holder of a lock has results that exist nowhere else.
    Outage,
}

#[derive(Clone)]
pub struct Objects {
    /// One for each kind of patience.
    clients: [Arc<dyn ObjectStore>; 3],
    patience: Patience,
    prefix: Path,
    /// The prefix as a URL, for messages.
    place: Arc<str>,
}

#[derive(Clone)]
pub struct Fetched {
    pub bytes: Bytes,
    pub version: UpdateVersion,
    /// By the server's clock, to within a second.
    pub age: Duration,
}

pub struct Item {
    /// What follows the prefix.
    pub key: String,
    pub bytes: u64,
}

pub enum Written {
    Done(UpdateVersion),
    /// With what is there instead.
    Beaten(Option<Fetched>),
}

impl Objects {
    pub async fn connect(address: &Address) -> Result<Self, StoreError> {
        let place = address.place();
        let unusable = |why: String| StoreError::Unavailable(format!("{place}: {why}"));
        let make = clients::maker(address).await.map_err(unusable)?;
        let client = |time| make(time).map_err(|error| unusable(error.to_string()));
        let [brief, usual] = [2, 30].map(Duration::from_secs);
        Ok(Self {
            clients: [client(brief)?, client(usual)?, client(OUTAGE)?],
            patience: Patience::Usual,
            prefix: address.prefix.clone(),
            place: place.into(),
        })
    }

    pub fn with(&self, patience: Patience) -> Self {
        Self { patience, ..self.clone() }
    }

    pub fn under(&self, folder: &str) -> Self {
        Self { prefix: self.path(folder), place: self.url(folder).into(), ..self.clone() }
    }

    pub fn url(&self, key: &str) -> String {
        format!("{}/{key}", self.place)
    }

    pub async fn get(&self, key: &str) -> Result<Option<Fetched>, StoreError> {
        let found = match self.client().get(&self.path(key)).await {
            Err(Error::NotFound { .. }) => return Ok(None),
            found => found.map_err(self.failed())?,
        };
        let now = found.extensions.get().map_or_else(Timestamp::now, |ServerTime(now)| *now);
        let age = now.as_second() - found.meta.last_modified.timestamp();
        let age = Duration::from_secs(age.try_into().unwrap_or(0));
        let version =
            UpdateVersion { e_tag: found.meta.e_tag.clone(), version: found.meta.version.clone() };
        Ok(Some(Fetched { bytes: found.bytes().await.map_err(self.failed())?, version, age }))
    }

    /// In the order of `keys`.
    pub async fn get_all(&self, keys: Vec<String>) -> Result<Vec<Option<Bytes>>, StoreError> {
        let get = |key: String| async move { Ok(self.get(&key).await?.map(|it| it.bytes)) };
        stream::iter(keys).map(get).buffered(AT_ONCE).try_collect().await
    }

    pub async fn put(&self, key: &str, bytes: impl Into<Bytes>) -> Result<(), StoreError> {
        self.try_put(key, bytes.into(), PutMode::Overwrite).await.map(drop)
    }

    /// Writes over that version of the object, or with `None` only if there is no object. It takes
    /// effect once: a retry whose first answer was lost knows its own bytes.
    pub async fn put_if(
        &self,
        key: &str,
        bytes: impl Into<Bytes>,
        over: Option<&UpdateVersion>,
    ) -> Result<Written, StoreError> {
        let (bytes, mode) = (bytes.into(), over.cloned().map_or(PutMode::Create, PutMode::Update));
        for attempt in 1..=REFUSALS_FOR_NO_CAUSE {
            if let Some(version) = self.try_put(key, bytes.clone(), mode.clone()).await? {
                return Ok(Written::Done(version));
            }
            match self.get(key).await? {
                Some(there) if there.bytes == bytes => return Ok(Written::Done(there.version)),
                there if there.as_ref().map(|it| &it.version.e_tag) == over.map(|it| &it.e_tag) => {
                }
                there => return Ok(Written::Beaten(there)),
            }
            tokio::time::sleep(Duration::from_millis(100) * attempt).await;
        }
        let url = self.url(key);
        Err(StoreError::Unavailable(format!(
            "{url}: the server refuses a write whose condition holds"
        )))
    }

    /// `None` if the server says that the condition does not hold.
    pub async fn try_put(
        &self,
        key: &str,
        bytes: Bytes,
        mode: PutMode,
    ) -> Result<Option<UpdateVersion>, StoreError> {
        let is_conditional = mode != PutMode::Overwrite;
        match self.client().put_opts(&self.path(key), bytes.into(), mode.into()).await {
            Err(Error::AlreadyExists { .. } | Error::Precondition { .. }) if is_conditional => {
                Ok(None)
            }
            put => Ok(Some(put.map_err(self.failed())?.into())),
        }
    }

    /// Everything in a folder and below it, sorted by key.
    pub async fn list(&self, folder: &str) -> Result<Vec<Item>, StoreError> {
        let found: Vec<_> = self
            .client()
            .list(Some(&self.path(folder)))
            .try_collect()
            .await
            .map_err(self.failed())?;
        let item = |meta: object_store::ObjectMeta| {
            let key = meta.location.as_ref().strip_prefix(self.prefix.as_ref())?;
            Some(Item { key: key.trim_start_matches('/').into(), bytes: meta.size })
        };
        let mut items = Vec::from_iter(found.into_iter().filter_map(item));
        items.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(items)
    }

    pub async fn delete(&self, keys: Vec<String>) -> Result<(), StoreError> {
        let paths = Vec::from_iter(keys.iter().map(|key| Ok(self.path(key))));
        let mut results = self.client().delete_stream(stream::iter(paths).boxed());
        while let Some(result) = results.next().await {
            match result {
                Ok(_) | Err(Error::NotFound { .. }) => {}
                Err(error) => return Err(self.failed()(error)),
            }
        }
        Ok(())
    }

    fn client(&self) -> &dyn ObjectStore {
        &*self.clients[self.patience as usize]
    }

    fn path(&self, key: &str) -> Path {
        self.prefix.parts().chain(Path::from(key).parts()).collect()
    }

    fn failed(&self) -> impl Fn(Error) -> StoreError + '_ {
        move |error| {
            let (place, cause) = (&self.place, gist(&resmon_https::describe(&error)));
            match error {
                Error::PermissionDenied { .. } => StoreError::Denied(format!("{place}: {cause}")),
                _ => StoreError::Unavailable(format!("{place}: {cause}")),
            }
        }
    }
}

/// The code and message of an error in XML. The rest of one can repeat a request's credentials.
fn gist(text: &str) -> String {
    let element = |name| {
        let (_, rest) = text.split_once(&format!("<{name}>"))?;
        rest.split(['<', '\n']).next()
    };
    match (element("Code"), element("Message")) {
        (Some(code), Some(message)) => format!("{code}: {message}"),
        _ if text.contains("redirect without LOCATION") => {
            "the bucket is in another region: name it with ?region=REGION".into()
        }
        _ => text.lines().next().unwrap_or_default().into(),
    }
}
