//! What a store's location names. No message quotes it, since it may hold a password.

use std::path::Path;

use crate::StoreError;
#[cfg(feature = "remote")]
use crate::backend::bucket;
use crate::backend::sqlite;

pub enum Location<'a> {
    #[cfg(feature = "remote")]
    Postgres(&'a str),
    #[cfg(feature = "remote")]
    Bucket(bucket::Address),
    Folder(&'a Path),
}

impl<'a> Location<'a> {
    pub fn parse(text: &'a str) -> Result<Self, StoreError> {
        #[cfg(not(feature = "remote"))]
        if text.contains("://") {
            return Err(StoreError::Unavailable(resmon_model::left_out("buckets or PostgreSQL")));
        }
        #[cfg(feature = "remote")]
        if text.starts_with("postgres://") || text.starts_with("postgresql://") {
            return Ok(Self::Postgres(text));
        }
        #[cfg(feature = "remote")]
        if text.trim() == text
            && let Some(address) = bucket::Address::parse(text)?
        {
            return Ok(Self::Bucket(address));
        }
        let folder = Path::new(text);
        let problem = if !text.is_empty() && sqlite::is_store(folder) {
            return Ok(Self::Folder(folder));
        } else if text.trim() != text {
            "has white space around it: take that out of the folder, or the postgres:// or other URL"
        } else if text.is_empty() || text.contains("://") {
            "must be a folder, or a URL that starts with s3://, gs://, az:// or postgres://"
        } else if ["s3:", "gs:", "az:", "s3//", "gs//", "az//"]
            .iter()
            .any(|it| text.starts_with(it))
        {
            "looks like a bucket's, but does not start with s3://, gs:// or az://. \
             If it is a folder, write it as ./PATH"
        } else if text.starts_with('~') {
            "starts with a `~` that no shell has expanded: write the path out"
        } else if !text.starts_with("./") && resembles_a_database(text) {
            "looks like a database's, but is no URL that starts with postgres://. \
             If it is a folder, write it as ./PATH"
        } else {
            return Ok(Self::Folder(folder));
        };
        Err(StoreError::Unavailable(format!("its location {problem}")))
    }
}

/// A URL with a slip in it, or libpq's other way to name a database, `host=db user=me`.
fn resembles_a_database(text: &str) -> bool {
    let (first, rest) = text.split_once('/').unwrap_or((text, ""));
    let is_scheme = first.to_ascii_lowercase().starts_with("postgr");
    let has_password = |part: &str| part.split_once(':').is_some_and(|it| it.1.contains('@'));
    first.contains([':', '='])
        || (is_scheme && (rest.starts_with('/') || text.contains(['@', ':'])))
        || text.split('/').any(has_password)
        || text.contains("password=")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_refused_and_not_quoted() {
        for slip in [
            "postgres:/u:hunter2@h/db",
            "postgres:u:hunter2@h/db",
            "postgress://u:hunter2@h/db",
            "POSTGRES://u:hunter2@h/db",
            "postgres//u:hunter2@h/db",
            "postgres//h/db",
            "postgres/u@h/db",
            r"postgres:\\u:hunter2@h\db",
            "postgres;//h/db",
            " postgres://u:hunter2@h/db",
            "'postgres://u:hunter2@h/db'",
            "//u:hunter2@h/db",
            "u:hunter2@h/db",
            "h:5432/db",
            "host=/run/pg password=hunter2",
            "state\r",
        ] {
            let error = Location::parse(slip).err().expect(slip).to_string();
            assert!(error.contains("postgres://") && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn an_unusual_folder_is_still_one() {
        for path in ["postgres", "postgres/state", "/jobs/a@2/12:00/s", "a/env=dev", "./a:b@c"] {
            assert!(matches!(Location::parse(path), Ok(Location::Folder(_))), "{path}");
        }
    }
}
