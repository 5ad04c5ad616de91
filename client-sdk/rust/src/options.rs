use std::time::Duration;

use resmon_proto::v1::ResourceOptions;

use crate::Output;

/// How a resource is treated, beyond its inputs. Pass them to [`Stack::with`](crate::Stack::with).
///
/// A resource is given as a [`Resource`](crate::Resource) or an address, and a path like
/// `rules[*].port`. A method that names one thing can be called again to add another.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    wire: ResourceOptions,
    replacement_trigger: Option<Output>,
}

impl Options {
    pub fn new() -> Self {
        Self::default()
    }

    /// Wait for this too. A component stands for everything in it.
    pub fn depends_on(mut self, resource: impl AsRef<str>) -> Self {
        self.wire.depends_on.push(resource.as_ref().into());
        self
    }

    /// Use this provider for its package, here and in all children.
    pub fn provider(mut self, provider: impl AsRef<str>) -> Self {
        self.wire.providers.push(provider.as_ref().into());
        self
    }

    /// The version of the default provider, in place of the newest installed.
    pub fn provider_version(mut self, version: impl Into<String>) -> Self {
        self.wire.provider_version = version.into();
        self
    }

    /// An address that the resource had before.
    pub fn alias(mut self, former: impl AsRef<str>) -> Self {
        self.wire.aliases.push(former.as_ref().into());
        self
    }

    /// Whether to refuse to delete or replace it. Children inherit this unless they set it.
    pub fn protect(mut self, protect: bool) -> Self {
        self.wire.protect = Some(protect);
        self
    }

    /// Whether to forget it instead of deleting it. Children inherit this unless they set it.
    pub fn retain_on_delete(mut self, retain: bool) -> Self {
        self.wire.retain_on_delete = Some(retain);
        self
    }

    /// Deleting that resource takes this one along, so it needs no delete of its own.
    pub fn deleted_with(mut self, resource: impl AsRef<str>) -> Self {
        self.wire.deleted_with = resource.as_ref().into();
        self
    }

    /// Replace it whenever that resource is replaced, even one that depends on it.
    pub fn replace_with(mut self, resource: impl AsRef<str>) -> Self {
        self.wire.replace_with.push(resource.as_ref().into());
        self
    }

    /// Replace it when this value changes, unless from or to null.
    pub fn replacement_trigger(mut self, value: impl Into<Output>) -> Self {
        self.replacement_trigger = Some(value.into());
        self
    }

    /// Keep the stored value at this path in an update.
    pub fn ignore_changes(mut self, path: impl Into<String>) -> Self {
        self.wire.ignore_changes.push(path.into());
        self
    }

    /// Replace it on any change at this path.
    pub fn replace_on_changes(mut self, path: impl Into<String>) -> Self {
        self.wire.replace_on_changes.push(path.into());
        self
    }

    /// The order of a replacement, in place of the one that its provider prefers.
    pub fn delete_before_replace(mut self, delete_first: bool) -> Self {
        self.wire.delete_before_replace = Some(delete_first);
        self
    }

    /// Once the program drops it, delete it before any create.
    pub fn delete_before_create(mut self) -> Self {
        self.wire.delete_before_create = true;
        self
    }

    /// Start only once the dropped resources that match are deleted. The pattern is as in
    /// [`Stack::delete_first`](crate::Stack::delete_first).
    pub fn after_delete_of(mut self, pattern: impl AsRef<str>) -> Self {
        self.wire.after_delete_of.push(pattern.as_ref().into());
        self
    }

    /// Take over the existing object with this id instead of creating one.
    pub fn import(mut self, id: impl Into<String>) -> Self {
        self.wire.import_id = id.into();
        self
    }

    /// Treat this output as secret, though its provider does not.
    pub fn secret_output(mut self, name: impl Into<String>) -> Self {
        self.wire.secret_outputs.push(name.into());
        self
    }

    pub fn create_timeout(mut self, limit: Duration) -> Self {
        self.wire.timeouts.get_or_insert_default().create = limit.as_secs_f64();
        self
    }

    pub fn update_timeout(mut self, limit: Duration) -> Self {
        self.wire.timeouts.get_or_insert_default().update = limit.as_secs_f64();
        self
    }

    pub fn delete_timeout(mut self, limit: Duration) -> Self {
        self.wire.timeouts.get_or_insert_default().delete = limit.as_secs_f64();
        self
    }

    pub(crate) fn to_wire(&self) -> Result<ResourceOptions, String> {
        let trigger = self.replacement_trigger.clone().map(Output::into_expression);
        Ok(ResourceOptions { replacement_trigger: trigger.transpose()?, ..self.wire.clone() })
    }
}
