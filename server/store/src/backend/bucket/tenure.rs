//! A root in the hands of the holder that it names. Every write of it renews the lease.

use std::time::Duration;

use tokio::sync::Mutex;

use super::objects::Patience;
use super::packs;
use super::root::{Lease, Root, RootObject, Seen};
use super::stack::Stack;
use crate::StoreError;
use crate::system::random_name;

pub struct Tenure {
    object: RootObject,
    token: String,
    /// As this holder last wrote it, or found its own write.
    seen: Mutex<Seen>,
}

impl Tenure {
    /// Also gives the stack that it took, and whether its log is a new one. If not, that is the
    /// log of a holder that did not finish, and may still be writing.
    pub async fn begin(
        mut stack: Stack,
        holder: &str,
        term: Duration,
    ) -> Result<(Self, Stack, bool), StoreError> {
        let (object, token) = (stack.root_object.clone(), random_name()?);
        loop {
            if let Some((holder, lapse)) = stack.seen.holder() {
                return Err(StoreError::Locked { stack: object.stack, holder, lapse: Some(lapse) });
            }
            let mut root = stack.root.clone();
            let is_new = root.log.is_none();
            root.epoch += 1;
            root.log.get_or_insert(packs::new_name(root.epoch)?);
            root.lease = Some(Lease {
                holder: holder.into(),
                token: token.clone(),
                seconds: term.as_secs(),
            });
            match object.swap(Some(&stack.seen), Some(root)).await? {
                Ok(seen) => {
                    let stack = stack.with(Patience::Outage);
                    let object = stack.root_object.clone();
                    return Ok((Self { object, token, seen: seen.into() }, stack, is_new));
                }
                Err(now) => stack = Stack::of(object.clone(), now)?,
            }
        }
    }

    pub async fn root(&self) -> Result<Root, StoreError> {
        self.own(&*self.seen.lock().await)
    }

    /// `edit` may be given the outcome of an earlier edit that seemed to fail.
    pub async fn update(&self, edit: impl Fn(&mut Root)) -> Result<Root, StoreError> {
        let edited = |mut root| {
            edit(&mut root);
            Some(root)
        };
        self.write(edited).await?.ok_or_else(|| self.lost())
    }

    pub async fn remove(&self) -> Result<(), StoreError> {
        self.write(|_| None).await.map(drop)
    }

    pub fn lost(&self) -> StoreError {
        StoreError::LeaseLost(self.object.stack.clone())
    }

    async fn write(&self, next: impl Fn(Root) -> Option<Root>) -> Result<Option<Root>, StoreError> {
        let mut seen = self.seen.lock().await;
        loop {
            let root = next(self.own(&seen)?);
            match self.object.swap(Some(&seen), root.clone()).await? {
                Ok(written) => {
                    *seen = written;
                    return Ok(root);
                }
                Err(now) => *seen = now.ok_or_else(|| self.lost())?,
            }
        }
    }

    fn own(&self, seen: &Seen) -> Result<Root, StoreError> {
        seen.root.clone().filter(|_| seen.is_held_by(&self.token)).ok_or_else(|| self.lost())
    }
}
