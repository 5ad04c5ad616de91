//! Options that name a property wrongly, and so would do nothing.
//!
//! An option may well name a property that an object lacks for now. So a name counts as wrong only
//! if it is one typo away from a property that the object has.

use resmon_model::{Entry, Object, PropertyPath, one_typo_from};
use resmon_problem::Problem;

pub fn in_options(Entry { options, object, .. }: &Entry) -> Vec<Problem> {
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

fn misspelt(option: &'static str, names: &[&str], object: &Object) -> Vec<Problem> {
    let properties = || object.inputs.keys().chain(object.outputs.keys()).map(String::as_str);
    let typo = |name: &&str| {
        let meant = one_typo_from(name, properties().filter(|it| !names.contains(it)))?.into();
        Some(Problem::OptionTypo { option, name: (*name).into(), meant })
    };
    names.iter().filter(|name| properties().all(|it| it != **name)).filter_map(typo).collect()
}

fn part_of_an_output(name: &str, Object { outputs, .. }: &Object) -> Option<Problem> {
    let (whole, _) = name.split_once(['.', '['])?;
    if outputs.contains_key(name) || outputs.get(whole)?.has_secret() {
        return None;
    }
    Some(Problem::PartialSecretOutput { name: name.into(), whole: whole.into() })
}
