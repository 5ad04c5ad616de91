//! Secret marks, for a plugin that was sent bare values.

use resmon_model::{Properties, Value};

/// Marks whatever in `reply` has the name of something that held a secret in `sent`. A list is
/// marked whole, since its items may have moved. The first of `sent` that has the name decides.
pub fn mark_like(reply: &mut Properties, sent: &[&Properties]) {
    for (key, value) in reply.iter_mut() {
        match (&mut *value, sent.iter().find_map(|sent| sent.get(key))) {
            (Value::Map(inner), Some(Value::Map(sent))) => mark_like(inner, &[sent]),
            (_, Some(sent)) if sent.has_secret() => *value = std::mem::take(value).secret(),
            _ => {}
        }
    }
}

pub fn mark_all(reply: &mut Properties) {
    reply.values_mut().for_each(|value| *value = std::mem::take(value).secret());
}
