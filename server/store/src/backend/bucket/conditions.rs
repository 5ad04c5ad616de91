//! Tests that a server keeps to a write's condition. Some accept one and ignore it.

use bytes::Bytes;
use object_store::{PutMode, UpdateVersion};

use super::objects::Objects;
use crate::StoreError;

const KEY: &str = "probe";
const CONTENT: Bytes = Bytes::from_static(b"resmon tests conditional writes on this object\n");

pub async fn check(objects: &Objects) -> Result<(), StoreError> {
    let is_accepted =
        async |mode| objects.try_put(KEY, CONTENT, mode).await.map(|version| version.is_some());
    let never = UpdateVersion { e_tag: Some(format!("\"{:032}\"", 1)), version: Some("1".into()) };
    // The first create may be that of a new store.
    let ignores_one = (is_accepted(PutMode::Create).await? && is_accepted(PutMode::Create).await?)
        || is_accepted(PutMode::Update(never)).await?;
    if ignores_one {
        return Err(StoreError::Unavailable(format!(
            "the server of {} ignores the conditions of a write, so it could not keep two runs \
             apart. Use one that honours If-None-Match and If-Match, or PostgreSQL",
            objects.url("")
        )));
    }
    Ok(())
}
