//! The config key `pulumi:autonaming`, by which a stack tells plugins how to name new objects.

use std::collections::BTreeMap;

use resmon_model::call::ProviderError;
use resmon_model::{Properties, PropertyPath, Urn, Value};
use resmon_proto_pulumi::check_request::AutonamingOptions;
use resmon_proto_pulumi::check_request::autonaming_options::Mode;
use resmon_provider::{Context, Result};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::settings;

const KEY: &str = "pulumi:autonaming";
const HEX: &str = "0123456789abcdef";
const ALPHABETS: [(&str, &str); 4] = [
    ("hex", HEX),
    ("num", "0123456789"),
    ("string", "abcdefghijklmnopqrstuvwxyz"),
    ("alphanum", "abcdefghijklmnopqrstuvwxyz0123456789"),
];

/// The rules, by scope: a type token, a package, or the empty string for the whole stack.
#[derive(Default)]
pub struct Autonaming(BTreeMap<String, Rule>);

enum Rule {
    /// The plugin's own way.
    Default,
    Disabled,
    Pattern {
        pieces: Vec<Piece>,
        enforce: bool,
    },
}

enum Piece {
    Text(String),
    Name,
    Random { alphabet: &'static str, length: u8 },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    mode: Option<SectionMode>,
    pattern: Option<String>,
    enforce: Option<bool>,
    #[serde(default)]
    providers: BTreeMap<String, Section>,
    #[serde(default)]
    resources: BTreeMap<String, Section>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum SectionMode {
    Default,
    Verbatim,
    Disabled,
}

impl Autonaming {
    pub fn of(context: &Context) -> Result<Self> {
        let mut rules = Self::default();
        if let Some(json) = context.config.get(KEY).and_then(settings::text) {
            serde_json::from_str(&json)
                .map_err(|error| error.to_string())
                .and_then(|section| rules.add(String::new(), section, context))
                .map_err(|problem| ProviderError::new(format!("config `{KEY}`: {problem}")))?;
        }
        Ok(rules)
    }

    fn add(&mut self, scope: String, section: Section, context: &Context) -> Outcome<()> {
        let rule = match (section.mode, section.pattern, section.enforce) {
            (None, None, None) => None,
            (Some(SectionMode::Default), None, None) => Some(Rule::Default),
            (Some(SectionMode::Disabled), None, None) => Some(Rule::Disabled),
            (Some(SectionMode::Verbatim), None, None) => {
                Some(Rule::Pattern { pieces: vec![Piece::Name], enforce: true })
            }
            (None, Some(pattern), enforce) => {
                let (pieces, enforce) = (pieces(&pattern, context)?, enforce.unwrap_or(false));
                Some(Rule::Pattern { pieces, enforce })
            }
            _ => return Err("give either `mode`, or `pattern` with an optional `enforce`".into()),
        };
        self.0.extend(rule.map(|rule| (scope, rule)));
        let mut inner = section.providers.into_iter().chain(section.resources);
        inner.try_for_each(|(scope, section)| self.add(scope, section, context))
    }

    fn rule(&self, urn: &Urn) -> Option<(&str, &Rule)> {
        let scopes = [urn.type_token(), urn.package(), ""];
        let (scope, rule) = scopes.into_iter().find_map(|scope| self.0.get_key_value(scope))?;
        Some((scope, rule))
    }

    /// What to tell the plugin. One seed always gives one name.
    pub fn options(&self, urn: &Urn, seed: &[u8; 32]) -> Option<AutonamingOptions> {
        let (proposed_name, mode) = match self.rule(urn)?.1 {
            Rule::Default => return None,
            Rule::Disabled => (String::new(), Mode::Disable),
            Rule::Pattern { pieces, enforce } => {
                (name(pieces, urn, seed), if *enforce { Mode::Enforce } else { Mode::Propose })
            }
        };
        Some(AutonamingOptions { proposed_name, mode: mode.into() })
    }

    /// Whether a replacement would get the name of the object that it replaces.
    pub fn repeats_names(&self, urn: &Urn) -> bool {
        match self.rule(urn) {
            None | Some((_, Rule::Default)) => false,
            Some((_, Rule::Disabled)) => true,
            Some((_, Rule::Pattern { pieces, .. })) => {
                !pieces.iter().any(|piece| matches!(piece, Piece::Random { .. }))
            }
        }
    }

    /// Whether the rule was written for this very package, which then ought to follow it.
    pub fn singles_out(&self, urn: &Urn) -> bool {
        self.rule(urn)
            .is_some_and(|(scope, rule)| !scope.is_empty() && !matches!(rule, Rule::Default))
    }
}

type Outcome<T> = std::result::Result<T, String>;

fn pieces(pattern: &str, context: &Context) -> Outcome<Vec<Piece>> {
    let (mut pieces, mut rest) = (Vec::new(), pattern);
    while let Some((text, after)) = rest.split_once("${") {
        let (expression, after) = after.split_once('}').ok_or("a `${` in a pattern has no `}`")?;
        pieces.push(Piece::Text(text.into()));
        pieces.extend(expand(expression, context)?);
        rest = after;
    }
    pieces.push(Piece::Text(rest.into()));
    Ok(pieces)
}

fn expand(expression: &str, context: &Context) -> Outcome<Vec<Piece>> {
    let text = |text: &str| Piece::Text(text.into());
    Ok(match expression {
        "name" => vec![Piece::Name],
        "organization" => {
            let given = context.environment.get("PULUMI_ORGANIZATION");
            vec![text(given.map_or(resmon_model::ORGANIZATION, String::as_str))]
        }
        "project" => vec![text(context.stack.project())],
        "stack" => vec![text(context.stack.stack())],
        "uuid" => {
            let group = |length| [text("-"), Piece::Random { alphabet: HEX, length }];
            [8, 4, 4, 4, 12].into_iter().flat_map(group).skip(1).collect()
        }
        _ => match expression.strip_prefix("config.") {
            Some(path) => vec![Piece::Text(
                config(path, context).ok_or_else(|| format!("config `{path}` is not set"))?,
            )],
            None => vec![
                random(expression)
                    .ok_or_else(|| format!("`${{{expression}}}` is not understood"))?,
            ],
        },
    })
}

fn random(expression: &str) -> Option<Piece> {
    let (function, length) = expression.strip_suffix(')')?.split_once('(')?;
    let (_, alphabet) = ALPHABETS.into_iter().find(|(name, _)| *name == function)?;
    Some(Piece::Random { alphabet, length: length.parse().ok()? })
}

/// A value of the project's config, or a part of a structured one.
fn config(path: &str, context: &Context) -> Option<String> {
    let path: PropertyPath = path.parse().ok()?;
    let key = path.first_key()?;
    let whole = settings::text(context.config.get(&format!("{}:{key}", context.stack.project()))?)?;
    if path.0.len() == 1 {
        return Some(whole);
    }
    let parsed = Value::from(serde_json::from_str::<serde_json::Value>(&whole).ok()?);
    settings::text(&path.get(&Properties::from([(key.into(), parsed)]))?)
}

fn name(pieces: &[Piece], urn: &Urn, seed: &[u8; 32]) -> String {
    let block = |count: u32| Sha256::new().chain_update(seed).chain_update(count.to_be_bytes());
    let mut bytes = (0..).flat_map(|count| block(count).finalize());
    let mut name = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => name += text,
            Piece::Name => name += urn.name(),
            Piece::Random { alphabet, length } => {
                let letter =
                    |byte| char::from(alphabet.as_bytes()[usize::from(byte) % alphabet.len()]);
                name.extend(bytes.by_ref().take(usize::from(*length)).map(letter));
            }
        }
    }
    name
}

#[cfg(test)]
mod tests;
