use std::sync::{Arc, PoisonError};

use async_trait::async_trait;
use resmon_model::{Change, State};
use tokio::sync::{Mutex, oneshot};
use tokio::task::JoinHandle;
use tokio_postgres::types::Type;

use super::Stack;
use super::late::{LateResults, OpenIntents};
use super::pool::{Parameters, Patience, column};
use super::tenure::{EXTEND, HELD, Moment, Tenure};
use crate::cipher::{Place, random};
use crate::format::FORMAT;
use crate::ledger::{Batch, Ledger, damaged};
use crate::{Lease, RunRecord, StoreError, blocking};

pub struct PostgresLease {
    tenure: Arc<Tenure>,
    writer: Mutex<Writer>,
    warnings: std::sync::Mutex<Vec<String>>,
    /// Renews the lease until `wanted` is dropped, and then releases it.
    keeper: JoinHandle<()>,
    wanted: oneshot::Sender<()>,
}

#[derive(Default)]
struct Writer {
    ledger: Option<Ledger>,
    intents: OpenIntents,
}

impl PostgresLease {
    pub async fn take(stack: Stack, holder: &str) -> Result<Self, StoreError> {
        let tenure = Arc::new(Tenure::begin(stack, holder).await?);
        let (wanted, unwanted) = oneshot::channel();
        let kept = tenure.clone();
        let keeper = tokio::spawn(async move {
            tokio::select! {
                () = kept.keep() => {}
                _ = unwanted => kept.end().await,
            }
        });
        Ok(Self { tenure, writer: Mutex::default(), warnings: Default::default(), keeper, wanted })
    }

    async fn write(
        &self,
        writer: &mut Writer,
        prepare: impl FnOnce(&mut Ledger) -> Result<Batch, StoreError> + Send + 'static,
    ) -> Result<(), StoreError> {
        let mut ledger = match writer.ledger.take() {
            _ if self.tenure.is_lost() => return Err(self.tenure.note_loss()),
            Some(ledger) => ledger,
            None => self.tenure.stack.load().await?.1,
        };
        let (batch, ledger) = blocking(move || Ok((prepare(&mut ledger)?, ledger))).await?;
        self.send(batch, ledger.commits().cast_signed()).await?;
        writer.ledger = Some(ledger);
        Ok(())
    }

    /// Applies commit number `number`, unless an earlier attempt did whose answer was lost.
    async fn send(&self, batch: Batch, number: i64) -> Result<(), StoreError> {
        let statement = format!(
            "WITH held AS (
                UPDATE resmon_stacks
                SET commits = $5, head = $6, format = greatest(format, {FORMAT}), {EXTEND}
                WHERE {HELD} AND commits = $5 - 1 RETURNING id
            ), removed AS (
                DELETE FROM resmon_records WHERE stack = (SELECT id FROM held) AND slot = ANY($7)
            ), added AS (
                INSERT INTO resmon_records SELECT id, slot, body FROM held, unnest($8, $9) AS new (slot, body)
            )
            SELECT id FROM held"
        );
        let (slots, bodies): (Vec<_>, Vec<_>) = batch.added.into_iter().unzip();
        let parameters: Parameters<'_> = &[
            (&number, Type::INT8),
            (&batch.head, Type::BYTEA),
            (&batch.removed, Type::INT8_ARRAY),
            (&slots, Type::INT8_ARRAY),
            (&bodies, Type::BYTEA_ARRAY),
        ];
        let sent = Moment::now();
        if self.tenure.query(&statement, parameters, Patience::RESULTS).await?.is_empty() {
            self.explain_refusal(&batch.head).await?;
        }
        self.tenure.note_renewal(sent);
        Ok(())
    }

    /// Succeeds if the commit that wrote `head` has been applied after all.
    async fn explain_refusal(&self, head: &[u8]) -> Result<(), StoreError> {
        let statement = format!("SELECT head FROM resmon_stacks WHERE {HELD}");
        match self.tenure.query(&statement, &[], Patience::RESULTS).await?.first() {
            None => Err(self.tenure.note_loss()),
            Some(row) if column::<&[u8]>(row, "head")? == head => Ok(()),
            Some(_) => Err(damaged(
                self.tenure.stack.name(),
                "its last commit is not this run's, as after a failover to a replica that lagged",
            )),
        }
    }

    async fn leave_for_next_holder(&self, results: &LateResults) -> Result<(), StoreError> {
        let statement = raising_format(
            "INSERT INTO resmon_late_results (stack, fence, id, body)
            SELECT id, $2, $5, $6 FROM resmon_stacks WHERE id = $1 ON CONFLICT DO NOTHING",
        );
        let id = Vec::from(random::<16>()?);
        let body = self.tenure.stack.cipher.seal(Place::Late, results)?;
        let parameters: Parameters<'_> = &[(&id, Type::BYTEA), (&body, Type::BYTEA)];
        self.tenure.query(&statement, parameters, Patience::RESULTS).await.map(drop)
    }

    /// A crash between the commit and the note is harmless: a result is never applied twice.
    async fn take_in_late_results(
        &self,
        writer: &mut Writer,
        mut state: State,
    ) -> Result<State, StoreError> {
        let waiting = "SELECT id, body FROM resmon_late_results
            WHERE stack = $1 AND note IS NULL ORDER BY received";
        let taken = "UPDATE resmon_late_results SET note = $6 WHERE stack = $1 AND id = $5";
        for row in self.tenure.query(waiting, &[], Patience::USUAL).await? {
            let results: LateResults =
                self.tenure.stack.cipher.open(Place::Late, column(&row, "body")?)?;
            let (changes, notes);
            ((changes, notes), state) =
                blocking(move || Ok((results.take_into(&mut state), state))).await?;
            if !changes.is_empty() {
                self.write(writer, move |ledger| ledger.commit(&changes)).await?;
            }
            let (id, note) = (column::<&[u8]>(&row, "id")?, notes.join("\n").replace('\0', " "));
            self.tenure
                .query(taken, &[(&id, Type::BYTEA), (&note, Type::TEXT)], Patience::USUAL)
                .await?;
            for note in &notes {
                tracing::warn!(stack = %self.tenure.stack.name(), "{note}");
            }
            self.warnings.lock().unwrap_or_else(PoisonError::into_inner).extend(notes);
        }
        Ok(state)
    }
}

/// A statement that adds a row beside a commit, made to raise the stack's format as a commit does.
fn raising_format(insert: &str) -> String {
    format!(
        "WITH raised AS (
            UPDATE resmon_stacks SET format = {FORMAT} WHERE id = $1 AND format < {FORMAT}
        ) {insert}"
    )
}

#[async_trait]
impl Lease for PostgresLease {
    async fn load(&self) -> Result<State, StoreError> {
        let mut writer = self.writer.lock().await;
        let (state, ledger) = self.tenure.stack.load().await?;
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
        let Err(error) = self.write(&mut writer, move |ledger| ledger.commit(&shared)).await else {
            writer.intents.follow(&changes);
            return Ok(());
        };
        let results = writer.intents.results_in(&changes);
        results.log(self.tenure.stack.name());
        if matches!(error, StoreError::LeaseLost(_)) && !results.is_empty() {
            self.leave_for_next_holder(&results).await?;
            writer.intents.close(&results);
        }
        Err(error)
    }

    async fn overwrite(&self, state: State) -> Result<(), StoreError> {
        let mut writer = self.writer.lock().await;
        let intents = OpenIntents::of(&state);
        self.write(&mut writer, move |ledger| ledger.overwrite(&state)).await?;
        writer.intents = intents;
        Ok(())
    }

    /// Not fenced: a run that lost its lease is worth a line of history.
    async fn record_run(&self, run: RunRecord) -> Result<(), StoreError> {
        let statement = raising_format(
            "INSERT INTO resmon_runs SELECT id, $5, $6, $7 FROM resmon_stacks WHERE id = $1
            ON CONFLICT (stack, id) DO UPDATE SET started = $6, body = $7",
        );
        let parameters: Parameters<'_> = &[
            (&run.id, Type::TEXT),
            (&run.started.as_microsecond(), Type::INT8),
            (&self.tenure.stack.cipher.seal(Place::Run, &run)?, Type::BYTEA),
        ];
        self.tenure.query(&statement, parameters, Patience::USUAL).await.map(drop)
    }

    fn is_held(&self) -> bool {
        self.tenure.is_held()
    }

    async fn remove(self: Box<Self>) -> Result<(), StoreError> {
        // Gives a row only if the stack is there and is someone else's.
        let statement = format!(
            "WITH held AS (DELETE FROM resmon_stacks WHERE {HELD} RETURNING id),
            removed AS (DELETE FROM resmon_records WHERE stack = (SELECT id FROM held))
            SELECT id FROM resmon_stacks WHERE id = $1 EXCEPT SELECT id FROM held"
        );
        match self.tenure.query(&statement, &[], Patience::USUAL).await?.is_empty() {
            true => Ok(()),
            false => Err(self.tenure.note_loss()),
        }
    }

    async fn release(self: Box<Self>) {
        drop(self.wanted);
        _ = self.keeper.await;
    }
}
