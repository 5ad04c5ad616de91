//! Checks inputs against a type's attributes. No message quotes a value, which may be secret.

use std::collections::HashSet;

use resmon_model::call::ProviderError;
use resmon_model::{Properties, Value, nearest};
use resmon_provider::Result;

use crate::paths::parse_mode;

const LONGEST_RANDOM: i64 = 65_536;

pub struct Attribute {
    name: &'static str,
    shape: Shape,
    required: bool,
}

pub const fn required(name: &'static str, shape: Shape) -> Attribute {
    Attribute { name, shape, required: true }
}

pub const fn optional(name: &'static str, shape: Shape) -> Attribute {
    Attribute { name, shape, required: false }
}

#[derive(Clone, Copy)]
pub enum Shape {
    Any,
    Flag,
    Text,
    Path,
    /// A path that becomes the object's id.
    PublicPath,
    Mode,
    Length,
    Alphabet,
    CommandLine,
    Environment,
}

/// Drops null inputs, which count as absent, and reports every problem with the rest.
pub fn check(attributes: &[Attribute], mut inputs: Properties) -> Result<Properties> {
    inputs.retain(|_, value| !value.is_null());
    let mut problems = Vec::new();
    for (name, value) in &inputs {
        problems.extend(match attributes.iter().find(|attribute| attribute.name == name) {
            Some(attribute) => attribute.shape.problem(value).map(|it| format!("`{name}` {it}")),
            None => Some(no_such("attribute", name, attributes.iter().map(|it| it.name))),
        });
    }
    let missing = attributes.iter().filter(|it| it.required && !inputs.contains_key(it.name));
    problems.extend(missing.map(|attribute| format!("`{}` is required", attribute.name)));
    if problems.is_empty() { Ok(inputs) } else { Err(ProviderError::new(problems.join("\n"))) }
}

pub fn no_such<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    match nearest(name, known.clone()) {
        Some(near) => format!("there is no {what} `{name}`: did you mean `{near}`?"),
        None => {
            format!("there is no {what} `{name}`: use one of {}", Vec::from_iter(known).join(", "))
        }
    }
}

impl Shape {
    fn problem(self, value: &Value) -> Option<String> {
        let unless = |fine: bool, problem: &str| (!fine).then(|| problem.to_owned());
        match (self, value.revealed()) {
            (Self::PublicPath, _) if value.has_secret() => {
                Some("cannot be secret: it becomes the resource's id, which is shown".into())
            }
            (Self::Any, _)
            | (_, Value::Unknown)
            | (Self::Flag, Value::Bool(_))
            | (Self::Text, Value::String(_)) => None,
            (Self::Path | Self::PublicPath | Self::CommandLine, Value::String(text)) => {
                unless(!text.is_empty(), "is empty").or_else(|| word_problem(value))
            }
            (Self::Mode, Value::String(text)) => {
                unless(parse_mode(text).is_some(), "must be 3 or 4 octal digits, like \"0644\"")
            }
            (Self::Length, Value::Number(number)) => unless(
                number.as_i64().is_some_and(|length| (1..=LONGEST_RANDOM).contains(&length)),
                &format!("must be a whole number from 1 to {LONGEST_RANDOM}"),
            ),
            (Self::Alphabet, Value::String(text)) => {
                let distinct = text.chars().collect::<HashSet<_>>().len();
                unless(distinct >= 2, "needs at least two characters").or_else(|| {
                    unless(
                        distinct == text.chars().count(),
                        "repeats a character, which would favour it",
                    )
                })
            }
            (Self::CommandLine, Value::List(words)) => {
                unless(!words.is_empty(), "is empty").or_else(|| words_problem(words))
            }
            (Self::Environment, Value::Map(variables)) => {
                variables_problem(variables, matches!(value, Value::Secret(_)))
            }
            (_, wrong) => Some(format!("must be {}, not {}", self.expected(), wrong.type_name())),
        }
    }

    fn expected(self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Flag => "a boolean",
            Self::Text | Self::Path | Self::PublicPath | Self::Alphabet => "a string",
            Self::Mode => "a string of octal digits, like \"0644\"",
            Self::Length => "a number",
            Self::CommandLine => "a string for the shell or a list of arguments",
            Self::Environment => "a map of strings",
        }
    }
}

/// Why the operating system could not be handed this value.
fn word_problem(value: &Value) -> Option<String> {
    match value.revealed() {
        Value::String(text) if text.contains('\0') => Some("holds a NUL character".into()),
        Value::String(_) | Value::Unknown => None,
        wrong => Some(format!("is {}, not a string", wrong.type_name())),
    }
}

fn words_problem(words: &[Value]) -> Option<String> {
    (words.iter().enumerate())
        .find_map(|(index, word)| Some(format!("item {index} {}", word_problem(word)?)))
}

fn variables_problem(variables: &Properties, secret_names: bool) -> Option<String> {
    variables.iter().find_map(|(name, value)| {
        let problem = if name.is_empty() || name.contains(['=', '\0']) {
            "has a name that is empty, or holds `=` or NUL".into()
        } else {
            word_problem(value)?
        };
        Some(if secret_names {
            format!("has a variable that {problem}")
        } else {
            format!("variable {name:?} {problem}")
        })
    })
}
