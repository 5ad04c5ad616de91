//! Values as each language writes them.

use std::collections::BTreeMap;

use resmon_model::{MASK, is_active};
use resmon_proto::v1::Value;
use resmon_proto::v1::value::Kind;

use super::Language;
use crate::display::value::inline;

/// The largest integer that JavaScript's numbers hold exactly.
const EXACT: u64 = 1 << 53;

#[derive(Clone, Copy)]
pub struct Syntax {
    /// `None` for HCL.
    language: Option<Language>,
    /// Null, false and true.
    words: [&'static str; 3],
    list: (&'static str, &'static str),
    map: &'static str,
    indent: &'static str,
    /// What stands before and after the name of a secret's config key.
    secret: (&'static str, &'static str),
}

impl Syntax {
    pub const HCL: Self = Self {
        language: None,
        words: ["null", "false", "true"],
        list: ("[", "]"),
        map: "{",
        indent: "  ",
        secret: ("var.", ""),
    };

    pub fn of(language: Language) -> Self {
        let script = Self { language: Some(language), ..Self::HCL };
        let python = Self { words: ["None", "False", "True"], indent: "    ", ..script };
        let go =
            Self { words: ["nil", "false", "true"], list: ("[]any{", "}"), indent: "\t", ..script };
        match language {
            Language::Python => Self { secret: ("resmon.config.secret(\"", "\")"), ..python },
            Language::TypeScript => Self { secret: ("config.secret(\"", "\")"), ..script },
            Language::Go => {
                Self { map: "resmon.Map{", secret: ("ctx.SecretConfig(\"", "\")"), ..go }
            }
            Language::Rust => {
                Self { indent: "    ", secret: ("(stack.secret_config(\"", "\")?)"), ..script }
            }
            Language::PulumiPython => {
                Self { secret: ("pulumi.Config().require_secret(\"", "\")"), ..python }
            }
            Language::PulumiTypeScript => {
                Self { secret: ("new pulumi.Config().requireSecret(\"", "\")"), ..script }
            }
            Language::PulumiGo => Self {
                map: "map[string]any{",
                secret: ("config.RequireSecret(ctx, \"", "\")"),
                ..go
            },
        }
    }

    /// A secret is not printed, but read from config under `name`.
    pub fn value(self, value: &Value, name: &str, depth: usize) -> String {
        match &value.kind {
            Some(Kind::StringValue(text) | Kind::Resource(text)) if !text.contains(MASK) => {
                self.string(text)
            }
            None | Some(Kind::Secret(_) | Kind::StringValue(_) | Kind::Resource(_)) => {
                let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                [self.secret.0, &name, self.secret.1].concat()
            }
            Some(Kind::NullValue(_) | Kind::Unknown(_)) => self.words[0].into(),
            Some(Kind::BoolValue(flag)) => self.words[1 + usize::from(*flag)].into(),
            Some(Kind::IntValue(number)) => match self.language {
                Some(Language::TypeScript) if number.unsigned_abs() > EXACT => format!("{number}n"),
                Some(Language::Rust) if i32::try_from(*number).is_err() => format!("{number}i64"),
                _ => number.to_string(),
            },
            Some(Kind::FloatValue(_) | Kind::DecimalValue(_)) => inline(value),
            Some(Kind::List(list)) => {
                let item = |(index, item)| self.value(item, &format!("{name}_{index}"), depth + 1);
                self.enclose(self.list, list.items.iter().enumerate().map(item).collect(), depth)
            }
            Some(Kind::Map(map)) => self.map(&map.entries, name, depth),
        }
    }

    pub fn map(self, entries: &BTreeMap<String, Value>, name: &str, depth: usize) -> String {
        let joint = if self.language.is_some() { ": " } else { " = " };
        let entry = |(key, value): (&String, _)| {
            [&self.string(key), joint, &self.value(value, &format!("{name}_{key}"), depth + 1)]
                .concat()
        };
        self.enclose((self.map, "}"), entries.iter().map(entry).collect(), depth)
    }

    pub fn string(self, text: &str) -> String {
        let mut quoted = String::from('"');
        for character in text.chars() {
            let code = u32::from(character);
            match character {
                '"' | '\\' => quoted.extend(['\\', character]),
                '\n' => quoted += "\\n",
                '\t' => quoted += "\\t",
                _ if !is_active(character) || code > 0xffff => quoted.push(character),
                _ if self.language == Some(Language::Rust) => quoted += &format!("\\u{{{code:x}}}"),
                _ => quoted += &format!("\\u{code:04x}"),
            }
        }
        if self.language.is_none() {
            quoted = quoted.replace("${", "$${").replace("%{", "%%{");
        }
        quoted + "\""
    }

    fn enclose(self, (open, close): (&str, &str), parts: Vec<String>, depth: usize) -> String {
        if parts.is_empty() {
            return [open, close].concat();
        }
        let line = |part: &String| format!("{}{part},\n", self.indent.repeat(depth + 1));
        format!(
            "{open}\n{}{}{close}",
            String::from_iter(parts.iter().map(line)),
            self.indent.repeat(depth)
        )
    }
}
