//! Runs of several stacks that act as one. Each is an ordinary run, with a [`Member`] to wait on.

mod board;
mod locks;
mod member;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::join_all;
use resmon_engine::{Goal, Mode};
use resmon_model::StackName;
use resmon_store::{Store, StoreError};
use tokio::sync::oneshot;

pub use self::board::Planned;
use self::board::{Board, Standing};
pub use self::member::{Member, Unread};
use crate::notes::Notes;
use crate::run::{Footing, Terms};
use crate::{Caller, Error, ErrorKind, Result};

/// How long the first run of a group waits for the last.
const ARRIVAL: Duration = Duration::from_secs(60);

/// As `resmon.v1.Group`.
#[derive(Clone, PartialEq)]
pub struct Group {
    pub id: String,
    pub stacks: BTreeSet<StackName>,
    pub failed: BTreeSet<StackName>,
}

/// What all of a group's runs must have in common.
#[derive(PartialEq)]
pub struct Charter {
    pub group: Group,
    pub goal: Goal,
    pub mode: Mode,
}

pub struct Arrival {
    pub stack: StackName,
    /// Or why the run is not admitted.
    pub terms: Result<Terms>,
    pub has_plan: bool,
}

type Seat = (Footing, Member);

struct Forming {
    charter: Charter,
    arrivals: BTreeMap<StackName, (Arrival, oneshot::Sender<Result<Seat>>)>,
}

/// The groups whose runs have not all arrived, by caller and id.
#[derive(Default)]
pub struct Groups(Mutex<HashMap<(String, String), Forming>>);

/// Breaks a group up if one of its runs leaves before the last has come.
struct Waiting<'a>(&'a Groups, (String, String));

impl Groups {
    /// Returns once every run of the group has arrived and has its lock.
    pub async fn join(
        &self,
        store: &Arc<dyn Store>,
        caller: &Caller,
        charter: Charter,
        arrival: Arrival,
    ) -> Result<Seat> {
        let waiting = Waiting(self, (caller.to_string(), charter.group.id.clone()));
        let (sender, mut seat) = oneshot::channel();
        if let Some(formed) = self.arrive(&waiting.1, charter, arrival, sender)? {
            formed.seat_all(store).await;
        }
        let seated = match tokio::time::timeout(ARRIVAL, &mut seat).await {
            Ok(seated) => seated,
            Err(_) if self.forming().contains_key(&waiting.1) => {
                return Err(Error::invalid("not every stack of the group has had a stream opened"));
            }
            // The last has come, and waits for the locks.
            Err(_) => seat.await,
        };
        let left = || Error::new(ErrorKind::Cancelled, "another run of its group did not begin");
        seated.unwrap_or_else(|_| Err(left()))
    }

    /// Gives the group if this was its last run.
    fn arrive(
        &self,
        key: &(String, String),
        charter: Charter,
        arrival: Arrival,
        sender: oneshot::Sender<Result<Seat>>,
    ) -> Result<Option<Forming>> {
        let mut all = self.forming();
        let mut forming = match all.remove(key) {
            Some(it) if it.charter != charter || it.arrivals.contains_key(&arrival.stack) => {
                return Err(Error::invalid(
                    "each run of a group needs a stack of its own, and the same `group`, \
                     operation and mode as the others",
                ));
            }
            Some(forming) => forming,
            None => Forming { charter, arrivals: BTreeMap::new() },
        };
        forming.arrivals.insert(arrival.stack.clone(), (arrival, sender));
        if forming.arrivals.len() == forming.charter.group.stacks.len() {
            return Ok(Some(forming));
        }
        all.insert(key.clone(), forming);
        Ok(None)
    }

    fn forming(&self) -> MutexGuard<'_, HashMap<(String, String), Forming>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.forming().remove(&self.1);
    }
}

impl Forming {
    async fn seat_all(self, store: &Arc<dyn Store>) {
        let (arrivals, senders): (Vec<_>, Vec<_>) = self.arrivals.into_values().unzip();
        match seats(store, self.charter, arrivals).await {
            Ok(seats) => {
                for (sender, seat) in senders.into_iter().zip(seats) {
                    if let Err(Ok((footing, _))) = sender.send(Ok(seat)) {
                        footing.give_up().await;
                    }
                }
            }
            Err(error) => senders.into_iter().for_each(|it| _ = it.send(Err(error.clone()))),
        }
    }
}

async fn seats(
    store: &Arc<dyn Store>,
    charter: Charter,
    arrivals: Vec<Arrival>,
) -> Result<Vec<Seat>> {
    let Charter { group, goal, .. } = charter;
    let has_plan = arrivals.iter().any(|it| it.has_plan);
    let terms = arrivals.into_iter().map(|it| it.terms).collect::<Result<Vec<_>>>()?;
    let footings = locks::take_all(store, &terms).await?;
    let all = Vec::from_iter(group.stacks.union(&group.failed));
    let summaries = join_all(all.iter().map(|stack| store.summary(stack))).await;
    let mut stacks = BTreeMap::new();
    for (stack, summary) in all.into_iter().zip(summaries) {
        let standing = match summary {
            Ok(summary) => Standing::new(Notes::read(&summary.notes), summary.entries > 0),
            Err(StoreError::NoStack(_)) => Standing::new(Notes::default(), false),
            // Without its notes, what it uses could be deleted.
            Err(error) => {
                join_all(footings.into_iter().map(Footing::give_up)).await;
                return Err(error.into());
            }
        };
        stacks.insert(stack.clone(), standing);
    }
    let mut board = Board::new(goal, has_plan, stacks);
    group.failed.iter().for_each(|stack| board.end(stack, None));
    Ok(footings.into_iter().zip(Member::all(board, group.stacks)).collect())
}
