//! The release of Pulumi that resmon stands in for.

use semver::{Version, VersionReq};

pub const PULUMI_VERSION: Version = Version::new(3, 260, 0);

/// `range` is as Pulumi has it: `>=3.100.0 <4.0.0 !3.150.0 || 2.x`. An empty one allows any.
pub fn is_in_range(version: &Version, range: &str) -> Result<bool, String> {
    let mut is_met = false;
    for alternative in range.split("||") {
        let terms = terms(alternative).into_iter().map(|term| holds(version, &term));
        let terms: Option<Vec<_>> = terms.collect();
        let terms = terms
            .ok_or_else(|| format!("{range:?} is no range of versions, such as \">=3.100.0\""))?;
        is_met |= !terms.contains(&false);
    }
    Ok(is_met)
}

pub fn check_version(range: &str) -> Result<(), String> {
    is_in_range(&PULUMI_VERSION, range)?.then_some(()).ok_or_else(|| {
        format!(
            "Pulumi CLI version {PULUMI_VERSION} does not satisfy the version range {range:?}. That is \
             the version that this resmon stands in for: widen the range, or upgrade resmon"
        )
    })
}

/// An operator may stand apart from its version.
fn terms(text: &str) -> Vec<String> {
    let mut terms: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match terms.last_mut().filter(|last| last.ends_with(['<', '>', '=', '!'])) {
            Some(operator) => *operator += word,
            None => terms.push(word.into()),
        }
    }
    terms
}

fn holds(version: &Version, term: &str) -> Option<bool> {
    let (is_negated, term) = term.strip_prefix('!').map_or((false, term), |rest| (true, rest));
    let exact = if term.starts_with(['<', '>']) { "" } else { "=" };
    let requirement =
        VersionReq::parse(&format!("{exact}{}", term.trim_start_matches(['=', 'v']))).ok()?;
    Some(requirement.matches(version) != is_negated)
}

#[cfg(test)]
mod tests {
    use super::check_version;

    #[test]
    fn ranges_are_read_as_pulumi_reads_them() {
        for met in
            ["", ">=3.0.0", ">= 3.1.0 < 4.0.0", "3.x", "<3.0.0 || >3.200.0", "!3.1.0", "==3.260.0"]
        {
            assert_eq!(check_version(met), Ok(()), "{met}");
        }
        for unmet in ["3.1.0", ">=3.1.0 <3.2.0", ">=3.0.0 !=3.260.0", "2.x || >=4.0.0"] {
            assert!(check_version(unmet).unwrap_err().contains("does not satisfy"), "{unmet}");
        }
        assert!(check_version("soon").unwrap_err().contains("no range"));
    }
}
