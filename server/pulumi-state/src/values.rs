//! Property values as Pulumi stores them: JSON in which a map with a signature key stands for a
//! secret or a resource. Assets and archives stay maps.

use std::collections::BTreeMap;

use resmon_model::{JsonSize, Number, Properties, ResourceRef, Size, Urn, Value};
use resmon_proto_pulumi::signatures::{RESOURCE, SECRET, SIGNATURE, UNKNOWN};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{Cipher, CipherError};

/// Wraps an ordinary map that would be taken for one with a signature. No Pulumi program makes one.
const LITERAL: &str = "resmon:literal";

/// Protects the stack. The engine's limit is far lower, but counts no secret marks, and an older
/// resmon stored deeper values.
const MAX_DEPTH: usize = 1024;
/// A secret inside another is quoted again, which doubles its size. Deeper marks add no secrecy.
const MAX_SECRET_DEPTH: usize = 4;

pub type Raw = Box<RawValue>;

/// Like `serde_json::Value`, but a number keeps every digit.
#[derive(Default, Serialize)]
#[serde(untagged)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    Number(Raw),
    String(String),
    List(Vec<Json>),
    Map(BTreeMap<String, Json>),
}

/// Gives the cipher when a secret is met, and not before, since a key is slow to derive.
pub type Unlock<'a, E> = dyn FnMut() -> Result<Cipher, E> + 'a;

pub struct Writer<'a> {
    /// `None` writes secrets in the clear.
    unlock: Option<Box<Unlock<'a, CipherError>>>,
    cipher: Option<Cipher>,
}

impl<'a> Writer<'a> {
    pub fn new(unlock: Option<Box<Unlock<'a, CipherError>>>) -> Self {
        Self { unlock, cipher: None }
    }

    pub fn encrypts(&self) -> bool {
        self.unlock.is_some()
    }

    /// The salt under which secrets have been written, if any have.
    pub fn salt(&self) -> Option<&str> {
        self.cipher.as_ref().map(Cipher::salt)
    }

    pub fn properties(&mut self, map: &Properties) -> Result<BTreeMap<String, Json>, CipherError> {
        self.map(map, 0)
    }

    pub fn value(&mut self, value: &Value) -> Result<Json, CipherError> {
        self.inside(value, 0)
    }

    fn map(
        &mut self,
        map: &Properties,
        secrets: usize,
    ) -> Result<BTreeMap<String, Json>, CipherError> {
        let mut written = BTreeMap::new();
        for (key, item) in map {
            written.insert(key.clone(), self.inside(item, secrets)?);
        }
        Ok(written)
    }

    /// Writes a value that lies inside so many secrets.
    fn inside(&mut self, value: &Value, secrets: usize) -> Result<Json, CipherError> {
        Ok(match value {
            Value::Null => Json::Null,
            Value::Bool(flag) => Json::Bool(*flag),
            Value::Number(number) => {
                RawValue::from_string(number.to_string()).map_or(Json::Null, Json::Number)
            }
            Value::String(text) => Json::String(text.clone()),
            Value::Unknown => Json::String(UNKNOWN.into()),
            Value::List(items) => {
                let mut written = Vec::with_capacity(items.len());
                for item in items {
                    written.push(self.inside(item, secrets)?);
                }
                Json::List(written)
            }
            Value::Map(map) => match (Json::Map(self.map(map, secrets)?), map.get(SIGNATURE)) {
                (json, Some(Value::String(mark))) if is_ours(mark) => {
                    signed(LITERAL, [("value", json)])
                }
                (json, _) => json,
            },
            Value::Secret(inner) if secrets == MAX_SECRET_DEPTH => self.inside(inner, secrets)?,
            Value::Secret(inner) => self.secret(inner, secrets)?,
            Value::Resource(reference) => write_reference(reference),
        })
    }

    fn secret(&mut self, inner: &Value, secrets: usize) -> Result<Json, CipherError> {
        let text = serde_json::to_string(&self.inside(inner, secrets + 1)?)
            .map_err(|error| CipherError::Encrypt(error.to_string()))?;
        // A secret inside another is encrypted along with it.
        let (Some(unlock), 0) = (self.unlock.as_mut(), secrets) else {
            return Ok(signed(SECRET, [("plaintext", Json::String(text))]));
        };
        let ciphertext = unlocked(&mut self.cipher, unlock)?.encrypt(&text)?;
        Ok(signed(SECRET, [("ciphertext", Json::String(ciphertext))]))
    }
}

fn is_ours(signature: &str) -> bool {
    [SECRET, RESOURCE, LITERAL].contains(&signature)
}

fn unlocked<'c, E>(slot: &'c mut Option<Cipher>, unlock: &mut Unlock<E>) -> Result<&'c Cipher, E> {
    match slot {
        Some(cipher) => Ok(cipher),
        None => Ok(slot.insert(unlock()?)),
    }
}

fn write_reference(reference: &ResourceRef) -> Json {
    let id = (!reference.id.is_null()).then(|| ("id", reference.id.as_str().unwrap_or_default()));
    let fields = [("urn", reference.urn.as_str()), ("packageVersion", &reference.package_version)];
    signed(
        RESOURCE,
        fields.into_iter().chain(id).map(|(key, text)| (key, Json::String(text.into()))),
    )
}

fn signed(signature: &str, fields: impl IntoIterator<Item = (&'static str, Json)>) -> Json {
    let fields = fields.into_iter().chain([(SIGNATURE, Json::String(signature.into()))]);
    Json::Map(fields.map(|(key, item)| (key.into(), item)).collect())
}

/// None of these quotes the value, which may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("{0}")]
    Damaged(&'static str),
    #[error(transparent)]
    Cipher(#[from] CipherError),
    #[error("its secrets provider is {0:?}")]
    SecretsProvider(String),
    #[error("it would not fit in memory")]
    TooLarge,
    #[error("it has more items than {0} bytes allow")]
    TooManyItems(usize),
}

/// Which engine wrote a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    /// Its numbers are doubles, and one particular string is an unknown.
    Pulumi,
    Resmon,
}

#[derive(Clone, Copy)]
struct Place {
    author: Author,
    depth: usize,
    in_secret: bool,
}

pub struct Reader<'a> {
    unlock: Box<Unlock<'a, ValueError>>,
    cipher: Option<Cipher>,
    max_resource_bytes: usize,
    /// What is left for the JSON inside secrets, which cannot be measured before it is reached.
    memory: usize,
    /// In the value that is being read.
    items: usize,
}

impl<'a> Reader<'a> {
    pub fn new(
        unlock: Box<Unlock<'a, ValueError>>,
        max_resource_bytes: usize,
        memory: usize,
    ) -> Self {
        Self { unlock, cipher: None, max_resource_bytes, memory, items: 0 }
    }

    pub fn value(&mut self, raw: &RawValue, author: Author) -> Result<Value, ValueError> {
        self.items = 0;
        self.count(JsonSize::of(raw.get()))?;
        self.at(raw, Place { author, depth: 0, in_secret: false })
    }

    /// A secret's JSON has two items beside its value, so a value gets three times its due.
    fn count(&mut self, size: JsonSize) -> Result<(), ValueError> {
        self.items += size.items;
        if self.items / 3 * Size::ITEM > self.max_resource_bytes {
            return Err(ValueError::TooManyItems(self.max_resource_bytes));
        }
        Ok(())
    }

    /// Parses one level at a time, which keeps a number's text and leaves the depth limit to us.
    fn at(&mut self, raw: &RawValue, place: Place) -> Result<Value, ValueError> {
        if place.depth > MAX_DEPTH {
            return Err(ValueError::Damaged("it is nested too deep"));
        }
        let (text, below) = (raw.get(), Place { depth: place.depth + 1, ..place });
        Ok(match text.as_bytes().first() {
            Some(b'n') => Value::Null,
            Some(b't' | b'f') => Value::Bool(text == "true"),
            Some(b'"') => match parse::<String>(text)? {
                text if text == UNKNOWN && place.author == Author::Pulumi => Value::Unknown,
                text => Value::String(text),
            },
            Some(b'[') => {
                let mut items = Vec::new();
                for item in parse::<Vec<&RawValue>>(text)? {
                    items.push(self.at(item, below)?);
                }
                Value::List(items)
            }
            Some(b'{') => self.object(parse(text)?, below)?,
            _ => read_number(text, place.author)?,
        })
    }

    fn object(&mut self, mut fields: Fields, below: Place) -> Result<Value, ValueError> {
        match text_field(&fields, SIGNATURE).as_deref() {
            Some(SECRET) => return self.secret(&fields, below),
            Some(RESOURCE) => return read_reference(&fields),
            Some(LITERAL) => fields = parse(fields.get("value").map_or("", |raw| raw.get()))?,
            _ => {}
        }
        let mut map = Properties::new();
        for (key, item) in fields {
            map.insert(key, self.at(item, below)?);
        }
        Ok(Value::Map(map))
    }

    fn secret(&mut self, fields: &Fields, below: Place) -> Result<Value, ValueError> {
        let text = match (text_field(fields, "plaintext"), text_field(fields, "ciphertext")) {
            (Some(text), None) => text,
            // Pulumi encrypts only the outermost secret, whatever it calls the field.
            (None, Some(text)) if below.in_secret => text,
            (None, Some(text)) => unlocked(&mut self.cipher, &mut self.unlock)?.decrypt(&text)?,
            _ => return Err(ValueError::Damaged("a secret needs `ciphertext` or `plaintext`")),
        };
        let size = JsonSize::of(&text);
        self.count(size)?;
        // The text was counted as a string of the file.
        self.memory =
            self.memory.checked_sub(size.items * JsonSize::ITEM).ok_or(ValueError::TooLarge)?;
        Ok(self.at(parse(&text)?, Place { in_secret: true, ..below })?.secret())
    }
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

fn parse<'a, T: serde::Deserialize<'a>>(text: &'a str) -> Result<T, ValueError> {
    serde_json::from_str(text).map_err(|_| ValueError::Damaged("it is not valid JSON"))
}

fn text_field(fields: &Fields, key: &str) -> Option<String> {
    parse(fields.get(key)?.get()).ok()
}

fn read_number(text: &str, author: Author) -> Result<Value, ValueError> {
    let number = match author {
        Author::Pulumi => text.parse().ok().and_then(Number::from_f64),
        Author::Resmon => Number::parse(text),
    };
    number.map(Value::Number).ok_or(ValueError::Damaged("a number is out of range"))
}

fn read_reference(fields: &Fields) -> Result<Value, ValueError> {
    let damaged = || ValueError::Damaged("a resource reference has no valid URN or id");
    let urn =
        text_field(fields, "urn").and_then(|urn| Urn::parse(&urn).ok()).ok_or_else(damaged)?;
    let id = match fields.get("id").map(|raw| parse::<Option<String>>(raw.get())) {
        None | Some(Ok(None)) => Value::Null,
        Some(Ok(Some(id))) if id.is_empty() => Value::Unknown,
        Some(Ok(Some(id))) => Value::String(id),
        Some(Err(_)) => return Err(damaged()),
    };
    let package_version = text_field(fields, "packageVersion").unwrap_or_default();
    Ok(Value::Resource(Box::new(ResourceRef { urn, id, package_version })))
}
