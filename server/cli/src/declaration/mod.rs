//! The code that declares objects which have just been imported.

mod hcl;
mod literal;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use resmon_model::{Urn, conventions::SOURCE_SETTING};
use resmon_proto::v1::schemas_client::SchemasClient;
use resmon_proto::v1::{EntryInfo, GetSchemasRequest, Import, TypeName, Value};

use self::literal::Syntax;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::display::value::Json;
use crate::failure::{Failure, Result};
use crate::files::{self, Readers};
use crate::project::{Program, Project};
use crate::{entries, terminal};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Language {
    Python,
    TypeScript,
    Go,
    Rust,
    PulumiPython,
    PulumiTypeScript,
    PulumiGo,
}

struct Resource<'a> {
    urn: &'a Urn,
    inputs: &'a BTreeMap<String, Value>,
    protect: bool,
}

pub async fn print(context: &Context, daemon: &Daemon, first: &Import) -> Result<()> {
    let code = code_for_all(context, daemon, first).await?;
    if !code.is_empty() {
        let objects = if first.others.is_empty() { "object" } else { "objects" };
        terminal::note(format!(
            "Add this to the program, or the next `up` will want to delete the {objects}:"
        ));
        terminal::print_value(&code)?;
        note_options(first);
    }
    Ok(())
}

pub async fn write(context: &Context, daemon: &Daemon, first: &Import, file: &Path) -> Result<()> {
    let code = code_for_all(context, daemon, first).await?;
    files::write(file, (code + "\n").as_bytes(), Readers::Anyone)?;
    note_options(first);
    Ok(())
}

fn note_options(first: &Import) {
    for import in [first].into_iter().chain(&first.others) {
        let subject = if first.others.is_empty() { "it" } else { &import.name };
        for (what, address) in [("parent", &import.parent), ("provider", &import.provider)] {
            if !address.is_empty() {
                terminal::note(format!("Also give {subject} the {what} {address}."));
            }
        }
    }
}

async fn code_for_all(context: &Context, daemon: &Daemon, first: &Import) -> Result<String> {
    let (all, mut pieces) =
        (entries::fetch(daemon, entries::request(context, "")).await?, Vec::new());
    for import in [first].into_iter().chain(&first.others).filter(|it| !it.component) {
        pieces.extend(code_for(context, daemon, &all, import).await?);
    }
    Ok(pieces.join("\n\n"))
}

/// `None` for a language that resmon does not write.
async fn code_for(
    context: &Context,
    daemon: &Daemon,
    all: &[EntryInfo],
    import: &Import,
) -> Result<Option<String>> {
    // The user may have given its type in short.
    let is_it = |entry: &&EntryInfo| {
        Urn::parse(&entry.urn).is_ok_and(|urn| {
            urn.name() == import.name && urn.type_token().ends_with(&import.r#type)
        })
    };
    let Some(newest) = all.iter().filter(is_it).max_by_key(|entry| entry.entry) else {
        return Ok(None);
    };
    let found = entries::fetch(daemon, entries::request_values(context, &newest.urn)).await?;
    let Some(entry) = found.iter().find(|entry| entry.entry == newest.entry) else {
        return Ok(None);
    };
    let urn = Urn::parse(&entry.urn)?;
    let resource = Resource { urn: &urn, inputs: &entry.inputs, protect: entry.protected };
    if context.project.is_hcl() {
        let provider = all.iter().find(|it| Some(it.entry) == entry.provider);
        return Ok(Some(hcl::block(
            &resource,
            &attributes(context, daemon, &urn, provider).await?,
        )));
    }
    Ok(language(&context.project).map(|language| declare(&resource, language)))
}

/// Only the schema tells a block from an attribute.
async fn attributes(
    context: &Context,
    daemon: &Daemon,
    urn: &Urn,
    provider: Option<&EntryInfo>,
) -> Result<Vec<resmon_proto::v1::Attribute>> {
    let name = urn.type_token().rsplit(':').next().unwrap_or_default().into();
    let mut request = GetSchemasRequest {
        provider: urn.package().into(),
        workspace: context.provider_places(),
        types: vec![TypeName { name, ..TypeName::default() }],
        ..GetSchemasRequest::default()
    };
    if let Some(provider) = provider {
        let found = entries::fetch(daemon, entries::request_values(context, &provider.urn)).await?;
        let source = found.first().and_then(|it| it.inputs.get(SOURCE_SETTING));
        request.source = source.map(|source| Json(source).to_text()).unwrap_or_default();
        request.version = provider.provider_version.clone();
    }
    let schemas = SchemasClient::new(daemon.connection.channel()).get_schemas(request).await?;
    let schema = schemas.into_inner().types.pop();
    schema.map(|it| it.attributes).ok_or_else(|| Failure::failed("its provider gave no schema"))
}

/// By the words of its command, or else by the files beside it.
fn language(project: &Project) -> Option<Language> {
    const SIGNS: [(Language, &[&str], &[&str]); 4] = [
        (
            Language::Python,
            &["python", "uv", "poetry", "py"],
            &["pyproject.toml", "requirements.txt"],
        ),
        (
            Language::TypeScript,
            &["node", "npm", "npx", "tsx", "ts", "js", "mjs", "bun"],
            &["package.json"],
        ),
        (Language::Go, &["go"], &["go.mod"]),
        (Language::Rust, &["cargo"], &["Cargo.toml"]),
    ];
    let command = match &project.program {
        Some(Program::Pulumi { runtime, .. }) => {
            return match runtime.name.as_str() {
                "python" => Some(Language::PulumiPython),
                "nodejs" | "bun" => Some(Language::PulumiTypeScript),
                "go" => Some(Language::PulumiGo),
                _ => None,
            };
        }
        Some(Program::Command(words)) => &words[..],
        _ => &[],
    };
    let tokens = command.iter().flat_map(|word| word.split_whitespace());
    let names = tokens.filter_map(|token| token.rsplit('/').next());
    let mut words = names.flat_map(|name| name.split(|c: char| !c.is_alphabetic()));
    let by_word = words.find_map(|word| SIGNS.iter().find(|sign| sign.1.contains(&word)));
    let by_file =
        || SIGNS.iter().find(|sign| sign.2.iter().any(|it| project.root.join(it).exists()));
    by_word.or_else(by_file).map(|sign| sign.0)
}

fn declare(&Resource { urn, inputs, protect }: &Resource, language: Language) -> String {
    let syntax = Syntax::of(language);
    let (token, name) = (syntax.string(urn.type_token()), syntax.string(urn.name()));
    let mut inputs = inputs.clone();
    // What starts so is a Pulumi plugin's own note.
    inputs.retain(|key, _| !key.starts_with("__"));
    let map = syntax.map(&inputs, urn.name(), 0);
    let protection = |code: &'static str| if protect { code } else { "" };
    let class = urn.is_of_pulumi_plugin().then(|| pulumi_class(urn));
    match (language, class) {
        (Language::Python, _) => {
            format!("resmon.Resource({token}, {name}, {map}{})", protection(", protect=True"))
        }
        (Language::TypeScript, _) => {
            format!("new Resource({token}, {name}, {map}{});", protection(", { protect: true }"))
        }
        (Language::Go, _) => {
            format!("ctx.Resource({token}, {name}, {map}{})", protection(", resmon.Protect(true)"))
        }
        (Language::Rust, _) => {
            let options = protection(".with(Options::new().protect(true))");
            format!("stack{options}.resource({token}, {name}, inputs! {map});")
        }
        (Language::PulumiPython, Some(class)) => {
            let argument = |(key, value): (&String, _)| {
                let value = syntax.value(value, &format!("{}_{key}", urn.name()), 1);
                format!("    {}={value},\n", snake_case(key))
            };
            let arguments: String = inputs.iter().map(argument).collect();
            let options = protection("    opts=pulumi.ResourceOptions(protect=True),\n");
            format!("{}(\n    {name},\n{arguments}{options})", class.to_lowercase_modules())
        }
        (Language::PulumiPython, None) => {
            let options = protection(", pulumi.ResourceOptions(protect=True)");
            format!("pulumi.CustomResource({token}, {name}, {map}{options})")
        }
        (Language::PulumiTypeScript, class) => {
            let start = match class {
                Some(class) => format!("{}(", class.0.join(".")),
                None => format!("pulumi.CustomResource({token}, "),
            };
            format!("new {start}{name}, {map}{});", protection(", { protect: true }"))
        }
        (Language::PulumiGo, _) => format!(
            "err = ctx.RegisterResource({token}, {name}, pulumi.ToMap({map}), \
             &struct{{ pulumi.CustomResourceState }}{{}}{})",
            protection(", pulumi.Protect(true)")
        ),
    }
}

/// A package, its modules and a class.
struct Class(Vec<String>);

impl Class {
    fn to_lowercase_modules(&self) -> String {
        let Some((name, modules)) = self.0.split_last() else { return String::new() };
        format!("{}.{name}", modules.join(".").to_lowercase())
    }
}

/// `aws:s3/bucket:Bucket` is `aws.s3.Bucket`.
fn pulumi_class(urn: &Urn) -> Class {
    let mut parts = urn.type_token().split(':').skip(1);
    let (module, name) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let mut modules = Vec::from_iter(module.split('/'));
    if modules.len() > 1 {
        modules.pop_if(|file| file.eq_ignore_ascii_case(name));
    }
    // A Kubernetes group such as `networking.k8s.io` is named by its first word.
    let modules = modules.iter().filter_map(|it| it.split('.').next()).filter(|it| *it != "index");
    let all = [urn.package()].into_iter().chain(modules).chain([name]);
    Class(all.map(|part| part.replace('-', "_")).collect())
}

fn snake_case(key: &str) -> String {
    let mut name = String::new();
    for (before, letter) in std::iter::once('_').chain(key.chars()).zip(key.chars()) {
        if letter.is_uppercase() && (before.is_lowercase() || before.is_numeric()) {
            name.push('_');
        }
        name.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { '_' });
    }
    let is_keyword = ["class", "from", "global", "import", "in", "lambda"].contains(&name.as_str());
    if is_keyword { name + "_" } else { name }
}
