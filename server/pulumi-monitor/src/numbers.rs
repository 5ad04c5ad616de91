//! Numbers that a double cannot hold, on their way to a program whose protocol has only doubles.
//!
//! A whole one is nearly always an id, so it goes as a string of its digits, which survives being
//! exported, formatted and passed on. A fraction is for arithmetic, so it stays a number.

use resmon_engine::{Diagnostic, Problem};
use resmon_model::{Number, Properties, PropertyPath, Segment, Urn, Value};

use crate::execution::Execution;

const PATHS_SHOWN: usize = 5;

impl Execution {
    /// A resource's outputs as the program can take them.
    pub fn outputs_for_program(&self, urn: &Urn, outputs: &Properties) -> Properties {
        let (outputs, changes) = fit_outputs(urn, outputs);
        for warning in changes.warnings("") {
            self.state().report(warning.about(urn));
        }
        outputs
    }

    /// The same for the result of a function.
    pub fn result_for_program(&self, token: &str, result: &Properties) -> Properties {
        let (result, changes) = fit(result);
        for warning in changes.warnings(&format!(" of `{token}`")) {
            self.state().report(warning);
        }
        result
    }
}

/// A plugin's numbers were doubles to begin with, though Pulumi's state may spell them otherwise.
pub fn fit_outputs(urn: &Urn, outputs: &Properties) -> (Properties, Changes) {
    if urn.is_of_pulumi_plugin() { (outputs.clone(), Changes::default()) } else { fit(outputs) }
}

fn fit(properties: &Properties) -> (Properties, Changes) {
    let (mut fitted, mut changes) = (properties.clone(), Changes::default());
    if properties.values().any(has_inexact) {
        for (key, value) in fitted.iter_mut() {
            changes.fit(value, &PropertyPath::key(key), false);
        }
    }
    (fitted, changes)
}

fn has_inexact(value: &Value) -> bool {
    value.any(&mut |part| matches!(part, Value::Number(number) if !number.fits_f64()))
}

/// Where the program gets something other than the number itself.
#[derive(Default)]
pub struct Changes {
    spelled_out: Vec<PropertyPath>,
    rounded: Vec<PropertyPath>,
}

impl Changes {
    /// A path stops at a secret, whose keys are secret too.
    fn fit(&mut self, value: &mut Value, at: &PropertyPath, secret: bool) {
        let inside = |step| if secret { at.clone() } else { at.join(step) };
        match value {
            Value::Secret(inner) => self.fit(inner, at, true),
            Value::List(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.fit(item, &inside(Segment::Index(index)), secret);
                }
            }
            Value::Map(fields) => {
                for (key, field) in fields.iter_mut() {
                    self.fit(field, &inside(Segment::Key(key.clone())), secret);
                }
            }
            Value::Number(number) if number.fits_f64() => {}
            Value::Number(number) if is_whole(number) => {
                *value = number.to_string().into();
                self.spelled_out.push(at.clone());
            }
            Value::Number(_) => self.rounded.push(at.clone()),
            _ => {}
        }
    }

    fn warnings(self, owner: &str) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        if let Some(paths) = listed(self.spelled_out) {
            warnings.push(Problem::NumberAsString(format!("{paths}{owner}")).warning());
        }
        if let Some(paths) = listed(self.rounded) {
            warnings.push(Problem::NumberRounded(format!("{paths}{owner}")).warning());
        }
        warnings
    }
}

fn is_whole(number: &Number) -> bool {
    number.to_string().trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
}

fn listed(mut paths: Vec<PropertyPath>) -> Option<String> {
    if paths.is_empty() {
        return None;
    }
    paths.dedup();
    let shown: Vec<_> = paths.iter().take(PATHS_SHOWN).map(|path| format!("`{path}`")).collect();
    match paths.len() - shown.len() {
        0 => Some(shown.join(", ")),
        more => Some(format!("{} and {more} more", shown.join(", "))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_double_cannot_hold_is_changed_or_reported() {
        let number = |text| Value::Number(Number::parse(text).unwrap());
        let exact = ["0.1", "1e300", "9007199254740992", "1152921504606846976"].map(number);
        let hidden = Properties::from([("key".into(), number("18446744073709551615"))]);
        let given = Properties::from([
            ("exact".into(), Value::List(exact.into())),
            ("hidden".into(), Value::Map(hidden).secret()),
            ("ids".into(), Value::List(vec![1.into(), i64::MAX.into()])),
            ("third".into(), number("0.33333333333333333333333")),
        ]);
        let (fitted, changes) = fit(&given);
        assert_eq!((&fitted["exact"], &fitted["third"]), (&given["exact"], &given["third"]));
        assert_eq!(fitted["ids"].to_json().unwrap(), r#"[1,"9223372036854775807"]"#);
        assert_eq!(fitted["hidden"].to_json().unwrap(), r#"{"key":"18446744073709551615"}"#);
        assert!(fitted["hidden"].has_secret());
        assert_eq!(listed(changes.spelled_out).unwrap(), "`hidden`, `ids[1]`");
        assert_eq!(listed(changes.rounded).unwrap(), "`third`");
    }
}
