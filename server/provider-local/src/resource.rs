//! What the provider asks of each of its types.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use async_trait::async_trait;
use resmon_model::call::{Create, Delete, Diff, Import, Made, ProviderError, Update};
use resmon_model::{Excess, Limits, Object, Properties, PropertyPath, Value, changed_paths};
use resmon_provider::{Context, Result};
use tokio_util::sync::CancellationToken;

/// The run that a call belongs to.
pub struct Scope {
    pub context: Context,
    pub cancelled: CancellationToken,
    /// Whether a command has had to wait for its turn, which the run is told once.
    pub has_queued: AtomicBool,
    /// What commands have printed, as it counts against the stack's limit.
    pub printed: AtomicUsize,
}

impl Scope {
    /// The engine counts outputs too, but only once they are in memory, and many can come at once.
    pub fn hold_output(&self, bytes: usize) -> std::result::Result<(), Excess> {
        let counted = bytes.saturating_sub(Limits::STACK_ALLOWANCE);
        let limit = self.context.limits.max_stack_bytes;
        let add = |total: usize| Some(total + counted).filter(|total| *total <= limit);
        let added = self.printed.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add);
        added.map(drop).map_err(|_| Excess::StackBytes(limit))
    }
}

/// The inputs of every call but `check` and `import` have been through `check`.
#[async_trait]
pub trait Resource: Sync {
    /// The inputs with their defaults, or everything that is wrong with them.
    fn check(&self, inputs: Properties) -> Result<Properties>;
    async fn diff(&self, scope: &Scope, prior: &Object, inputs: &Properties) -> Result<Diff>;
    async fn create(&self, scope: &Scope, request: Create) -> Result<Made>;
    async fn update(&self, scope: &Scope, request: Update) -> Result<Made>;
    async fn import(&self, scope: &Scope, request: Import) -> Result<Option<Object>>;

    /// The default suits an object that exists only in the state.
    async fn delete(&self, _scope: &Scope, _request: Delete) -> Result<()> {
        Ok(())
    }

    /// The default suits an object that exists only in the state.
    async fn read(&self, _scope: &Scope, prior: Arc<Object>) -> Result<Option<Object>> {
        Ok(Some(Arc::unwrap_or_clone(prior)))
    }
}

/// Compares inputs; a change under one of the `replacing` names cannot be made in place. A value
/// that only gains or loses a secret mark is an update, so that the outputs follow it.
pub fn compare(old: &Properties, new: &Properties, replacing: &[&str]) -> Diff {
    let mut changed = changed_paths(old, new);
    let replaces =
        |path: &&PropertyPath| path.first_key().is_some_and(|key| replacing.contains(&key));
    let replace = changed.iter().filter(replaces).cloned().collect();
    let remarked = |(name, value): &(&String, &Value)| {
        old.get(name).is_some_and(|old| old != *value && old.same_as(value))
    };
    changed.extend(new.iter().filter(remarked).map(|(name, _)| PropertyPath::key(name)));
    Diff { differs: Some(!changed.is_empty()), changed, replace, ..Diff::default() }
}

/// Whether an input is the same in both, secret marks aside.
pub fn unchanged(name: &str, old: &Properties, new: &Properties) -> bool {
    old.get(name).unwrap_or(&Value::Null).same_as(new.get(name).unwrap_or(&Value::Null))
}

/// The inputs, with what was computed from them.
pub fn outputs<const N: usize>(inputs: &Properties, computed: [(&str, Value); N]) -> Properties {
    let mut outputs = inputs.clone();
    outputs.extend(computed.map(|(name, value)| (name.to_owned(), value)));
    outputs
}

pub fn text<'a>(properties: &'a Properties, name: &str) -> Option<&'a str> {
    properties.get(name)?.as_str()
}

pub fn required_text<'a>(properties: &'a Properties, name: &str) -> Result<&'a str> {
    text(properties, name).ok_or_else(|| ProviderError::new(format!("`{name}` must be a string")))
}

pub fn flag(properties: &Properties, name: &str) -> bool {
    properties.get(name).is_some_and(|value| value.revealed() == &Value::Bool(true))
}

pub fn is_secret(properties: &Properties, name: &str) -> bool {
    properties.get(name).is_some_and(Value::has_secret)
}

pub fn any_secret(properties: &Properties) -> bool {
    properties.values().any(Value::has_secret)
}

/// The id of an object that has no natural one; none in a preview.
pub fn fresh_id(preview: bool) -> Result<Option<String>> {
    if preview {
        return Ok(None);
    }
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(no_randomness)?;
    Ok(Some(hex::encode(bytes)))
}

pub fn no_randomness(error: getrandom::Error) -> ProviderError {
    ProviderError::new(format!("the system gave no random bytes: {error}"))
}

/// Keeps file system calls off the async threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    (tokio::task::spawn_blocking(work).await)
        .unwrap_or_else(|error| Err(ProviderError::in_doubt(error.to_string())))
}
