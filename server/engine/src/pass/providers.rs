//! Which provider to call, and with what settings.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use resmon_model::call::{BINARY_SETTINGS, ProviderSpec};
use resmon_model::{
    Bearing, Entry, EntryId, PROVIDER_TYPE_PREFIX, Properties, Settings, Status, Urn, Value,
    changed_settings, same_setting,
};

use super::Pass;
use super::node::NodeId;
use super::report::Fallible;
use super::steps::with_marks_of;
use crate::expr::literals;
use crate::text::code_list;
use crate::{DefaultProvider, Diagnostic, Goal, ProviderChange, Registration, RegistrationKind};

/// What to try when a provider that the program has not declared in this run is turned away.
pub(super) fn expired_settings(provider: Option<&Arc<Entry>>) -> &'static str {
    match provider.is_some_and(|it| it.urn.is_default_provider()) {
        true => "if the provider's credentials have expired, set new ones in the stack's config",
        false => "if the stored provider settings have expired, add --run-program",
    }
}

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
        self.spec(self.provider_entry(id))
    }

    pub(super) fn provider_entry(&self, id: NodeId) -> Option<EntryId> {
        self.nodes.find(self.nodes[id].placement.provider.as_ref()?)?.entry
    }

    /// The provider that an entry was made with, or for a provider, itself.
    pub(super) fn provider_for(&mut self, entry: &Entry) -> Fallible<Arc<ProviderSpec>> {
        self.spec(if entry.urn.is_provider() { Some(entry.id) } else { entry.edges.provider })
    }

    pub(super) fn spec(&mut self, id: Option<EntryId>) -> Fallible<Arc<ProviderSpec>> {
        let entry = id.and_then(|id| self.journal.entry(id)).cloned();
        let entry = entry.ok_or_else(|| Diagnostic::error("its provider is not in the state"))?;
        if let Some(spec) = self.providers.specs.get(&entry.id) {
            return Ok(spec.clone());
        }
        let settings = self.freshest_settings(&entry);
        let spec = Arc::new(ProviderSpec {
            urn: entry.urn.clone(),
            id: entry.object.id.clone(),
            settings,
        });
        self.providers.specs.insert(entry.id, spec.clone());
        Ok(spec)
    }

    pub(super) fn settings_of<'a>(&'a self, package: &'a str) -> Settings<'a> {
        let policy = self.setup.options.policies.iter().find(|policy| policy.scope == package);
        Settings { package, harmless: policy.map_or(&[], |policy| &policy.harmless_settings) }
    }

    /// Stored credentials expire. So a provider that has not had its step takes the program's
    /// settings, if a survey has found that they reach the same place, or else the config's if
    /// those do.
    fn freshest_settings(&mut self, provider: &Entry) -> Properties {
        let surveyed = self.knowledge.census.as_ref().and_then(|it| it.settings.get(&provider.id));
        if let Some(surveyed) = surveyed {
            return surveyed.clone();
        }
        let (stored, configured) = (&provider.object.inputs, self.configured_for(provider));
        let mut fresh = stored.clone();
        // What the config lacks may have been given with -c. A run of the program would lack it too.
        if self.setup.options.run_program
            && provider.urn.is_default_provider()
            && !configured.is_empty()
        {
            fresh.retain(|name, _| BINARY_SETTINGS.contains(&name.as_str()));
        }
        for (name, value) in with_marks_of(configured, &[stored]) {
            let is_new = fresh.get(&name).is_none_or(|old| !same_setting(old, &value));
            if is_new && !BINARY_SETTINGS.contains(&name.as_str()) {
                fresh.insert(name, value);
            }
        }
        let moved = self.settings_of(provider.urn.package()).place_changes(stored, &fresh);
        if moved.is_empty() || self.is_vouched_for(provider) {
            return fresh;
        }
        if self.setup.options.goal != Goal::Up
            && provider.status == Status::Live
            && !self.is_silent()
        {
            let message = format!(
                "the config has another {}, so the stored settings are used: they reach its objects",
                code_list(moved)
            );
            let hint = "if the config leads to the same place, add --provider-change=same-place";
            self.diagnose(Diagnostic::warning(message).about(&provider.urn).hint(hint));
        }
        stored.clone()
    }

    /// An import has no step for its provider, so it must not look anywhere but where the config says.
    pub(super) fn check_config_is_stored(&self, provider: &Entry) -> Result<(), Diagnostic> {
        let mut fresh = provider.object.inputs.clone();
        fresh.extend(self.configured_for(provider));
        let moved =
            self.settings_of(provider.urn.package()).place_changes(&provider.object.inputs, &fresh);
        if moved.is_empty() {
            return Ok(());
        }
        let message =
            format!("the config has another {} than the stored provider", code_list(moved));
        let hint =
            "run `resmon up` first, to store the new settings, or name another with --provider";
        Err(Diagnostic::error(message).about(&provider.urn).hint(hint))
    }

    fn configured_for(&self, provider: &Entry) -> Properties {
        if provider.urn.is_default_provider() {
            return self.configured(provider.urn.package());
        }
        // After a move, the config's login is the new server's.
        let config = &self.setup.options.config;
        let keys = provider.config_keys.iter().filter(|_| provider.status != Status::Replaced);
        keys.filter_map(|(name, key)| Some((name.clone(), config.get(key)?.clone()))).collect()
    }

    /// Whether the user has said that the config reaches its place, and no step will judge that.
    fn is_vouched_for(&self, provider: &Entry) -> bool {
        let is_rival = |other: &Arc<Entry>| {
            other.id != provider.id
                && other.urn.is_default_provider()
                && other.urn.package() == provider.urn.package()
        };
        let dropped = || match &self.knowledge.census {
            Some(census) => !census.declares(provider),
            None => self.is_sweeping(),
        };
        self.setup.options.scope.provider_change == Some(ProviderChange::SamePlace)
            && provider.status == Status::Live
            && (!self.has_program() || dropped())
            && !(provider.urn.is_default_provider() && self.journal.entries().any(is_rival))
    }

    /// The config key behind each of an explicit provider's settings, where just one has its value.
    pub(super) fn config_keys(&self, urn: &Urn, settings: &Properties) -> BTreeMap<String, String> {
        let mut keys = BTreeMap::new();
        if !urn.is_provider() || urn.is_default_provider() {
            return keys;
        }
        let rules = self.settings_of(urn.package());
        for (name, value) in settings.iter().filter(|(_, value)| !value.is_blank()) {
            // A key such as `owner` may equal a user name by chance, and must not become a login.
            let is_login = |key: &str, it: &Value| {
                it.has_secret()
                    || rules.bearing(key.rsplit(':').next().unwrap_or(key)) == Bearing::Credential
            };
            let fits = |(key, it): &(&String, &Value)| {
                same_setting(it, value)
                    && (rules.bearing(name) == Bearing::Place || is_login(key, it))
            };
            let mut alike = self.setup.options.config.iter().filter(fits);
            if let (Some((key, _)), None) = (alike.next(), alike.next()) {
                keys.insert(name.clone(), key.clone());
            }
        }
        keys
    }

    /// A provider has had its step, so its entry now says all there is to say.
    pub(super) fn pin_spec(&mut self, provider: &Entry) {
        let (id, settings) = (provider.object.id.clone(), provider.object.inputs.clone());
        self.providers.specs.insert(
            provider.id,
            Arc::new(ProviderSpec { urn: provider.urn.clone(), id, settings }),
        );
    }

    /// Whether two providers have the same settings, or only fresher ones for the same place.
    pub(super) fn same_reach(&self, one: Option<EntryId>, other: Option<EntryId>) -> bool {
        let entry = |id: Option<EntryId>| self.journal.entry(id?);
        let Some((ours, theirs)) = entry(one).zip(entry(other)) else { return one == other };
        let both_default = ours.urn.is_default_provider() && theirs.urn.is_default_provider();
        changed_settings(&ours.object.inputs, &theirs.object.inputs).is_empty()
            || (both_default || ours.urn == theirs.urn) && self.same_place(one, other)
    }
}
