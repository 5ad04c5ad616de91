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

/// The old stack is marked, copied with its mark, and removed. Only then is the new one put to use.
async fn rename(
    editor: &Editor,
    transfer: &Transfer,
    source: &mut Option<End>,
    target: &mut Option<End>,
) -> Result<()> {
    let Transfer { from, to, .. } = transfer;
    let is_marked = |end: &Option<End>| end.as_ref().is_some_and(|it| it.is_marked(transfer));
    // The old name may have gone to a new stack since, which has another salt.
    let salt = |end: &Option<End>| end.as_ref().map(|it| it.state.header().salt);
    let is_copied = is_marked(target) && salt(source) != salt(target);
    if !is_copied {
        let Some(old) = source else { return Err(missing(editor, from).await) };
        old.check(from, transfer)?;
        relocate::check_rename(&old.state)?;
        if target.is_some() && !is_marked(target) {
            return old.call_off(transfer, StoreError::StackExists(to.clone()).into()).await;
        }
    }
    let finish = async {
        if let Some(old) = source.as_mut().filter(|_| !is_copied) {
            if let Some(unfinished) = target.take() {
                unfinished.lease.remove().await?;
            }
            old.mark(Some(transfer)).await?;
            let (mut state, mut header) = (old.state.clone(), old.state.header().clone());
            header.former_names.insert(from.to_string());
            state.apply(Change::Header(header.clone()));
            let holder = editor.claim(to).holder();
            let lease = editor.shared.store.copy(from, to, header, &holder).await?;
            *target = Some(End { lease, state });
            crash::point("transfer");
        }
        if let Some(old) = source.take_if(|_| !is_copied) {
            old.lease.remove().await?;
            crash::point("transfer");
        }
        match target {
            Some(new) => take_new_name(editor, transfer, new).await,
            None => Ok(()),
        }
    };
    finish.await.map_err(|error| cut_short(error, transfer))
}

async fn take_new_name(
    editor: &Editor,
    Transfer { from, to, .. }: &Transfer,
    new: &End,
) -> Result<()> {
    let mut header = Header { transfer: None, ..new.state.header().clone() };
    header.version += 1;
    let mut state = relocate::renamed(new.state.clone(), to);
    state.apply(Change::Header(header));
    let entry = HistoryEntry { stack: to, detail: format!("from {from}"), urns: &[] };
    editor.record(&*new.lease, entry, new.lease.overwrite(state)).await
}

async fn missing(editor: &Editor, stack: &StackName) -> Error {
    locking::explain(&*editor.shared.store, StoreError::NoStack(stack.clone())).await
}

fn cut_short(error: Error, transfer: &Transfer) -> Error {
    Error::new(error.kind, format!("{error}. To finish, run {}", locking::command_for(transfer)))
}
