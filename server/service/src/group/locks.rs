//! Takes several stacks' locks, in such a way that two groups cannot each wait for the other.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use resmon_store::Store;
use tokio::time::Instant;

use crate::run::{Footing, Terms};
use crate::{ErrorKind, Result};

/// `all` is sorted by stack. A lock is waited for only while no later one is held. The later ones
/// are tried all at once, since each may cost round trips, or a dead holder's lease.
pub async fn take_all(store: &Arc<dyn Store>, all: &[Terms]) -> Result<Vec<Footing>> {
    let (mut held, began) = (Vec::new(), Instant::now());
    while let Some((next, later)) = all[held.len()..].split_first() {
        let patience = next.lock_timeout.saturating_sub(began.elapsed());
        let mut failure = match Footing::take(store.clone(), next, patience).await {
            Ok(footing) => {
                held.push(footing);
                None
            }
            Err(error) => Some(error),
        };
        if failure.is_none() {
            let tries = later.iter().map(|it| Footing::take(store.clone(), it, Duration::ZERO));
            let mut has_gap = false;
            for tried in join_all(tries).await {
                match tried {
                    Ok(footing) if has_gap => footing.give_up().await,
                    Ok(footing) => held.push(footing),
                    Err(error) => {
                        has_gap = true;
                        failure = failure.or(Some(error).filter(|it| it.kind != ErrorKind::Busy));
                    }
                }
            }
        }
        if let Some(error) = failure {
            join_all(held.into_iter().map(Footing::give_up)).await;
            return Err(error);
        }
    }
    Ok(held)
}
