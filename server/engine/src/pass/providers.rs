//! Which provider to call, and with what settings.

use std::collections::HashMap;
use std::sync::Arc;

use resmon_model::call::ProviderSpec;
use resmon_model::{Entry, EntryId, PROVIDER_TYPE_PREFIX, Properties, Urn};

use super::Pass;
use super::node::NodeId;
use super::report::Fallible;
use crate::expr::literals;
use crate::{DefaultProvider, Diagnostic, Registration, RegistrationKind};

/// The settings that choose a binary rather than configure it.
const BINARY_SETTINGS: [&str; 3] = ["version", "pluginDownloadURL", "__internal"];

#[derive(Default)]
pub(super) struct Providers {
    /// Shared, so that whoever makes the calls can tell two alike by their address.
    specs: HashMap<EntryId, Arc<ProviderSpec>>,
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
            let inputs = id
                .and_then(|id| self.journal.entry(id))
                .into_iter()
                .flat_map(|entry| &entry.object.inputs);
            let configuring = inputs.filter(|(key, _)| !BINARY_SETTINGS.contains(&key.as_str()));
            configuring.map(|(key, value)| (key, value.without_secrets()))
        };
        one == other || settings(one).eq(settings(other))
    }
}
