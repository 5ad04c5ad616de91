//! The undos of commits that have been packed: `undo/LAST-NAME`, by the last number in each.

use prost::Message;

use super::delta::{Delta, Row};
use super::objects::Objects;
use crate::StoreError;
use crate::system::random_name;

const FOLDER: &str = "undo";

pub async fn put(data: &Objects, undos: Vec<Row>) -> Result<(), StoreError> {
    let Some(last) = undos.iter().map(|undo| undo.number).max() else { return Ok(()) };
    let key = format!("{FOLDER}/{last:020}-{}", random_name()?);
    data.put(&key, Delta { undos, ..Delta::default() }.encode_to_vec()).await
}

/// One that is missing or damaged shows when a version does not add up.
pub async fn after(data: &Objects, number: i64) -> Result<Vec<Row>, StoreError> {
    let found = data.get_all(keys(data, |last| last > number).await?).await?;
    Ok(found.into_iter().flatten().flat_map(Delta::decode).flat_map(|it| it.undos).collect())
}

pub async fn drop_through(data: &Objects, number: i64) -> Result<(), StoreError> {
    data.delete(keys(data, |last| last <= number).await?).await
}

async fn keys(data: &Objects, by_last: impl Fn(i64) -> bool) -> Result<Vec<String>, StoreError> {
    let last = |key: &str| key.split(['/', '-']).nth(1)?.parse().ok();
    let keys = data.list(FOLDER).await?.into_iter().map(|item| item.key);
    Ok(keys.filter(|key| last(key).is_some_and(&by_last)).collect())
}
