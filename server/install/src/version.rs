//! Versions, and the ways to ask for one.

use std::fmt;

use semver::{Version, VersionReq};

use crate::Error;

/// Which versions will do: `3.9.0`, `3.9` (any 3.9.x), or constraints such as `~> 3.9` and
/// `>= 3, < 4`. A pre-release has to be named.
#[derive(Clone, Debug)]
pub struct Wanted {
    text: String,
    requirement: VersionReq,
}

impl Wanted {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let clauses: Vec<_> = text.split(',').map(|clause| as_semver(clause.trim())).collect();
        match VersionReq::parse(&clauses.join(",")) {
            Ok(requirement) => Ok(Self { text: text.into(), requirement }),
            Err(_) => Err(Error::Request(format!(
                "{text:?} is not a version: write it like `3.9.0`, `~> 3.9` or `>= 3, < 4`"
            ))),
        }
    }

    /// Any version but a pre-release.
    pub(crate) fn any_release() -> Self {
        Self { text: "*".into(), requirement: VersionReq::STAR }
    }

    pub fn admits(&self, version: &Version) -> bool {
        self.requirement.matches(version)
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Rewrites one of Terraform's constraints in the `semver` crate's syntax.
fn as_semver(clause: &str) -> String {
    let number = clause.trim_start_matches(['<', '>', '=', '~', ' ']);
    let operator = clause[..clause.len() - number.len()].trim();
    let number = number.strip_prefix('v').unwrap_or(number);
    match (operator, &number.split('.').collect::<Vec<_>>()[..]) {
        ("", _) => format!("={number}"),
        ("~>", [major, _]) => format!(">={number},<={major}"),
        ("~>", _) => format!("~{number}"),
        _ => format!("{operator}{number}"),
    }
}

/// Reads `1.2.3` or `v1.2.3`.
pub(crate) fn exact(text: &str) -> Option<Version> {
    Version::parse(text.strip_prefix('v').unwrap_or(text)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_mean_what_they_mean_in_terraform() {
        let offered =
            ["0.9.0", "0.14.0", "3.8.0", "3.9.0", "3.9.4", "3.10.0", "4.0.0-rc1", "4.1.0"];
        for (text, newest) in [
            ("3.9.0", "3.9.0"),
            ("v3.9.0", "3.9.0"),
            ("3.9", "3.9.4"),
            ("~> 3.9", "3.10.0"),
            ("~> 0.9", "0.14.0"),
            ("~> 3.9.1", "3.9.4"),
            (">= 3, < 4.1", "3.10.0"),
            ("4.0.0-rc1", "4.0.0-rc1"),
        ] {
            let wanted = Wanted::parse(text).unwrap();
            let admitted = offered.iter().filter_map(|v| exact(v)).filter(|v| wanted.admits(v));
            assert_eq!(admitted.max(), exact(newest), "{text}");
        }
        for text in ["", "newest", "1.2.3.4", "../1"] {
            assert!(Wanted::parse(text).is_err(), "{text}");
        }
    }
}
