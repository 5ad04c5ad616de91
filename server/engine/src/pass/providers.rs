//! Which provider to call, and with what settings.

use std::collections::HashMap;
use std::sync::Arc;

use resmon_model::call::{BINARY_SETTINGS, ProviderSpec};
use resmon_model::{
    Entry, EntryId, Number, PROVIDER_TYPE_PREFIX, Properties, PropertyPath, Urn, Value,
    changed_paths,
};

use super::Pass;
use super::node::NodeId;
use super::report::Fallible;
use crate::expr::literals;
use crate::text::code_list;
use crate::{DefaultProvider, Diagnostic, PassKind, Registration, RegistrationKind};

pub(super) const EXPIRED_SETTINGS: &str =
    "if the stored provider settings have expired, add --run-program";

#[derive(Default)]
pub(super) struct Providers {
    /// Shared, so that whoever makes the calls can tell two alike by their address.
    specs: HashMap<EntryId, Arc<ProviderSpec>>,
    /// The settings that this pass has changed in place, until a delete has been warned of them.
    changed: HashMap<EntryId, Vec<String>>,
}

impl Pass {
    /// The URN of a package's default provider, which this registers if it is the first to ask.
    pub(super) fn default_provider(
        &mut self,
        package: &str,
        choice: Option<&DefaultProvider>,
    ) -> Fallible<Urn> {
        let name = choice.map_or("default", |choice| &choice.name);
        let urn = self.setup.stack.urn(None, &format!("{PROVIDER_TYPE_PREFIX}{package}"), name);
        let urn = urn.map_err(|_| {
            Diagnostic::error("its type has no package: write it like `package:module:Name`")
        })?;
        if self.nodes.id(&urn).is_some() {
            return Ok(urn);
        }
        if self.default_is_disabled(package) {
            let message = format!(
                "the default provider for `{package}` is disabled by `pulumi:disable-default-providers`"
            );
            return Err(Diagnostic::error(message).hint("give it an explicit provider").into());
        }
        let mut settings = self.configured(package);
        settings.extend(choice.into_iter().flat_map(|choice| choice.settings.clone()));
        self.register(
            Arc::new(Registration::new(
                urn.clone(),
                RegistrationKind::Provider,
                literals(settings),
            )),
            None,
        );
        Ok(urn)
    }

    fn default_is_disabled(&self, package: &str) -> bool {
        let listed = self
            .setup
            .options
            .config
            .get("pulumi:disable-default-providers")
            .and_then(|value| value.as_str());
        let listed: Vec<String> =
            listed.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        package != "pulumi" && listed.iter().any(|listed| listed == "*" || listed == package)
    }

    /// A package's config. The built-in packages' namespaces hold the engine's own settings instead.
    fn configured(&self, package: &str) -> Properties {
        let config =
            self.setup.options.config.iter().filter(|_| !matches!(package, "pulumi" | "resmon"));
        let own = config.filter_map(|(key, value)| {
            Some((key.strip_prefix(package)?.strip_prefix(':')?, value))
        });
        own.map(|(key, value)| (key.to_owned(), value.clone())).collect()
    }

    /// The provider of a node whose needs are met.
    pub(super) fn provider_of(&mut self, id: NodeId) -> Fallible<Arc<ProviderSpec>> {
        let provider =
            self.nodes[id].placement.provider.as_ref().and_then(|urn| self.nodes.find(urn)?.entry);
        self.spec(provider)
    }

    /// The provider that an entry was made with, or for a provider, itself.
    pub(super) fn provider_for(&mut self, entry: &Entry) -> Fallible<Arc<ProviderSpec>> {
        self.spec(if entry.urn.is_provider() { Some(entry.id) } else { entry.edges.provider })
    }

    pub(super) fn spec(&mut self, id: Option<EntryId>) -> Fallible<Arc<ProviderSpec>> {
        let entry = id.and_then(|id| self.journal.entry(id));
        let entry = entry.ok_or_else(|| Diagnostic::error("its provider is not in the state"))?;
        if let Some(spec) = self.providers.specs.get(&entry.id) {
            return Ok(spec.clone());
        }
        let settings = self.fresher_settings(entry).unwrap_or_else(|| entry.object.inputs.clone());
        let spec = Arc::new(ProviderSpec {
            urn: entry.urn.clone(),
            id: entry.object.id.clone(),
            settings,
        });
        self.providers.specs.insert(entry.id, spec.clone());
        Ok(spec)
    }

    /// Stored credentials expire, so work that precedes a provider's own step takes the program's.
    fn fresher_settings(&self, provider: &Entry) -> Option<Properties> {
        if let Some(surveyed) = self.knowledge.census.as_ref()?.settings.get(&provider.id) {
            return Some(surveyed.clone());
        }
        let dropped = !self.knowledge.census.as_ref()?.urns.contains(&provider.urn);
        let mut settings = self.configured(provider.urn.package());
        if !(self.setup.options.run_program && dropped && provider.urn.is_default_provider())
            || settings.is_empty()
        {
            return None;
        }
        let binary = provider
            .object
            .inputs
            .iter()
            .filter(|(key, _)| BINARY_SETTINGS.contains(&key.as_str()));
        settings.extend(binary.map(|(key, value)| (key.clone(), value.clone())));
        Some(settings)
    }

    /// A provider has had its step, so its entry now says all there is to say.
    pub(super) fn pin_spec(&mut self, provider: &Entry) {
        let (id, settings) = (provider.object.id.clone(), provider.object.inputs.clone());
        self.providers.specs.insert(
            provider.id,
            Arc::new(ProviderSpec { urn: provider.urn.clone(), id, settings }),
        );
    }

    /// Whether two providers reach the same objects, as far as their settings tell.
    pub(super) fn same_reach(&self, one: Option<EntryId>, other: Option<EntryId>) -> bool {
        let settings = |id: Option<EntryId>| {
            let entry = id.and_then(|id| self.journal.entry(id));
            entry.map(|entry| comparable(&entry.object.inputs)).unwrap_or_default()
        };
        one == other || settings(one) == settings(other)
    }

    /// Call this when a provider's settings change in place. New credentials are not worth a word.
    pub(super) fn note_new_settings(&mut self, provider: &Entry, new: &Properties) {
        let old = &provider.object.inputs;
        if old == new {
            return;
        }
        let is_secret =
            |key: &str| old.get(key).into_iter().chain(new.get(key)).any(Value::has_secret);
        let paths = changed_paths(&comparable(old), &comparable(new));
        let keys = paths.iter().filter_map(PropertyPath::first_key).filter(|key| !is_secret(key));
        let mut keys: Vec<String> = keys.map(String::from).collect();
        keys.dedup();
        if !keys.is_empty() {
            self.providers.changed.insert(provider.id, keys);
        }
    }

    /// A provider cannot tell whether its new settings reach the objects that the old ones made.
    pub(super) fn warn_of_new_settings(&mut self, leaver: &Entry) {
        let changed = leaver.edges.provider.and_then(|id| self.providers.changed.remove(&id));
        let Some(keys) = changed.filter(|_| self.kind != PassKind::Survey) else { return };
        let message = format!(
            "deletes use the new {} of {}; on another server or account, they hit its objects",
            code_list(keys),
            leaver.urn.package()
        );
        let hint = "to delete with the old settings, do that in a run of its own first";
        self.diagnose(Diagnostic::warning(message).about(&leaver.urn).hint(hint));
    }
}

/// The settings that configure a provider, however they were spelt: config gives all as text.
fn comparable(settings: &Properties) -> Properties {
    let parse = |text: &str| match Number::parse(text) {
        Some(number) => Some(Value::Number(number)),
        None => serde_json::from_str::<serde_json::Value>(text).ok().map(Value::from),
    };
    let plain = |it: &Value| it.as_str().and_then(parse).unwrap_or_else(|| it.without_secrets());
    let configuring = settings.iter().filter(|(key, _)| !BINARY_SETTINGS.contains(&key.as_str()));
    configuring
        .map(|(key, value)| (key.clone(), plain(value)))
        .filter(|(_, it)| !it.is_null())
        .collect()
}
