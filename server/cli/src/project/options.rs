//! The `options` of `resmon.yaml`: flags that every run of the project gets.

use clap::ValueEnum;
use resmon_daemon::seconds;
use resmon_yaml::{Field, Result};

use crate::args::{EarlyDeletes, InDoubt, NewSettings};

#[derive(Debug, Default)]
pub struct RunDefaults {
    pub delete_before_create: Option<EarlyDeletes>,
    pub detect_renames: bool,
    pub until_stable: bool,
    pub in_doubt: Option<InDoubt>,
    pub provider_change: Option<NewSettings>,
    pub lock_timeout: Option<f64>,
    pub allow_downgrade: bool,
}

impl RunDefaults {
    pub fn read(options: Field) -> Result<Self> {
        options.allow(&[
            "delete_before_create",
            "detect_renames",
            "until_stable",
            "in_doubt",
            "provider_change",
            "lock_timeout",
            "allow_downgrade",
        ])?;
        let flag = |name| options.read(name, Field::flag).map(Option::unwrap_or_default);
        let time = |field: Field| seconds(field.text()?).map_err(|problem| field.error(problem));
        Ok(Self {
            delete_before_create: options.read("delete_before_create", early_deletes)?,
            detect_renames: flag("detect_renames")?,
            until_stable: flag("until_stable")?,
            in_doubt: options.read("in_doubt", choice)?,
            provider_change: options.read("provider_change", choice)?,
            lock_timeout: options.read("lock_timeout", time)?,
            allow_downgrade: flag("allow_downgrade")?,
        })
    }
}

fn early_deletes(field: Field) -> Result<EarlyDeletes> {
    match field.flag() {
        Ok(true) => Ok(EarlyDeletes::Always),
        Ok(false) => Ok(EarlyDeletes::Never),
        Err(_) => choice(field),
    }
}

fn choice<T: ValueEnum>(field: Field) -> Result<T> {
    T::from_str(field.text()?, true).map_err(|_| {
        let values = T::value_variants().iter().filter_map(T::to_possible_value);
        let names = Vec::from_iter(values.map(|it| format!("`{}`", it.get_name())));
        field.must_be(&format!("one of {}", names.join(", ")))
    })
}
