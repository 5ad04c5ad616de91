//! The records that a state is made of.

use resmon_model::{
    Change, Edges, Entry, EntryId, Header, Intent, Kind, LateResult, LateResults, Link, Object,
    Operation, Options, Pending, Properties, Status, Timeouts, Value,
};

use super::{Read, read_enum, read_struct};
use crate::RunRecord;
use crate::rules::format::Removed;

read_enum!(Change {
    0 => Header(header),
    1 => Outputs(outputs),
    2 => Entry(id, entry),
    3 => Intent(id, intent),
    4 => Pending(id, pending),
    5 => Generation(urn, count),
});
read_struct!(Header { salt, version, next_entry, settled_at, read_back } without { terraform, transfer, providers, former_names, publishers });
read_struct!(Intent { operation, draft });
read_enum!(Operation { 0 => Create, 1 => Update, 2 => Delete });
read_enum!(Pending { 0 => Queued, 1 => Marked });
read_struct!(RunRecord { id, started, report });
read_struct!(LateResults { next_entry, results, replaced });
read_struct!(LateResult { id, operation, entry });

read_struct!(Entry {
    id, urn, kind, status, object, edges, links, options, names, born, tainted, init_errors,
} without { before_delete, renewed_leaders, config_keys });
read_enum!(Kind { 0 => Managed, 1 => Component, 2 => Provider, 3 => External });
read_enum!(Status { 0 => Live, 1 => Replaced, 2 => Vacant });
read_struct!(Edges { provider, parent, dependencies, properties, deleted_with, replace_with });
read_struct!(Link { path, initial, value, reads, sources });
read_struct!(Options {
    protect,
    retain_on_delete,
    delete_before_create,
    ignore_changes,
    replace_on_changes,
    replacement_trigger,
    secret_outputs,
    import_id,
    timeouts,
    hooks,
} without { creates_first, protect_stays, newcomer, hide_diffs, extension });
read_struct!(Timeouts { create, update, delete } without { read });

/// It had no undos.
impl Read for Removed {
    fn read(_: &mut &[u8]) -> Option<Self> {
        None
    }
}

impl Read for EntryId {
    fn read(input: &mut &[u8]) -> Option<Self> {
        u64::read(input).map(Self)
    }
}

/// Most outputs repeat the input of the same name, and are stored as a flag that says so.
impl Read for Object {
    fn read(input: &mut &[u8]) -> Option<Self> {
        let id = Read::read(input)?;
        let inputs = Properties::read(input)?;
        let private = Read::read(input)?;
        let outputs = (0..usize::read(input)?).map(|_| {
            let (key, repeats) = <(String, bool)>::read(input)?;
            let output = if repeats { inputs.get(&key)?.clone() } else { Value::read(input)? };
            Some((key, output))
        });
        let outputs: Properties = outputs.collect::<Option<_>>()?;
        let outputs = if outputs == inputs { inputs.clone() } else { outputs };
        Some(Self { id, inputs, outputs, private })
    }
}
