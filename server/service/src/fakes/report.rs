//! What a program has declared, as the JSON that docs/protocol.md describes.

use resmon_engine::{Alias, Registration, RegistrationKind};
use resmon_model::{Entry, EntryId, Properties, State, Urn, Value};

use super::{DataCall, short_address, short_type};

pub fn deployment(resources: Vec<Value>, outputs: &Properties) -> String {
    let report = map([
        ("resources", Value::List(resources)),
        ("outputs", Value::Map(outputs.clone())),
        ("secret_outputs", secret_names(outputs)),
    ]);
    report.to_json().unwrap_or_default()
}

pub fn stored(registration: &Registration, entry: &Entry, state: &State) -> Value {
    let urn = |id: &EntryId| Some(&state.entry(*id)?.urn);
    let needed = entry.edges.dependencies.iter().flat_map(|id| state.behind(id));
    let linked = entry.links.iter().flat_map(|link| &link.sources);
    let mut dependencies: Vec<_> = needed.chain(linked).filter_map(urn).collect();
    dependencies.sort_by_cached_key(|urn| short_address(urn));
    dependencies.dedup();
    describe(Resolved {
        registration,
        inputs: &entry.object.inputs,
        outputs: &entry.object.outputs,
        provider: entry.edges.provider.as_ref().and_then(urn),
        dependencies,
        protect: entry.options.protect,
        retain_on_delete: entry.options.retain_on_delete,
    })
}

pub fn data(registration: &Registration, call: &DataCall, outputs: &Properties) -> Value {
    describe(Resolved {
        registration,
        inputs: &call.arguments,
        outputs,
        provider: Some(&call.provider),
        dependencies: registration.options.depends_on.iter().collect(),
        protect: false,
        retain_on_delete: false,
    })
}

/// A registration, and what the engine has made of it and inherited from its parents.
struct Resolved<'a> {
    registration: &'a Registration,
    inputs: &'a Properties,
    outputs: &'a Properties,
    provider: Option<&'a Urn>,
    dependencies: Vec<&'a Urn>,
    protect: bool,
    retain_on_delete: bool,
}

fn describe(it: Resolved) -> Value {
    let Registration { urn, kind, parent, options, .. } = it.registration;
    let kind = match kind {
        RegistrationKind::Managed => "managed",
        RegistrationKind::Component => "component",
        RegistrationKind::Provider => "provider",
        RegistrationKind::External(_) => "external",
        RegistrationKind::Function | RegistrationKind::Local => "data",
    };
    let aliases = options.aliases.iter().filter_map(|alias| match alias {
        Alias::Urn(urn) => Some(short_address(urn)),
        Alias::Partial { .. } => None,
    });
    let options = map([
        ("protect", Value::Bool(it.protect)),
        ("retain_on_delete", Value::Bool(it.retain_on_delete)),
        ("delete_before_create", Value::Bool(options.delete_before_create)),
        ("delete_before_replace", options.delete_before_replace.map_or(Value::Null, Value::Bool)),
        ("deleted_with", address(options.deleted_with.as_ref())),
        ("replace_with", texts(options.replace_with.iter().map(short_address))),
        ("aliases", texts(aliases)),
        ("after_delete_of", texts(&options.after_delete_of)),
        ("ignore_changes", texts(&options.ignore_changes)),
        ("replace_on_changes", texts(&options.replace_on_changes)),
        ("secret_outputs", texts(&options.secret_outputs)),
        ("import_id", options.import_id.as_deref().map_or(Value::Null, Value::from)),
    ]);
    map([
        ("kind", kind.into()),
        ("type", short_type(urn.type_token()).into()),
        ("name", urn.name().into()),
        ("address", short_address(urn).as_str().into()),
        ("parent", address(parent.as_ref())),
        ("provider", address(it.provider.filter(|urn| !urn.is_default_provider()))),
        ("dependencies", texts(it.dependencies.into_iter().map(short_address))),
        ("inputs", Value::Map(it.inputs.clone())),
        ("secret_inputs", secret_names(it.inputs)),
        ("outputs", Value::Map(it.outputs.clone())),
        ("options", options),
    ])
}

fn map<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Map(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

fn texts(items: impl IntoIterator<Item = impl ToString>) -> Value {
    Value::List(items.into_iter().map(|item| item.to_string().as_str().into()).collect())
}

fn address(urn: Option<&Urn>) -> Value {
    urn.map_or(Value::Null, |urn| short_address(urn).as_str().into())
}

fn secret_names(values: &Properties) -> Value {
    texts(values.iter().filter(|(_, value)| value.has_secret()).map(|(name, _)| name))
}
