//! Puts back the mark on a secret that a program has seen and then passed on as a plain value, as
//! it does when a callback declares a resource. No SDK can follow a string through a callback.
//!
//! Marks must come out the same in every run, whatever the timing. So only secrets that the program
//! has been told count, since each real use comes after the telling. Common texts do not count, and
//! a text keeps the verdict that it got first: an id that the program puts into a sensitive
//! attribute was public before it came back as a secret.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use resmon_engine::{Answer, Callback, Expr, Inputs, ProgramMessage, Registration};
use resmon_model::conventions::BINARY_SETTINGS;
use resmon_model::{Echoes, Properties, StackName, Urn, Value, is_common};

use crate::access::SIGNATURE_KEY;
use crate::providers::pulumi_package::{STACK_OUTPUTS, STACK_REFERENCE};

const CREDENTIAL_WORDS: [&str; 6] = ["auth", "credential", "key", "pass", "secret", "token"];

#[derive(Default)]
pub struct SecretTracker {
    secrets: Echoes,
    /// The hashes of the texts that have been judged, and of those among them that are secret.
    judged: HashSet<u64>,
    judged_secret: HashSet<u64>,
    /// Until there is a secret, all is public. The engine keeps a program's first execution anyway,
    /// so its texts are noted only when they have to be.
    unjudged: Vec<Arc<Registration>>,
    mode: Mode,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    PuttingOff,
    /// The same, but the program has ended, and any more is from another execution.
    Ended,
    Judging,
}

impl SecretTracker {
    /// Every program is told its stack's name and config.
    pub fn new(stack: &StackName, config: &Properties) -> Self {
        let mut tracker = Self::default();
        for name in [stack.project(), stack.stack()] {
            tracker.judge(name, false);
        }
        tracker.told_all(config);
        tracker
    }

    pub fn told(&mut self, answer: &Answer) {
        match answer {
            Answer::Value(value) => {
                self.note_public(value);
                self.learn(value);
            }
            Answer::Resource { object, .. } => {
                if let Some(id) = &object.id {
                    self.judge(id, false);
                }
                self.told_all(&object.outputs);
            }
            Answer::Provider(_) | Answer::Failure(_) => {}
        }
    }

    pub fn called_back(&mut self, callback: &Callback) {
        match callback {
            Callback::Compute(computation) => {
                self.told(&Answer::Value(Value::List(computation.arguments.clone())))
            }
            Callback::AfterCreate(_, outputs) | Callback::BeforeDelete(_, outputs) => {
                self.told_all(outputs)
            }
        }
    }

    fn told_all(&mut self, values: &Properties) {
        values.values().for_each(|value| self.note_public(value));
        values.values().for_each(|value| self.learn(value));
    }

    fn note_public(&mut self, value: &Value) {
        match value {
            Value::List(items) => items.iter().for_each(|item| self.note_public(item)),
            Value::Map(fields) => fields.values().for_each(|field| self.note_public(field)),
            leaf => {
                if let Some(text) = leaf.leaf_text() {
                    self.judge(&text, false);
                }
            }
        }
    }

    /// The program knows the secrets in `value`.
    pub fn learn(&mut self, value: &Value) {
        match value {
            Value::Secret(inner) => self.learn_secret(inner, true),
            Value::List(items) => items.iter().for_each(|item| self.learn(item)),
            Value::Map(fields) => fields.values().for_each(|field| self.learn(field)),
            _ => {}
        }
    }

    /// A list or map is often secret for the sake of one part. Its other parts, such as a region,
    /// count only if they look random.
    fn learn_secret(&mut self, value: &Value, surely: bool) {
        match value {
            Value::Secret(inner) => self.learn_secret(inner, true),
            Value::List(items) => items.iter().for_each(|item| self.learn_secret(item, false)),
            Value::Map(fields) => {
                for (key, field) in fields {
                    let key = key.to_ascii_lowercase();
                    self.learn_secret(field, CREDENTIAL_WORDS.iter().any(|it| key.contains(it)));
                }
            }
            leaf => {
                let Some(text) = leaf.leaf_text() else { return };
                if surely || !text.split(|c: char| !c.is_alphanumeric()).all(is_plain_word) {
                    self.learn_text(&text);
                }
            }
        }
    }

    fn learn_text(&mut self, text: &str) {
        self.catch_up();
        let is_new = self.judge(text, true) && self.secrets.learn_text(text);
        // Structured config, and many a vault's secret, is JSON that the program takes apart.
        if is_new
            && text.starts_with(['{', '['])
            && let Ok(json) = serde_json::from_str::<serde_json::Value>(text)
        {
            self.learn_secret(&json.into(), false);
        }
    }

    /// Whether `text` is secret: as it was judged before, or else as `secret` says.
    fn judge(&mut self, text: &str, secret: bool) -> bool {
        if is_common(text) {
            return false;
        }
        let hash = self.judged.hasher().hash_one(text);
        if self.judged.insert(hash) && secret {
            self.judged_secret.insert(hash);
        }
        self.judged_secret.contains(&hash)
    }

    fn is_secret(&mut self, text: &str) -> bool {
        self.judge(text, self.secrets.shows_in(text))
    }

    fn catch_up(&mut self) {
        self.mode = Mode::Judging;
        for mut registration in std::mem::take(&mut self.unjudged) {
            self.mark_registration(Arc::make_mut(&mut registration));
        }
    }

    pub fn mark(&mut self, message: &mut ProgramMessage) {
        if self.mode == Mode::Ended {
            self.catch_up();
        }
        match message {
            ProgramMessage::Register(registration, _)
                if self.mode == Mode::PuttingOff && is_plain(registration) =>
            {
                self.unjudged.push(registration.clone());
            }
            ProgramMessage::Register(it, _) => self.mark_registration(Arc::make_mut(it)),
            ProgramMessage::End(_) if self.mode == Mode::PuttingOff => self.mode = Mode::Ended,
            ProgramMessage::CloseComponent { outputs, .. }
            | ProgramMessage::Export { outputs, .. } => self.mark_each(outputs),
            ProgramMessage::Await { value, .. } => self.mark_expression(value),
            _ => {}
        }
    }

    fn mark_registration(&mut self, Registration { urn, inputs, options, .. }: &mut Registration) {
        for (_, input) in inputs.iter_mut().filter(|(key, _)| !must_be_public(urn, key)) {
            self.mark_expression(input);
        }
        // Borrowing default options to change them would give them room of their own.
        if options.replacement_trigger.is_some()
            && let Some(trigger) = &mut options.replacement_trigger
        {
            self.mark_expression(trigger);
        }
    }

    fn mark_each(&mut self, expressions: &mut Inputs) {
        expressions.values_mut().for_each(|expression| self.mark_expression(expression));
    }

    fn mark_expression(&mut self, expression: &mut Expr) {
        match expression {
            Expr::Literal(value) => self.mark_value(value),
            Expr::List(items) | Expr::Concat(items) | Expr::Computed { arguments: items, .. } => {
                items.iter_mut().for_each(|item| self.mark_expression(item));
            }
            Expr::Map(entries) => {
                self.mark_each(entries);
                if entries.keys().any(|key| self.is_secret(key)) {
                    *expression = Expr::Secret(Box::new(expression.clone()));
                }
            }
            Expr::Json(inner) => self.mark_expression(inner),
            Expr::Deferred { value, initial } => {
                self.mark_expression(value);
                self.mark_expression(initial);
            }
            Expr::Secret(_) | Expr::Reference(_) | Expr::GeneratedName(_) => {}
        }
    }

    pub fn mark_value(&mut self, value: &mut Value) {
        let secret = match value {
            Value::List(items) => {
                items.iter_mut().for_each(|item| self.mark_value(item));
                false
            }
            Value::Map(fields) => {
                fields.values_mut().for_each(|field| self.mark_value(field));
                // A plugin cannot read an asset that is marked in part.
                let is_asset = fields.contains_key(SIGNATURE_KEY);
                (is_asset && fields.values().any(Value::has_secret))
                    || fields.keys().any(|key| self.is_secret(key))
            }
            _ => value.leaf_text().is_some_and(|text| self.is_secret(&text)),
        };
        if secret {
            *value = value.without_secrets().secret();
        }
    }
}

/// Anything else may hold an asset with a secret part, which has to be marked in any case.
fn is_plain(Registration { inputs, options, .. }: &Registration) -> bool {
    let mut all = inputs.values().chain(&options.replacement_trigger);
    all.all(|input| matches!(input, Expr::Literal(value) if !value.has_secret()))
}

/// `us`, `east` and `1a` are, and `90210` is not.
fn is_plain_word(piece: &str) -> bool {
    piece.len() <= 4 || (is_common(piece) && piece.chars().all(char::is_alphabetic))
}

/// Inputs that name something, and are shown whether or not they are marked.
fn must_be_public(urn: &Urn, input: &str) -> bool {
    match urn.type_token() {
        STACK_OUTPUTS | STACK_REFERENCE | "resmon:index:Gone" => true,
        "resmon:index:Fill" => input == "slot",
        "resmon:local:File" | "resmon:local:Directory" => input == "path",
        _ => urn.is_provider() && BINARY_SETTINGS.contains(&input),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tracker(secret_config: &str) -> SecretTracker {
        let config = Properties::from([("shop:it".into(), Value::from(secret_config).secret())]);
        SecretTracker::new(&StackName::new("shop", "staging-2").unwrap(), &config)
    }

    fn marked(tracker: &mut SecretTracker, json: serde_json::Value) -> String {
        let mut value = Value::from(json);
        tracker.mark_value(&mut value);
        format!("{value:?}")
    }

    #[test]
    fn a_common_secret_or_the_stacks_name_marks_nothing() {
        for secret in ["dev", "true", "5432", "postgres", "Production", "staging-2"] {
            let uses = json!([secret, format!("/srv/{secret}/data")]);
            assert!(!marked(&mut tracker(secret), uses).contains("[secret]"), "{secret}");
        }
    }

    #[test]
    fn a_text_that_was_public_first_stays_public() {
        let mut tracker = tracker("");
        marked(&mut tracker, json!("vpc-0a1b2c3d"));
        tracker.learn(&Value::from("vpc-0a1b2c3d").secret());
        tracker.learn(&Value::from("fig-90210").secret());
        let uses = json!(["in vpc-0a1b2c3d", "in fig-90210"]);
        assert_eq!(marked(&mut tracker, uses), r#"["in vpc-0a1b2c3d", [secret]]"#);
    }

    #[test]
    fn so_does_one_that_was_registered_before_there_was_any_secret() {
        let mut tracker = SecretTracker::default();
        let register = |tracker: &mut SecretTracker, text: &str| {
            let urn = StackName::new("shop", "dev").unwrap().urn(None, "a:index:B", "c").unwrap();
            let inputs = Inputs::from([("it".into(), Value::from(text).into())]);
            let it = Registration::new(urn, resmon_engine::RegistrationKind::Managed, inputs);
            let mut message = ProgramMessage::Register(it.into(), None);
            tracker.mark(&mut message);
            format!("{message:?}").contains("[secret]")
        };
        assert!(!register(&mut tracker, "vpc-0a1b2c3d"));
        tracker.learn(&Value::from("vpc-0a1b2c3d").secret());
        tracker.learn(&Value::from("fig-90210").secret());
        assert!(!register(&mut tracker, "in vpc-0a1b2c3d"));
        assert!(register(&mut tracker, "in fig-90210"));
    }

    #[test]
    fn only_the_telling_parts_of_a_structured_secret_count() {
        let mut tracker =
            tracker(r#"{"zone": "us-east-1a", "password": "a-b-c-d", "x": "fig-90210"}"#);
        let uses = json!(["us-east-1a", "a-b-c-d", {"fig-90210": 1}]);
        assert_eq!(marked(&mut tracker, uses), r#"["us-east-1a", [secret], [secret]]"#);
    }

    #[test]
    fn an_asset_is_marked_whole() {
        let asset = json!([{SIGNATURE_KEY: "c44067f5", "text": "key = fig-90210"}]);
        assert_eq!(marked(&mut tracker("fig-90210"), asset), "[[secret]]");
    }
}
