//! A provider's schemas for people and their editors: `resmon schema` and `resmon gen`.

mod go;
mod python;
mod text;
mod typescript;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use resmon_install::terraform::PACKAGE_PREFIX;
use resmon_model::package_of;
use resmon_provider_terraform::{Attribute, Catalog, Form, Kind, Schema, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Go,
    Python,
    TypeScript,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The provider's own settings.
    Provider,
    Resource,
    DataSource,
}

/// What a class is written for.
struct Entry {
    role: Role,
    name: String,
    token: String,
    schema: Arc<Schema>,
}

/// What a generated file has.
struct Module<'a> {
    package: &'a str,
    version: Option<&'a str>,
    entries: Vec<Entry>,
}

/// A provider, or one of its types.
pub struct Subject {
    pub package: String,
    name: Option<String>,
}

impl Subject {
    /// A type is written `random_pet` or as a whole token, and a provider `tf-random`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (package, name) = match (text.rsplit_once(':'), text.split_once('_')) {
            (Some((_, name)), _) => (package_of(text).to_owned(), Some(name)),
            (None, Some((provider, _))) => (package(provider), Some(text)),
            (None, None) => (package(text), None),
        };
        if !package.starts_with(PACKAGE_PREFIX) {
            return Err(format!("`{text}` is not a type of a Terraform provider (`tf-NAME`)"));
        }
        Ok(Self { package, name: name.map(Into::into) })
    }
}

/// The attributes of a type, or the settings and types of a provider.
pub fn describe(catalog: &Catalog, subject: &Subject) -> Result<String, String> {
    match subject.name.as_deref() {
        Some(name) => Ok(text::entries(&entries(catalog, [name])?)),
        None => Ok(text::provider(catalog.package(), &catalog.settings()?, catalog)),
    }
}

/// The source of a module with a class for the provider and for each of `types`, and a function for
/// each that is a data source. With no `types` it covers all of the provider's.
pub fn generate(
    catalog: &Catalog,
    version: Option<&str>,
    language: Language,
    types: &[String],
) -> Result<String, String> {
    let names: BTreeSet<_> = match types {
        [] => catalog.names(Kind::Resource).chain(catalog.names(Kind::DataSource)).collect(),
        chosen => chosen.iter().collect(),
    };
    let names = names.into_iter().map(|name| name.rsplit(':').next().unwrap_or(name));
    let mut entries = entries(catalog, names)?;
    entries.insert(0, Entry::provider(catalog)?);
    let module = Module { package: catalog.package(), version, entries };
    Ok(match language {
        Language::Go => go::module(&module),
        Language::Python => python::module(&module),
        Language::TypeScript => typescript::module(&module),
    })
}

/// `tf-aws`, for that or for `aws`.
pub fn package(provider: &str) -> String {
    format!("{PACKAGE_PREFIX}{}", provider.strip_prefix(PACKAGE_PREFIX).unwrap_or(provider))
}

/// A name may stand for both a resource type and a data source.
fn entries<'a>(
    catalog: &Catalog,
    names: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<Entry>, String> {
    let (package, mut entries) = (catalog.package(), Vec::new());
    for name in names {
        let kinds = match [Kind::Resource, Kind::DataSource].map(|kind| catalog.has(kind, name)) {
            [true, true] => &[Kind::Resource, Kind::DataSource][..],
            [false, true] => &[Kind::DataSource],
            [_, false] => &[Kind::Resource],
        };
        for &kind in kinds {
            let (schema, token) = (catalog.schema(kind, name)?, format!("{package}:index:{name}"));
            let role = if kind == Kind::Resource { Role::Resource } else { Role::DataSource };
            entries.push(Entry { role, name: name.into(), token, schema });
        }
    }
    Ok(entries)
}

impl Module<'_> {
    /// The command that writes this file, less its types.
    fn command(&self, language: &str) -> String {
        let version = self.version.map(|it| format!(" --version {it}")).unwrap_or_default();
        one_line(&format!("`resmon gen {language} {}{version}`", self.package))
    }

    /// As a literal. Empty is what the option `provider_version` takes for no version.
    fn version(&self) -> String {
        quoted(self.version.unwrap_or_default())
    }
}

impl Entry {
    /// Its token is the package, which is what SDKs declare a provider by.
    fn provider(catalog: &Catalog) -> Result<Self, String> {
        let mut schema = catalog.settings()?;
        if let Type::Object(settings) = &mut schema.shape {
            let description = "Chooses among the provider's installed versions.".into();
            let version = Attribute { description, ..Attribute::plain(Type::String) };
            settings.entry("version".into()).or_insert(version);
        }
        let (name, token) = ("provider".into(), catalog.package().into());
        Ok(Self { role: Role::Provider, name, token, schema: Arc::new(schema) })
    }

    /// `RandomPet`, or `GetLocalFile` for a data source.
    fn class_name(&self) -> String {
        let prefix = if self.role == Role::DataSource { "Get" } else { "" };
        format!("{prefix}{}", pascal_case(&self.name))
    }

    fn attributes(&self) -> impl Iterator<Item = (&String, &Attribute)> {
        self.schema.shape.attributes().into_iter().flatten()
    }

    /// A provider's are of no use to a program.
    fn outputs(&self) -> impl Iterator<Item = (&String, &Attribute)> {
        self.attributes().filter(|_| self.role != Role::Provider)
    }

    /// A data source is often looked up by its `id`.
    fn inputs(&self) -> impl Iterator<Item = (&String, &Attribute)> {
        self.attributes().filter(|(name, it)| it.is_input(name, self.role == Role::Resource))
    }
}

/// The named types of one entry. Equal ones share a name: some schemas repeat a block thousands
/// of times.
#[derive(Default)]
struct Declarations {
    names: HashMap<String, String>,
    source: String,
}

impl Declarations {
    /// The name of the type with this body, which `declare` writes out if it is new.
    fn name(&mut self, name: String, body: String, declare: fn(&str, &str) -> String) -> String {
        let entry = self.names.entry(body).or_insert_with_key(|body| {
            self.source += &declare(&name, body);
            name
        });
        entry.clone()
    }
}

/// Whether it is a list that holds at most one object, for which a program writes just the object.
fn is_single(attribute: &Attribute) -> bool {
    matches!(attribute.form, Form::Block { most: Some(1), .. })
        && matches!(attribute.shape, Type::List(_) | Type::Set(_))
}

fn pascal_case(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect()
}

/// A provider's prose, as one line that cannot steer a terminal.
fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// A string literal that Go, Python and TypeScript all read.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
