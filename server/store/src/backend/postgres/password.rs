//! The password for a server, from the places where libpq looks.

use std::env;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use tokio_postgres::Config;

pub fn find(url: &Config, host: &str, port: u16, passfile: Option<&str>) -> Option<Vec<u8>> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let given = url.get_password().map(Vec::from);
    given.or_else(|| variable("PGPASSWORD").map(OsStringExt::into_vec)).or_else(|| {
        let file = passfile.map(PathBuf::from).or(variable("PGPASSFILE").map(PathBuf::from));
        let bytes = std::fs::read(file.or_else(|| Some(env::home_dir()?.join(".pgpass")))?).ok()?;
        let user = url.get_user().map(String::from).or_else(|| env::var("USER").ok())?;
        let host = if host.starts_with('/') { "localhost" } else { host };
        let wanted = [host, &port.to_string(), url.get_dbname().unwrap_or(&user), &user];
        in_file(&resmon_model::decode(&bytes).ok()?, wanted).map(String::into_bytes)
    })
}

/// Each line is `HOST:PORT:DATABASE:USER:PASSWORD`, and the first that matches counts.
fn in_file(text: &str, wanted: [&str; 4]) -> Option<String> {
    let matches = |line: &Vec<String>| {
        line.len() > 4 && line.iter().zip(wanted).all(|(field, it)| field == "*" || field == it)
    };
    Some(text.lines().map(fields).find(matches)?.swap_remove(4))
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::in_file;

    #[test]
    fn the_first_line_that_matches_gives_the_password() {
        let file = "# db:*:*:*:no\r\nother:*:*:*:no\r\ndb:5432:*:me:a\\:b\\\\\r\n*:*:*:*:last\r\n";
        assert_eq!(in_file(file, ["db", "5432", "state", "me"]).unwrap(), "a:b\\");
        assert_eq!(in_file(file, ["db", "5433", "state", "me"]).unwrap(), "last");
        assert_eq!(in_file("db:5432:state:me", ["db", "5432", "state", "me"]), None);
    }
}
