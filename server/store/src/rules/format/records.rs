//! The records that a state, a history and late results are made of.

use jiff::Timestamp;
use resmon_model::{
    Change, EntryId, Header, Intent, LateResult, LateResults, Operation, Pending, StackName,
    TerraformOrigin, Transfer,
};

use super::stored::record::Kind;
use super::{Stored, stored, stored_enum};

stored_enum!(Operation { Create, Update, Delete });
stored_enum!(Pending { Queued, Marked });

impl Stored for Change {
    type Message = stored::Record;

    fn to_message(&self) -> stored::Record {
        // A removal has no row, and the header is kept in the head, so neither has a kind.
        let (id, kind) = match self {
            Self::Header(_) => (0, None),
            Self::Outputs(outputs) => {
                (0, Some(Kind::Outputs(stored::Outputs { properties: outputs.to_message() })))
            }
            Self::Entry(id, entry) => (id.0, entry.to_message().map(Kind::Entry)),
            Self::Intent(id, intent) => (id.0, intent.to_message().map(Kind::Intent)),
            Self::Pending(id, pending) => (id.0, pending.to_message().map(Kind::Pending)),
            Self::Generation(urn, count) => {
                let generation = stored::Generation { urn: urn.to_message(), count: *count };
                (0, Some(Kind::Generation(generation)))
            }
        };
        stored::Record { id, kind }
    }

    fn from_message(record: stored::Record) -> Option<Self> {
        let id = EntryId(record.id);
        Some(match record.kind? {
            Kind::Outputs(outputs) => Self::Outputs(Stored::from_message(outputs.properties)?),
            Kind::Entry(entry) => Self::Entry(id, Some(Stored::from_message(entry)?)),
            Kind::Intent(intent) => Self::Intent(id, Some(Stored::from_message(intent)?)),
            Kind::Pending(pending) => Self::Pending(id, Some(Stored::from_message(pending)?)),
            Kind::Generation(generation) => {
                Self::Generation(Stored::from_message(generation.urn)?, generation.count)
            }
        })
    }
}

impl Stored for Header {
    type Message = stored::Header;

    fn to_message(&self) -> stored::Header {
        let Self {
            salt,
            version,
            next_entry,
            settled_at,
            read_back,
            terraform,
            transfer,
            providers,
            former_names,
            publishers,
        } = self;
        stored::Header {
            salt: salt.into(),
            version: *version,
            next_entry: *next_entry,
            settled_at: *settled_at,
            read_back: read_back.iter().cloned().collect(),
            terraform: terraform.to_message(),
            transfer: transfer.to_message(),
            publishers: Vec::from_iter(publishers.iter().map(|(package, source)| {
                stored::Publisher { package: package.clone(), source: source.clone() }
            })),
            former_names: former_names.iter().cloned().collect(),
            providers: Vec::from_iter(providers.iter().map(|(name, version)| {
                stored::ProviderVersion { name: name.clone(), version: version.clone() }
            })),
        }
    }

    fn from_message(header: stored::Header) -> Option<Self> {
        Some(Self {
            salt: header.salt.try_into().ok()?,
            version: header.version,
            next_entry: header.next_entry,
            settled_at: header.settled_at,
            read_back: header.read_back.into_iter().collect(),
            terraform: Stored::from_message(header.terraform)?,
            transfer: Stored::from_message(header.transfer)?,
            publishers: header.publishers.into_iter().map(|it| (it.package, it.source)).collect(),
            former_names: header.former_names.into_iter().collect(),
            providers: header.providers.into_iter().map(|it| (it.name, it.version)).collect(),
        })
    }
}

impl Stored for TerraformOrigin {
    type Message = stored::TerraformOrigin;

    fn to_message(&self) -> stored::TerraformOrigin {
        let Self { workspace, lineage, serial, terraform_version, sources, imported_at } =
            self.clone();
        stored::TerraformOrigin {
            workspace,
            lineage,
            serial,
            terraform_version,
            sources,
            imported_at,
        }
    }

    fn from_message(origin: stored::TerraformOrigin) -> Option<Self> {
        let stored::TerraformOrigin {
            workspace,
            lineage,
            serial,
            terraform_version,
            sources,
            imported_at,
        } = origin;
        Some(Self { workspace, lineage, serial, terraform_version, sources, imported_at })
    }
}

impl Stored for Intent {
    type Message = stored::Intent;

    fn to_message(&self) -> stored::Intent {
        let Self { operation, draft } = self;
        stored::Intent { operation: operation.to_message(), draft: draft.to_message() }
    }

    fn from_message(intent: stored::Intent) -> Option<Self> {
        Some(Self {
            operation: Stored::from_message(intent.operation)?,
            draft: Stored::from_message(intent.draft)?,
        })
    }
}

impl Stored for Transfer {
    type Message = stored::Transfer;

    fn to_message(&self) -> stored::Transfer {
        let Self { from, to, resources } = self;
        stored::Transfer {
            from: from.to_string(),
            to: to.to_string(),
            resources: resources.clone(),
        }
    }

    fn from_message(transfer: stored::Transfer) -> Option<Self> {
        Some(Self {
            from: StackName::from_displayed(&transfer.from)?,
            to: StackName::from_displayed(&transfer.to)?,
            resources: transfer.resources,
        })
    }
}

/// The rows of an undo, by id.
#[derive(Default)]
pub struct Removed(pub Vec<(i64, Change)>);

impl Stored for Removed {
    type Message = stored::Undo;

    fn to_message(&self) -> stored::Undo {
        let row = |(id, record): &(i64, Change)| stored::Row {
            id: *id,
            record: Some(record.to_message()),
        };
        stored::Undo { rows: self.0.iter().map(row).collect() }
    }

    fn from_message(undo: stored::Undo) -> Option<Self> {
        let row = |row: stored::Row| Some((row.id, Stored::from_message(row.record?)?));
        undo.rows.into_iter().map(row).collect::<Option<_>>().map(Self)
    }
}

impl Stored for LateResults {
    type Message = stored::LateResults;

    fn to_message(&self) -> stored::LateResults {
        let Self { next_entry, results, replaced } = self;
        let (results, replaced) = (results.to_message(), replaced.to_message());
        stored::LateResults { next_entry: *next_entry, results, replaced }
    }

    fn from_message(late: stored::LateResults) -> Option<Self> {
        Some(Self {
            next_entry: late.next_entry,
            results: Stored::from_message(late.results)?,
            replaced: Stored::from_message(late.replaced)?,
        })
    }
}

impl Stored for LateResult {
    type Message = stored::LateResult;

    fn to_message(&self) -> stored::LateResult {
        let Self { id, operation, entry } = self;
        let (operation, entry) = (operation.to_message(), entry.to_message());
        stored::LateResult { id: id.to_message(), operation, entry }
    }

    fn from_message(result: stored::LateResult) -> Option<Self> {
        Some(Self {
            id: Stored::from_message(result.id)?,
            operation: Stored::from_message(result.operation)?,
            entry: Stored::from_message(result.entry)?,
        })
    }
}

impl Stored for Timestamp {
    type Message = stored::Timestamp;

    fn to_message(&self) -> stored::Timestamp {
        stored::Timestamp { seconds: self.as_second(), nanoseconds: self.subsec_nanosecond() }
    }

    fn from_message(time: stored::Timestamp) -> Option<Self> {
        Self::new(time.seconds, time.nanoseconds).ok()
    }
}
