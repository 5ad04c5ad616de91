//! What to call a store in front of people.

use percent_encoding::percent_decode_str;

/// The parameters that tell one database from another.
const TELLING: [&str; 5] = ["host", "hostaddr", "port", "dbname", "options"];

/// The location of a store that has been opened, with no user or password.
pub fn name_of(location: &str) -> String {
    #[cfg(feature = "remote")]
    if let Ok(Some(address)) = crate::backend::bucket::Address::parse(location) {
        return address.name();
    }
    let Some((_, rest)) = location.split_once("://") else { return location.into() };
    let (base, query) = rest.split_once('?').unwrap_or((rest, ""));
    let server = base.rsplit('@').next().unwrap_or(base);
    let tells = |pair: &&str| pair.split_once('=').is_some_and(|(key, _)| TELLING.contains(&key));
    let parameters: Vec<_> = query.split('&').filter(tells).collect();
    let mark = if parameters.is_empty() { "" } else { "?" };
    format!("postgres://{server}{mark}{}", parameters.join("&"))
}

/// Whether a location holds one, or seems to.
pub fn has_password(location: &str) -> bool {
    let after_scheme = location.split_once("://").map_or(location, |(_, rest)| rest);
    let has_login = after_scheme.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'));
    has_login || percent_decode_str(location).decode_utf8_lossy().contains("password=")
}

#[cfg(test)]
mod tests {
    use super::name_of;

    #[test]
    fn a_name_keeps_the_place_and_drops_the_credentials() {
        assert_eq!(name_of("s3://b/a/?profile=me&lease_seconds=3"), "s3://b/a");
        assert_eq!(name_of("/srv/a@b"), "/srv/a@b");
        assert_eq!(name_of("postgresql://me:a/b@db:1/x?sslmode=require"), "postgres://db:1/x");
        assert_eq!(name_of("postgres:///x?password=p&host=/run"), "postgres:///x?host=/run");
    }
}
