//! Resource options, from Pulumi's wire form to the engine's.

use std::mem::take;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use resmon_engine::{Alias, Expr, ResourceOptions};
use resmon_model::{Limits, Properties, PropertyPath, Timeouts, Urn, UrnPatterns};
use resmon_proto_pulumi as rpc;
use resmon_proto_pulumi::alias::spec::Parent;
use resmon_provider_pulumi::wire;

use crate::execution::{Refusal, Result};
use crate::hooks;

const DELETED_FIRST: &str = "resmon:deleteBeforeCreate";

/// The resources that get `delete_before_create`, for which Pulumi's SDKs have no option.
pub fn deleted_first(config: &Properties) -> std::result::Result<UrnPatterns, String> {
    let text = config.get(DELETED_FIRST).and_then(|value| value.as_str()).unwrap_or("[]");
    let patterns: Vec<String> = serde_json::from_str(text).map_err(|_| {
        format!("the config value `{DELETED_FIRST}` must be a list of names, such as [\"web-*\"]")
    })?;
    Ok(UrnPatterns::new(&patterns))
}

/// Moves a request's options into the form that transforms work on.
pub fn take_from(request: &mut rpc::RegisterResourceRequest) -> rpc::ResourceOptions {
    let by_urn = take(&mut request.alias_ur_ns).into_iter().map(rpc::alias::Alias::Urn);
    let by_urn = by_urn.map(|alias| rpc::Alias { alias: Some(alias) });
    // Go's SDK never says that it is defined.
    let order_given = request.delete_before_replace_defined || request.delete_before_replace;
    rpc::ResourceOptions {
        depends_on: take(&mut request.dependencies),
        protect: request.protect,
        ignore_changes: take(&mut request.ignore_changes),
        replace_on_changes: take(&mut request.replace_on_changes),
        version: take(&mut request.version),
        aliases: by_urn.chain(take(&mut request.aliases)).collect(),
        provider: take(&mut request.provider),
        custom_timeouts: request.custom_timeouts.take(),
        plugin_download_url: take(&mut request.plugin_download_url),
        retain_on_delete: request.retain_on_delete,
        deleted_with: take(&mut request.deleted_with),
        delete_before_replace: order_given.then_some(request.delete_before_replace),
        additional_secret_outputs: take(&mut request.additional_secret_outputs),
        providers: take(&mut request.providers),
        plugin_checksums: take(&mut request.plugin_checksums),
        hooks: request.hooks.take(),
        import: take(&mut request.import_id),
        hide_diff: take(&mut request.hide_diffs),
        replace_with: take(&mut request.replace_with),
        replacement_trigger: request.replacement_trigger.take(),
    }
}

/// All but what depends on more than the options: the default provider and property dependencies.
pub fn convert(given: rpc::ResourceOptions, limits: &Limits) -> Result<ResourceOptions> {
    let trigger = given.replacement_trigger.filter(|trigger| trigger.kind.is_some());
    let trigger = trigger.as_ref().map(|it| wire::decode_value(it, limits)).transpose()?;
    let timeouts = given.custom_timeouts.unwrap_or_default();
    Ok(ResourceOptions {
        depends_on: urns(&given.depends_on)?,
        providers: providers([&given.provider].into_iter().chain(given.providers.values()))?,
        aliases: given
            .aliases
            .into_iter()
            .filter_map(|a| a.alias)
            .map(alias)
            .collect::<Result<_>>()?,
        protect: given.protect,
        retain_on_delete: given.retain_on_delete,
        deleted_with: optional_urn(&given.deleted_with)?,
        replace_with: urns(&given.replace_with)?,
        replacement_trigger: trigger.filter(|value| !value.is_null()).map(Expr::Literal),
        ignore_changes: paths(&given.ignore_changes)?,
        replace_on_changes: paths(&given.replace_on_changes)?,
        delete_before_replace: given.delete_before_replace,
        import_id: filled(given.import),
        secret_outputs: given.additional_secret_outputs,
        timeouts: Timeouts {
            create: duration(&timeouts.create)?,
            update: duration(&timeouts.update)?,
            delete: duration(&timeouts.delete)?,
            read: duration(&timeouts.read)?,
        },
        hide_diffs: paths(&given.hide_diff)?,
        hooks: given.hooks.map(hooks::by_moment).unwrap_or_default(),
        ..ResourceOptions::default()
    })
}

fn filled(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

pub fn optional_urn(text: &str) -> Result<Option<Urn>> {
    Ok((!text.is_empty()).then(|| Urn::parse(text)).transpose()?)
}

pub fn urns<'a>(texts: impl IntoIterator<Item = &'a String>) -> Result<Vec<Urn>> {
    texts.into_iter().filter_map(|text| optional_urn(text).transpose()).collect()
}

/// The URN in a provider reference, `URN::ID`. Within a pass the id adds nothing to it.
pub fn provider_urn(reference: &str) -> Result<Option<Urn>> {
    optional_urn(reference.rsplit_once("::").map_or(reference, |(urn, _)| urn))
}

/// The first provider of each package.
fn providers<'a>(references: impl Iterator<Item = &'a String>) -> Result<Vec<Urn>> {
    let mut chosen: Vec<Urn> = Vec::new();
    for urn in references.filter_map(|reference| provider_urn(reference).transpose()) {
        let urn = urn?;
        if chosen.iter().all(|earlier| earlier.package() != urn.package()) {
            chosen.push(urn);
        }
    }
    Ok(chosen)
}

fn paths(texts: &[String]) -> Result<Vec<PropertyPath>> {
    texts.iter().map(|text| Ok(text.parse()?)).collect()
}

fn duration(text: &str) -> Result<Option<Duration>> {
    if matches!(text, "" | "0") {
        return Ok(None);
    }
    // Go's syntax allows a fraction in any term, and with no digit before its point.
    static TERM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[0-9.]+[^0-9.]+").expect("the pattern is valid"));
    let term = |text: &str| Duration::try_from(text.parse::<jiff::SignedDuration>().ok()?).ok();
    let add = |sum: Duration, found: regex::Match| {
        sum.checked_add(term(&format!("0{}", found.as_str()))?)
    };
    let is_all_terms = TERM.replace_all(text, "").is_empty();
    let parsed = term(text)
        .or_else(|| TERM.find_iter(text).try_fold(Duration::ZERO, add).filter(|_| is_all_terms));
    let parsed: Duration = parsed.ok_or_else(|| {
        Refusal::Thrown(format!("{text:?} is not a timeout: write it like `90s` or `1h30m`"))
    })?;
    Ok(Some(parsed).filter(|time| !time.is_zero()))
}

fn alias(given: rpc::alias::Alias) -> Result<Alias> {
    let spec = match given {
        rpc::alias::Alias::Urn(urn) => return Ok(Alias::Urn(Urn::parse(&urn)?)),
        rpc::alias::Alias::Spec(spec) => spec,
    };
    Ok(Alias::Partial {
        parent: match spec.parent {
            // An empty URN is how SDKs say "the same parent".
            Some(Parent::ParentUrn(urn)) => optional_urn(&urn)?.map(Some),
            Some(Parent::NoParent(true)) => Some(None),
            Some(Parent::NoParent(false)) | None => None,
        },
        name: filled(spec.name),
        type_token: filled(spec.r#type),
        stack: filled(spec.stack),
        project: filled(spec.project),
    })
}

/// Node SDKs from before `aliasSpecs` have "no parent" and "the same parent" the wrong way round.
pub fn mend_node_alias(alias: &mut rpc::Alias) {
    let Some(rpc::alias::Alias::Spec(spec)) = &mut alias.alias else { return };
    spec.parent = match spec.parent.take() {
        Some(Parent::ParentUrn(urn)) if !urn.is_empty() => Some(Parent::ParentUrn(urn)),
        Some(Parent::ParentUrn(_)) | None => Some(Parent::NoParent(true)),
        Some(Parent::NoParent(_)) => None,
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timeouts_are_read_in_the_syntax_of_go() {
        let seconds = |text| duration(text).unwrap().map(|time| time.as_secs_f64());
        let read = ["", "0s", "1h30m", "1.5s", "250ms", "5m0s"].map(seconds);
        assert_eq!(read, [None, None, Some(5400.0), Some(1.5), Some(0.25), Some(300.0)]);
        assert!(duration("soon").is_err() && duration("-5m").is_err());
    }

    #[test]
    fn the_provider_option_wins_over_the_map_of_providers() {
        let reference = |package, name| {
            format!("urn:pulumi:dev::shop::pulumi:providers:{package}::{name}::some-id")
        };
        let given = rpc::ResourceOptions {
            provider: reference("aws", "east::1"),
            providers: [("aws", "west"), ("dns", "main")]
                .map(|(package, name)| (package.into(), reference(package, name)))
                .into(),
            ..Default::default()
        };
        let chosen = convert(given, &Limits::DEFAULT).unwrap().providers;
        assert_eq!(chosen.iter().map(Urn::name).collect::<Vec<_>>(), ["east::1", "main"]);
    }
}
