//! Resources that move to another stack, and stacks that get another name.
//!
//! No write covers two stacks. So a stack is marked while its half is unfinished, and refuses all
//! but the same command again, which goes on from where the marks say.

use resmon_engine::relocate::{self, Cargo};
use resmon_model::{Change, Header, StackName, State, Transfer, Urn};
use resmon_store::{Lease, StoreError};

use super::editor::{Editor, HistoryEntry};
use crate::{Error, ErrorKind, Result, crash, locking};

/// What the history calls a move.
pub const MOVE: &str = "state move";

#[derive(Default)]
pub struct Moved {
    /// As the destination has them. Empty if they were there already, from a move that was cut short.
    pub urns: Vec<Urn>,
    pub warnings: Vec<String>,
}

/// One end of a transfer.
struct End {
    lease: Box<dyn Lease>,
    state: State,
}

impl End {
    /// `None` if there is no such stack.
    async fn lock(editor: &Editor, stack: &StackName) -> Result<Option<Self>> {
        let lease = match editor.lock(stack).await {
            Err(Error { kind: ErrorKind::NotFound, .. }) => return Ok(None),
            locked => locked?,
        };
        match lease.load().await {
            Ok(state) => Ok(Some(Self { lease, state })),
            Err(error) => {
                lease.release().await;
                Err(error.into())
            }
        }
    }

    fn is_marked(&self, transfer: &Transfer) -> bool {
        self.state.header().transfer.as_deref() == Some(transfer)
    }

    /// Fails if it is not valid, or is in the middle of another transfer.
    fn check(&self, stack: &StackName, transfer: &Transfer) -> Result<()> {
        if !self.is_marked(transfer) {
            locking::check_no_transfer(&self.state)?;
        }
        locking::check_valid(&self.state, stack)
    }

    async fn mark(&mut self, transfer: Option<&Transfer>) -> Result<(), StoreError> {
        if self.state.header().transfer.as_deref() == transfer {
            return Ok(());
        }
        let mark = relocate::mark(&self.state, transfer);
        self.state.apply(mark.clone());
        self.lease.commit(vec![mark]).await?;
        crash::point("transfer");
        Ok(())
    }

    /// Takes off the mark of a transfer that has changed nothing, and cannot go on.
    async fn call_off<T>(&mut self, transfer: &Transfer, why: Error) -> Result<T> {
        if self.is_marked(transfer) {
            self.mark(None).await?;
        }
        Err(why)
    }
}

/// Does a move or, if it names no resources, a rename.
pub async fn transfer(editor: &Editor, transfer: &Transfer) -> Result<Moved> {
    if transfer.from == transfer.to {
        return Err(Error::invalid(format!("{} is this very stack: name another", transfer.to)));
    }
    let (mut source, mut target) = (End::lock(editor, &transfer.from).await?, None);
    let work = async {
        target = End::lock(editor, &transfer.to).await?;
        match transfer.resources.is_empty() {
            true => {
                rename(editor, transfer, &mut source, &mut target).await.map(|()| Moved::default())
            }
            false => move_resources(editor, transfer, source.as_mut(), target.as_mut()).await,
        }
    };
    let result = work.await;
    for end in source.into_iter().chain(target) {
        end.lease.release().await;
    }
    result
}

/// The source is marked, the destination gets the resources and a mark, the source loses both, and
/// the destination loses its mark.
async fn move_resources(
    editor: &Editor,
    transfer: &Transfer,
    source: Option<&mut End>,
    target: Option<&mut End>,
) -> Result<Moved> {
    let Transfer { from, to, .. } = transfer;
    let (source, target) = match (source, target) {
        (source, Some(target))
            if target.is_marked(transfer)
                && !source.as_ref().is_some_and(|it| it.is_marked(transfer)) =>
        {
            let entry = HistoryEntry { stack: to, detail: format!("from {from}"), urns: &[] };
            let unmark = target.lease.commit(vec![relocate::mark(&target.state, None)]);
            return editor.record(&*target.lease, entry, unmark).await.map(|()| Moved::default());
        }
        (None, _) => return Err(missing(editor, from).await),
        (Some(source), None) => return source.call_off(transfer, missing(editor, to).await).await,
        (Some(source), Some(target)) => (source, target),
    };
    source.check(from, transfer)?;
    target.check(to, transfer)?;
    let (mut moved, mut arriving) = (Moved::default(), None);
    if !target.is_marked(transfer) {
        let cargo = Cargo::choose(source.state.clone(), transfer);
        let arrival = match cargo.and_then(|cargo| cargo.arrive(target.state.clone())) {
            Ok(arrival) => arrival,
            Err(refusal) => return source.call_off(transfer, refusal.into()).await,
        };
        moved = Moved {
            urns: arrival.urns,
            warnings: arrival.notices.iter().map(ToString::to_string).collect(),
        };
        arriving = Some(arrival.changes);
    }

    let mut marked = source.state.clone();
    let mark = (!source.is_marked(transfer)).then(|| relocate::mark(&marked, Some(transfer)));
    mark.iter().for_each(|mark| marked.apply(mark.clone()));
    let (leaving, urns) = Cargo::choose(marked, transfer)?.leave();
    arriving.iter().flatten().for_each(|change| target.state.apply(change.clone()));
    let unmark = relocate::mark(&target.state, None);
    let steps = [
        (&source.lease, mark.map(|mark| vec![mark])),
        (&target.lease, arriving),
        (&source.lease, Some(leaving)),
        (&target.lease, Some(vec![unmark])),
    ];
    let write = async {
        for (lease, changes) in steps.into_iter().filter_map(|(lease, it)| Some((lease, it?))) {
            lease.commit(changes).await?;
            crash::point("transfer");
        }
        Ok::<_, StoreError>(())
    };
    let there = HistoryEntry { stack: to, detail: format!("from {from}"), urns: &moved.urns };
    let here = HistoryEntry { stack: from, detail: format!("to {to}"), urns: &urns };
    let written = editor.record(&*source.lease, here, editor.record(&*target.lease, there, write));
    written.await.map_err(|error| cut_short(error, transfer))?;
    Ok(moved)
}

/// The old stack is marked, and copied to a new one that is marked until it is whole. Then the old
/// one is removed.
async fn rename(
    editor: &Editor,
    transfer: &Transfer,
    source: &mut Option<End>,
    target: &mut Option<End>,
) -> Result<()> {
    let Transfer { from, to, .. } = transfer;
    let Some(old) = source else { return Err(missing(editor, from).await) };
    old.check(from, transfer)?;
    relocate::check_rename(&old.state)?;
    // Only a copy has the same salt.
    let is_copy =
        |new: &End| old.is_marked(transfer) && new.state.header().salt == old.state.header().salt;
    if target.as_ref().is_some_and(|new| !is_copy(new)) {
        return old.call_off(transfer, StoreError::StackExists(to.clone()).into()).await;
    }
    let finish = async {
        if let Some(unfinished) = target.take_if(|new| new.is_marked(transfer)) {
            unfinished.lease.remove().await?;
        }
        if let (Some(old), None) = (source.as_mut(), &target) {
            old.mark(Some(transfer)).await?;
            copy(editor, transfer, &old.state).await?;
        }
        match source.take() {
            Some(old) => Ok(old.lease.remove().await?),
            None => Ok(()),
        }
    };
    finish.await.map_err(|error| cut_short(error, transfer))
}

async fn copy(editor: &Editor, Transfer { from, to, .. }: &Transfer, old: &State) -> Result<()> {
    let holder = editor.claim(to).holder();
    let lease = editor.shared.store.copy(from, to, old.header().clone(), &holder).await?;
    crash::point("transfer");
    let mut state = relocate::renamed(old.clone(), to);
    let version = old.header().version + 1;
    state.apply(Change::Header(Header { transfer: None, version, ..old.header().clone() }));
    let entry = HistoryEntry { stack: to, detail: format!("from {from}"), urns: &[] };
    let renamed = editor.record(&*lease, entry, lease.overwrite(state)).await;
    crash::point("transfer");
    lease.release().await;
    renamed
}

async fn missing(editor: &Editor, stack: &StackName) -> Error {
    locking::explain(&*editor.shared.store, StoreError::NoStack(stack.clone())).await
}

fn cut_short(error: Error, transfer: &Transfer) -> Error {
    Error::new(error.kind, format!("{error}. To finish, run {}", locking::command_for(transfer)))
}
