//! What a provider's reply must look like.

use std::sync::Arc;

use resmon_model::call::{Checked, Diff, Made, ProviderError, Reply, Request};
use resmon_model::{Object, Properties};

use super::report::Trouble;

const MISFIT: &str = "the provider's reply does not fit the request";

/// Keeps a provider's nonsense out of the state.
pub(super) fn vet(request: &Request, reply: Reply) -> Result<Reply, ProviderError> {
    let nonsense = match (request, &reply) {
        (Request::Create(create), Reply::Made(made))
            if !create.preview && made.id.as_deref().is_none_or(str::is_empty) =>
        {
            "the provider reported success, but gave no id"
        }
        (Request::Create(_) | Request::Update(_), Reply::Made(_))
        | (Request::Delete(_), Reply::Deleted) => return Ok(reply),
        _ if request.operation().is_some() => MISFIT,
        _ => return Ok(reply),
    };
    Err(ProviderError::in_doubt(nonsense))
}

/// The reply to a call that a dry pass cannot make: a delete, or any to a provider whose settings
/// are unknown.
pub(super) fn stand_in(request: Request) -> Reply {
    let made = |inputs: Properties| {
        Reply::Made(Made { outputs: inputs, partial: true, ..Made::default() })
    };
    match request {
        Request::CheckSettings(check) | Request::Check(check) => {
            Reply::Checked(Checked { inputs: check.inputs, ..Checked::default() })
        }
        Request::DiffSettings(_) | Request::Diff(_) => Reply::Diffed(Diff::default()),
        Request::Create(create) => made(create.inputs),
        Request::Update(update) => made(update.inputs),
        Request::Delete(_) => Reply::Deleted,
        Request::Read(read) => Reply::Found(Some(Arc::unwrap_or_clone(read.prior))),
        Request::Import(import) => Reply::Found(Some(Object {
            id: Some(import.id),
            inputs: import.hints,
            ..Object::default()
        })),
        Request::Retype(retype) => Reply::Found(Some(Arc::unwrap_or_clone(retype.prior))),
        Request::TakesSettings => Reply::Answered(false),
        Request::Invoke(_) => Reply::Returned(Properties::new()),
    }
}

pub(super) trait FromReply: Sized {
    fn from_reply(reply: Reply) -> Result<Self, Trouble>;
}

macro_rules! from_reply {
    ($($type:ty: $pattern:pat => $value:expr;)*) => {$(
        impl FromReply for $type {
            fn from_reply(reply: Reply) -> Result<Self, Trouble> {
                match reply {
                    $pattern => Ok($value),
                    _ => Err(Trouble::Provider(ProviderError::new(MISFIT))),
                }
            }
        }
    )*};
}

from_reply! {
    Checked: Reply::Checked(checked) => checked;
    Diff: Reply::Diffed(diff) => diff;
    Made: Reply::Made(made) => made;
    (): Reply::Deleted => ();
    Option<Object>: Reply::Found(found) => found;
    Properties: Reply::Returned(result) => result;
    bool: Reply::Answered(answer) => answer;
}
