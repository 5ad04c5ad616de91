//! A stack that was found in a bucket, and what can be done to it with no lock.

use async_trait::async_trait;
use resmon_model::StackName;

use super::delta::Delta;
use super::log::Log;
use super::objects::{Item, Objects, Patience};
use super::root::{Root, RootObject, Seen};
use super::{packs, undos};
use crate::StoreError;
use crate::backend::{Begin, LateRow, RunKey, Sink, Uid, Undo, View};
use crate::system::{blocking, random_name};

pub const FOLDER: &str = "data";
const RUNS: &str = "runs";
const LATE: &str = "late";
const LATE_NOTES: &str = "notes";
/// How often a reader begins again because the holder has packed what it was reading.
const READINGS: usize = 20;

pub struct Stack {
    pub root_object: RootObject,
    /// All of the stack but its root.
    pub data: Objects,
    /// These three are from when it was found.
    pub seen: Seen,
    pub root: Root,
    uid: Uid,
}

/// How much of the state a reader wants.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    LastCommit,
    Log,
    Whole,
}

impl Stack {
    pub async fn find(objects: &Objects, name: &StackName) -> Result<Self, StoreError> {
        let root_object = RootObject { objects: objects.clone(), stack: name.clone() };
        let seen = root_object.read().await?;
        Self::of(root_object, seen)
    }

    pub fn of(root_object: RootObject, seen: Option<Seen>) -> Result<Self, StoreError> {
        let name = &root_object.stack;
        let Some((root, seen)) = seen.and_then(|seen| Some((seen.root.clone()?, seen))) else {
            return Err(StoreError::NoStack(name.clone()));
        };
        let data =
            root_object.objects.under(&format!("{FOLDER}/{name}/{}", hex::encode(&root.uid)));
        Ok(Self { uid: seen.uid(&root), root_object, data, seen, root })
    }

    pub fn with(mut self, patience: Patience) -> Self {
        self.root_object.objects = self.root_object.objects.with(patience);
        Self { data: self.data.with(patience), ..self }
    }

    pub fn name(&self) -> &StackName {
        &self.root_object.stack
    }

    /// Hands over a whole state, which should be that of commit number `commits`.
    pub async fn load<S: Sink>(
        &self,
        whole: Delta,
        commits: u64,
        begin: impl Begin<S>,
    ) -> Result<S, StoreError> {
        let (uid, name) = (self.uid.clone(), self.name().clone());
        blocking(move || {
            let mut sink = begin(&uid, &whole.head)?;
            if sink.commits() != commits {
                return Err(StoreError::damaged(
                    &name,
                    "its last commit is not the one it should be",
                ));
            }
            whole.added.iter().try_for_each(|row| sink.add(row.number, &row.body))?;
            Ok(sink)
        })
        .await
    }

    /// Fails if the root tells of more commits than were found.
    pub fn check_known(&self, root: &Root, found: u64) -> Result<(), StoreError> {
        if found >= root.known_commits {
            return Ok(());
        }
        let problem = format!("it had {} commits, but {found} are left", root.known_commits);
        Err(StoreError::damaged(self.name(), problem))
    }

    pub async fn add_late(&self, body: Vec<u8>) -> Result<(), StoreError> {
        let now = jiff::Timestamp::now().as_nanosecond();
        self.data.put(&format!("{LATE}/{now:020}-{}", random_name()?), body).await
    }

    pub async fn note_late(&self, id: &[u8], note: &str) -> Result<(), StoreError> {
        let key = String::from_utf8_lossy(id).into_owned();
        if !note.is_empty() {
            self.data.put(&key.replacen(LATE, LATE_NOTES, 1), format!("{note}\n")).await?;
        }
        self.data.delete(vec![key]).await
    }

    /// The last commit's number, and the changes that lead to it.
    async fn latest(&self, extent: Extent) -> Result<(u64, Delta), StoreError> {
        let mut root = self.root.clone();
        for _ in 0..READINGS {
            let reading = self.follow(&root, extent).await;
            let may_have_moved = match &reading {
                Ok(_) => root.log.is_some(),
                Err(error) => matches!(error, StoreError::Damaged(_)),
            };
            if !may_have_moved {
                return reading;
            }
            let now = self.root_object.read().await?.and_then(|seen| seen.root);
            let now = now.filter(|now| now.uid == root.uid);
            let now = now.ok_or_else(|| StoreError::NoStack(self.name().clone()))?;
            if (now.commits, &now.log, &now.packs) == (root.commits, &root.log, &root.packs) {
                return reading;
            }
            root = now;
        }
        let problem =
            format!("stack {} changes faster than it can be read: try again", self.name());
        Err(StoreError::Unavailable(problem))
    }

    async fn follow(&self, root: &Root, extent: Extent) -> Result<(u64, Delta), StoreError> {
        let (mut commits, mut logged) = (root.commits, Vec::new());
        if let Some(name) = &root.log {
            let log = Log { data: &self.data, name };
            commits = log.end(root.commits).await?.commits;
            let first = if extent == Extent::LastCommit { commits } else { 0 };
            logged = log.keys(first.max(root.commits + 1)..=commits);
        }
        self.check_known(root, commits)?;
        let packed = if extent == Extent::Whole { packs::keys(&root.packs) } else { Vec::new() };
        let mut all = Delta::merge(packs::read(&self.data, [packed, logged].concat()).await?);
        if commits == root.commits {
            all.head = root.head.clone().into();
        }
        Ok((commits, all))
    }
}

#[async_trait]
impl View for Stack {
    async fn uid(&self) -> Result<Uid, StoreError> {
        Ok(self.uid.clone())
    }

    async fn head(&self) -> Result<Vec<u8>, StoreError> {
        Ok(self.latest(Extent::LastCommit).await?.1.head.into())
    }

    async fn read<S: Sink>(&self, begin: impl Begin<S>) -> Result<S, StoreError> {
        let (commits, whole) = self.latest(Extent::Whole).await?;
        self.load(whole, commits, begin).await
    }

    async fn undos_after(&self, number: i64) -> Result<Vec<Undo>, StoreError> {
        // The root may have moved on since it was found. The log comes first, since an undo is
        // put among the others before it leaves the log.
        let now = Self::find(&self.root_object.objects, self.name()).await?;
        let logged = now.latest(Extent::Log).await?.1.undos;
        let all = logged.into_iter().chain(undos::after(&self.data, number).await?);
        Ok(all.map(|row| (row.number, row.body.into())).collect())
    }

    async fn runs(&self) -> Result<Vec<RunKey>, StoreError> {
        let parse = |Item { key, bytes }| {
            let (order, id) = key.rsplit('/').next()?.split_once('-')?;
            let id = String::from_utf8(hex::decode(id).ok()?).ok()?;
            Some(RunKey { order: order.parse().ok()?, id, bytes })
        };
        Ok(self.data.list(RUNS).await?.into_iter().filter_map(parse).collect())
    }

    async fn run(&self, key: &RunKey) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.data.get(&key_of(key)).await?.map(|fetched| fetched.bytes.into()))
    }

    async fn put_run(&self, key: &RunKey, body: Vec<u8>) -> Result<(), StoreError> {
        self.data.put(&key_of(key), body).await
    }

    async fn drop_runs(&self, keys: &[RunKey]) -> Result<(), StoreError> {
        self.data.delete(keys.iter().map(key_of).collect()).await
    }

    async fn waiting_late(&self) -> Result<Vec<LateRow>, StoreError> {
        let keys = Vec::from_iter(self.data.list(LATE).await?.into_iter().map(|item| item.key));
        let bodies = self.data.get_all(keys.clone()).await?;
        let row = |(key, body): (String, Option<bytes::Bytes>)| {
            Some(LateRow { id: key.into(), uid: self.root.uid.clone(), body: body?.into() })
        };
        Ok(keys.into_iter().zip(bodies).filter_map(row).collect())
    }
}

fn key_of(run: &RunKey) -> String {
    format!("{RUNS}/{:020}-{}", run.order, hex::encode(&run.id))
}
