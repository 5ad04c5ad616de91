//! Symbolic values, which the daemon computes once the resources that they read exist.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use resmon_proto::v1::expression::Kind;
use resmon_proto::v1::{self as proto, Expression, PathSegment, path_segment};

use crate::path::{self, Segment};

/// A resource's inputs, or a component's outputs. Write them with [`inputs!`](crate::inputs).
pub type Inputs = BTreeMap<String, Output>;

/// A value that may not be known yet. Anything that reads it is ordered after its sources.
///
/// Build strings with [`text!`](crate::text), and compute with [`Stack::apply`](crate::Stack::apply).
/// It has no `Display`, so it cannot end up in a string by accident:
///
/// ```compile_fail,E0277
/// let url = format!("https://{}", resmon_sdk::Output::from("host"));
/// ```
#[derive(Clone)]
pub struct Output(Result<Kind, String>);

impl Output {
    pub fn null() -> Self {
        Self(Ok(Kind::NullValue(proto::Null {})))
    }

    /// `PREFIX-` and seven hex digits, for a resource's inputs. The name stays while the object
    /// lives, and is known before it is created. An empty prefix means the resource's own name.
    pub fn generated_name(prefix: impl Into<String>) -> Self {
        Self(Ok(Kind::GeneratedName(proto::GeneratedName { prefix: prefix.into() })))
    }

    /// Joins strings, numbers and booleans into a string. [`text!`](crate::text) is shorter.
    pub fn concat(parts: impl IntoIterator<Item = Self>) -> Self {
        Self(list(parts).map(Kind::Concat))
    }

    /// The part at a path, written like `rules[0].port` or `tags["a.b"]`.
    pub fn get(&self, path: &str) -> Self {
        let segments = path::parse(path);
        Self(segments.and_then(|segments| segments.into_iter().try_fold(self.0.clone()?, descend)))
    }

    /// The entry with exactly this key, whatever characters it holds.
    pub fn key(&self, key: impl Into<String>) -> Self {
        Self(self.0.clone().and_then(|kind| descend(kind, Segment::Key(key.into()))))
    }

    pub fn index(&self, index: usize) -> Self {
        Self(self.0.clone().and_then(|kind| descend(kind, Segment::Index(index))))
    }

    /// Null, rather than an error, if the resource has no output at this path.
    pub fn optional(self) -> Self {
        Self(self.0.and_then(optional))
    }

    /// Encrypted in the state and masked in events, as is whatever is computed from it.
    pub fn secret(self) -> Self {
        Self(self.into_expression().map(|inner| Kind::Secret(Box::new(inner))))
    }

    /// As compact JSON text, with keys sorted.
    pub fn to_json(&self) -> Self {
        Self(self.clone().into_expression().map(|inner| Kind::Json(Box::new(inner))))
    }

    /// A link that a cycle may cut: its holder is then created with `initial`, and updated with
    /// this value once the rest of the cycle exists.
    pub fn deferred(self, initial: impl Into<Self>) -> Self {
        Self(self.into_expression().and_then(|value| {
            let initial = Some(Box::new(initial.into().into_expression()?));
            Ok(Kind::Deferred(Box::new(proto::Deferred { value: Some(Box::new(value)), initial })))
        }))
    }

    pub(crate) fn unknown() -> Self {
        Self(Ok(Kind::Unknown(proto::Unknown {})))
    }

    pub(crate) fn outputs_of(address: &str) -> Self {
        let reference = proto::Reference { resource: address.into(), ..Default::default() };
        Self(Ok(Kind::Reference(reference)))
    }

    /// A mistake in building a value is carried along, and reported where the value is used.
    pub(crate) fn into_expression(self) -> Result<Expression, String> {
        self.0.map(|kind| Expression { kind: Some(kind) })
    }
}

/// Shows nothing of the value, which may hold secrets.
impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Output").finish_non_exhaustive()
    }
}

pub(crate) fn expressions(inputs: Inputs) -> Result<BTreeMap<String, Expression>, String> {
    let entry = |(key, value): (String, Output)| match value.into_expression() {
        Ok(expression) => Ok((key, expression)),
        Err(problem) => Err(format!("in `{key}`: {problem}")),
    };
    inputs.into_iter().map(entry).collect()
}

fn list(items: impl IntoIterator<Item = Output>) -> Result<proto::ExpressionList, String> {
    let items = items.into_iter().map(Output::into_expression).collect::<Result<_, _>>()?;
    Ok(proto::ExpressionList { items })
}

fn kind_of(expression: Expression) -> Kind {
    expression.kind.unwrap_or(Kind::NullValue(proto::Null {}))
}

fn boxed(kind: Kind) -> Box<Expression> {
    Box::new(Expression { kind: Some(kind) })
}

fn descend(kind: Kind, segment: Segment) -> Result<Kind, String> {
    let missing = |segment: Segment| format!("the value has no `{segment}`");
    match (kind, &segment) {
        (Kind::Reference(mut reference), _) => {
            reference.path.push(path_segment(segment)?);
            Ok(Kind::Reference(reference))
        }
        (Kind::Secret(inner), _) => Ok(Kind::Secret(boxed(descend(kind_of(*inner), segment)?))),
        (Kind::Map(mut map), Segment::Key(key)) => {
            map.entries.remove(key).map(kind_of).ok_or_else(|| missing(segment))
        }
        (Kind::List(list), Segment::Index(index)) => {
            list.items.into_iter().nth(*index).map(kind_of).ok_or_else(|| missing(segment))
        }
        (Kind::Deferred(_), _) => Err("take the path first, and call `deferred` last".into()),
        _ => Err(missing(segment)),
    }
}

fn path_segment(segment: Segment) -> Result<PathSegment, String> {
    let kind = match segment {
        Segment::Key(key) => path_segment::Kind::Key(key),
        Segment::Index(index) => path_segment::Kind::Index(
            index.try_into().map_err(|_| format!("the index {index} is too large"))?,
        ),
        Segment::Any => return Err("a reference names one place, so it takes no `*`".into()),
    };
    Ok(PathSegment { kind: Some(kind) })
}

fn optional(kind: Kind) -> Result<Kind, String> {
    match kind {
        Kind::Reference(reference) => {
            Ok(Kind::Reference(proto::Reference { optional: true, ..reference }))
        }
        Kind::Secret(inner) => Ok(Kind::Secret(boxed(optional(kind_of(*inner))?))),
        _ => Err("only a path into a resource's outputs can be `optional`".into()),
    }
}

impl From<&Self> for Output {
    fn from(output: &Self) -> Self {
        output.clone()
    }
}

impl From<()> for Output {
    fn from((): ()) -> Self {
        Self::null()
    }
}

impl From<bool> for Output {
    fn from(flag: bool) -> Self {
        Self(Ok(Kind::BoolValue(flag)))
    }
}

impl From<f64> for Output {
    fn from(float: f64) -> Self {
        let finite = float.is_finite().then_some(Kind::FloatValue(float));
        Self(finite.ok_or_else(|| format!("{float} is not a finite number")))
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Output {
            fn from(integer: $integer) -> Self {
                let digits = |_| Kind::DecimalValue(integer.to_string());
                Self(Ok(i64::try_from(integer).map_or_else(digits, Kind::IntValue)))
            }
        }
    )*};
}
from_integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

macro_rules! from_strings {
    ($($string:ty),*) => {$(
        impl From<$string> for Output {
            fn from(string: $string) -> Self {
                Self(Ok(Kind::StringValue(string.into())))
            }
        }
    )*};
}
from_strings!(&str, String, &String);

impl<T: Into<Self>> From<Option<T>> for Output {
    fn from(option: Option<T>) -> Self {
        option.map_or_else(Self::null, T::into)
    }
}

impl<T: Into<Self>> FromIterator<T> for Output {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(list(items.into_iter().map(T::into)).map(Kind::List))
    }
}

impl<T: Into<Self>> From<Vec<T>> for Output {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Self>, const N: usize> From<[T; N]> for Output {
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

impl<K: Into<String>, T: Into<Self>> From<BTreeMap<K, T>> for Output {
    fn from(entries: BTreeMap<K, T>) -> Self {
        map(entries)
    }
}

impl<K: Into<String>, T: Into<Self>> From<HashMap<K, T>> for Output {
    fn from(entries: HashMap<K, T>) -> Self {
        map(entries)
    }
}

fn map(entries: impl IntoIterator<Item = (impl Into<String>, impl Into<Output>)>) -> Output {
    let entries = entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    Output(expressions(entries).map(|entries| Kind::Map(proto::ExpressionMap { entries })))
}

impl From<serde_json::Value> for Output {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::null(),
            Json::Bool(flag) => flag.into(),
            Json::Number(number) => match (number.as_i128(), number.as_f64()) {
                (Some(integer), _) => integer.into(),
                (None, float) => float.into(),
            },
            Json::String(string) => string.into(),
            Json::Array(items) => items.into(),
            Json::Object(entries) => map(entries),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{inputs, value};

    #[track_caller]
    fn assert_same(left: Output, right: Output) {
        assert_eq!(left.0.unwrap(), right.0.unwrap());
    }

    #[test]
    fn a_path_is_its_keys_and_indexes() {
        let outputs = Output::outputs_of("a:b:C::d");
        assert_same(outputs.get(r#"rules[1]["a.b"]"#), outputs.key("rules").index(1).key("a.b"));
    }

    #[test]
    fn the_macros_read_like_json() {
        let key = "computed";
        assert_same(
            value!({ type: null, "a-b": [1, -2.5, [], {}, null], (key): { max: u64::MAX }, }),
            json!({"type": null, "a-b": [1, -2.5, [], {}, null], key: {"max": u64::MAX}}).into(),
        );
    }

    #[test]
    fn a_part_of_a_secret_is_secret() {
        assert_same(value!({ a: [1, 2] }).secret().get("a[1]"), value!(2).secret());
    }

    #[test]
    fn a_mistake_is_reported_with_the_input_that_holds_it() {
        let outputs = Output::outputs_of("a:b:C::d");
        for (mistake, expected) in [
            (outputs.get("a..b"), "not a property path"),
            (outputs.get("rules[*]"), "takes no `*`"),
            (outputs.clone().deferred(()).get("id"), "`deferred` last"),
            (value!([1]).index(1), "has no `[1]`"),
            (value!("text").optional(), "can be `optional`"),
            (f64::NAN.into(), "not a finite number"),
        ] {
            let problem = expressions(inputs! { policy: [mistake.to_json()] }).unwrap_err();
            assert!(problem.starts_with("in `policy`") && problem.contains(expected), "{problem}");
        }
    }
}
