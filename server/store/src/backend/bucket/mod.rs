//! The back end for S3, GCS and Azure, whose conditional writes do all the coordinating.
//!
//! ```text
//! store.json                   the manifest
//! probe                        for testing the server's conditions
//! stacks/PROJECT/STACK.json    a stack's root
//! data/PROJECT/STACK/UID/      its logs and packs, undos, runs and late results
//! ```

mod address;
mod clients;
mod conditions;
mod delta;
mod lock;
mod log;
mod objects;
mod packs;
mod root;
mod stack;
mod tenure;
mod transport;
mod undos;

use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use resmon_model::StackName;
use tokio::sync::OnceCell;

pub use self::address::Address;
use self::lock::BucketLock;
use self::objects::{Objects, Patience, Written};
use self::root::{Root, RootObject};
use self::stack::Stack;
use super::{Backend, Listed, Manifest, View};
use crate::StoreError;

const MANIFEST: &str = "store.json";
const LISTED_AT_ONCE: usize = 32;

pub struct Bucket {
    objects: Objects,
    term: Duration,
    /// Set once the server is known to keep to conditions.
    checked: OnceCell<()>,
}

impl Bucket {
    pub async fn new(address: &Address) -> Result<Self, StoreError> {
        let objects = Objects::connect(address).await?;
        Ok(Self { objects, term: address.term, checked: OnceCell::new() })
    }

    /// Comes before every write that has a condition.
    async fn check_conditions(&self) -> Result<(), StoreError> {
        self.checked.get_or_try_init(|| conditions::check(&self.objects)).await.copied()
    }

    async fn initialize(
        &self,
        make: impl Future<Output = Result<String, StoreError>>,
    ) -> Result<Vec<u8>, StoreError> {
        let missing = || StoreError::Damaged(format!("{} is missing", self.objects.url(MANIFEST)));
        if self.stacks(None).await?.is_empty() {
            let document = make.await?;
            self.check_conditions().await?;
            self.objects.put_if(MANIFEST, document, None).await?;
        }
        Ok(self.objects.get(MANIFEST).await?.ok_or_else(missing)?.bytes.into())
    }

    async fn stacks(&self, project: Option<&str>) -> Result<Vec<StackName>, StoreError> {
        let folder = format!("{}/{}", root::FOLDER, project.unwrap_or_default());
        let items = self.objects.list(&folder).await?;
        let mut names =
            Vec::from_iter(items.iter().filter_map(|it| RootObject::stack_of(&it.key, it.bytes)));
        names.sort();
        Ok(names)
    }
}

#[async_trait]
impl Backend for Bucket {
    type Lock = BucketLock;
    type View = Stack;
    const IS_LOCAL: bool = false;

    async fn manifest(
        &self,
        make: impl Future<Output = Result<String, StoreError>> + Send,
    ) -> Result<Manifest, StoreError> {
        let document = match self.objects.with(Patience::Brief).get(MANIFEST).await? {
            Some(fetched) => fetched.bytes.into(),
            None => self.initialize(make).await?,
        };
        Ok(Manifest { document, origin: self.objects.url(MANIFEST) })
    }

    async fn swap_manifest(&self, old: &[u8], new: String) -> Result<bool, StoreError> {
        self.check_conditions().await?;
        let Some(now) = self.objects.get(MANIFEST).await?.filter(|now| now.bytes == old) else {
            return Ok(false);
        };
        let written = self.objects.put_if(MANIFEST, new, Some(&now.version)).await?;
        Ok(matches!(written, Written::Done(_)))
    }

    /// One who may only read cannot test the conditions, and does not depend on them.
    async fn check_layout(&self) -> Result<(), StoreError> {
        match self.check_conditions().await {
            Err(StoreError::Denied(_)) => Ok(()),
            checked => checked,
        }
    }

    async fn create(
        &self,
        stack: &StackName,
        uid: Vec<u8>,
        head: Vec<u8>,
    ) -> Result<(), StoreError> {
        self.check_conditions().await?;
        let object = RootObject { objects: self.objects.clone(), stack: stack.clone() };
        // In this order, since another may be making the stack.
        let has_data = !self.objects.list(&format!("{}/{stack}", stack::FOLDER)).await?.is_empty();
        let mut seen = object.read().await?;
        if has_data && seen.is_none() {
            let url = self.objects.url(&object.key());
            return Err(StoreError::damaged(
                stack,
                format!("{url} is missing, but its data is there"),
            ));
        }
        let root = Root { uid, head, ..Root::default() };
        loop {
            match seen.as_ref().and_then(|seen| seen.root.as_ref()) {
                Some(there) if there.uid == root.uid => return Ok(()),
                Some(_) => return Err(StoreError::StackExists(stack.clone())),
                None => {
                    seen = object
                        .swap(seen.as_ref(), Some(root.clone()))
                        .await?
                        .map_or_else(|now| now, Some)
                }
            }
        }
    }

    async fn list(&self, project: Option<&str>) -> Result<Vec<Listed>, StoreError> {
        let listed = |name: StackName| async move {
            let head = async {
                let stack = self.find(&name).await?;
                Ok((stack.uid().await?, stack.head().await?))
            };
            Listed { head: head.await, name }
        };
        let all = stream::iter(self.stacks(project).await?).map(listed).buffered(LISTED_AT_ONCE);
        let mut all: Vec<_> = all.collect().await;
        all.retain(|listed| !matches!(listed.head, Err(StoreError::NoStack(_))));
        Ok(all)
    }

    async fn find(&self, stack: &StackName) -> Result<Stack, StoreError> {
        Stack::find(&self.objects, stack).await
    }

    async fn holder(&self, stack: &StackName) -> Result<Option<String>, StoreError> {
        Ok(self.find(stack).await?.seen.holder().map(|(holder, _)| holder))
    }

    async fn lock(&self, stack: &StackName, holder: &str) -> Result<BucketLock, StoreError> {
        self.check_conditions().await?;
        BucketLock::take(self.find(stack).await?, holder, self.term).await
    }
}
