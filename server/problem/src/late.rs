use std::fmt;

use resmon_model::Urn;

/// What has become of a result that arrived after its daemon had lost its lease.
pub enum LateNotice {
    Recorded { urn: Urn, id: String },
    NotRecorded { urn: Urn, id: String },
    Updated(Urn),
    Deleted(Urn),
}

impl fmt::Display for LateNotice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by = "by a daemon that had lost its lease";
        let refresh = "so the state may be out of date: run `resmon refresh`";
        match self {
            Self::Recorded { urn, id } => write!(
                f,
                "{} was created, with id {id:?}, {by}. It is in the state now, and no longer in doubt",
                urn.address()
            ),
            Self::NotRecorded { urn, id } => write!(
                f,
                "{} was created, with id {id:?}, {by}. The stack has gone on without that object, so \
             it is not in the state: import it, or delete it yourself",
                urn.address()
            ),
            Self::Updated(urn) => write!(f, "{} was updated {by}, {refresh}", urn.address()),
            Self::Deleted(urn) => write!(f, "{} was deleted {by}, {refresh}", urn.address()),
        }
    }
}
