//! Who is waiting, and who has to go.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

const LONGEST_STAY: Duration = Duration::from_secs(10);
/// A flood turns out no more than one visitor in this time, so each has a while to show a token.
const TURNOVER: Duration = Duration::from_millis(1);

pub struct Lobby {
    places: Arc<Semaphore>,
    shortest_stay: Duration,
    waiting: Mutex<Vec<Weak<Visit>>>,
}

/// The other end of a connection. Every request on that has it among its extensions.
#[derive(Clone)]
pub struct Visitor(Arc<Visit>);

struct Visit {
    host: IpAddr,
    since: Instant,
    /// `None` once it has been admitted, or has left.
    place: Mutex<Option<OwnedSemaphorePermit>>,
    turned_out: CancellationToken,
    calls: AtomicU32,
}

impl Lobby {
    pub fn new(places: u32) -> Self {
        Self {
            places: Arc::new(Semaphore::new(places as usize)),
            shortest_stay: TURNOVER * places,
            waiting: Mutex::default(),
        }
    }

    pub async fn enter(&self, host: IpAddr) -> Visitor {
        let free_place = || self.places.clone().acquire_owned();
        let place = tokio::select! {
            biased;
            place = free_place() => place,
            () = self.make_room() => free_place().await,
        };
        let visit = Arc::new(Visit {
            host,
            since: Instant::now(),
            place: Mutex::new(place.ok()),
            turned_out: CancellationToken::new(),
            calls: AtomicU32::new(0),
        });
        let mut waiting = locked(&self.waiting);
        waiting.retain(|other| other.upgrade().is_some_and(|other| other.is_waiting()));
        waiting.push(Arc::downgrade(&visit));
        Visitor(visit)
    }

    async fn make_room(&self) {
        if let Some(visit) = self.next_to_go() {
            sleep_until(visit.since + self.shortest_stay).await;
            visit.turned_out.cancel();
        }
    }

    /// The oldest from the host that has the most, so that one host's flood costs no other.
    fn next_to_go(&self) -> Option<Arc<Visit>> {
        let mut visits = Vec::from_iter(locked(&self.waiting).iter().filter_map(Weak::upgrade));
        visits.retain(|visit| visit.is_waiting());
        let mut by_host = HashMap::<_, usize>::new();
        for visit in &visits {
            *by_host.entry(visit.host).or_default() += 1;
        }
        visits.into_iter().min_by_key(|visit| (Reverse(by_host[&visit.host]), visit.since))
    }
}

impl Visit {
    fn is_waiting(&self) -> bool {
        locked(&self.place).is_some()
    }
}

impl Visitor {
    /// The connection may stay for as long as it likes.
    pub fn admit(&self) {
        self.give_up_place();
    }

    /// Counts a call that admits nobody, and gives how many there have been.
    pub fn count_call(&self) -> u32 {
        if self.is_waiting() { self.0.calls.fetch_add(1, Ordering::Relaxed) + 1 } else { 0 }
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.0.is_waiting()
    }

    pub(crate) fn give_up_place(&self) {
        *locked(&self.0.place) = None;
    }

    /// Resolves when it has to go, unless it has been admitted by then.
    pub(crate) async fn time_is_up(self) {
        self.0.turned_out.run_until_cancelled(sleep_until(self.0.since + LONGEST_STAY)).await;
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_busiest_hosts_oldest_goes_first_and_never_one_that_was_admitted() {
        let (lobby, [quiet, busy]) = (Lobby::new(8), [[127, 0, 0, 2], [127, 0, 0, 1]]);
        let mut visitors = Vec::new();
        for host in [quiet, busy, busy, busy] {
            visitors.push(lobby.enter(host.into()).await);
        }
        visitors[1].admit();
        assert!(Arc::ptr_eq(&lobby.next_to_go().unwrap(), &visitors[2].0));
    }
}
