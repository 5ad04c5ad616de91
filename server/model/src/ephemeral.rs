//! A provider's settings that are never stored. In their place its entry has a list of their paths.

use crate::{Properties, PropertyPath, Value};

/// The setting that holds the list.
pub const MARKER: &str = "__ephemeral";

/// The paths at which stored settings lack a value.
pub fn paths(stored: &Properties) -> Vec<PropertyPath> {
    let Some(Value::List(paths)) = stored.get(MARKER).map(Value::revealed) else {
        return Vec::new();
    };
    paths.iter().filter_map(|path| path.as_str()?.parse().ok()).collect()
}

/// Takes out the values at `paths`, and lists the paths that had one.
pub fn withhold(settings: &mut Properties, paths: &[PropertyPath]) {
    let mut held: Vec<PropertyPath> = paths.iter().flat_map(|it| it.expand(settings)).collect();
    held.retain(|path| path.get(settings).is_some_and(|value| !value.is_null()));
    if !held.is_empty() {
        remove(settings, &held);
        let held = held.iter().map(|path| path.to_string().into());
        settings.insert(MARKER.into(), Value::List(held.collect()));
    }
}

pub(crate) fn remove(settings: &mut Properties, paths: &[PropertyPath]) {
    settings.remove(MARKER);
    for path in paths {
        // An item of a list keeps its place.
        if !path.set(settings, None) {
            path.set(settings, Some(Value::Null));
        }
    }
}

/// Stored settings with what they lack, from `given` and as secrets. `None` if that lacks it too.
pub fn complete(stored: &Properties, given: &Properties) -> Option<Properties> {
    let mut settings = stored.clone();
    for path in paths(stored) {
        path.set(&mut settings, Some(path.get(given)?.secret()));
    }
    settings.remove(MARKER);
    Some(settings)
}
