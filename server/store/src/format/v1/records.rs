//! The records that a state is made of.

use resmon_model::{
    Change, Edges, Entry, EntryId, Header, Intent, Kind, Link, Object, Operation, Options, Pending,
    Properties, Status, Timeouts, Value,
};

use super::{Stored, stored_enum, stored_struct};
use crate::RunRecord;

stored_enum!(Change {
    0 => Header(header),
    1 => Outputs(outputs),
    2 => Entry(id, entry),
    3 => Intent(id, intent),
    4 => Pending(id, pending),
    5 => Generation(urn, count),
});
stored_struct!(Header { salt, version, next_entry, settled_at, read_back });
stored_struct!(Intent { operation, draft });
stored_enum!(Operation { 0 => Create, 1 => Update, 2 => Delete });
stored_enum!(Pending { 0 => Queued, 1 => Marked });
stored_struct!(RunRecord { id, started, report });

impl Stored for Entry {
    fn write(&self, out: &mut Vec<u8>) {
        self.id.write(out);
        self.urn.write(out);
        self.kind.write(out);
        self.status.write(out);
        self.object.write(out);
        self.edges.write(out);
        self.links.write(out);
        self.options.write(out);
        self.names.write(out);
        self.born.write(out);
        self.tainted.write(out);
        self.init_errors.write(out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        Some(Self {
            id: Stored::read(input)?,
            urn: Stored::read(input)?,
            kind: Stored::read(input)?,
            status: Stored::read(input)?,
            object: Stored::read(input)?,
            edges: Stored::read(input)?,
            links: Stored::read(input)?,
            options: Stored::read(input)?,
            names: Stored::read(input)?,
            born: Stored::read(input)?,
            tainted: Stored::read(input)?,
            init_errors: Stored::read(input)?,
            before_delete: None,
            renewed_leaders: Vec::new(),
            config_keys: Default::default(),
        })
    }
}

stored_enum!(Kind { 0 => Managed, 1 => Component, 2 => Provider, 3 => External });
stored_enum!(Status { 0 => Live, 1 => Replaced, 2 => Vacant });
stored_struct!(Edges { provider, parent, dependencies, properties, deleted_with, replace_with });
stored_struct!(Link { path, initial, value, reads, sources });
stored_struct!(Options {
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
});
stored_struct!(Timeouts { create, update, delete });

impl Stored for EntryId {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        u64::read(input).map(Self)
    }
}

/// Most outputs repeat the input of the same name, and are stored as a flag that says so.
impl Stored for Object {
    fn write(&self, out: &mut Vec<u8>) {
        let Self { id, inputs, outputs, private } = self;
        id.write(out);
        inputs.write(out);
        private.write(out);
        outputs.len().write(out);
        for (key, output) in outputs {
            let repeats = inputs.get(key) == Some(output);
            key.write(out);
            repeats.write(out);
            if !repeats {
                output.write(out);
            }
        }
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        let id = Stored::read(input)?;
        let inputs = Properties::read(input)?;
        let private = Stored::read(input)?;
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
