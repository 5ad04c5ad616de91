//! Versions, and the ways to ask for one.

use std::fmt;

use semver::{Op, Version, VersionReq};

use crate::Error;

/// Which versions will do: `3.9.0`, `3.9` (any 3.9.x), or constraints such as `~> 3.9` and
/// `>= 3, < 4, != 3.2.0`. A pre-release has to be named.
#[derive(Clone, Debug)]
pub struct Wanted {
    text: String,
    requirement: VersionReq,
    excluded: Vec<VersionReq>,
}

impl Wanted {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut wanted = Self { text: text.into(), ..Self::any_release() };
        for clause in text.split(',').map(str::trim) {
            let excluded = clause.strip_prefix("!=").map(|number| format!("={number}"));
            let parsed = VersionReq::parse(&as_semver(excluded.as_deref().unwrap_or(clause)));
            let parsed = parsed.map_err(|_| {
                Error::Request(format!(
                    "{text:?} is not a version: write it like `3.9.0`, `~> 3.9` or `>= 3, < 4`"
                ))
            })?;
            match excluded {
                Some(_) => wanted.excluded.push(parsed),
                None => wanted.requirement.comparators.extend(parsed.comparators),
            }
        }
        Ok(wanted)
    }

    /// Any version but a pre-release.
    pub(crate) fn any_release() -> Self {
        Self { text: "*".into(), requirement: VersionReq::STAR, excluded: Vec::new() }
    }

    pub fn admits(&self, version: &Version) -> bool {
        self.requirement.matches(version) && !self.excluded.iter().any(|it| it.matches(version))
    }

    /// OpenTofu locks a pre-release only if it is asked for exactly, and never for a range.
    pub(crate) fn may_lock(&self, version: &Version) -> bool {
        let mut clauses = self.requirement.comparators.iter();
        self.admits(version) && (version.pre.is_empty() || clauses.any(|it| it.op == Op::Exact))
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
            ("!= 4.1.0", "3.10.0"),
            ("~> 3.9, != 3.10.0, !=3.9.4", "3.9.0"),
            ("4.0.0-rc1", "4.0.0-rc1"),
        ] {
            let wanted = Wanted::parse(text).unwrap();
            let admitted = offered.iter().filter_map(|v| exact(v)).filter(|v| wanted.admits(v));
            assert_eq!(admitted.max(), exact(newest), "{text}");
        }
        for text in ["", "newest", "1.2.3.4", "../1", "!=", "!= > 1", "1,"] {
            assert!(Wanted::parse(text).is_err(), "{text}");
        }
    }
}
