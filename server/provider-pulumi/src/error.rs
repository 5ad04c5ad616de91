//! What a plugin's refusals say, in words.

use prost::Message;
use resmon_model::call::ProviderError;
use resmon_proto_pulumi as rpc;
use resmon_provider::{Result, shortened};
use tonic::Status;

use crate::wire::WireError;

/// Of the reasons in one refusal.
const MOST_SHOWN: usize = 200;

/// An error and each of its causes, on one line.
pub fn chain(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    let mut texts: Vec<String> = causes.map(ToString::to_string).collect();
    texts.dedup();
    texts.join(": ")
}

/// The plugin's message, with whatever details it attached.
pub fn describe(status: &Status) -> String {
    let mut lines = vec![status.message().trim().to_owned()];
    lines.extend(unfinished(status).into_iter().flat_map(|detail| detail.reasons));
    let causes = details::<rpc::ErrorCause>(status, "ErrorCause");
    lines.extend(causes.map(|cause| cause.message));
    let inputs = details::<rpc::InputPropertiesError>(status, "InputPropertiesError");
    lines.extend(inputs.flat_map(|it| it.errors).map(|it| about(&it.property_path, &it.reason)));
    let missing = details::<rpc::ConfigureErrorMissingKeys>(status, "ConfigureErrorMissingKeys");
    lines.extend(missing.flat_map(|it| it.missing_keys).map(|key| {
        let (name, description) = (key.name, key.description);
        format!("`{name}` is missing ({description}): run `resmon config set {name} VALUE`")
    }));

    let mut text = String::new();
    for line in lines.iter().take(MOST_SHOWN).map(|line| shortened(line.trim())) {
        if !text.contains(&line) {
            text += if text.is_empty() { "" } else { "\n" };
            text += &line;
        }
    }
    if text.is_empty() { format!("the provider answered {:?}", status.code()) } else { text }
}

/// The object that a failed call left, if the plugin described one.
pub fn unfinished(status: &Status) -> Option<rpc::ErrorResourceInitFailed> {
    details(status, "ErrorResourceInitFailed").next()
}

fn details<T: Message + Default>(status: &Status, name: &str) -> impl Iterator<Item = T> {
    let ending = format!("/pulumirpc.{name}");
    let details = rpc::rpc::Status::decode(status.details()).unwrap_or_default().details;
    let named = details.into_iter().filter(move |detail| detail.type_url.ends_with(&ending));
    named.filter_map(|detail| T::decode(&detail.value[..]).ok())
}

pub fn no_failures(failures: &[rpc::CheckFailure]) -> Result<()> {
    let lines: Vec<_> =
        failures.iter().take(MOST_SHOWN).map(|it| about(&it.property, &it.reason)).collect();
    if lines.is_empty() { Ok(()) } else { Err(ProviderError::new(lines.join("\n"))) }
}

fn about(property: &str, reason: &str) -> String {
    if property.is_empty() { reason.into() } else { format!("`{property}`: {reason}") }
}

pub fn bad_reply(error: WireError) -> ProviderError {
    ProviderError::new(format!("the provider's reply cannot be used: {error}"))
}
