//! Gives resources Terraform's kind of name. Those of an HCL program have one already. For the
//! others, components stand for modules.

use std::collections::HashMap;

use resmon_model::{InstanceKey, ModuleStep, TerraformAddress, Urn};
use resmon_proto::v1::Step;
use serde::{Serialize, Serializer};

#[derive(Clone, Serialize)]
pub struct Name {
    pub address: String,
    /// The address of each module that it is in, from the outermost.
    #[serde(skip)]
    pub modules: Vec<String>,
    mode: &'static str,
    #[serde(rename = "type")]
    pub type_name: String,
    pub name: String,
    #[serde(skip_serializing_if = "has_no_key", serialize_with = "key")]
    pub index: InstanceKey,
    provider_name: String,
}

pub struct Names<'a> {
    /// By URN: the parent of each resource, and whether it is a component.
    parents: HashMap<&'a str, (&'a str, bool)>,
    /// The URN that has each address.
    taken: HashMap<String, &'a str>,
}

impl<'a> Names<'a> {
    pub fn among(steps: &'a [Step]) -> Self {
        let link = |step: &'a Step| (step.urn.as_str(), (step.parent.as_str(), step.structural));
        Self { parents: steps.iter().map(link).collect(), taken: HashMap::new() }
    }

    /// `urn` is the step's own, or its former one.
    pub fn of(&mut self, urn: &'a str, step: &Step) -> Option<Name> {
        let parsed = Urn::parse(urn).ok()?;
        let package = parsed.package();
        let source = step.particulars.as_ref().map_or("", |it| &it.provider_source);
        let provider_name = match package.strip_prefix("tf-") {
            // Terraform assumes the same of a provider with no source.
            Some(name) if source.is_empty() => format!("registry.terraform.io/hashicorp/{name}"),
            Some(_) => source.into(),
            None => package.into(),
        };
        let (modules, type_name, name, index) = match TerraformAddress::of(&parsed) {
            Some(TerraformAddress { modules, resource: Some(it) }) => {
                (modules, it.type_name, it.name, it.key)
            }
            _ => {
                let token = parsed.type_token();
                let own = token.rsplit(':').next().filter(|_| package.starts_with("tf-"));
                let (type_name, name) = (own.unwrap_or(token).into(), parsed.name().into());
                (self.components_above(&step.parent), type_name, name, InstanceKey::None)
            }
        };
        let module = |depth| TerraformAddress { modules: modules[..depth].into(), resource: None };
        let modules: Vec<_> = (1..=modules.len()).map(|depth| module(depth).to_string()).collect();
        let above = modules.last().map(|module| format!("{module}.")).unwrap_or_default();
        let mut address = format!("{above}{type_name}.{name}{index}");
        // URNs tell apart what these parts do not, such as parents of different types.
        if *self.taken.entry(address.clone()).or_insert(urn) != urn {
            address = urn.into();
        }
        Some(Name { address, modules, mode: "managed", type_name, name, index, provider_name })
    }

    fn components_above(&self, parent: &str) -> Vec<ModuleStep> {
        let next = |urn: &&str| self.parents.get(urn).map(|(parent, _)| *parent);
        // A URN has a type for each ancestor, so this cannot loop.
        let above = std::iter::successors(Some(parent), next).take(parent.matches('$').count() + 1);
        let components = above.filter(|urn| self.parents.get(urn).is_some_and(|(_, is)| *is));
        let components =
            components.filter_map(|urn| Urn::parse(urn).ok().filter(|it| !it.is_root()));
        let module = |urn: Urn| ModuleStep { name: urn.name().into(), key: InstanceKey::None };
        let mut modules: Vec<_> = components.map(module).collect();
        modules.reverse();
        modules
    }
}

fn has_no_key(key: &InstanceKey) -> bool {
    *key == InstanceKey::None
}

fn key<S: Serializer>(key: &InstanceKey, serializer: S) -> Result<S::Ok, S::Error> {
    match key {
        InstanceKey::Index(index) => index.serialize(serializer),
        InstanceKey::Text(text) => text.serialize(serializer),
        InstanceKey::None | InstanceKey::Any => serializer.serialize_unit(),
    }
}
