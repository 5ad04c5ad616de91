/// The candidate that `wrong` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Case and underscores are the usual slip between Pulumi's names and Terraform's.
    let folded = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let wrong = folded(wrong);
    let limit = (wrong.chars().count() / 3).clamp(1, 6);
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
