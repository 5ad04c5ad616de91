//! Which of a provider's settings say where its objects are: the server, account or region.
//!
//! No schema tells, so this goes by name, and a name that it does not know counts as one that does.

use crate::conventions::{BINARY_SETTINGS, IMPORTED_SETTING};
use crate::{Number, Properties, Value, ephemeral};

/// The built-in packages and dynamic providers, whose stored settings configure nothing.
const PLACELESS: [&str; 4] = ["resmon", "pulumi", "pulumi-nodejs", "pulumi-python"];

const ADDRESSES: &[&str] =
    &["address", "endpoint", "host", "port", "region", "server", "uri", "url"];
/// These say how a value is given: `token_file` is a token.
const FORMS: &[&str] = &["base64", "content", "data", "file", "files", "path", "pem", "raw"];
const CREDENTIALS: &[&str] = &[
    "apikey",
    "auth",
    "authorization",
    "cert",
    "certificate",
    "clientcert",
    "credential",
    "credentials",
    "exec",
    "jwt",
    "login",
    "passphrase",
    "password",
    "pwd",
    "secret",
    "sslrootcert",
    "token",
    "user",
    "username",
];
/// Before `key` or `id`, these make a credential. A `project_key` is none.
const KINDS_OF_KEY: &[&str] =
    &["access", "api", "auth", "client", "key", "license", "private", "secret", "signing", "ssh"];
const HARMLESS_WORDS: &[&str] = &[
    "annotations",
    "backoff",
    "batching",
    "concurrency",
    "debug",
    "delay",
    "duration",
    "experiments",
    "features",
    "insecure",
    "labels",
    "logging",
    "parallelism",
    "proxy",
    "retries",
    "retry",
    "ssl",
    "sslmode",
    "superuser",
    "tags",
    "timeout",
    "timeouts",
    "tls",
    "verbose",
    "version",
];
const HARMLESS_STARTS: &[&str] = &["ignore", "max", "min", "skip", "suppress"];
const HARMLESS_PHRASES: &[&str] = &[
    "account_ids",
    "ca_bundle",
    "dualstack",
    "log_level",
    "path_style",
    "rate_limit",
    "session_name",
    "use_fips",
    "user_agent",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bearing {
    /// It may choose the objects that a provider reaches.
    Place,
    Credential,
    /// A time-out, a retry, default tags and the like.
    Harmless,
}

/// Judges the settings of one package's providers.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub package: &'a str,
    /// The names that the project calls harmless.
    pub harmless: &'a [String],
}

impl Settings<'_> {
    pub fn bearing(&self, name: &str) -> Bearing {
        let listed = BINARY_SETTINGS.contains(&name) || self.harmless.iter().any(|it| it == name);
        if listed || PLACELESS.contains(&self.package) { Bearing::Harmless } else { by_name(name) }
    }

    /// The settings that differ in a way that may lead to other objects. An unknown one does.
    pub fn place_changes(&self, old: &Properties, new: &Properties) -> Vec<String> {
        let [old, new] = comparable(old, new).map(|settings| self.place_only(settings));
        changed_keys(&old, &new)
    }

    /// The credentials that differ.
    pub fn credential_changes(&self, old: &Properties, new: &Properties) -> Vec<String> {
        let mut changed = changed_settings(old, new);
        changed.retain(|name| self.bearing(name) == Bearing::Credential);
        changed
    }

    /// Whether any of these settings configures the provider.
    pub fn are_given(&self, settings: &Properties) -> bool {
        !PLACELESS.contains(&self.package)
            && !changed_settings(settings, &Properties::new()).is_empty()
    }

    fn place_only(&self, settings: Properties) -> Properties {
        let kept = settings.into_iter().filter(|(name, _)| self.bearing(name) == Bearing::Place);
        let pruned = kept.map(|(name, value)| (name, self.place_in(value)));
        pruned.filter(|(_, value)| !value.is_blank()).collect()
    }

    fn place_in(&self, value: Value) -> Value {
        match value {
            Value::Map(block) => Value::Map(self.place_only(block)),
            Value::List(items) => {
                Value::List(items.into_iter().map(|item| self.place_in(item)).collect())
            }
            Value::String(text) => without_login(&text).into(),
            other => other,
        }
    }
}

/// The settings that configure a provider and differ, however they were spelt.
pub fn changed_settings(old: &Properties, new: &Properties) -> Vec<String> {
    let [old, new] = comparable(old, new);
    let mut changed = changed_keys(&old, &new);
    changed.retain(|name| !BINARY_SETTINGS.contains(&name.as_str()));
    changed
}

/// Whether its name leaves no doubt that a setting says where to go.
pub fn is_address(name: &str) -> bool {
    snake_case(name).rsplit('_').next().is_some_and(|last| ADDRESSES.contains(&last))
}

/// Whether two values of a setting mean the same.
pub fn same_setting(one: &Value, other: &Value) -> bool {
    plain(one).same_as(&plain(other))
}

/// Without what either side has not stored, which for an imported provider is everything.
fn comparable(old: &Properties, new: &Properties) -> [Properties; 2] {
    if old.contains_key(IMPORTED_SETTING) || new.contains_key(IMPORTED_SETTING) {
        return Default::default();
    }
    let unstored = [ephemeral::paths(old), ephemeral::paths(new)].concat();
    [old, new].map(|settings| {
        let mut settings = settings.clone();
        ephemeral::remove(&mut settings, &unstored);
        plain_map(&settings)
    })
}

fn changed_keys(old: &Properties, new: &Properties) -> Vec<String> {
    let differs = |name: &&String| match (old.get(name), new.get(name)) {
        (Some(old), Some(new)) => !old.same_as(new),
        _ => true,
    };
    let mut changed: Vec<String> = old.keys().chain(new.keys()).filter(differs).cloned().collect();
    changed.sort_unstable();
    changed.dedup();
    changed
}

fn plain_map(settings: &Properties) -> Properties {
    let values = settings.iter().map(|(name, value)| (name.clone(), plain(value)));
    values.filter(|(_, value)| !value.is_blank()).collect()
}

/// Config gives every value as text, and a block may be written as a list of one.
fn plain(value: &Value) -> Value {
    match value.revealed() {
        Value::String(text) => match (Number::parse(text), serde_json::from_str(text)) {
            (Some(number), _) => Value::Number(number),
            (_, Ok(serde_json::Value::String(_)) | Err(_)) => text.as_str().into(),
            (_, Ok(json)) => plain(&Value::from(json)),
        },
        Value::Map(block) => Value::Map(plain_map(block)),
        Value::List(items) if items.len() == 1 => plain(&items[0]),
        Value::List(items) => Value::List(items.iter().map(plain).collect()),
        other => other.clone(),
    }
}

/// `postgres://app:secret@db/` and `postgres://db` are one server, and so are
/// `host=db password=secret` and `host=db`.
fn without_login(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else {
        return place_pairs(text, if text.contains(';') { ';' } else { ' ' });
    };
    let authority = rest.split('/').next().unwrap_or_default();
    let start = authority.rfind('@').map_or(0, |at| at + 1);
    let (path, query) = rest[start..].split_once('?').unwrap_or((&rest[start..], ""));
    format!("{scheme}://{}?{}", path.trim_end_matches('/'), place_pairs(query, '&'))
}

fn place_pairs(text: &str, separator: char) -> String {
    let is_place = |pair: &&str| {
        let name = pair.split_once('=').map(|(name, _)| name.trim().replace(' ', "_"));
        name.is_none_or(|name| by_name(&name) == Bearing::Place)
    };
    text.split(separator).filter(is_place).collect::<Vec<_>>().join(&separator.to_string())
}

fn by_name(name: &str) -> Bearing {
    let snake = snake_case(name);
    let mut words: Vec<&str> = snake.split('_').collect();
    if words.contains(&"proxy") || HARMLESS_PHRASES.iter().any(|phrase| snake.contains(phrase)) {
        return Bearing::Harmless;
    }
    while words.len() > 1 && words.pop_if(|word| FORMS.contains(word)).is_some() {}
    match words[..] {
        [first, ..] if HARMLESS_STARTS.contains(&first) => Bearing::Harmless,
        [.., last] if ADDRESSES.contains(&last) => Bearing::Place,
        [.., last] if CREDENTIALS.contains(&last) => Bearing::Credential,
        ["key"] | ["user", "name" | "id"] | ["auth", ..] => Bearing::Credential,
        [.., kind, "key" | "id"] if KINDS_OF_KEY.contains(&kind) => Bearing::Credential,
        _ if words.iter().any(|word| HARMLESS_WORDS.contains(word)) => Bearing::Harmless,
        _ => Bearing::Place,
    }
}

fn snake_case(name: &str) -> String {
    let (mut snake, mut after_lower) = (String::new(), false);
    for letter in name.chars() {
        if letter.is_uppercase() && after_lower {
            snake.push('_');
        }
        after_lower = letter.is_lowercase() || letter.is_ascii_digit();
        snake.push(if letter == '-' { '_' } else { letter.to_ascii_lowercase() });
    }
    snake
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ANY: Settings = Settings { package: "tf-any", harmless: &[] };

    fn map(json: serde_json::Value) -> Properties {
        let Value::Map(map) = json.into() else { panic!("not a map") };
        map
    }

    #[test]
    fn names_are_judged_in_either_spelling_and_a_strange_one_is_a_place() {
        let table = [
            (
                Bearing::Place,
                "host port database region endpoints profile assume_role config_path \
                 config_context kubeconfig auth_url project_key subscriptionId tenant_id zone",
            ),
            (
                Bearing::Credential,
                "token password username access_key secretKey client_id api_key token_file \
                 cluster_ca_certificate shared_credentials_files exec accessKeyId",
            ),
            (
                Bearing::Harmless,
                "connect_timeout maxRetries retry_mode default_tags version expected_version \
                 sslmode max_connections skip_credentials_validation proxy_url s3UsePathStyle",
            ),
        ];
        for (bearing, names) in table {
            for name in names.split_whitespace() {
                assert_eq!(ANY.bearing(name), bearing, "{name}");
            }
        }
    }

    #[test]
    fn only_what_may_lead_elsewhere_is_a_change_of_place() {
        let old = map(json!({
            "port": "5432", "url": "pg://app:one@db/", "token": "a", "zone": null,
            "assume_role": r#"[{"role_arn": "a", "duration": "1h"}]"#,
        }));
        let same = map(json!({
            "port": 5432, "url": "pg://app:two@db", "token": "b", "timeout": 5,
            "assume_role": {"role_arn": "a", "duration": "2h"},
        }));
        assert_eq!(ANY.place_changes(&old, &same), [""; 0]);
        assert_eq!(ANY.credential_changes(&old, &same), ["token"]);

        let mut moved = map(json!({"url": "pg://other", "assume_role": {"role_arn": "b"}}));
        moved.insert("port".into(), Value::Unknown);
        assert_eq!(ANY.place_changes(&old, &moved), ["assume_role", "port", "url"]);
        let listed = Settings { harmless: &["port".into(), "url".into()], ..ANY };
        assert_eq!(listed.place_changes(&old, &moved), ["assume_role"]);
    }

    #[test]
    fn a_login_inside_a_connection_string_is_no_place() {
        for form in [
            "postgres://app:PASSWORD@HOST/",
            "postgres://HOST/db?password=PASSWORD",
            "Server=HOST;User Id=PASSWORD;Password=PASSWORD",
            "host=HOST password=PASSWORD",
        ] {
            let place = |host, password| {
                without_login(&form.replace("HOST", host).replace("PASSWORD", password))
            };
            assert_eq!(place("db", "one"), place("db", "two"));
            assert_ne!(place("db", "one"), place("other", "one"));
        }
    }
}
