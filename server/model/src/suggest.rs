/// The candidate that `wrong` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    within((folded(wrong).chars().count() / 3).clamp(1, 6), wrong, candidates)
}

/// The same for a name that may be right after all, where only a very close candidate tells.
pub fn one_typo_from<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    within(1, name, candidates)
}

/// Case and underscores are the usual mistake between Pulumi's names and Terraform's.
fn folded(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "")
}

fn within<'a>(
    limit: usize,
    wrong: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let wrong = folded(wrong);
    let scored =
        candidates.into_iter().map(|name| (strsim::osa_distance(&wrong, &folded(name)), name));
    scored.filter(|(distance, _)| *distance <= limit).min().map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_close_name_is_suggested() {
        let names = ["cidr_block", "vpc_id", "tags"];
        assert_eq!(nearest("cidrBlock", names), Some("cidr_block"));
        assert_eq!(nearest("tgas", names), Some("tags"));
        assert_eq!(nearest("region", names), None);
    }
}
