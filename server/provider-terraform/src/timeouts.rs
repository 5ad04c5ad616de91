//! Passes a resource's timeouts on to types that have a `timeouts` block. The provider would
//! otherwise give up at its own default, however long resmon was told to wait.

use std::time::Duration;

use serde_json::Value as Json;

use crate::data::Data;
use crate::schema::Type;

pub(crate) const BLOCK: &str = "timeouts";
/// Where the older SDK keeps its timeouts in its private data, in nanoseconds by operation.
pub(crate) const LEGACY_KEY: &str = "e2bfb730-ecaa-11e6-8f88-34363bc7c4c0";

/// Sets the timeout of `operation` in a config or state, unless the program has set it there.
/// Returns whether it did.
pub(crate) fn impose(
    shape: &Type,
    data: &mut Data,
    operation: &str,
    timeout: Option<Duration>,
) -> bool {
    let (Some(timeout), Some(Type::Object(attributes))) =
        (timeout, shape.attribute(BLOCK).map(|block| &block.shape))
    else {
        return false;
    };
    let given = data.field(BLOCK);
    let takes_text = attributes.get(operation).is_some_and(|it| it.shape == Type::String);
    if !takes_text || !given.field(operation).is_null() {
        return false;
    }
    let mut block = Data::object(attributes, |name, _| given.field(name).clone());
    block.set_field(operation, Data::String(format!("{}ms", timeout.as_millis())));
    data.set_field(BLOCK, block);
    true
}

/// The older SDK takes a delete's timeout from its private data, not from the state.
pub(crate) fn impose_on_legacy_delete(private: &[u8], timeout: Duration) -> Option<Vec<u8>> {
    let mut json: Json = serde_json::from_slice(private).ok()?;
    let nanoseconds = i64::try_from(timeout.as_nanos()).unwrap_or(i64::MAX);
    json.get_mut(LEGACY_KEY)?.as_object_mut()?.insert("delete".into(), nanoseconds.into());
    Some(json.to_string().into_bytes())
}
