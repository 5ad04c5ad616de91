//! Packs, which take the place of a log's commits, and the removal of what they make needless.
//!
//! The name of a pack or log starts with its writer's epoch. A root names only what the root before
//! it named, or what its own writer made. So what a holder's root does not name, from its own epoch
//! or an earlier one, is never needed again, however long that holder takes to delete it.

use prost::Message;

use super::delta::Delta;
use super::log::{FOLDER, Log, is_seal};
use super::objects::{Item, Objects};
use super::root::{Pack, Root};
use crate::StoreError;
use crate::system::random_name;

/// Each pack weighs more than so many times the next, so there are few, and large ones are seldom
/// rewritten.
const GROWTH: u64 = 8;
/// One below this is cheaper to rewrite than to fetch apart.
const SMALL: u64 = 256 << 10;

pub fn new_name(epoch: u64) -> Result<String, StoreError> {
    Ok(format!("{FOLDER}/{epoch:010}-{}", random_name()?))
}

/// Packs or commits, in order.
pub async fn read(data: &Objects, keys: Vec<String>) -> Result<Vec<Delta>, StoreError> {
    let decode = |(key, bytes): (&String, Option<bytes::Bytes>)| match bytes {
        Some(bytes) => Delta::decode(bytes).map_err(|_| StoreError::altered(&data.url(key))),
        None => Err(StoreError::Damaged(format!("{} is missing", data.url(key)))),
    };
    keys.iter().zip(data.get_all(keys.clone()).await?).map(decode).collect()
}

pub fn keys(packs: &[Pack]) -> Vec<String> {
    packs.iter().map(|pack| pack.key.clone()).collect()
}

/// Gives the packs that hold those of `root` and then `newest`.
pub async fn add(data: &Objects, root: &Root, newest: Delta) -> Result<Vec<Pack>, StoreError> {
    let (mut packs, mut absorbed, mut weight) = (root.packs.clone(), Vec::new(), newest.weight());
    while let Some(last) = packs.pop_if(|last| last.weight <= SMALL.max(weight * GROWTH)) {
        weight += last.weight;
        absorbed.insert(0, last.key);
    }
    let pack = Delta::merge(read(data, absorbed).await?.into_iter().chain([newest]));
    // An empty object would pass for a seal.
    if pack.encoded_len() > 0 {
        let key = format!("{}.pack", new_name(root.epoch)?);
        data.put(&key, pack.encode_to_vec()).await?;
        packs.push(Pack { key, weight: pack.weight() });
    }
    Ok(packs)
}

/// `root` is one that the caller has written. It must not commit meanwhile.
pub async fn sweep(data: &Objects, root: &Root) -> Result<(), StoreError> {
    let log = root.log.as_ref().map(|name| Log { data, name });
    let is_needless = |item: &Item| {
        let epoch = item.key.split(['/', '-']).nth(1).and_then(|it| it.parse::<u64>().ok());
        let commit = log.as_ref().and_then(|log| log.number_of(&item.key));
        epoch.is_some_and(|epoch| epoch <= root.epoch)
            && !is_seal(item)
            && commit.is_none_or(|number| number <= root.commits)
            && root.packs.iter().all(|pack| pack.key != item.key)
    };
    let needless = data.list(FOLDER).await?.into_iter().filter(is_needless);
    data.delete(needless.map(|item| item.key).collect()).await
}
