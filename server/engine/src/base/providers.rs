//! The settings that each provider is called with.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use resmon_model::call::ProviderSpec;
use resmon_model::conventions::{BINARY_SETTINGS, IMPORTED_SETTING, configured_settings};
use resmon_model::{
    Bearing, Entry, EntryId, Kind, Properties, State, Status, Urn, Value, ephemeral, same_setting,
};
use resmon_problem::{Hint, Problem};

use crate::base::reporter::Reporter;
use crate::base::rules::Rules;
use crate::findings::Survey;
use crate::options::Goal;
use crate::scope::ProviderChange;
use crate::secrets::with_marks_of;

#[derive(Default)]
pub struct ProviderSpecs {
    /// Shared, so that whoever makes the calls can tell two alike by their address.
    specs: HashMap<EntryId, Arc<ProviderSpec>>,
    pub survey: Option<Arc<Survey>>,
    /// The whole settings of the declared providers that have ephemeral ones.
    pub ephemeral: HashMap<Urn, Properties>,
    /// The final deletes are under way, so a provider that has had no step is dropped.
    pub are_final_deletes_running: bool,
    /// Some provider's settings differ from those that its resources were planned with.
    pub has_new_settings: bool,
}

impl ProviderSpecs {
    pub fn spec(
        &mut self,
        rules: &Rules,
        state: &State,
        report: &mut Reporter,
        provider: &Entry,
    ) -> Result<Arc<ProviderSpec>, Problem> {
        if let Some(spec) = self.specs.get(&provider.id) {
            return Ok(spec.clone());
        }
        let settings = self.freshest_settings(rules, state, report, provider);
        self.insert(provider, settings)
    }

    /// A provider has had its step, so its entry now says all there is to say.
    pub fn use_stored(&mut self, provider: &Entry) {
        self.specs.remove(&provider.id);
        // Whoever calls it will hear of anything that is missing.
        let _ = self.insert(provider, provider.object.inputs.clone());
    }

    /// Whether a survey has found all that it takes to call the provider ahead of its step.
    pub fn has_surveyed_settings(&self, provider: &Entry) -> bool {
        let settings = self.survey.as_ref().and_then(|it| it.settings.get(&provider.id));
        settings.is_some_and(|it| self.completed(&provider.urn, it.clone()).is_ok())
    }

    /// Stored settings, with the ephemeral ones that the program has given.
    pub fn completed(&self, provider: &Urn, stored: Properties) -> Result<Properties, Problem> {
        if stored.contains_key(IMPORTED_SETTING) {
            return Err(Problem::ProviderOnlyImported(provider.clone()));
        }
        if !stored.contains_key(ephemeral::MARKER) {
            return Ok(stored);
        }
        let surveyed = || self.survey.as_ref()?.ephemeral.get(provider);
        let given = self.ephemeral.get(provider).or_else(surveyed);
        given.and_then(|given| ephemeral::complete(&stored, given)).ok_or_else(|| {
            Problem::EphemeralSettingsMissing(provider.clone(), ephemeral::paths(&stored))
        })
    }

    fn insert(
        &mut self,
        provider: &Entry,
        settings: Properties,
    ) -> Result<Arc<ProviderSpec>, Problem> {
        let settings = self.completed(&provider.urn, settings)?;
        let (urn, id) = (provider.urn.clone(), provider.object.id.clone());
        let spec = Arc::new(ProviderSpec { urn, id, settings });
        self.specs.insert(provider.id, spec.clone());
        Ok(spec)
    }

    /// Stored credentials expire. So a provider that has not had its step takes the program's
    /// settings, if a survey has found that they reach the same place, or else the config's if
    /// those do.
    fn freshest_settings(
        &self,
        rules: &Rules,
        state: &State,
        report: &mut Reporter,
        provider: &Entry,
    ) -> Properties {
        if let Some(surveyed) = self.survey.as_ref().and_then(|it| it.settings.get(&provider.id)) {
            return surveyed.clone();
        }
        let (stored, configured) = (&provider.object.inputs, configured_for(rules, provider));
        let mut fresh = stored.clone();
        // What the config lacks may have been given for one run. The program would lack it too.
        if rules.options().run_program
            && provider.urn.is_default_provider()
            && !configured.is_empty()
        {
            fresh.retain(|name, _| BINARY_SETTINGS.contains(&name.as_str()));
        }
        for (name, value) in with_marks_of(configured, stored) {
            let is_new = fresh.get(&name).is_none_or(|old| !same_setting(old, &value));
            if is_new && !BINARY_SETTINGS.contains(&name.as_str()) {
                fresh.insert(name, value);
            }
        }
        let moved = rules.settings_of(provider.urn.package()).place_changes(stored, &fresh);
        if moved.is_empty() || self.is_vouched_for(rules, state, provider) {
            return fresh;
        }
        if *rules.goal() != Goal::Up && provider.status == Status::Live && !rules.is_silent() {
            report.diagnose(Problem::StoredSettingsUsed(moved).warning().about(&provider.urn));
        }
        stored.clone()
    }

    /// Whether the user has said that the config reaches its place, and no step will judge that.
    fn is_vouched_for(&self, rules: &Rules, state: &State, provider: &Entry) -> bool {
        let is_rival = |other: &Arc<Entry>| {
            other.id != provider.id
                && other.urn.is_default_provider()
                && other.urn.package() == provider.urn.package()
        };
        let is_dropped = match &self.survey {
            Some(survey) => !survey.declares(provider),
            None => self.are_final_deletes_running,
        };
        rules.scope().provider_change == Some(ProviderChange::SamePlace)
            && provider.status == Status::Live
            && (!rules.has_program() || is_dropped)
            && !(provider.urn.is_default_provider() && state.entries().any(is_rival))
    }
}

/// Whether it came from a state file with no settings, and no program has declared it since.
pub fn is_only_imported(provider: &Entry) -> bool {
    provider.kind == Kind::Provider && provider.object.inputs.contains_key(IMPORTED_SETTING)
}

/// Whether it cannot be called without settings that only the program has.
pub fn needs_program(provider: &Entry) -> bool {
    is_only_imported(provider)
        || provider.kind == Kind::Provider && provider.object.inputs.contains_key(ephemeral::MARKER)
}

/// The settings that the stack's config now gives a stored provider.
pub fn configured_for(rules: &Rules, provider: &Entry) -> Properties {
    let mut config = rules.options().config.clone();
    if rules.options().withholds_secrets {
        config.retain(|_, value| !value.is_withheld());
    }
    if provider.urn.is_default_provider() {
        return configured_settings(&config, provider.urn.package());
    }
    // After a move, the config's login is the new server's.
    if provider.status == Status::Replaced {
        return Properties::new();
    }
    let keys = provider.config_keys.iter();
    keys.filter_map(|(name, key)| Some((name.clone(), config.get(key)?.clone()))).collect()
}

/// The config key behind each of an explicit provider's settings, where just one has its value.
pub fn config_keys(rules: &Rules, urn: &Urn, settings: &Properties) -> BTreeMap<String, String> {
    let mut keys = BTreeMap::new();
    if !urn.is_provider() || urn.is_default_provider() {
        return keys;
    }
    let bearing = |name: &str| rules.settings_of(urn.package()).bearing(name);
    // A key such as `owner` may equal a user name by chance, and must not become a login.
    let is_login = |key: &str, value: &Value| {
        value.has_secret() || bearing(key.rsplit(':').next().unwrap_or(key)) == Bearing::Credential
    };
    for (name, value) in settings.iter().filter(|(_, value)| !value.is_blank()) {
        let fits = |(key, it): &(&String, &Value)| {
            same_setting(it, value) && (bearing(name) == Bearing::Place || is_login(key, it))
        };
        let mut alike = rules.options().config.iter().filter(fits);
        if let (Some((key, _)), None) = (alike.next(), alike.next()) {
            keys.insert(name.clone(), key.clone());
        }
    }
    keys
}

/// What to try when a provider that the program has not declared in this run is turned away.
pub fn expired_credentials(provider: Option<&Arc<Entry>>) -> Hint {
    let default_provider = provider.is_some_and(|it| it.urn.is_default_provider());
    Hint::ExpiredCredentials { default_provider }
}
