//! The answer to a question, and who it is for.

use resmon_model::call::{Made, ProviderError, Reply};
use resmon_model::{EntryId, Object, Properties, PropertyPath};
use resmon_problem::BadReply;

use crate::base::failure::{Failure, Fallible};
use crate::base::tickets::Ticket;
use crate::diff::Verdict;
use crate::ids::NodeId;

/// The part that asked. Its own state says what about.
#[derive(Clone, Copy, Debug)]
pub enum ReplyTo {
    Step(NodeId),
    Removal(EntryId),
    Reading(Ticket),
    Presence(Ticket),
    Evidence(Ticket),
    ReadBack(Ticket),
    Refresh(Ticket),
    Rename(Ticket),
    CycleReport(Ticket),
    Adoption,
}

pub struct Delivery {
    pub to: ReplyTo,
    pub response: Response,
}

pub struct Response(pub Fallible<Payload>);

pub enum Payload {
    Reply(Reply),
    Checked(CheckedInputs),
    Verdict(Verdict),
    Assessment(Assessment),
    CalledBack,
}

/// Inputs that a provider has checked.
pub struct CheckedInputs {
    pub sent: Properties,
    pub write_only: Vec<PropertyPath>,
    /// The paths that were kept as they are stored.
    pub ignored: Vec<PropertyPath>,
}

impl CheckedInputs {
    /// Without what must not be kept or shown.
    pub fn stored(&self) -> Properties {
        let mut inputs = self.sent.clone();
        for path in &self.write_only {
            path.set(&mut inputs, None);
        }
        inputs
    }
}

pub struct Assessment {
    pub inputs: CheckedInputs,
    pub verdict: Verdict,
}

pub fn misfit() -> Failure {
    Failure::Provider(ProviderError::new(BadReply::Misfit.to_string()))
}

macro_rules! accessors {
    ($($name:ident -> $type:ty: $pattern:pat => $value:expr;)*) => {
        impl Response {$(
            pub fn $name(self) -> Fallible<$type> {
                match self.0? {
                    $pattern => Ok($value),
                    _ => Err(misfit()),
                }
            }
        )*}
    };
}

accessors! {
    checked -> CheckedInputs: Payload::Checked(inputs) => inputs;
    verdict -> Verdict: Payload::Verdict(verdict) => verdict;
    assessment -> Assessment: Payload::Assessment(assessment) => assessment;
    made -> Made: Payload::Reply(Reply::Made(made)) => made;
    deleted -> (): Payload::Reply(Reply::Deleted) => ();
    found -> Option<Object>: Payload::Reply(Reply::Found(found)) => found;
    returned -> Properties: Payload::Reply(Reply::Returned(result)) => result;
    answered -> bool: Payload::Reply(Reply::Answered(answer)) => answer;
    called_back -> (): Payload::CalledBack => ();
}
