//! What a provider's reply must look like, and the replies that a dry pass makes up.

use std::sync::Arc;

use resmon_model::call::{Checked, Diff, Made, ProviderError, Reply, Request};
use resmon_model::{Object, Properties};
use resmon_problem::BadReply;

/// Keeps a provider's nonsense out of the state.
pub fn validate(request: &Request, reply: Reply) -> Result<Reply, ProviderError> {
    match (request, &reply) {
        (Request::Create(create), Reply::Made(made))
            if !create.preview && made.id.as_deref().is_none_or(str::is_empty) =>
        {
            Err(ProviderError::in_doubt(BadReply::NoId.to_string()))
        }
        (Request::Create(_) | Request::Update(_), Reply::Made(_))
        | (Request::Delete(_), Reply::Deleted) => Ok(reply),
        (request, _) if request.operation().is_some() => {
            Err(ProviderError::in_doubt(BadReply::Misfit.to_string()))
        }
        _ => Ok(reply),
    }
}

/// The reply to a call that a dry pass cannot make: a delete, or any to a provider whose settings
/// are unknown.
pub fn stand_in(request: Request) -> Reply {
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
