//! What families of providers and their programs do by habit. The engine asks here, and so knows
//! no family by name.

use crate::{Entry, Properties, PropertyPath, ResourceMode, Segment, TerraformAddress, Urn, Value};

/// The config key that lists the packages which get no default provider, as JSON.
const DISABLED_DEFAULTS: &str = "pulumi:disable-default-providers";
/// A setting that chooses the binary, and that Pulumi's programs do not expect among the outputs.
const INTERNAL_SETTING: &str = "__internal";

/// The settings that choose a provider's binary, rather than configure it.
pub const BINARY_SETTINGS: [&str; 4] =
    ["version", "pluginDownloadURL", INTERNAL_SETTING, SOURCE_SETTING];
/// A Terraform provider's `HOST/NAMESPACE/NAME`.
pub const SOURCE_SETTING: &str = "__source";
/// Marks a provider that came from a Terraform state file, which holds no settings.
pub const IMPORTED_SETTING: &str = "__imported";
/// The input or output that gives the types of a Terraform object's attributes of no fixed type.
pub const TYPES_KEY: &str = "__types";

/// Whether a package's providers count on each object being read before it is planned, as the
/// authors of Terraform's do.
pub fn expects_reads(package: &str) -> bool {
    package.starts_with("tf-")
}

/// Whether the resource is Terraform's own `terraform_data`, which is nothing but its record.
pub fn is_only_a_record(resource: &Urn, provider_settings: &Properties) -> bool {
    let is_built_in = |source: &Value| source.as_str() == Some("terraform.io/builtin/terraform");
    resource.type_token() == "tf-terraform:index:terraform_data"
        && provider_settings.get(SOURCE_SETTING).is_none_or(is_built_in)
}

/// Whether it is a configuration's resource that exists only in the state. Two of them may read the
/// same, as two pauses that began in one second do, and each still has its own delete.
pub fn has_no_duplicates(resource: &Urn) -> bool {
    matches!(resource.package(), "tf-null" | "tf-random" | "tf-terraform" | "tf-time")
        && TerraformAddress::of(resource).is_some()
}

/// Whether its object came from a Terraform state file, and no run has declared it since.
pub fn lacks_inputs(entry: &Entry) -> bool {
    entry.object.inputs.is_empty() && expects_reads(entry.urn.package())
}

/// Whether a function stands for a `data` block of a configuration.
pub fn is_data_block(function: &Urn) -> bool {
    let resource = TerraformAddress::of(function).and_then(|address| address.resource);
    resource.is_some_and(|it| it.mode == ResourceMode::Data)
}

/// Whether a token is of a Terraform provider's function, which can be called before it is configured.
pub fn is_pure_function(token: &str) -> bool {
    token.starts_with("tf-") && token.split(':').nth(1) == Some("function")
}

pub fn is_ephemeral(token: &str) -> bool {
    token.starts_with("tf-") && token.split(':').nth(1) == Some("ephemeral")
}

/// Whether the provider hears nothing of an input that has only become secret, and so cannot mark
/// the outputs that repeat it.
pub fn misses_new_secrets(resource: &Urn) -> bool {
    resource.is_of_pulumi_plugin()
}

pub fn is_default_provider_disabled(config: &Properties, package: &str) -> bool {
    let json = config.get(DISABLED_DEFAULTS).and_then(Value::as_str);
    let listed: Vec<String> =
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    package != "pulumi" && listed.iter().any(|listed| listed == "*" || listed == package)
}

/// The settings of a package's default provider. The built-in packages' namespaces hold the
/// engine's own instead.
pub fn configured_settings(config: &Properties, package: &str) -> Properties {
    if matches!(package, "pulumi" | "resmon") {
        return Properties::new();
    }
    let own = config.iter().filter_map(|(key, value)| {
        Some((key.strip_prefix(package)?.strip_prefix(':')?.to_owned(), value.clone()))
    });
    own.collect()
}

pub fn provider_outputs(settings: &Properties) -> Properties {
    let mut outputs = settings.clone();
    outputs.remove(INTERNAL_SETTING);
    outputs
}

/// The input that most types are named by.
pub fn given_name(inputs: &Properties) -> Option<&Value> {
    inputs.get("name")
}

/// Whether a property is resmon's own note, which no user wrote or needs to see.
pub fn is_own_note(name: &str) -> bool {
    [TYPES_KEY, SOURCE_SETTING, IMPORTED_SETTING, crate::ephemeral::MARKER].contains(&name)
}

/// Whether an ignored input is to be sent as the program gives it. A Terraform provider's host keeps
/// the object's own value anyway, and the inputs that came with a state file may not be valid ones.
pub fn ignores_by_itself(resource: &Urn, stored: &Properties) -> bool {
    expects_reads(resource.package())
        && (stored.is_empty() || TerraformAddress::of(resource).is_some())
}

/// Whether a provider keeps its own notes under this path.
pub fn is_provider_note(path: &PropertyPath) -> bool {
    path.first_key().is_some_and(|key| key.starts_with("__"))
}

/// Whether `replace_on_changes` asks for an unfinished object to be replaced.
pub fn replaces_unfinished(replace_on_changes: &[PropertyPath]) -> bool {
    let unfinished = PropertyPath::key("#initerror");
    replace_on_changes.iter().any(|path| path.overlaps(&unfinished))
}

/// A Terraform block may be given as a map, though its provider sees a list of one. If `path`
/// enters such a list, this is the rest of it.
pub fn inside_block(path: &[Segment]) -> Option<&[Segment]> {
    path.strip_prefix(&[Segment::Index(0)])
}

/// As [`PropertyPath::overlaps`], but allows for such blocks.
pub fn loosely_overlap(one: &PropertyPath, other: &PropertyPath) -> bool {
    let (mut one, mut other) = (&one.0[..], &other.0[..]);
    loop {
        (one, other) = match (one, other) {
            ([], _) | (_, []) => return true,
            ([Segment::Index(0), rest @ ..], [Segment::Key(_), ..]) => (rest, other),
            ([Segment::Key(_), ..], [Segment::Index(0), rest @ ..]) => (one, rest),
            ([a, one @ ..], [b, other @ ..]) if a == b => (one, other),
            _ => return false,
        };
    }
}
