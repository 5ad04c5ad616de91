use crate::Output;

/// A resource of the stack, declared already or later on. It is only an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    address: String,
}

impl Resource {
    /// The resource with this URN or address (`PARENT_TYPE$TYPE::NAME`).
    /// [`Stack::reference`](crate::Stack::reference) works out the address of a sibling.
    pub fn at(address: impl Into<String>) -> Self {
        Self { address: address.into() }
    }

    pub(crate) fn under(parent: Option<&Self>, type_token: &str, name: &str) -> Self {
        Self::at(match parent {
            Some(parent) => format!("{}${type_token}::{name}", parent.qualified_type()),
            None => format!("{type_token}::{name}"),
        })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// The output at a path, written like `arn`, `rules[0].port` or `tags["a.b"]`.
    pub fn get(&self, path: &str) -> Output {
        self.outputs().get(path)
    }

    pub fn id(&self) -> Output {
        self.get("id")
    }

    /// All outputs, as a map.
    pub fn outputs(&self) -> Output {
        Output::outputs_of(&self.address)
    }

    fn qualified_type(&self) -> &str {
        let position = if self.address.starts_with("urn:pulumi:") { 2 } else { 0 };
        self.address.split("::").nth(position).unwrap_or_default()
    }
}

impl AsRef<str> for Resource {
    fn as_ref(&self) -> &str {
        &self.address
    }
}
