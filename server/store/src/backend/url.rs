//! What the URLs of databases and buckets share.

use std::time::Duration;

use crate::StoreError;

const USUAL_TERM: Duration = Duration::from_secs(15);

/// The parameter `lease_seconds`.
pub fn parse_term(seconds: Option<&str>) -> Result<Duration, StoreError> {
    let Some(seconds) = seconds else { return Ok(USUAL_TERM) };
    (seconds.parse().ok().filter(|seconds| (1..=3600).contains(seconds)))
        .map(Duration::from_secs)
        .ok_or_else(|| invalid("`lease_seconds` must be a whole number from 1 to 3600"))
}

pub fn invalid(problem: &str) -> StoreError {
    StoreError::Unavailable(format!("its URL is not valid: {problem}"))
}
