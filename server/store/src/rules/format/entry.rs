//! An entry and its parts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use resmon_model::{
    Edges, Entry, Extension, Kind, Link, Object, Options, Properties, Status, Timeouts,
};

use super::values::{read_properties, write_properties};
use super::{Stored, stored, stored_enum};

stored_enum!(Kind { Managed, Component, Provider, External });
stored_enum!(Status { Live, Replaced, Vacant });

impl Stored for Entry {
    type Message = stored::Entry;

    fn to_message(&self) -> stored::Entry {
        let Self {
            id,
            urn,
            kind,
            status,
            object,
            edges,
            links,
            options,
            names,
            born,
            tainted,
            init_errors,
            before_delete,
            renewed_leaders,
            config_keys,
        } = self;
        stored::Entry {
            id: id.to_message(),
            urn: urn.to_message(),
            kind: kind.to_message(),
            status: status.to_message(),
            object: Some(object.to_message()),
            edges: Some(edges.to_message()),
            links: links.to_message(),
            options: Some(options.to_message()),
            names: names.to_message(),
            born: *born,
            tainted: *tainted,
            init_errors: init_errors.to_vec(),
            before_delete: *before_delete,
            renewed_leaders: renewed_leaders.to_message(),
            config_keys: config_keys.to_message(),
        }
    }

    fn from_message(entry: stored::Entry) -> Option<Self> {
        Some(Self {
            id: Stored::from_message(entry.id)?,
            urn: Stored::from_message(entry.urn)?,
            kind: Stored::from_message(entry.kind)?,
            status: Stored::from_message(entry.status)?,
            object: Stored::from_message(entry.object?)?,
            edges: Stored::from_message(entry.edges?)?,
            links: Stored::from_message(entry.links)?,
            options: Options::from_message(entry.options?)?.into(),
            names: BTreeMap::from_message(entry.names)?.into(),
            born: entry.born,
            tainted: entry.tainted,
            init_errors: entry.init_errors.into(),
            before_delete: entry.before_delete,
            renewed_leaders: Stored::from_message(entry.renewed_leaders)?,
            config_keys: BTreeMap::from_message(entry.config_keys)?.into(),
        })
    }
}

/// Most outputs repeat the input of the same name. They are stored once, and shared once loaded.
impl Stored for Object {
    type Message = stored::Object;

    fn to_message(&self) -> stored::Object {
        let Self { id, inputs, outputs, private } = self;
        let outputs_are_inputs = outputs == inputs;
        stored::Object {
            id: id.clone(),
            inputs: inputs.to_message(),
            outputs: if outputs_are_inputs {
                Vec::new()
            } else {
                write_properties(outputs, inputs)
            },
            outputs_are_inputs,
            private: private.clone(),
        }
    }

    fn from_message(object: stored::Object) -> Option<Self> {
        let inputs = Properties::from_message(object.inputs)?;
        let outputs = if object.outputs_are_inputs {
            inputs.clone()
        } else {
            read_properties(object.outputs, &inputs)?
        };
        Some(Self { id: object.id, inputs, outputs, private: object.private })
    }
}

impl Stored for Edges {
    type Message = stored::Edges;

    fn to_message(&self) -> stored::Edges {
        let Self { provider, parent, dependencies, properties, deleted_with, replace_with } = self;
        let properties = properties.iter().map(|(key, ids)| stored::PropertyEdges {
            key: key.clone(),
            entries: ids.to_message(),
        });
        stored::Edges {
            provider: provider.to_message(),
            parent: parent.to_message(),
            dependencies: dependencies.to_message(),
            properties: properties.collect(),
            deleted_with: deleted_with.to_message(),
            replace_with: replace_with.to_message(),
        }
    }

    fn from_message(edges: stored::Edges) -> Option<Self> {
        let properties = edges
            .properties
            .into_iter()
            .map(|it| Some((it.key, Stored::from_message(it.entries)?)));
        Some(Self {
            provider: Stored::from_message(edges.provider)?,
            parent: Stored::from_message(edges.parent)?,
            dependencies: Stored::from_message(edges.dependencies)?,
            properties: properties.collect::<Option<_>>()?,
            deleted_with: Stored::from_message(edges.deleted_with)?,
            replace_with: Stored::from_message(edges.replace_with)?,
        })
    }
}

impl Stored for Link {
    type Message = stored::Link;

    fn to_message(&self) -> stored::Link {
        let Self { path, initial, value, reads, sources } = self;
        stored::Link {
            path: Some(path.to_message()),
            initial: initial.to_message(),
            value: value.to_message(),
            reads: reads.to_message(),
            sources: sources.to_message(),
        }
    }

    fn from_message(link: stored::Link) -> Option<Self> {
        Some(Self {
            path: Stored::from_message(link.path?)?,
            initial: Stored::from_message(link.initial)?,
            value: Stored::from_message(link.value)?,
            reads: Stored::from_message(link.reads)?,
            sources: Stored::from_message(link.sources)?,
        })
    }
}

impl Stored for Options {
    type Message = stored::Options;

    fn to_message(&self) -> stored::Options {
        let Self {
            protect,
            retain_on_delete,
            delete_before_create,
            creates_first,
            protect_stays,
            newcomer,
            ignore_changes,
            replace_on_changes,
            replacement_trigger,
            secret_outputs,
            import_id,
            timeouts: Timeouts { create, update, delete, read },
            hooks,
            hide_diffs,
            extension,
        } = self;
        let hooks = hooks
            .iter()
            .map(|(moment, names)| stored::Hooks { moment: moment.clone(), names: names.clone() });
        stored::Options {
            protect: *protect,
            retain_on_delete: *retain_on_delete,
            delete_before_create: *delete_before_create,
            creates_first: *creates_first,
            protect_stays: *protect_stays,
            newcomer: *newcomer,
            ignore_changes: ignore_changes.to_message(),
            replace_on_changes: replace_on_changes.to_message(),
            replacement_trigger: replacement_trigger.to_message(),
            secret_outputs: secret_outputs.clone(),
            import_id: import_id.clone(),
            create_timeout: create.to_message(),
            update_timeout: update.to_message(),
            delete_timeout: delete.to_message(),
            read_timeout: read.to_message(),
            hooks: hooks.collect(),
            hide_diffs: hide_diffs.to_message(),
            extension: extension.as_deref().cloned().map(|Extension { name, version, value }| {
                stored::Extension { name, version, value }
            }),
        }
    }

    fn from_message(options: stored::Options) -> Option<Self> {
        Some(Self {
            protect: options.protect,
            retain_on_delete: options.retain_on_delete,
            delete_before_create: options.delete_before_create,
            creates_first: options.creates_first,
            protect_stays: options.protect_stays,
            newcomer: options.newcomer,
            ignore_changes: Stored::from_message(options.ignore_changes)?,
            replace_on_changes: Stored::from_message(options.replace_on_changes)?,
            replacement_trigger: Stored::from_message(options.replacement_trigger)?,
            secret_outputs: options.secret_outputs,
            import_id: options.import_id,
            timeouts: Timeouts {
                create: Stored::from_message(options.create_timeout)?,
                update: Stored::from_message(options.update_timeout)?,
                delete: Stored::from_message(options.delete_timeout)?,
                read: Stored::from_message(options.read_timeout)?,
            },
            hide_diffs: Stored::from_message(options.hide_diffs)?,
            extension: options.extension.map(|stored::Extension { name, version, value }| {
                Arc::new(Extension { name, version, value })
            }),
            hooks: options.hooks.into_iter().map(|it| (it.moment, it.names)).collect(),
        })
    }
}

impl Stored for BTreeMap<String, String> {
    type Message = Vec<stored::Pair>;

    fn to_message(&self) -> Self::Message {
        self.iter()
            .map(|(key, value)| stored::Pair { key: key.clone(), value: value.clone() })
            .collect()
    }

    fn from_message(pairs: Self::Message) -> Option<Self> {
        Some(pairs.into_iter().map(|pair| (pair.key, pair.value)).collect())
    }
}

impl Stored for Duration {
    type Message = stored::Duration;

    fn to_message(&self) -> stored::Duration {
        stored::Duration { seconds: self.as_secs(), nanoseconds: self.subsec_nanos() }
    }

    fn from_message(time: stored::Duration) -> Option<Self> {
        Self::from_secs(time.seconds).checked_add(Self::from_nanos(time.nanoseconds.into()))
    }
}
