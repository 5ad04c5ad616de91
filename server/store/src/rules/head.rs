//! A stack's one account of its rows. An earlier head is all that it takes to name a version.

use jiff::Timestamp;
use resmon_model::{Header, StackName};

use super::format::v1::read_struct;
use super::format::{Stored, stored};
use crate::StackSummary;

const USUAL_KEPT_RUNS: u32 = 1000;

#[derive(Clone, Default)]
pub struct Head {
    pub header: Header,
    pub commits: u64,
    pub updated: Timestamp,
    pub entries: u64,
    pub last_row_id: i64,
    pub rows: usize,
    /// The sum of the row ids in use.
    pub row_id_sum: i64,
    /// These two count all the undos that the stack has ever had.
    pub undos: i64,
    pub undo_bytes: u64,
    /// 0 for the usual number.
    pub kept_runs: u32,
    pub notes: Vec<u8>,
}
read_struct!(Head { header, commits, updated, entries, last_row_id, rows, row_id_sum } without { undos, undo_bytes, kept_runs, notes });

impl Head {
    pub fn kept_runs(&self) -> u32 {
        if self.kept_runs == 0 { USUAL_KEPT_RUNS } else { self.kept_runs }
    }

    pub fn summary(&self, name: StackName) -> StackSummary {
        StackSummary {
            name,
            entries: self.entries,
            updated: self.updated,
            problem: None,
            terraform_workspace: self.header.terraform.as_ref().map(|it| it.workspace.clone()),
            kept_runs: self.kept_runs(),
            notes: self.notes.clone(),
            former_names: self.header.former_names.iter().cloned().collect(),
        }
    }
}

impl Stored for Head {
    type Message = stored::Head;

    fn to_message(&self) -> stored::Head {
        let Self {
            ref header,
            commits,
            updated,
            entries,
            last_row_id,
            rows,
            row_id_sum,
            undos,
            undo_bytes,
            kept_runs,
            ref notes,
        } = *self;
        stored::Head {
            header: Some(header.to_message()),
            commits,
            updated: Some(updated.to_message()),
            entries,
            last_row_id,
            rows: rows as u64,
            row_id_sum,
            undos,
            undo_bytes,
            kept_runs,
            notes: notes.clone(),
        }
    }

    fn from_message(head: stored::Head) -> Option<Self> {
        Some(Self {
            header: Stored::from_message(head.header?)?,
            commits: head.commits,
            updated: Stored::from_message(head.updated?)?,
            entries: head.entries,
            last_row_id: head.last_row_id,
            rows: head.rows.try_into().ok()?,
            row_id_sum: head.row_id_sum,
            undos: head.undos,
            undo_bytes: head.undo_bytes,
            kept_runs: head.kept_runs,
            notes: head.notes,
        })
    }
}
