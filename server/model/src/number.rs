use std::fmt;

/// A number that keeps every digit it was given. Equal numbers have one representation.
#[derive(Clone, Debug, PartialEq)]
pub struct Number(Repr);

#[derive(Clone, Debug, PartialEq)]
enum Repr {
    Integer(i64),
    /// Finite, and not a whole number that `Integer` could hold.
    Float(f64),
    /// JSON number text that neither of the others holds exactly.
    Decimal(Box<str>),
}

impl Number {
    /// `None` for NaN and the infinities, which no provider or state file can carry.
    pub fn from_f64(float: f64) -> Option<Self> {
        let whole = float.fract() == 0.0 && float.abs() < 2f64.powi(63);
        let repr = if whole { Repr::Integer(float as i64) } else { Repr::Float(float) };
        float.is_finite().then_some(Self(repr))
    }

    /// Reads a number in JSON's syntax, of any size or precision.
    pub fn parse(text: &str) -> Option<Self> {
        let numeric = text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            && text.ends_with(|c: char| c.is_ascii_digit());
        if !numeric || serde_json::from_str::<serde::de::IgnoredAny>(text).is_err() {
            return None;
        }
        if let Ok(integer) = text.parse::<i64>() {
            return Some(integer.into());
        }
        let float = text.parse::<f64>().ok().and_then(Self::from_f64);
        let exact = float.filter(|float| digits(&float.to_string()) == digits(text));
        Some(exact.unwrap_or_else(|| Self(Repr::Decimal(text.into()))))
    }

    /// How many bytes it keeps as text.
    pub(crate) fn text_held(&self) -> usize {
        if let Repr::Decimal(text) = &self.0 { text.len() } else { 0 }
    }

    pub fn as_i64(&self) -> Option<i64> {
        match self.0 {
            Repr::Integer(integer) => Some(integer),
            _ => None,
        }
    }

    /// The number, if it is neither an `i64` nor too precise for an `f64`.
    pub fn as_exact_float(&self) -> Option<f64> {
        match self.0 {
            Repr::Float(float) => Some(float),
            _ => None,
        }
    }

    /// Whether [`Number::to_f64`] loses nothing.
    pub fn fits_f64(&self) -> bool {
        match self.0 {
            Repr::Integer(integer) => integer as f64 as i128 == i128::from(integer),
            Repr::Float(_) => true,
            Repr::Decimal(_) => false,
        }
    }

    /// The nearest `f64`, for peers that have nothing better.
    pub fn to_f64(&self) -> f64 {
        match &self.0 {
            Repr::Integer(integer) => *integer as f64,
            Repr::Float(float) => *float,
            Repr::Decimal(text) => text.parse::<f64>().unwrap_or(0.0).clamp(f64::MIN, f64::MAX),
        }
    }
}

/// The significant digits of a number's text.
fn digits(text: &str) -> String {
    let mantissa = text.chars().take_while(|c| !matches!(c, 'e' | 'E'));
    mantissa.filter(char::is_ascii_digit).collect::<String>().trim_matches('0').to_owned()
}

impl From<i64> for Number {
    fn from(integer: i64) -> Self {
        Self(Repr::Integer(integer))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Integer(integer) => integer.fmt(f),
            Repr::Float(float) => float.fmt(f),
            Repr::Decimal(text) => text.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_numbers_are_equal_however_they_were_written() {
        for text in ["5.0", "5e0", "50e-1"] {
            assert_eq!(Number::parse(text), Some(5.into()), "{text}");
        }
        assert_eq!(Number::parse("0.1"), Number::from_f64(0.1));
    }

    #[test]
    fn no_digit_is_lost() {
        for text in
            ["18446744073709551615", "9007199254740993", "0.1234567890123456789012", "1e999"]
        {
            assert_eq!(Number::parse(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn only_json_numbers_are_read() {
        for text in ["", "-", "NaN", "inf", "1.", "01", "+1", " 1", "1 ", "1,2", "0x1"] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
        assert_eq!(Number::from_f64(f64::INFINITY), None);
    }
}
