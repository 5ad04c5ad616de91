//! What an access file says.

use std::collections::BTreeMap;
use std::path::Path;

use resmon_model::StackName;
use resmon_yaml::{Data, Document, Field, Result};
use serde_json::Value;
use sha2::{Digest, Sha256};
use wildmatch::WildMatch;

use crate::issuer::{Claims, is_private_channel};
use crate::{Identity, Role};

/// What the history calls those who need no file.
const RESERVED: [&str; 2] = ["owner", "token"];
const LONGEST_SUBJECT: usize = 200;

pub struct Rules {
    pub issuers: Vec<Issuer>,
    callers: Vec<(Proof, Identity)>,
}

pub struct Issuer {
    name: String,
    pub url: String,
    pub audience: String,
}

enum Proof {
    Token([u8; 32]),
    /// Each claim must match one of its patterns.
    Claims {
        issuer: String,
        claims: Vec<(String, Vec<WildMatch>)>,
    },
}

impl Rules {
    pub fn parse(path: &Path, content: &[u8]) -> Result<Self> {
        let file = Document::parse(path, content)?;
        let top = file.top();
        top.allow(&["issuers", "callers", "providers"])?;
        let providers = top.read("providers", providers)?.unwrap_or_default();
        let mut rules = Self { issuers: Vec::new(), callers: Vec::new() };
        for field in top.read("issuers", Field::entries)?.unwrap_or_default() {
            rules.issuers.push(issuer(field)?);
        }
        // An empty file is more likely half written than meant.
        let callers = top.entries()?.into_iter().find(|field| field.name == "callers");
        for field in callers.ok_or_else(|| top.error("`callers` is missing"))?.entries()? {
            let caller = (rules.proof(field)?, identity(field, &providers)?);
            rules.callers.push(caller);
        }
        Ok(rules)
    }

    pub fn holder_of(&self, token: &str) -> Option<&Identity> {
        self.with_digest(&Sha256::digest(token).into())
    }

    /// With the roles of every caller that the signed claims fit, and the name of the highest.
    pub fn bearer_of(&self, signer: &Issuer, given: &Claims) -> Option<Identity> {
        let holds = |(name, patterns): &(String, Vec<WildMatch>)| {
            let values = given.get(name).into_iter().flat_map(texts);
            values.into_iter().any(|value| patterns.iter().any(|it| it.matches(&value)))
        };
        let fitting = self.callers.iter().filter(|(proof, _)| {
            matches!(proof, Proof::Claims { issuer, claims }
                if *issuer == signer.name && claims.iter().all(holds))
        });
        let fitting = Vec::from_iter(fitting.map(|(_, identity)| identity));
        let highest = fitting.iter().rev().max_by_key(|it| it.role(None))?;
        Some(Identity {
            name: format!("{} ({})", highest.name, subject(given)),
            grants: fitting.iter().flat_map(|it| it.grants.clone()).collect(),
            providers: highest.providers.clone(),
        })
    }

    fn with_digest(&self, digest: &[u8; 32]) -> Option<&Identity> {
        let is_it = |proof: &Proof| matches!(proof, Proof::Token(it) if it == digest);
        self.callers.iter().find(|(proof, _)| is_it(proof)).map(|(_, identity)| identity)
    }

    fn proof(&self, caller: Field) -> Result<Proof> {
        caller.allow(&["token_sha256", "issuer", "claims", "read", "plan", "deploy", "admin"])?;
        match (caller.get("token_sha256")?, caller.get("issuer")?, caller.get("claims")?) {
            (Some(digest), None, None) => self.token(digest),
            (None, Some(issuer), Some(claims)) => self.claims(issuer, claims),
            _ => Err(caller.must_be("given either `token_sha256`, or `issuer` and `claims`")),
        }
    }

    fn token(&self, field: Field) -> Result<Proof> {
        let mut digest = [0; 32];
        hex::decode_to_slice(field.text()?, &mut digest).map_err(|_| {
            field.must_be("64 hex digits").hint("get them with `printf %s \"$TOKEN\" | sha256sum`")
        })?;
        if ["", "\n"].iter().any(|nothing| digest == *Sha256::digest(nothing)) {
            return Err(field.error("this is the digest of an empty token"));
        }
        match self.with_digest(&digest) {
            Some(other) => Err(field.error(format!("`{}` has the same token", other.name))),
            None => Ok(Proof::Token(digest)),
        }
    }

    fn claims(&self, issuer: Field, field: Field) -> Result<Proof> {
        let name = issuer.text()?;
        if self.issuers.iter().all(|it| it.name != name) {
            return Err(issuer.error(format!("`issuers` has no `{name}`")));
        }
        let (mut claims, mut narrows) = (Vec::new(), false);
        for claim in field.entries()? {
            let patterns = one_or_more(claim)?;
            narrows |= !["iss", "aud"].contains(&claim.name)
                && patterns.iter().all(|it| !it.trim_matches(['*', '?']).is_empty());
            claims
                .push((claim.name.into(), patterns.iter().map(|it| WildMatch::new(it)).collect()));
        }
        if !narrows {
            return Err(field
                .error("these claims fit anyone to whom the issuer gives a token")
                .hint("name one that only yours have, such as `repository` or `sub`"));
        }
        Ok(Proof::Claims { issuer: name.into(), claims })
    }
}

pub fn subject(claims: &Claims) -> String {
    let subject = claims.get("sub").and_then(Value::as_str).unwrap_or("no subject");
    subject.chars().filter(|c| !c.is_control()).take(LONGEST_SUBJECT).collect()
}

/// A claim that is a list, such as `groups`, has each of its items.
fn texts(claim: &Value) -> Vec<String> {
    match claim {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Bool(_) | Value::Number(_) => vec![claim.to_string()],
        Value::Null | Value::Object(_) => Vec::new(),
    }
}

fn issuer(field: Field) -> Result<Issuer> {
    field.allow(&["url", "audience"])?;
    let url = field.require("url")?;
    if !is_private_channel(url.text()?) {
        return Err(url.must_be("the issuer's `https://` URL, exactly as its tokens have it"));
    }
    let audience = field.require("audience")?.text()?.into();
    Ok(Issuer { name: field.name.into(), url: url.text()?.into(), audience })
}

fn identity(caller: Field, providers: &BTreeMap<Role, Vec<String>>) -> Result<Identity> {
    let is_plain = |c: char| c.is_alphanumeric() || "-_.@".contains(c);
    if RESERVED.contains(&caller.name) || !caller.name.chars().all(is_plain) {
        return Err(caller.error(
            "a caller's name has only letters, digits and `-_.@`, and is not `owner` or `token`",
        ));
    }
    let mut grants = Vec::new();
    for role in Role::ALL {
        let Some(field) = caller.get(role.name())? else { continue };
        for pattern in one_or_more(field)? {
            if pattern != "*" && StackName::from_displayed(&pattern.replace('*', "x")).is_none() {
                return Err(field
                    .error(format!("`{pattern}` is no pattern for stacks"))
                    .hint("write PROJECT/STACK, with `*` for any text: `shop/*`, `*/dev`"));
            }
            grants.push((role, WildMatch::new(&pattern)));
        }
    }
    if grants.is_empty() {
        return Err(caller.must_be("given stacks under `read`, `plan`, `deploy` or `admin`"));
    }
    Ok(Identity { name: caller.name.into(), grants, providers: providers.clone() })
}

fn providers(field: Field) -> Result<BTreeMap<Role, Vec<String>>> {
    field.allow(&Role::ALL.map(Role::name))?;
    let mut lists = BTreeMap::new();
    for role in Role::ALL {
        lists.extend(field.read(role.name(), one_or_more)?.map(|list| (role, list)));
    }
    Ok(lists)
}

fn one_or_more(field: Field) -> Result<Vec<String>> {
    match field.node.data {
        Data::List(_) => field.texts(),
        _ => Ok(vec![field.text()?.into()]),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ISSUERS: &str = "issuers:\n  ci: {url: 'https://ci.example', audience: resmon}\n";

    fn parse(callers: &str) -> Result<Rules> {
        Rules::parse(Path::new("access.yaml"), format!("{ISSUERS}callers:\n{callers}").as_bytes())
    }

    fn stack(name: &str) -> StackName {
        StackName::from_displayed(name).unwrap()
    }

    #[test]
    fn the_highest_role_that_matches_counts() {
        let digest = hex::encode(Sha256::digest("t0ken"));
        let caller =
            format!("  ann: {{token_sha256: {digest}, plan: 'shop/*', deploy: ['*/dev']}}");
        let rules = parse(&caller).unwrap();
        let role = |name| rules.holder_of("t0ken").unwrap().role(Some(&stack(name)));
        assert_eq!(role("shop/dev"), Some(Role::Deploy));
        assert_eq!(role("shop/prod"), Some(Role::Plan));
        assert_eq!(role("shop2/prod"), None);
        assert!(rules.holder_of(&digest).is_none());
    }

    #[test]
    fn every_claim_must_match_and_the_highest_caller_gives_the_name() {
        let rules = parse(
            "  main: {issuer: ci, claims: {repo: a/b, ref: main}, deploy: '*'}\n  \
             any: {issuer: ci, claims: {repo: [a/b, 'c/*'], groups: ops}, plan: '*'}",
        );
        let rules = rules.unwrap();
        let name = |claims: Value| {
            rules.bearer_of(&rules.issuers[0], claims.as_object().unwrap()).map(|it| it.name)
        };
        let both = json!({"sub": "s", "repo": "a/b", "ref": "main", "groups": ["ops"]});
        assert_eq!(name(both).as_deref(), Some("main (s)"));
        let other = json!({"sub": "s", "repo": "c/d", "ref": "main", "groups": ["dev", "ops"]});
        assert_eq!(name(other).as_deref(), Some("any (s)"));
        assert_eq!(name(json!({"repo": "a/b"})), None);
        assert_eq!(name(json!({"repo": "a/bc", "ref": "main"})), None);
    }

    #[test]
    fn a_mistake_is_refused_with_its_line() {
        let token = format!("token_sha256: {}", "ab".repeat(32));
        let empty = hex::encode(Sha256::digest(""));
        for (callers, cause) in [
            ("  a: {issuer: ci, claims: {sub: '*'}, read: '*'}".to_owned(), "fit anyone"),
            ("  a: {issuer: ci, claims: {aud: resmon}, read: '*'}".into(), "fit anyone"),
            ("  a: {issuer: ci, read: '*'}".into(), "`issuer` and `claims`"),
            ("  a: {issuer: cd, claims: {sub: x}, read: '*'}".into(), "no `cd`"),
            ("  a: {token_sha256: hunter2, read: '*'}".into(), "64 hex digits"),
            (format!("  a: {{token_sha256: {empty}, read: '*'}}"), "empty token"),
            (format!("  a: {{{token}, read: prod}}"), "no pattern"),
            (format!("  a: {{{token}, deply: '*'}}"), "unknown key"),
            (format!("  a: {{{token}}}"), "given stacks"),
            (format!("  owner: {{{token}, read: '*'}}"), "not `owner`"),
        ] {
            let message = parse(&callers).err().expect(&callers).message;
            assert!(message.contains("access.yaml:4") && message.contains(cause), "{message}");
        }
    }
}
