//! The list of resources for `import --file`, in Pulumi's JSON.

use std::collections::BTreeMap;
use std::path::Path;

use resmon_model::Urn;
use resmon_proto::v1::Import;
use serde::Deserialize;

use crate::failure::{Failure, Result};
use crate::files;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct File {
    /// URNs in the state, by the names that `parent` and `provider` use.
    name_table: Option<BTreeMap<String, String>>,
    resources: Vec<Listed>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Listed {
    r#type: String,
    name: String,
    /// The resource's own name, where `name` is only what the file calls it.
    logical_name: Option<String>,
    id: String,
    parent: Option<String>,
    provider: Option<String>,
    version: String,
    component: bool,
    /// Nothing is downloaded during a run.
    #[serde(rename = "pluginDownloadUrl")]
    _download_url: String,
}

/// The first, with the rest as its `others`.
pub fn read(path: &Path, protect: bool) -> Result<Import> {
    let bad = |problem: String| Failure::unreadable(path, problem);
    let text = files::read_text(path)?.ok_or_else(|| bad("no such file".into()))?;
    let File { name_table, resources: mut waiting } =
        serde_json::from_str(&text).map_err(|it| bad(it.to_string()))?;
    let (mut known, mut imports) = (name_table.unwrap_or_default(), Vec::new());
    // A parent may be listed after its children.
    while !waiting.is_empty() {
        let is_ready = |it: &mut Listed| {
            it.parent.as_ref().is_none_or(|name| name.is_empty() || known.contains_key(name))
        };
        let ready = Vec::from_iter(waiting.extract_if(.., is_ready));
        if let ([], [first, ..]) = (&ready[..], &waiting[..]) {
            return Err(bad(format!(
                "the parent of `{}` is in neither `nameTable` nor `resources`",
                first.name
            )));
        }
        for listed in ready {
            let (name, import) =
                (listed.name.clone(), listed.into_import(&known, protect).map_err(bad)?);
            known.entry(name).or_insert(address(&import));
            imports.push(import);
        }
    }
    let mut imports = imports.into_iter();
    let first = imports.next().ok_or_else(|| bad("it lists no resources".into()))?;
    Ok(Import { others: imports.collect(), ..first })
}

impl Listed {
    fn into_import(
        self,
        known: &BTreeMap<String, String>,
        protect: bool,
    ) -> Result<Import, String> {
        if self.r#type.is_empty() || self.name.is_empty() || self.id.is_empty() != self.component {
            return Err(format!(
                "`{}` needs a `type`, a `name`, and either an `id` or `component`",
                self.name
            ));
        }
        let find = |name: Option<String>| match name.filter(|it| !it.is_empty()) {
            Some(name) => {
                known.get(&name).cloned().ok_or(format!("`{name}` is not in `nameTable`"))
            }
            None => Ok(String::new()),
        };
        Ok(Import {
            r#type: self.r#type,
            name: self.logical_name.filter(|it| !it.is_empty()).unwrap_or(self.name),
            id: self.id,
            parent: find(self.parent)?,
            provider: find(self.provider)?,
            protect,
            component: self.component,
            provider_version: self.version,
            others: Vec::new(),
        })
    }
}

/// `TYPE::NAME`, with the types of its ancestors.
fn address(import: &Import) -> String {
    let parent = Urn::parse(&import.parent);
    let above = match &parent {
        Ok(parent) if parent.is_root() => None,
        Ok(parent) => Some(parent.qualified_type()),
        Err(_) => import.parent.split_once("::").map(|(types, _)| types),
    };
    format!(
        "{}{}::{}",
        above.map(|it| format!("{it}$")).unwrap_or_default(),
        import.r#type,
        import.name
    )
}
