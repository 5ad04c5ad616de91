//! When the holder of an expiring lock must stop, and the renewals that put that off.
//!
//! The back end decides when a lock may be taken over, and whose commits count. The holder's own
//! clock only makes it stop early, so no two clocks need agree on the time.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use resmon_model::StackName;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::StoreError;
use crate::backend::ExpiringLock;
use crate::system::Moment;

/// The share of a term that its holder relies on. The rest covers drift between clocks, and the
/// moment between asking and acting.
const RELIED_ON: f64 = 0.8;
const RENEWALS_PER_TERM: u32 = 5;

pub struct Term {
    length: Duration,
    /// When the last renewal that succeeded was sent; `None` once the stack is someone else's.
    renewed: Mutex<Option<Moment>>,
}

impl Term {
    pub fn new(length: Duration, began: Moment) -> Self {
        Self { length, renewed: Mutex::new(Some(began)) }
    }

    /// A lock that lapsed is held again if a renewal finds that nobody took it meanwhile.
    pub fn is_held(&self) -> bool {
        self.renewed().is_some_and(|sent| sent.age() < self.length.mul_f64(RELIED_ON))
    }

    pub fn is_lost(&self) -> bool {
        self.renewed().is_none()
    }

    pub fn lose(&self) {
        *self.renewed() = None;
    }

    /// Takes note of how a renewal went.
    fn note_answer(&self, sent: Moment, answer: &Result<(), StoreError>) {
        match answer {
            Ok(()) => self.renewed().iter_mut().for_each(|last| *last = sent),
            Err(StoreError::LeaseLost(_)) => self.lose(),
            Err(_) => {}
        }
    }

    fn renewed(&self) -> MutexGuard<'_, Option<Moment>> {
        self.renewed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Renews a lock in the background until it is lost. Once stopped or dropped, it releases the lock.
pub struct Renewer {
    task: JoinHandle<()>,
    wanted: oneshot::Sender<()>,
}

impl Renewer {
    pub fn start(
        stack: StackName,
        lock: Arc<dyn ExpiringLock>,
        term: Arc<Term>,
        release: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        let (wanted, unwanted) = oneshot::channel();
        let task = tokio::spawn(async move {
            tokio::select! {
                () = renew_until_lost(&stack, &*lock, &term) => {}
                _ = unwanted => release.await,
            }
        });
        Self { task, wanted }
    }

    pub async fn stop(self) {
        drop(self.wanted);
        _ = self.task.await;
    }
}

async fn renew_until_lost(stack: &StackName, lock: &dyn ExpiringLock, term: &Term) {
    while !term.is_lost() {
        sleep(term.length / RENEWALS_PER_TERM).await;
        let sent = Moment::now();
        let answer = lock.renew().await;
        term.note_answer(sent, &answer);
        match answer {
            Ok(()) => {}
            Err(lost @ StoreError::LeaseLost(_)) => tracing::warn!("{lost}"),
            Err(error) => tracing::warn!(%stack, %error, "cannot renew a lease"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_takeover_loses_a_lock_and_no_later_answer_brings_it_back() {
        let term = Term::new(Duration::from_secs(3600), Moment::now());
        term.note_answer(Moment::now(), &Err(StoreError::Unavailable("no answer".into())));
        assert!(term.is_held());

        let stack = StackName::new("shop", "dev").unwrap();
        term.note_answer(Moment::now(), &Err(StoreError::LeaseLost(stack)));
        term.note_answer(Moment::now(), &Ok(()));
        assert!(term.is_lost() && !term.is_held());
    }
}
