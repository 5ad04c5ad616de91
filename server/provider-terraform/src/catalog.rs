//! A provider's schemas, which are unpacked one type at a time.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use prost::Message;
use resmon_model::nearest;
use resmon_proto_terraform::{self as wire, IdentitySchemas, Nothing, Schemas};
use tonic::Code;

use crate::convert::suggestion;
use crate::diagnostics::errors;
use crate::plugin::{Plugin, Protocol};
use crate::schema::{Schema, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Resource,
    DataSource,
    Ephemeral,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Resource, Self::DataSource, Self::Ephemeral];

    pub fn noun(self) -> &'static str {
        match self {
            Self::Resource => "resource type",
            Self::DataSource => "data source",
            Self::Ephemeral => "type of ephemeral resource",
        }
    }
}

/// A provider's own function.
pub struct Function {
    pub parameters: Vec<Parameter>,
    /// Set if it takes any number of further arguments.
    pub variadic: Option<Parameter>,
    pub returns: Type,
}

pub struct Parameter {
    pub name: String,
    pub shape: Type,
    pub allows_null: bool,
}

/// All that a provider says about itself.
#[derive(Message)]
pub(crate) struct Contents {
    #[prost(message, required, tag = "1")]
    pub schemas: Schemas,
    #[prost(message, required, tag = "2")]
    pub identities: IdentitySchemas,
    #[prost(bool, tag = "3")]
    pub is_v6: bool,
}

pub struct Catalog {
    package: String,
    protocol: Protocol,
    contents: Contents,
    unpacked: Mutex<HashMap<(Kind, String), Arc<Schema>>>,
}

impl Catalog {
    pub(crate) fn new(package: &str, contents: Contents) -> Self {
        let protocol = if contents.is_v6 { Protocol::V6 } else { Protocol::V5 };
        Self { package: package.into(), protocol, contents, unpacked: Mutex::default() }
    }

    /// Whether each of its processes must be asked for the schemas before it will work.
    pub(crate) fn must_be_asked(&self) -> bool {
        !self.contents.schemas.abilities.is_some_and(|abilities| abilities.schemas_may_be_cached)
    }

    pub fn package(&self) -> &str {
        &self.package
    }

    pub fn plans_deletes(&self) -> bool {
        self.contents.schemas.abilities.is_some_and(|abilities| abilities.plans_deletes)
    }

    pub fn moves_states(&self) -> bool {
        self.contents.schemas.abilities.is_some_and(|abilities| abilities.moves_states)
    }

    pub fn settings(&self) -> Result<Schema, String> {
        Schema::decode(&self.contents.schemas.settings, self.protocol, None)
            .map_err(|problem| format!("{} has a malformed schema: {problem}", self.package))
    }

    pub fn names(&self, kind: Kind) -> impl Iterator<Item = &String> {
        self.encoded(kind).keys()
    }

    pub fn has(&self, kind: Kind, name: &str) -> bool {
        self.encoded(kind).contains_key(name)
    }

    pub fn schema(&self, kind: Kind, name: &str) -> Result<Arc<Schema>, String> {
        let mut unpacked = self.unpacked.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (kind, name.to_owned());
        if let Some(schema) = unpacked.get(&key) {
            return Ok(schema.clone());
        }
        let encoded = self.encoded(kind).get(name).ok_or_else(|| self.no_such(kind, name))?;
        let identity = self.contents.identities.resources.get(name);
        let schema = Schema::decode(encoded, self.protocol, identity)
            .map_err(|problem| format!("`{name}` has a malformed schema: {problem}"))?;
        Ok(unpacked.entry(key).or_insert(Arc::new(schema)).clone())
    }

    pub fn function_names(&self) -> impl Iterator<Item = &String> {
        self.contents.schemas.functions.keys()
    }

    pub fn function(&self, name: &str) -> Result<Function, String> {
        let Some(function) = self.contents.schemas.functions.get(name) else {
            let advice = suggestion(name, self.function_names());
            return Err(format!("{} has no function `{name}`{advice}", self.package));
        };
        let shape = |notation: &[u8]| {
            Type::parse(notation)
                .map_err(|problem| format!("`{name}` has a malformed signature: {problem}"))
        };
        let parameter = |it: &wire::Parameter| {
            let (name, allows_null) = (it.name.clone(), it.allows_null);
            shape(&it.type_json).map(|shape| Parameter { name, shape, allows_null })
        };
        Ok(Function {
            parameters: function.parameters.iter().map(parameter).collect::<Result<_, _>>()?,
            variadic: function.variadic.as_ref().map(parameter).transpose()?,
            returns: shape(function.r#return.as_ref().map_or(&[], |it| &it.type_json))?,
        })
    }

    /// The provider's name for the type that `token` stands for, and its schema.
    pub(crate) fn look_up<'a>(
        &self,
        kind: Kind,
        token: &'a str,
    ) -> Result<(&'a str, Arc<Schema>), String> {
        let name = token.rsplit(':').next().unwrap_or(token);
        let schema = self.schema(kind, name)?;
        let module = if kind == Kind::Ephemeral { "ephemeral" } else { "index" };
        let proper = format!("{}:{module}:{name}", self.package);
        if token != proper {
            return Err(format!("`{token}` is not a {}. Did you mean `{proper}`?", kind.noun()));
        }
        Ok((name, schema))
    }

    fn encoded(&self, kind: Kind) -> &BTreeMap<String, Vec<u8>> {
        match kind {
            Kind::Resource => &self.contents.schemas.resources,
            Kind::DataSource => &self.contents.schemas.data_sources,
            Kind::Ephemeral => &self.contents.schemas.ephemerals,
        }
    }

    fn no_such(&self, kind: Kind, name: &str) -> String {
        let provider = self.package.trim_start_matches(resmon_install::terraform::PACKAGE_PREFIX);
        let near = |name: &str| nearest(name, self.names(kind).map(String::as_str));
        let advice = if let Some(other) = Kind::ALL.into_iter().find(|it| self.has(*it, name)) {
            format!(". That is a {}", other.noun())
        } else if near(name).is_none()
            && let Some(full) = near(&format!("{provider}_{name}"))
        {
            format!(". Did you mean `{full}`?")
        } else {
            suggestion(name, self.names(kind))
        };
        format!("{} has no {} `{name}`{advice}", self.package, kind.noun())
    }
}

pub(crate) async fn fetch(package: &str, plugin: &Plugin) -> Result<Contents, String> {
    let ask = async {
        let schemas = plugin.schemas(Nothing {}).await?;
        let identities = match plugin.identity_schemas(Nothing {}).await {
            Err(status) if status.code() == Code::Unimplemented => IdentitySchemas::default(),
            reply => reply?,
        };
        Ok(Contents { schemas, identities, is_v6: plugin.protocol == Protocol::V6 })
    };
    let contents = match ask.await {
        Ok(contents) => contents,
        Err(status) => return Err(format!("{package} {}", plugin.explain(&status).await)),
    };
    match errors(&contents.schemas.diagnostics).or(errors(&contents.identities.diagnostics)) {
        Some(text) => Err(format!("{package} cannot give its schemas: {text}")),
        None => Ok(contents),
    }
}
