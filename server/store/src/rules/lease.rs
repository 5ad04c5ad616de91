//! What a lease guarantees, built on a back end's lock.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use resmon_model::{Change, Merged, StackName, State};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::cipher::{Context, KeyMaterial};
use super::head::Head;
use super::history::{History, Kind, Run};
use super::late::{self, Merger, OpenIntents};
use super::ledger::{Ledger, Loader};
use super::stack_cipher::StackCipher;
use super::term::{Renewer, Term};
use crate::backend::{Batch, Lock, View};
use crate::{Lease, MergeLate, OUTAGE, RunRecord, StoreError};

/// The wait for a store that has been silent for some time already.
const BRIEFLY: Duration = Duration::from_secs(15);

pub struct StackLease<L> {
    lock: Arc<L>,
    /// `None` if the lock never runs out.
    expiry: Option<Expiry>,
    /// A commit has found that the stack is no longer this holder's.
    taken_over: AtomicBool,
    stack: StackName,
    data_key: KeyMaterial,
    merge_late: MergeLate,
    writer: Mutex<Writer>,
    recorder: Mutex<Recorder>,
    warnings: std::sync::Mutex<Vec<String>>,
    /// `None` until the stack has been loaded.
    notes: std::sync::Mutex<Option<Vec<u8>>>,
}

#[derive(Default)]
struct Recorder {
    /// Listed on first use.
    history: Option<History>,
    /// By id, the head that each run of this holder's has found, and the run before it.
    found: HashMap<String, (Option<Head>, String)>,
}

struct Expiry {
    term: Arc<Term>,
    renewer: Renewer,
}

/// What is known of the last commit.
#[derive(Default)]
struct Writer {
    /// `None` before the first read, and after a write that failed.
    ledger: Option<Ledger>,
    intents: OpenIntents,
    /// The last commit has waited for the store in vain.
    has_given_up: bool,
}

impl<L: Lock> StackLease<L> {
    pub fn new(lock: L, stack: StackName, data_key: KeyMaterial, merge_late: MergeLate) -> Self {
        let lock = Arc::new(lock);
        let expiry = lock.clone().expiring().map(|expiring| {
            let term = Arc::new(Term::new(expiring.term(), expiring.requested()));
            let held = lock.clone();
            let release = async move { held.release().await };
            let renewer = Renewer::start(stack.clone(), expiring, term.clone(), release);
            Expiry { term, renewer }
        });
        let (taken_over, writer, recorder, warnings, notes) = Default::default();
        Self {
            lock,
            expiry,
            taken_over,
            stack,
            data_key,
            merge_late,
            writer,
            recorder,
            warnings,
            notes,
        }
    }

    pub fn lock(&self) -> &L {
        &self.lock
    }

    async fn cipher(&self) -> Result<StackCipher, StoreError> {
        Ok(StackCipher::new(&self.data_key, &self.stack, self.lock.view().uid().await?.as_bytes()))
    }

    async fn read(&self) -> Result<(State, Ledger), StoreError> {
        self.lock.read(Loader::begin(&self.data_key, &self.stack)).await?.finish()
    }

    async fn write(
        &self,
        writer: &mut Writer,
        prepare: impl FnOnce(&mut Ledger) -> Result<Batch, StoreError> + Send + 'static,
    ) -> Result<(), StoreError> {
        let ledger = writer.ledger.take();
        if self.expiry.as_ref().is_some_and(|expiry| expiry.term.is_lost()) {
            return Err(StoreError::LeaseLost(self.stack.clone()));
        }
        let mut ledger = match ledger {
            Some(ledger) => ledger,
            None => self.read().await?.1,
        };
        let result = self.lock.commit(move || Ok((prepare(&mut ledger)?, ledger))).await;
        if let (Some(expiry), Err(StoreError::LeaseLost(_))) = (&self.expiry, &result) {
            expiry.term.lose();
        }
        writer.ledger = Some(result?);
        Ok(())
    }

    /// Makes any one commit.
    pub async fn change(
        &self,
        prepare: impl FnOnce(&mut Ledger) -> Result<Batch, StoreError> + Send + 'static,
    ) -> Result<(), StoreError> {
        self.write(&mut *self.writer.lock().await, prepare).await
    }

    /// Not fenced: a run that lost its lease is worth a line of history.
    async fn record(&self, record: RunRecord) -> Result<(), StoreError> {
        let now = self.writer.lock().await.ledger.as_mut().map(Ledger::mark_version);
        let Recorder { history, found } = &mut *self.recorder.lock().await;
        let view = self.lock.view();
        let history = match history {
            Some(history) => history,
            None => history.insert(History::list(view, &self.data_key, &self.stack).await?),
        };
        let has_begun = found.contains_key(&record.id);
        // If the lease is gone, the history may have runs that came after what was read.
        let current = now.clone().filter(|_| self.is_held());
        let beginning = || (current.clone(), history.last_change());
        let (found, follows) = found.entry(record.id.clone()).or_insert_with(beginning).clone();
        let left = if found.is_some() { &now } else { &current };
        let run = Run { left: left.clone().filter(|_| has_begun), record, found, follows };
        history.put(view, Kind::Run, run).await?;
        if let Some(now) = current
            && let Err(error) = self.prune(history, &now).await
        {
            tracing::warn!(stack = %self.stack, %error, "cannot prune the history");
        }
        Ok(())
    }

    async fn prune(&self, history: &mut History, now: &Head) -> Result<(), StoreError> {
        let has_dropped = history.prune(self.lock.view(), Kind::Run, now.kept_runs()).await?;
        let (last_needless, lacks_room) = history.needless_undos(now);
        if last_needless > 0 && (has_dropped || lacks_room) {
            self.lock.drop_undos_through(last_needless).await?;
        }
        Ok(())
    }

    /// A row gets its note only after the commit, so a crash loses nothing. The next holder then
    /// merges the row again, which changes nothing.
    async fn take_in_late_results(
        &self,
        writer: &mut Writer,
        mut state: State,
    ) -> Result<State, StoreError> {
        let (view, Self { data_key, stack, .. }) = (self.lock.view(), self);
        let merger = Merger { data_key, stack, uid: view.uid().await?, merge: self.merge_late };
        for row in view.waiting_late().await? {
            let Merged { state: merged, changes, warnings } = merger.merge(state, &row).await?;
            state = merged;
            if !changes.is_empty() {
                self.write(writer, move |ledger| ledger.commit(&changes)).await?;
            }
            self.lock.note_late(&row.id, &warnings.join("\n")).await?;
            for warning in &warnings {
                tracing::warn!(stack = %self.stack, "{warning}");
            }
            self.warnings.lock().unwrap_or_else(PoisonError::into_inner).extend(warnings);
        }
        Ok(state)
    }
}

#[async_trait]
impl<L: Lock> Lease for StackLease<L> {
    async fn load(&self) -> Result<State, StoreError> {
        let mut writer = self.writer.lock().await;
        let (state, mut ledger) = self.read().await?;
        self.set_notes(ledger.notes().clone());
        writer.ledger = Some(ledger);
        let state = self.take_in_late_results(&mut writer, state).await?;
        writer.intents = OpenIntents::of(&state);
        Ok(state)
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn commit(&self, changes: Vec<Change>) -> Result<(), StoreError> {
        let mut writer = self.writer.lock().await;
        let changes = Arc::new(changes);
        let shared = changes.clone();
        let (is_patient, began) = (!writer.has_given_up, Instant::now());
        let notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let write = self.write(&mut writer, move |ledger| {
            if let Some(notes) = notes {
                *ledger.notes() = notes;
            }
            ledger.commit(&shared)
        });
        let written = briefly_unless(|| is_patient || self.is_held(), write).await;
        writer.has_given_up = matches!(written, Err(StoreError::Unavailable(_)))
            && (!is_patient || began.elapsed() >= OUTAGE / 2);
        let Err(error) = written else {
            writer.intents.follow(&changes);
            return Ok(());
        };
        self.taken_over.fetch_or(error.is_takeover(), Ordering::Relaxed);
        let late = writer.intents.results_in(&changes);
        late::log(&self.stack, &late);
        if error.is_takeover() && !late.results.is_empty() {
            let body = self.cipher().await?.encrypt(Context::Late, &late)?;
            self.lock.add_late(body).await?;
            writer.intents.close(&late);
        }
        Err(error)
    }

    fn notes(&self) -> Vec<u8> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner).clone().unwrap_or_default()
    }

    fn set_notes(&self, notes: Vec<u8>) {
        *self.notes.lock().unwrap_or_else(PoisonError::into_inner) = Some(notes);
    }

    async fn overwrite(&self, state: State) -> Result<(), StoreError> {
        let mut writer = self.writer.lock().await;
        let intents = OpenIntents::of(&state);
        self.write(&mut writer, move |ledger| ledger.overwrite(&state)).await?;
        writer.intents = intents;
        Ok(())
    }

    async fn record_run(&self, record: RunRecord) -> Result<(), StoreError> {
        briefly_unless(|| self.is_held(), self.record(record)).await
    }

    async fn keep_runs(&self, count: u32) -> Result<(), StoreError> {
        self.change(move |ledger| ledger.keep_runs(count)).await
    }

    fn is_lost(&self) -> bool {
        self.taken_over.load(Ordering::Relaxed)
            || self.expiry.as_ref().is_some_and(|expiry| expiry.term.is_lost())
    }

    fn is_held(&self) -> bool {
        !self.taken_over.load(Ordering::Relaxed)
            && self.expiry.as_ref().is_none_or(|expiry| expiry.term.is_held())
    }

    async fn remove(self: Box<Self>) -> Result<(), StoreError> {
        self.lock.remove().await
    }

    async fn release(self: Box<Self>) {
        match self.expiry {
            Some(Expiry { term, renewer }) => {
                _ = briefly_unless(|| term.is_held(), renewer.stop().map(Ok)).await;
            }
            None => self.lock.release().await,
        }
    }
}

/// One outage is waited out once, and not again by everything that follows.
async fn briefly_unless(
    is_patient: impl Fn() -> bool,
    work: impl Future<Output = Result<(), StoreError>>,
) -> Result<(), StoreError> {
    let mut work = pin!(work);
    match timeout(BRIEFLY, &mut work).await {
        Ok(done) => done,
        Err(_) if is_patient() => work.await,
        Err(_) => Err(StoreError::Unavailable("it is still not answering".into())),
    }
}
