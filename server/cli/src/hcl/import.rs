//! `resmon import` in a configuration's folder, which does not evaluate the configuration.

use resmon_model::{TerraformAddress, Urn};
use resmon_proto::v1::{Import, ResourceKind};

use super::evaluator::{Evaluator, Options};
use super::stack::Stack;
use super::variables::Variables;
use crate::context::Context;
use crate::daemon::Daemon;
use crate::entries;
use crate::failure::{Failure, Result};

/// Under any name but its address, no block would claim the object.
pub fn check_name(Import { r#type: token, name, .. }: &Import) -> Result<()> {
    let type_name = token.rsplit(':').next().unwrap_or_default();
    let resource = TerraformAddress::parse(name).and_then(|address| address.resource);
    if resource.is_some_and(|it| it.type_name == type_name) {
        return Ok(());
    }
    Err(Failure::invalid(format!(
        "a configuration names a resource by its address, such as {type_name}.NAME, and `{name}` is none"
    ))
    .hint("give the address as the name, or write an `import` block"))
}

/// The stored provider that the resource's block will use, or none if it will have no settings.
/// With other settings, the id could name an object in another region or account.
pub async fn provider_for(
    context: &Context,
    daemon: &Daemon,
    stack: &Stack,
    import: &Import,
) -> Result<String> {
    let token = import.r#type.strip_prefix("tf-").unwrap_or(&import.r#type);
    let name = token.split([':', '_']).next().unwrap_or_default();
    let mut stored = Vec::new();
    if context.find(&context.stacks(daemon).await?).is_some() {
        let all = entries::fetch(daemon, entries::request(context, "")).await?;
        let providers = all.iter().filter(|entry| entry.kind() == ResourceKind::Provider);
        stored.extend(providers.filter_map(|entry| Urn::parse(&entry.urn).ok()));
        stored.retain(|urn| urn.package() == format!("tf-{name}") && !urn.is_default_provider());
    }
    let root = &context.project.root;
    let variables = Variables::read(&[], root)?;
    let options = Options { variables: variables.sources.clone(), ..Options::default() };
    let found = Evaluator::find(root).await?.inspect(&options, stack).await?;
    let blocks = found.providers.iter().flatten().filter(|it| *it == name).count();
    // A module may be passed any of several.
    let is_plain = blocks <= 1 || !import.name.starts_with("module.");
    let is_main = |urn: &&Urn| {
        let source = urn.name().strip_prefix("provider[\"").and_then(|it| it.strip_suffix("\"]"));
        source.is_some_and(|it| !it.contains('"'))
    };
    match stored.iter().find(is_main) {
        Some(urn) if is_plain => Ok(urn.to_string()),
        _ if blocks == 0 => Ok(String::new()),
        _ => Err(Failure::failed(format!(
            "the configuration has settings for the provider {name}, and the stack does not say \
             which of them apply to {}: without them, the id could name another object",
            import.name
        ))
        .hint("write an `import` block, and run `resmon up`")
        .hint("or name a provider that the stack has, with --provider")),
    }
}
