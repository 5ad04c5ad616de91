//! From a state file to a state.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use resmon_model::conventions::{IMPORTED_SETTING, SOURCE_SETTING, TYPES_KEY, provider_outputs};
use resmon_model::{
    Change, Entry, EntryId, Excess, Header, InstanceKey, JOIN_TYPE, Kind, Limits, NameError,
    Object, PROVIDER_TYPE_PREFIX, Properties, ResourceMode, Size, StackName, State, Status,
    TerraformAddress, TerraformOrigin, Value,
};
use resmon_provider_terraform::{Source, StoredAttributes, StoredObject, Type, read_output};
use serde_json::Value as Json;

use crate::addresses::block_of;
use crate::document::{self as doc, Instance, Output, Resource};
use crate::edges::{self, Listed};
use crate::file;
use crate::provider::ProviderAddress;

/// Finding edges takes the square of this for each object.
const DEEPEST_MODULE: usize = 100;

/// The stack that a file is to become.
#[derive(Clone, Copy, Debug)]
pub struct Import<'a> {
    pub stack: &'a StackName,
    /// Terraform's, which the file does not name.
    pub workspace: &'a str,
    /// For [`Header::salt`].
    pub salt: [u8; 32],
    /// For [`Header::version`].
    pub version: u64,
    pub limits: Limits,
    /// How many bytes reading it may take.
    pub memory: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error(
        "the state file is damaged: {0}. Get it again with `tofu state pull`, or use its backup"
    )]
    Unreadable(String),
    #[error(
        "the state file is encrypted. Run `tofu state pull` beside its configuration, which has \
         the key, and import what that prints"
    )]
    Encrypted,
    #[error("this is {0}, and not a state file. Import what `tofu state pull` prints")]
    NotAState(&'static str),
    #[error(
        "the state file has version {0}, and resmon reads version 4. Run `apply` once with \
         Terraform 0.13, which upgrades it"
    )]
    OldVersion(u64),
    #[error("the state file has version {0}, and resmon reads version 4: upgrade resmon")]
    NewVersion(u64),
    #[error("the state file's record of {address} is damaged: {problem}")]
    Damaged { address: String, problem: String },
    #[error(
        "the state file has {0} inside more than {DEEPEST_MODULE} modules, so it is likely \
         damaged. Get it again with `tofu state pull`, or use its backup"
    )]
    TooDeep(String),
    #[error(transparent)]
    Name(#[from] NameError),
    #[error("the state file would not fit in memory")]
    TooLarge,
    #[error("the state file has more resources than the daemon's --max-resources of {0}")]
    TooManyResources(usize),
    #[error("the state file's record of {address} is {excess}")]
    OverLimit { address: String, excess: Excess },
}

/// The state is valid. Its objects have no inputs, and its providers no settings, until the first run.
pub fn import(bytes: &[u8], target: &Import) -> Result<State, ImportError> {
    let file = file::read(bytes, target.memory)?;
    let mut importer = Importer {
        target,
        state: State::default(),
        next_entry: 0,
        providers: HashMap::new(),
        sources: BTreeSet::new(),
        entries: Vec::new(),
        listed: Vec::new(),
        seen: HashSet::new(),
    };
    for resource in file.resources {
        importer.resource(resource)?;
    }
    importer.connect()?;
    let Importer { mut state, next_entry, sources, .. } = importer;
    if state.entries().len() > target.limits.max_resources {
        return Err(ImportError::TooManyResources(target.limits.max_resources));
    }
    state.apply(Change::Outputs(outputs(file.outputs.into_iter().flatten(), &target.limits)?));
    let origin = TerraformOrigin {
        workspace: target.workspace.into(),
        lineage: file.lineage,
        serial: file.serial,
        terraform_version: file.terraform_version,
        sources: sources.into_iter().collect(),
        imported_at: target.version,
    };
    state.apply(Change::Header(Header {
        salt: target.salt,
        version: target.version,
        next_entry,
        terraform: Some(Arc::new(origin)),
        ..Header::default()
    }));
    Ok(state)
}

struct Importer<'a> {
    target: &'a Import<'a>,
    state: State,
    next_entry: u64,
    /// By their entries' names.
    providers: HashMap<String, EntryId>,
    sources: BTreeSet<String>,
    /// The objects, still without their dependencies, which `listed` has in the same order.
    entries: Vec<Entry>,
    listed: Vec<Listed>,
    /// Each object's address and deposed key.
    seen: HashSet<(String, String)>,
}

impl Importer<'_> {
    fn resource(&mut self, resource: Resource) -> Result<(), ImportError> {
        let Resource { module, mode, type_name, name, provider, instances } = resource;
        let joint = if module.is_empty() { "" } else { "." };
        let text = format!("{module}{joint}{type_name}.{name}");
        match mode.as_str() {
            doc::MANAGED => {}
            // Every run reads these afresh.
            "data" | "ephemeral" => return Ok(()),
            _ => return Err(damaged(&text, "its `mode` is neither `managed` nor `data`")),
        }
        let is_block = |address: &TerraformAddress| {
            let has_wildcard = address.modules.iter().any(|step| step.key == InstanceKey::Any);
            let step = address.resource.as_ref().filter(|it| it.mode == ResourceMode::Managed);
            !has_wildcard && step.is_some_and(|it| it.type_name == type_name && it.name == name)
        };
        let block = TerraformAddress::parse(&text).filter(is_block);
        let block = block.ok_or_else(|| damaged(&text, "that is not a resource's address"))?;
        if block.modules.len() > DEEPEST_MODULE {
            return Err(ImportError::TooDeep(format!("{type_name}.{name}")));
        }
        for instance in instances {
            let key = match &instance.index_key {
                Json::Null => Some(InstanceKey::None),
                Json::String(key) => Some(InstanceKey::Text(key.clone())),
                other => other.as_u64().map(InstanceKey::Index),
            };
            let key = key.ok_or_else(|| damaged(&text, "an `index_key` is no index or string"))?;
            let mut address = block.clone();
            address.resource.iter_mut().for_each(|step| step.key = key.clone());
            self.instance(address, &type_name, provider.as_deref(), instance)?;
        }
        Ok(())
    }

    fn instance(
        &mut self,
        address: TerraformAddress,
        type_name: &str,
        provider: Option<&str>,
        mut instance: Instance,
    ) -> Result<(), ImportError> {
        let name = address.to_string();
        if !self.seen.insert((name.clone(), instance.deposed.clone())) {
            return Err(damaged(&name, "it is listed twice"));
        }
        if !["", doc::TAINTED].contains(&instance.status.as_str()) {
            return Err(damaged(&name, "its `status` is one that resmon does not know"));
        }
        let provider = instance.provider.as_deref().or(provider).and_then(ProviderAddress::parse);
        let provider = provider.ok_or_else(|| damaged(&name, "it has no valid `provider`"))?;
        let dependencies = dependencies(&address, &instance).map_err(|why| damaged(&name, why))?;
        let object = object(type_name, &mut instance).map_err(|why| damaged(&name, &why))?;
        check_size(&name, &object.outputs, &self.target.limits)?;

        let token = format!("{}:index:{type_name}", provider.source.package());
        let (provider, urn) =
            (self.provider(&provider)?, self.target.stack.urn(None, &token, &name)?);
        let mut entry = Entry::new(self.new_id(), urn, Kind::Managed, object);
        entry.edges.provider = Some(provider);
        entry.tainted = instance.status == doc::TAINTED;
        if !instance.deposed.is_empty() {
            entry.status = Status::Replaced;
        }
        if instance.create_before_destroy {
            entry.options.creates_first = true;
        }
        if instance.skip_destroy {
            entry.options.retain_on_delete = true;
        }
        self.listed.push(Listed { id: entry.id, address, dependencies });
        self.entries.push(entry);
        Ok(())
    }

    fn provider(&mut self, address: &ProviderAddress) -> Result<EntryId, ImportError> {
        let (name, source) = (address.entry_name(), address.source.to_string());
        if let Some(id) = self.providers.get(&name) {
            return Ok(*id);
        }
        let token = format!("{PROVIDER_TYPE_PREFIX}{}", address.source.package());
        let (id, urn) = (self.new_id(), self.target.stack.urn(None, &token, &name)?);
        let mut inputs = Properties::from([(SOURCE_SETTING.into(), source.as_str().into())]);
        // The built-in provider has no settings that the file could lack.
        if address.source != Source::built_in() {
            inputs.insert(IMPORTED_SETTING.into(), true.into());
        }
        let outputs = provider_outputs(&inputs);
        let object =
            Object { id: Some(format!("imported-{}", id.0)), inputs, outputs, private: Vec::new() };
        self.put(Entry::new(id, urn, Kind::Provider, object));
        self.providers.insert(name, id);
        self.sources.insert(source);
        Ok(id)
    }

    fn connect(&mut self) -> Result<(), ImportError> {
        let (listed, entries) =
            (std::mem::take(&mut self.listed), std::mem::take(&mut self.entries));
        let expanded = edges::expand(&listed, || self.new_id());
        for (id, block, members) in expanded.joins {
            let urn = self.target.stack.urn(None, JOIN_TYPE, &format!("{block} {id}"))?;
            let mut join = Entry::new(id, urn, Kind::Component, Object::default());
            join.edges.dependencies = members;
            self.put(join);
        }
        for (mut entry, dependencies) in entries.into_iter().zip(expanded.dependencies) {
            entry.edges.dependencies = dependencies;
            self.put(entry);
        }
        Ok(())
    }

    fn put(&mut self, entry: Entry) {
        self.state.apply(Change::Entry(entry.id, Some(Arc::new(entry))));
    }

    fn new_id(&mut self) -> EntryId {
        self.next_entry += 1;
        EntryId(self.next_entry - 1)
    }
}

fn object(type_name: &str, instance: &mut Instance) -> Result<Object, String> {
    let attributes = match (instance.attributes.take(), instance.attributes_flat.take()) {
        (Some(json), _) => StoredAttributes::Json(json.get().into()),
        (None, Some(flat)) => StoredAttributes::Flat(flat),
        (None, None) => return Err("it has no `attributes`".into()),
    };
    let private = STANDARD.decode(instance.private.as_deref().unwrap_or_default());
    let stored = StoredObject {
        schema_version: instance.schema_version,
        attributes,
        private: private.map_err(|_| "its `private` is not base64")?,
        identity: instance.identity.as_ref().map(|json| json.get().into()),
        identity_version: instance.identity_schema_version.unwrap_or(0),
    };
    let sensitive = instance.sensitive_attributes.iter().flatten().map(|it| doc::path_of(it));
    stored.into_object(type_name, &sensitive.collect::<Vec<_>>())
}

fn dependencies(
    address: &TerraformAddress,
    instance: &Instance,
) -> Result<Vec<TerraformAddress>, &'static str> {
    let parse = |text: &String| TerraformAddress::parse(text).as_ref().map(block_of);
    let listed: Option<Vec<_>> = instance.dependencies.iter().flatten().map(parse).collect();
    let mut blocks = listed.ok_or("one of its `dependencies` is not an address")?;
    for mut block in instance.depends_on.iter().flatten().filter_map(parse) {
        // Terraform 0.12 wrote these from inside the module.
        if instance.dependencies.is_none() {
            block.modules.splice(0..0, block_of(address).modules);
        }
        blocks.push(block);
    }
    Ok(blocks)
}

fn outputs(
    given: impl Iterator<Item = (String, Output)>,
    limits: &Limits,
) -> Result<Properties, ImportError> {
    let (mut outputs, mut types) = (Vec::new(), Vec::new());
    for (name, Output { value, shape, sensitive }) in given {
        let fault = |why: String| damaged(&format!("the output {name}"), &why);
        let shape = Type::parse(shape.get().as_bytes()).map_err(fault)?;
        let value = read_output(value.get()).map_err(fault)?;
        types.push((name.clone(), shape.notation().into()));
        outputs.push((name, value.secret_if(sensitive)));
    }
    let mut outputs = Properties::from_iter(outputs);
    if !types.is_empty() {
        outputs.insert(TYPES_KEY.into(), Value::Map(types.into_iter().collect()));
    }
    check_size("its outputs", &outputs, limits)?;
    Ok(outputs)
}

fn check_size(address: &str, values: &Properties, limits: &Limits) -> Result<(), ImportError> {
    let checked = limits.check(Size::of_all(values));
    checked.map_err(|excess| ImportError::OverLimit { address: address.into(), excess })
}

fn damaged(address: &str, problem: &str) -> ImportError {
    ImportError::Damaged { address: address.into(), problem: problem.into() }
}
