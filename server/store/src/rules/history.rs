//! A stack's runs: their order, how many stay, and the version of the state that each has left.
//!
//! A run's id in the back end is `preview ID`, or `run ID @UNDOS+BYTES` with the counts of the head
//! that it found, so pruning reads no body. A bare id is of format 1, which promised to keep every run.

use futures::{StreamExt, TryStreamExt, stream};
use resmon_model::StackName;

use super::cipher::{Context, KeyMaterial};
use super::format::v1::{self, Read};
use super::format::{Stored, stored};
use super::head::Head;
use super::stack_cipher::StackCipher;
use crate::backend::{RunKey, View};
use crate::system::blocking;
use crate::{RunRecord, StoreError};

/// The most that the reports of runs take, that those of previews do, and that undos do.
const BYTES: u64 = 256 << 20;
/// So many of the latest runs keep their undos whatever those take, so the last can be undone.
const ALWAYS_UNDONE: usize = 2;
const FETCHED_AT_ONCE: usize = 16;

/// A run as it is stored.
#[derive(Clone)]
pub struct Run {
    pub record: RunRecord,
    pub found: Option<Head>,
    /// `None` until it has ended.
    pub left: Option<Head>,
    /// The id of the run before it, which has left what it found.
    pub follows: String,
}

impl Read for Run {
    fn read(input: &mut &[u8]) -> Option<Self> {
        Some(Self {
            record: v1::Read::read(input)?,
            found: None,
            left: None,
            follows: String::new(),
        })
    }
}

impl Stored for Run {
    type Message = stored::Run;

    fn to_message(&self) -> stored::Run {
        let Self { record: RunRecord { id, started, report }, found, left, follows } = self;
        stored::Run {
            id: id.clone(),
            started: Some(started.to_message()),
            report: report.clone(),
            found: found.to_message(),
            left: left.to_message(),
            follows: follows.clone(),
        }
    }

    fn from_message(run: stored::Run) -> Option<Self> {
        let started = Stored::from_message(run.started?)?;
        Some(Self {
            record: RunRecord { id: run.id, started, report: run.report },
            found: Stored::from_message(run.found)?,
            left: Stored::from_message(run.left)?,
            follows: run.follows,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Run,
    Preview,
    OfFormat1,
}

/// What a key's id says.
struct Label<'a> {
    kind: Kind,
    id: &'a str,
    undos: i64,
    undo_bytes: u64,
}

impl<'a> Label<'a> {
    fn of(key: &'a RunKey) -> Self {
        let (kind, rest) = match key.id.split_once(' ') {
            Some(("preview", rest)) => (Kind::Preview, rest),
            Some((_, rest)) => (Kind::Run, rest),
            None => (Kind::OfFormat1, &*key.id),
        };
        let counted = || {
            let (id, counts) = rest.rsplit_once(" @")?;
            let (undos, bytes) = counts.split_once('+')?;
            Some((id, undos.parse().ok()?, bytes.parse().ok()?))
        };
        let (id, undos, undo_bytes) = counted().unwrap_or((rest, 0, 0));
        Self { kind, id, undos, undo_bytes }
    }
}

/// One listing of a stack's runs, and what its owner has written since.
pub struct History {
    cipher: StackCipher,
    /// Oldest first.
    keys: Vec<RunKey>,
}

impl History {
    pub async fn list(
        view: &impl View,
        data_key: &KeyMaterial,
        stack: &StackName,
    ) -> Result<Self, StoreError> {
        let cipher = StackCipher::new(data_key, stack, view.uid().await?.as_bytes());
        let mut keys = view.runs().await?;
        keys.sort();
        Ok(Self { cipher, keys })
    }

    /// Newest first.
    pub async fn latest(&self, view: &impl View, limit: usize) -> Result<Vec<Run>, StoreError> {
        let fetches =
            Vec::from_iter(self.keys.iter().rev().take(limit).map(|it| self.get(view, it)));
        let runs: Vec<_> = stream::iter(fetches).buffered(FETCHED_AT_ONCE).try_collect().await?;
        Ok(runs.into_iter().flatten().collect())
    }

    pub async fn find(&self, view: &impl View, id: &str) -> Result<Run, StoreError> {
        self.get(view, &self.keys[self.position(id)?]).await?.ok_or_else(|| self.no_run(id))
    }

    /// The head that a run has left. `None` if it did not end, and nothing has followed it.
    pub async fn left_by(&self, view: &impl View, id: &str) -> Result<Option<Head>, StoreError> {
        let not_kept = |why| StoreError::NoVersion { run: id.into(), why };
        let (key, later) = self.keys[self.position(id)?..].split_first().ok_or(self.no_run(id))?;
        if Label::of(key).kind == Kind::Preview {
            return Err(not_kept("it was a preview, so name another run"));
        }
        if let Some(left) = self.find(view, id).await?.left {
            return Ok(Some(left));
        }
        // What a killed run left is what the next one found.
        let Some(next) = later.iter().find(|key| Label::of(key).kind != Kind::Preview) else {
            return Ok(None);
        };
        let next = self.get(view, next).await?.filter(|next| next.follows == id);
        let why = "it recorded none, and the run after it is pruned or does not say what it found";
        next.and_then(|next| next.found).map(Some).ok_or_else(|| not_kept(why))
    }

    /// The id of the last run that was no preview.
    pub fn last_change(&self) -> String {
        let last = self.keys.iter().map(Label::of).rfind(|it| it.kind != Kind::Preview);
        last.map(|it| it.id.into()).unwrap_or_default()
    }

    /// Adds a run after all the others, or replaces the one with its id in its place.
    pub async fn put(&mut self, view: &impl View, kind: Kind, run: Run) -> Result<(), StoreError> {
        let RunRecord { id, started, .. } = &run.record;
        let place = self.position(id).ok();
        let mut key = place.map(|place| self.keys[place].clone()).unwrap_or_else(|| {
            let after_all = self.keys.last().map_or(0, |last| last.order + 1);
            let id = match (kind, &run.found) {
                (Kind::Preview, _) => format!("preview {id}"),
                (_, Some(found)) => format!("run {id} @{}+{}", found.undos, found.undo_bytes),
                (_, None) => format!("run {id}"),
            };
            RunKey { order: started.as_microsecond().max(after_all), id, bytes: 0 }
        });
        let cipher = self.cipher.clone();
        let body = blocking(move || cipher.encrypt(Context::Run, &run)).await?;
        key.bytes = body.len() as u64;
        view.put_run(&key, body).await?;
        match place {
            Some(place) => self.keys[place] = key,
            None => self.keys.push(key),
        }
        Ok(())
    }

    /// Drops the oldest of one kind, and says whether there were any. The newest always stays.
    pub async fn prune(
        &mut self,
        view: &impl View,
        kind: Kind,
        kept: u32,
    ) -> Result<bool, StoreError> {
        let (mut dropped, mut count, mut bytes) = (Vec::new(), 0, 0);
        for key in self.keys.iter().rev().filter(|key| Label::of(key).kind == kind) {
            (count, bytes) = (count + 1, bytes + key.bytes);
            if count > 1 && (count > kept || bytes > BYTES) {
                dropped.push(key.clone());
            }
        }
        let Some(newest_dropped) = dropped.first() else { return Ok(false) };
        view.drop_runs(&dropped).await?;
        self.keys.retain(|key| key > newest_dropped || Label::of(key).kind != kind);
        Ok(true)
    }

    /// The last undo that no run needs, and whether that is only because undos take too much room.
    pub fn needless_undos(&self, now: &Head) -> (i64, bool) {
        let runs = self.keys.iter().rev().map(Label::of).filter(|it| it.kind == Kind::Run);
        let mut last = 0;
        for (newer, run) in runs.enumerate() {
            if newer >= ALWAYS_UNDONE && now.undo_bytes.saturating_sub(run.undo_bytes) > BYTES {
                return (last, true);
            }
            last = run.undos;
        }
        (last, false)
    }

    pub async fn copy_to(
        &self,
        from: &impl View,
        to: &impl View,
        cipher: &StackCipher,
    ) -> Result<(), StoreError> {
        let copy = async |key| match self.get(from, key).await? {
            Some(run) => to.put_run(key, cipher.encrypt(Context::Run, &run)?).await,
            None => Ok(()),
        };
        let copies = Vec::from_iter(self.keys.iter().map(&copy));
        stream::iter(copies).buffer_unordered(FETCHED_AT_ONCE).try_collect().await
    }

    async fn get(&self, view: &impl View, key: &RunKey) -> Result<Option<Run>, StoreError> {
        view.run(key).await?.map(|body| self.cipher.decrypt(Context::Run, &body)).transpose()
    }

    fn position(&self, id: &str) -> Result<usize, StoreError> {
        self.keys.iter().rposition(|key| Label::of(key).id == id).ok_or_else(|| self.no_run(id))
    }

    fn no_run(&self, id: &str) -> StoreError {
        StoreError::NoRun(self.cipher.stack.clone(), id.into())
    }
}
