//! From a state to a state file.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use resmon_model::conventions::TYPES_KEY;
use resmon_model::{
    Entry, EntryId, Header, InstanceKey, Object, Properties, State, Status, TerraformAddress, Urn,
    Value,
};
use resmon_provider_terraform::{
    self as host, Catalog, SensitivePaths, Sensitivity, Source, StoredAttributes, StoredObject,
    write_output,
};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use crate::addresses::{assign, block_of, identifier, own_address};
use crate::dependencies;
use crate::document::{self as doc, File, Instance, Output, Raw, Resource};
use crate::lineage::{lineage, serial};
use crate::provider::ProviderAddress;

/// For a stack that came from no file: OpenTofu's first release.
const TERRAFORM_VERSION: &str = "1.6.0";
const MOST_NAMED: usize = 10;

pub struct Export<'a> {
    /// Each Terraform provider's entry.
    pub providers: &'a HashMap<EntryId, KnownProvider>,
    /// Otherwise a state with a secret is refused.
    pub show_secrets: bool,
    /// How many bytes writing it may take.
    pub memory: usize,
}

pub struct KnownProvider {
    pub source: Source,
    /// `None` if it is not installed.
    pub catalog: Option<Arc<Catalog>>,
}

pub struct Exported {
    pub bytes: Vec<u8>,
    /// What the file lacks, or may have wrong.
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(
        "a Terraform state file cannot hide secrets, and {0} has one: export with --show-secrets, \
         and keep the file safe"
    )]
    Secret(String),
    #[error(
        "a Terraform state file cannot hide secrets, and only its provider can tell whether {0} \
         has one: install that with `resmon install`, or export with --show-secrets and keep the \
         file safe"
    )]
    NoSchema(String),
    #[error(
        "{0} has an object where its provider's earlier settings led, and a Terraform state file \
         would pass it off as one at the new place: finish the move with `resmon up` first"
    )]
    MidMove(String),
    #[error(
        "the objects of {0} belong to different providers, which a Terraform state file cannot \
         say: finish the change with `resmon up` first"
    )]
    MixedProviders(String),
    #[error(
        "a Terraform state file holds only the objects of Terraform providers, and this stack's \
         are of others: {0}. Export it as Pulumi's deployment JSON"
    )]
    NothingFits(String),
    #[error("the record of {urn} cannot be exported: {problem}")]
    Damaged { urn: Urn, problem: String },
    #[error("the state file would not fit in memory, since it lists all that each object needs")]
    TooLarge,
}

pub fn export(state: &State, options: &Export) -> Result<Exported, ExportError> {
    let is_terraform = |entry: &&Arc<Entry>| {
        entry.edges.provider.is_some_and(|id| options.providers.contains_key(&id))
    };
    let (objects, others): (Vec<_>, Vec<_>) =
        state.entries().filter(|entry| entry.owns_object()).partition(is_terraform);
    let others = listing(others.iter().map(|entry| entry.urn.address().into()));
    if let Some(others) = others.clone().filter(|_| objects.is_empty()) {
        return Err(ExportError::NothingFits(others));
    }
    let addresses = assign(objects.iter().map(|entry| &entry.urn));
    let block = |entry: &&Arc<Entry>| (entry.id, block_of(&addresses[&entry.urn]).to_string());
    let blocks: HashMap<_, _> = objects.iter().map(block).collect();
    let needs =
        dependencies::of_blocks(state, &blocks, options.memory).ok_or(ExportError::TooLarge)?;

    let mut writer = Writer { state, options, resources: BTreeMap::new(), guessed: Vec::new() };
    for entry in objects {
        let needed = needs.get(blocks[&entry.id].as_str()).map_or(&[][..], Vec::as_slice);
        writer.add(entry, &addresses[&entry.urn], needed)?;
    }
    let Writer { resources, guessed, .. } = writer;
    let header = state.header();
    let origin = header.terraform.as_deref();
    let version = origin.map(|it| it.terraform_version.as_str()).filter(|it| !it.is_empty());
    let file = File {
        version: doc::VERSION,
        terraform_version: version.unwrap_or(TERRAFORM_VERSION).into(),
        serial: serial(header),
        lineage: lineage(header),
        outputs: Some(outputs(state.outputs(), options)?),
        resources: resources.into_iter().map(resource).collect::<Result<_, _>>()?,
        check_results: (),
    };
    let mut bytes = serde_json::to_vec_pretty(&file).expect("a state file has only text keys");
    bytes.push(b'\n');

    let renamed = addresses.iter().filter(|(urn, it)| own_address(urn).as_ref() != Some(it));
    let renamed = renamed.map(|(urn, address)| format!("{} as {address}", urn.name()));
    let in_doubt =
        state.intents().iter().filter_map(|(id, it)| state.entry(*id).or(it.draft.as_ref()));
    let warnings = [
        (others, "The file leaves out the objects of other providers than Terraform's"),
        (listing(renamed), "Resources that had no Terraform address were given one"),
        (
            listing(in_doubt.map(|entry| entry.urn.name().into())),
            "The file may lack what interrupted operations did. Run `resmon up` first, to settle them",
        ),
        (
            listing(guessed.into_iter()),
            "Where a provider is not installed, the paths of sensitive values are guessed, and a \
             plan may show an update that changes nothing",
        ),
    ];
    let warning = |(names, text): (Option<String>, &str)| Some(format!("{text}: {}", names?));
    Ok(Exported { bytes, warnings: warnings.into_iter().filter_map(warning).collect() })
}

/// A resource's module, type and name, which is also their order in a file.
type ResourceKey = (String, String, String);

/// One object of a resource.
struct Member {
    key: InstanceKey,
    provider: ProviderAddress,
    provider_entry: EntryId,
    instance: Instance,
}

struct Writer<'a> {
    state: &'a State,
    options: &'a Export<'a>,
    resources: BTreeMap<ResourceKey, Vec<Member>>,
    guessed: Vec<String>,
}

impl Writer<'_> {
    fn add(
        &mut self,
        entry: &Entry,
        address: &TerraformAddress,
        needs: &[&str],
    ) -> Result<(), ExportError> {
        let damaged = |problem| ExportError::Damaged { urn: entry.urn.clone(), problem };
        let provider = entry.edges.provider.and_then(|id| self.state.entry(id));
        let (Some(step), Some(provider)) = (&address.resource, provider) else {
            return Err(damaged("its provider is missing".into()));
        };
        if provider.status == Status::Replaced {
            return Err(ExportError::MidMove(address.to_string()));
        }
        let known = &self.options.providers[&provider.id];
        let stored = StoredObject::of(&entry.object).map_err(damaged)?;
        let schema = known
            .catalog
            .as_ref()
            .and_then(|it| it.schema(host::Kind::Resource, &step.type_name).ok());
        if !self.options.show_secrets {
            if stored.has_own_private_data() || has_secret(entry, known) {
                return Err(ExportError::Secret(address.to_string()));
            }
            if schema.is_none() {
                return Err(ExportError::NoSchema(address.to_string()));
            }
        }
        let sensitive = SensitivePaths::of(&entry.object, schema.as_ref().map(|it| &it.shape));
        self.guessed.extend(sensitive.is_guessed.then(|| address.to_string()));
        let paths = sensitive.paths.into_iter().map(|it| it.into_iter().map(Into::into).collect());

        let (attributes, attributes_flat) = match stored.attributes {
            StoredAttributes::Json(json) => (Some(raw(json)), None),
            StoredAttributes::Flat(flat) => (None, Some(flat)),
        };
        let is_deposed = entry.status == Status::Replaced;
        let instance = Instance {
            index_key: match &step.key {
                InstanceKey::Index(index) => json!(index),
                InstanceKey::Text(key) => json!(key),
                InstanceKey::None | InstanceKey::Any => Json::Null,
            },
            status: if entry.tainted { doc::TAINTED.into() } else { String::new() },
            deposed: if is_deposed { format!("{:08x}", entry.id.0 as u32) } else { String::new() },
            provider: None,
            schema_version: stored.schema_version,
            attributes,
            attributes_flat,
            sensitive_attributes: Some(paths.collect()),
            identity_schema_version: stored.identity.as_ref().map(|_| stored.identity_version),
            identity: stored.identity.map(raw),
            private: (!stored.private.is_empty()).then(|| STANDARD.encode(&stored.private)),
            dependencies: (!needs.is_empty())
                .then(|| needs.iter().map(|it| (*it).into()).collect()),
            depends_on: None,
            create_before_destroy: entry.options.creates_first || is_deposed,
            skip_destroy: entry.options.retain_on_delete,
        };
        let member = Member {
            key: step.key.clone(),
            provider: provider_address(&provider.urn, hosted(&known.source, self.state.header())),
            provider_entry: provider.id,
            instance,
        };
        let key = (address.module(), step.type_name.clone(), step.name.clone());
        self.resources.entry(key).or_default().push(member);
        Ok(())
    }
}

/// The stored marks may lack what the schema calls sensitive, as in an old file.
fn has_secret(entry: &Entry, provider: &KnownProvider) -> bool {
    let mut object = Object::clone(&entry.object);
    if let Some(catalog) = &provider.catalog {
        Sensitivity(catalog.clone()).mark(&entry.urn, &mut object);
    }
    object.outputs.values().any(reveals_secret)
}

fn resource(
    ((module, type_name, name), mut members): (ResourceKey, Vec<Member>),
) -> Result<Resource, ExportError> {
    members.sort_by(|a, b| (&a.key, &a.instance.deposed).cmp(&(&b.key, &b.instance.deposed)));
    if !members.array_windows().all(|[a, b]| can_share_a_resource(a, b)) {
        let joint = if module.is_empty() { "" } else { "." };
        return Err(ExportError::MixedProviders(format!("{module}{joint}{type_name}.{name}")));
    }
    let first = &members[0].provider;
    let shared = (first.key == InstanceKey::None).then(|| first.in_full());
    let instance = |Member { provider, instance, .. }| Instance {
        provider: shared.is_none().then(|| provider.in_full()),
        ..instance
    };
    let instances = members.into_iter().map(instance).collect();
    Ok(Resource { module, mode: doc::MANAGED.into(), type_name, name, provider: shared, instances })
}

/// A resource has one configuration of a provider. The key of that may differ between instances,
/// but not between the objects of one.
fn can_share_a_resource(a: &Member, b: &Member) -> bool {
    let configuration = |it: &ProviderAddress| {
        let keyless = ProviderAddress { key: InstanceKey::None, ..it.clone() };
        (it.key != InstanceKey::None).then(|| keyless.in_full())
    };
    a.provider_entry == b.provider_entry
        || a.key != b.key
            && configuration(&a.provider).is_some_and(|it| Some(it) == configuration(&b.provider))
}

/// A provider that an SDK's program has named gets that name as its alias.
fn provider_address(urn: &Urn, source: Source) -> ProviderAddress {
    match ProviderAddress::parse(urn.name()) {
        Some(named) => ProviderAddress { source, ..named },
        None => {
            let alias = (!urn.is_default_provider()).then(|| identifier(urn.name()));
            ProviderAddress { module: String::new(), source, alias, key: InstanceKey::None }
        }
    }
}

/// To Terraform the public registries' providers differ, so this takes the one that the import had.
fn hosted(source: &Source, header: &Header) -> Source {
    if !source.is_public() {
        return source.clone();
    }
    let imported = header.terraform.iter().flat_map(|origin| &origin.sources);
    let public: Vec<_> =
        imported.filter_map(|it| Source::parse(it)).filter(Source::is_public).collect();
    let model = public.iter().find(|it| it.short() == source.short()).or(public.first());
    Source { host: model.map_or(Source::DEFAULT_HOST, |it| &it.host).into(), ..source.clone() }
}

fn outputs(all: &Properties, options: &Export) -> Result<BTreeMap<String, Output>, ExportError> {
    let output = |(name, value): (&String, &Value)| {
        if reveals_secret(value) && !options.show_secrets {
            return Err(ExportError::Secret(format!("the output {name}")));
        }
        let (json, shape) = write_output(all, name);
        Ok((
            name.clone(),
            Output { value: raw(json), shape: raw(shape), sensitive: value.has_secret() },
        ))
    };
    // Terraform stores no output that is null.
    all.iter().filter(|(name, value)| *name != TYPES_KEY && !value.is_null()).map(output).collect()
}

fn reveals_secret(value: &Value) -> bool {
    value.any(&mut |part| matches!(part, Value::Secret(_)) && !part.is_null())
}

fn raw(json: String) -> Raw {
    RawValue::from_string(json).expect("resmon writes valid JSON")
}

/// `None` if there are no names.
fn listing(mut names: impl Iterator<Item = String>) -> Option<String> {
    let shown = names.by_ref().take(MOST_NAMED).reduce(|all, next| all + ", " + &next)?;
    Some(match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    })
}
