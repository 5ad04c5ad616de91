//! `resmon:local:Random`

use async_trait::async_trait;
use resmon_model::call::{Create, Diff, Import, Made, ProviderError, Update};
use resmon_model::{Object, Properties, Value};
use resmon_provider::Result;

use crate::resource::{
    Resource, Scope, any_secret, compare, flag, fresh_id, no_randomness, outputs, required_text,
};
use crate::schema::{self, Attribute, Shape, optional};

const ATTRIBUTES: &[Attribute] = &[
    optional("length", Shape::Length),
    optional("alphabet", Shape::Alphabet),
    optional("secret", Shape::Flag),
    optional("keepers", Shape::Any),
];

const DEFAULT_LENGTH: i64 = 16;
const DEFAULT_ALPHABET: &str = "abcdefghijklmnopqrstuvwxyz0123456789";

pub struct Random;

#[async_trait]
impl Resource for Random {
    fn check(&self, inputs: Properties) -> Result<Properties> {
        let mut inputs = schema::check(ATTRIBUTES, inputs)?;
        inputs.get_or_insert("length", DEFAULT_LENGTH.into());
        inputs.get_or_insert("alphabet", DEFAULT_ALPHABET.into());
        Ok(inputs)
    }

    async fn diff(&self, _scope: &Scope, prior: &Object, inputs: &Properties) -> Result<Diff> {
        Ok(compare(&prior.inputs, inputs, &["length", "alphabet", "keepers"]))
    }

    async fn create(&self, _scope: &Scope, request: Create) -> Result<Made> {
        let Create { inputs, preview, .. } = request;
        let result = if preview { Value::Unknown } else { draw(&inputs)?.into() };
        Ok(Made { id: fresh_id(preview)?, outputs: describe(&inputs, result), ..Made::default() })
    }

    async fn update(&self, _scope: &Scope, request: Update) -> Result<Made> {
        let result = request.prior.outputs.get("result").unwrap_or(&Value::Null).revealed().clone();
        Ok(Made { outputs: describe(&request.inputs, result), ..Made::default() })
    }

    /// The import id is the result. The object gets another, which gives nothing away.
    async fn import(&self, _scope: &Scope, request: Import) -> Result<Option<Object>> {
        let mut inputs = request.hints;
        inputs.insert("length".into(), (request.id.chars().count() as i64).into());
        let inputs = self.check(inputs)?;
        let outputs = describe(&inputs, request.id.into());
        Ok(Some(Object { id: fresh_id(false)?, inputs, outputs, private: Vec::new() }))
    }
}

fn describe(inputs: &Properties, result: Value) -> Properties {
    let undecided = inputs.get("secret").is_some_and(Value::has_unknown);
    let secret = undecided || flag(inputs, "secret") || any_secret(inputs);
    outputs(inputs, [("result", result.secret_if(secret))])
}

fn draw(inputs: &Properties) -> Result<String> {
    let alphabet = Vec::from_iter(required_text(inputs, "alphabet")?.chars());
    let length = match inputs.get("length").map(Value::revealed) {
        Some(Value::Number(length)) => length.as_i64(),
        _ => None,
    };
    let length = length.ok_or_else(|| ProviderError::new("`length` must be a whole number"))?;
    (0..length).map(|_| pick(&alphabet, getrandom::u32).map_err(no_randomness)).collect()
}

/// Draws beyond the last whole round of the alphabet are thrown away, since they would favour its
/// first characters.
fn pick<E>(
    alphabet: &[char],
    mut draw: impl FnMut() -> std::result::Result<u32, E>,
) -> std::result::Result<char, E> {
    let size = alphabet.len() as u32;
    loop {
        let drawn = draw()?;
        if drawn < u32::MAX - u32::MAX % size {
            return Ok(alphabet[(drawn % size) as usize]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draw_that_would_bias_the_result_is_made_again() {
        let mut draws = [u32::MAX, 4].into_iter();
        assert_eq!(pick(&['a', 'b', 'c'], || draws.next().ok_or(())), Ok('b'));
    }
}
