//! Options that name a property wrongly, and so would do nothing.
//!
//! An option may well name a property that an object lacks for now. So a name counts as wrong only
//! if it is one slip away from a property that the object has.

use resmon_model::{Entry, Object, PropertyPath, one_slip_from};

use crate::Diagnostic;

pub(super) fn slips_in_options(Entry { options, object, .. }: &Entry) -> Vec<Diagnostic> {
    let secret: Vec<&str> = options.secret_outputs.iter().map(String::as_str).collect();
    let mut found = misspelt("secret_outputs", &secret, object);
    found.extend(secret.iter().filter_map(|name| part_of_an_output(name, object)));
    for (option, paths) in [
        ("ignore_changes", &options.ignore_changes),
        ("replace_on_changes", &options.replace_on_changes),
    ] {
        let names: Vec<&str> = paths.iter().filter_map(PropertyPath::first_key).collect();
        found.extend(misspelt(option, &names, object));
    }
    found
}

fn misspelt(option: &str, names: &[&str], object: &Object) -> Vec<Diagnostic> {
    let properties = || object.inputs.keys().chain(object.outputs.keys()).map(String::as_str);
    let warn = |name: &&str| {
        let meant = one_slip_from(name, properties().filter(|it| !names.contains(it)))?;
        let message = format!("`{option}` names `{name}`, which it does not have");
        Some(Diagnostic::warning(message).hint(format!("did you mean `{meant}`?")))
    };
    names.iter().filter(|name| properties().all(|it| it != **name)).filter_map(warn).collect()
}

fn part_of_an_output(name: &str, Object { outputs, .. }: &Object) -> Option<Diagnostic> {
    let (whole, _) = name.split_once(['.', '['])?;
    let exposed = !outputs.contains_key(name) && !outputs.get(whole)?.has_secret();
    exposed.then(|| {
        Diagnostic::warning(format!(
            "`secret_outputs` takes whole outputs, so `{name}` is not secret"
        ))
        .hint(format!("name `{whole}` instead"))
    })
}
