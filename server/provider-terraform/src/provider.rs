//! One running Terraform provider, as the engine sees it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use resmon_install::terraform::Source;
use resmon_model::call::{
    Check, Checked, Compare, Create, Delete, Diff, Import, Invoke, Made, ProviderError, Read,
    Retype, Update,
};
use resmon_model::conventions::{
    BINARY_SETTINGS, IMPORTED_SETTING, is_ephemeral, is_pure_function,
};
use resmon_model::{Limits, Object, Properties, Size, Urn, Value, changed_paths};
use resmon_proto_terraform::{
    ConfigureRequest, DataSourceRequest, Diagnostic, Encoded, HostAbilities,
    ValidateSettingsRequest,
};
use resmon_provider::{Context, Provider, Result};
use tonic::Status;

use crate::cache::{Binary, Cache};
use crate::catalog::{Catalog, Kind, fetch};
use crate::codec::{decode, encode};
use crate::convert::{broken_rules, convert};
use crate::data::Data;
use crate::diagnostics::Log;
use crate::dynamic::forget_guesses;
use crate::ephemeral::Ephemerals;
use crate::plugin::Plugin;
use crate::record::outputs_of;
use crate::resource::Resource;
use crate::schema::{Schema, Type};
use crate::search::Search;
use crate::secrets::{Secrets, mark_credentials, mark_sensitive};
use crate::{function, measure};

pub(crate) const ABILITIES: Option<HostAbilities> = Some(HostAbilities { write_only: true });
/// Providers put this in their user agent, and some refuse old ones. It is the first with
/// write-only attributes.
const TERRAFORM_VERSION: &str = "1.11.0";

pub(crate) struct TerraformProvider {
    pub plugin: Arc<Plugin>,
    pub catalog: Arc<Catalog>,
    pub log: Arc<Log>,
    settings: Schema,
    /// Settings that this process has found no fault in. The aws provider takes seconds to say so.
    accepted: OnceLock<Properties>,
    ephemerals: Ephemerals,
    search: Search,
    binary: Binary,
    version: Option<String>,
    publisher: Option<String>,
    cancelled: AtomicBool,
}

impl TerraformProvider {
    pub async fn start(
        search: Search,
        cache: &Cache,
        context: &Context,
    ) -> std::result::Result<Self, String> {
        let query = search.clone();
        let (binary, version) = crate::unblock(move || query.run_for_version()).await?;
        let log = Arc::new(Log::new(context.log.clone()));
        let (environment, printer) = (context.environment.clone(), log.clone());
        let print = move |text: &str| printer.print(text);
        let plugin =
            Plugin::start(&binary.path, environment, &context.directory, &context.limits, print)
                .await?;
        let mut is_asked = false;
        let ask = async {
            is_asked = true;
            fetch(&search.package, &plugin).await
        };
        let catalog = cache.get(&search.package, &binary, ask).await?;
        if catalog.must_be_asked() && !is_asked {
            fetch(&search.package, &plugin).await?;
        }
        let settings = catalog.settings()?;
        let publisher = Source::of_binary(&search.package, &binary.path).map(|it| it.short());
        Ok(Self {
            publisher,
            plugin: Arc::new(plugin),
            catalog,
            log,
            settings,
            accepted: OnceLock::new(),
            ephemerals: Ephemerals::default(),
            search,
            binary,
            version: version.map(|version| version.to_string()),
            cancelled: false.into(),
        })
    }

    pub fn package(&self) -> &str {
        &self.search.package
    }

    pub async fn address_of(&self, package: &str) -> String {
        let search = self.search.for_package(package);
        crate::unblock(move || search.source().to_string()).await
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::SeqCst)
    }

    /// The reply to a call, or why there was none.
    pub async fn reply<T>(&self, outcome: std::result::Result<T, Status>) -> Result<T> {
        match outcome {
            Ok(reply) => Ok(reply),
            Err(status) => {
                let cause = self.plugin.explain(&status).await;
                Err(ProviderError::new(format!("the provider {} {cause}", self.package())))
            }
        }
    }

    /// Passes warnings on, and fails on errors.
    pub async fn heed(&self, urn: Option<&Urn>, diagnostics: &[Diagnostic]) -> Result<()> {
        self.log.sift(urn, diagnostics).await.map_or(Ok(()), |text| Err(ProviderError::new(text)))
    }

    /// Refuses a value that is surely beyond the limits. The engine measures the rest exactly.
    pub fn admit(&self, encoded: &Encoded) -> Result<()> {
        let limits = self.plugin.limits;
        // The wrapper of a dynamic value is a level that only the wire has.
        let lenient = Limits { max_depth: limits.max_depth.saturating_add(1), ..limits };
        let size = measure::size(encoded, &lenient);
        limits.check(Size { depth: size.depth.saturating_sub(1), ..size }).map_err(|excess| {
            ProviderError::new(format!("the provider {} sent a value {excess}", self.package()))
        })
    }

    pub fn decode(&self, encoded: Option<&Encoded>, shape: &Type) -> Result<Data> {
        encoded.map_or(Ok(()), |encoded| self.admit(encoded))?;
        decode(encoded, shape)
            .map_err(|problem| self.misbehaved(&format!("sent a bad value: {problem}")))
    }

    pub fn misbehaved(&self, deed: &str) -> ProviderError {
        let package = self.package();
        ProviderError::new(format!("the provider {package} {deed}. This is a bug in the provider"))
    }

    pub fn look_up<'a>(&self, kind: Kind, token: &'a str) -> Result<(&'a str, Arc<Schema>)> {
        self.catalog.look_up(kind, token).map_err(ProviderError::new)
    }

    fn resource<'a>(&'a self, urn: &'a Urn) -> Result<Resource<'a>> {
        let (name, schema) = self.look_up(Kind::Resource, urn.type_token())?;
        Ok(Resource { provider: self, urn, name, schema })
    }

    /// Whether a setting is required is left to the provider, which may find it in its environment.
    fn settings_config(&self, settings: &Properties) -> Result<Data> {
        settings_config(self.package(), settings, &self.settings.shape)
    }

    async fn read_data_source(&self, token: &str, arguments: &Properties) -> Result<Properties> {
        let (name, schema) = self.look_up(Kind::DataSource, token)?;
        let config = checked_config(arguments, &schema.shape, &format!("arguments for {name}"))?;
        let request = DataSourceRequest { r#type: name.into(), config: Some(encode(&config)) };
        let verdict = self.reply(self.plugin.validate_data_source(request.clone()).await).await?;
        self.heed(None, &verdict.diagnostics).await?;
        let result = if config.has_unknown() {
            // A provider would take an unknown for an empty value, and answer another question.
            let mut proposal = crate::propose::propose(&schema.shape, &Data::Unknown, &config);
            forget_guesses(&mut proposal, arguments);
            proposal
        } else {
            let reply = self.reply(self.plugin.read_data_source(request).await).await?;
            self.heed(None, &reply.diagnostics).await?;
            self.decode(reply.state.as_ref(), &schema.shape)?
        };
        if result.is_null() {
            return Err(ProviderError::new(format!("the data source {name} found nothing")));
        }
        Ok(outputs_of(result, &schema.shape, &Secrets::default().with_inputs(arguments)))
    }
}

pub(crate) fn settings_config(package: &str, settings: &Properties, shape: &Type) -> Result<Data> {
    let mut settings = settings.clone();
    settings
        .retain(|name, _| !BINARY_SETTINGS.contains(&name.as_str()) && name != IMPORTED_SETTING);
    convert(&settings, shape)
        .map_err(|problems| invalid(&format!("settings for {package}"), &problems))
}

/// As in Terraform, resources stay with a provider whatever becomes of its settings.
pub(crate) fn diff_settings(request: &Compare) -> Diff {
    let changed = changed_paths(&request.prior.inputs, &request.inputs);
    Diff { differs: Some(!changed.is_empty()), changed, ..Diff::default() }
}

/// Converts a program's inputs, and holds them to the schema's rules.
pub(crate) fn checked_config(inputs: &Properties, shape: &Type, what: &str) -> Result<Data> {
    let config = convert(inputs, shape).map_err(|problems| invalid(what, &problems))?;
    match &broken_rules(&config, shape)[..] {
        [] => Ok(config),
        problems => Err(invalid(what, problems)),
    }
}

pub(crate) fn invalid(what: &str, problems: &[String]) -> ProviderError {
    ProviderError::new(match problems {
        [problem] => format!("invalid {what}: {problem}"),
        several => format!("invalid {what}:\n  {}", several.join("\n  ")),
    })
}

#[async_trait]
impl Provider for TerraformProvider {
    fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    fn publisher(&self) -> Option<&str> {
        self.publisher.as_deref()
    }

    async fn check_settings(&self, request: Check) -> Result<Checked> {
        let mut inputs = request.inputs;
        if self.accepted.get() != Some(&inputs) {
            let config = Some(encode(&self.settings_config(&inputs)?));
            let call = self.plugin.validate_settings(ValidateSettingsRequest { config });
            let diagnostics = self.reply(call.await).await?.diagnostics;
            self.heed(Some(&request.urn), &diagnostics).await?;
            if diagnostics.is_empty() && !inputs.values().any(Value::has_unknown) {
                self.accepted.get_or_init(|| inputs.clone());
            }
        }
        mark_sensitive(&mut inputs, &self.settings.shape);
        inputs.iter_mut().for_each(|(name, value)| mark_credentials(name, value));
        Ok(Checked { inputs, write_only: Vec::new() })
    }

    async fn diff_settings(&self, request: Compare) -> Result<Diff> {
        Ok(diff_settings(&request))
    }

    async fn configure(&self, settings: &Properties) -> Result<()> {
        let request = ConfigureRequest {
            terraform_version: TERRAFORM_VERSION.into(),
            config: Some(encode(&self.settings_config(settings)?)),
            abilities: ABILITIES,
        };
        self.heed(None, &self.reply(self.plugin.configure(request).await).await?.diagnostics).await
    }

    async fn check(&self, request: Check) -> Result<Checked> {
        self.resource(&request.urn)?.check(request.inputs).await
    }

    async fn diff(&self, request: Compare) -> Result<Diff> {
        self.resource(&request.urn)?.diff(&request).await
    }

    async fn create(&self, request: Create) -> Result<Made> {
        self.resource(&request.urn)?.create(&request).await
    }

    async fn update(&self, request: Update) -> Result<Made> {
        self.resource(&request.urn)?.update(&request).await
    }

    async fn delete(&self, request: Delete) -> Result<()> {
        self.resource(&request.urn)?.delete(&request).await
    }

    async fn read(&self, request: Read) -> Result<Option<Object>> {
        self.resource(&request.urn)?.read(&request.prior).await
    }

    async fn import(&self, request: Import) -> Result<Option<Object>> {
        self.resource(&request.urn)?.import(&request).await
    }

    async fn retype(&self, request: Retype) -> Result<Object> {
        self.resource(&request.urn)?.retype(&request).await
    }

    async fn invoke(&self, Invoke { token, arguments, .. }: Invoke) -> Result<Properties> {
        if is_pure_function(&token) {
            function::call(self, &token, &arguments).await
        } else if is_ephemeral(&token) {
            self.ephemerals.open(self, &token, &arguments).await
        } else {
            self.read_data_source(&token, &arguments).await
        }
    }

    fn takes_settings(&self) -> bool {
        self.settings.shape.attributes().is_some_and(|settings| !settings.is_empty())
    }

    async fn end_run(&self) {
        self.ephemerals.close_all().await;
    }

    async fn cancel(&self) {
        self.cancelled.store(true, Ordering::SeqCst);
        self.plugin.cancel().await;
    }

    async fn shut_down(&self) {
        self.plugin.shut_down().await;
    }

    fn is_alive(&self) -> bool {
        self.plugin.is_alive()
    }

    async fn is_current(&self, _: &Context) -> bool {
        let search = self.search.clone();
        crate::unblock(move || search.run()).await.is_ok_and(|binary| binary == self.binary)
    }

    fn reassign(&self, context: &Context) -> bool {
        let fit = self.is_alive() && !self.is_cancelled();
        if fit {
            self.log.redirect(context.log.clone());
        }
        fit
    }
}
