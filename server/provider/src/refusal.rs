//! Why a create was turned away. Most providers say so only in words.
//!
//! A taken name or a full count lets the engine delete something, so each needs a phrase that can
//! mean little else. To mistake an error for throttling or a busy server costs only a retry.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use resmon_model::call::{Obstacle, ProviderError, Refusal, SideEffect};
use resmon_model::{Properties, Urn, Value};

// In these lists a space also stands for `_`, `-` or nothing, so that a phrase finds its error code.

static THROTTLED: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"throttl(ed|ing|e)",
        r"rate (limit|exceeded|quota)",
        r"(requests?|api|calls?|operations?) (limit|quota) (exceeded|reached)",
        r"too many (\w+\s)?(requests|connections|clients|calls|updates)",
        r"(connection|bandwidth|concurrency|daily|hourly) (limit|quota)",
        r"throughput exceeded",
        r"slow down",
        r"reduce your request rate",
        r"quota (metric|group)",
        r"(\bper|(?-i:Per)) (\d+\s)?(sec|second|min|minute|hour|day)s?(\b|(?-i:[A-Z]))",
        r"\b429\b",
    ])
});

static BUSY: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(operation|update|request|change|creation|deletion|modification)s? (\w+\s){0,6}in progress",
        r"another (\w+\s)?operation",
        r"operation aborted",
        r"prior request not complete",
        r"object has been modified",
        r"concurrent(ly)? (update|modifi|operation|change|access|request|delet)",
        r"being (deleted|terminated|destroyed|removed|modified|updated|accessed)",
        r"(pending|scheduled for|marked for) deletion",
        r"deleted recently",
        r"dead lock",
        r"(acquire|acquiring|obtain|get|take|waiting for|holds?) (\w+\s){0,2}lock\b",
        r"\block (wait|timeout|not available|(is )?held)",
        r"\b(is|are|currently|resource) (locked|busy)\b",
        r"could not serialize access",
    ])
});

static NAME_TAKEN: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"already exist",
        r"exists already",
        r"already (been )?(taken|in use|owned by you|allocated|associated)",
        r"ConditionalCheckFailedException",
        r"name (\S+\s)?(is )?(taken|in use)\b",
        r"(name|resource) exists",
        r"\bfile exists\b",
        r"\beexist\b",
        r"duplicate (key value|entry\s'[^']*'\sfor key)",
        r"(?-i:[a-z]\.Duplicate\b|\bDuplicate(LoadBalancerName|TargetGroupName|Listener)\b)",
        r"InvalidSubnet\.Conflict",
        r"conflicts with (other records|another subnet)",
        r"conflicting RRSet",
    ])
});

static COUNT_FULL: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"quota (((of|for)\s)?\S+\s)?((is|was|has been)\s)?(exceeded|reached)",
        r"exceed(s|ed|ing)? ((the|your|its)\s)?(approved (\w+\s){1,5})?quota",
        r"(?-i:[a-z]LimitExceeded)",
        r"\b(resource|object|instance|count) limit (exceeded|reached)",
        r"maximum number of",
        r"(?-i:TooMany(Buckets|LoadBalancers|TargetGroups|Listeners|HostedZones))",
    ])
});

/// Limits that are not on the number of objects.
static OTHER_LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"size|length|memory|storage|bytes|characters|disk (quota|space|limit)|\bdisk\b",
        r"no space|too (large|long|big)|(larger|longer) than|[\d_\s][kmgt]i?b\b",
        r"(time|duration|depth|retry|tags?) (limit|quota)|deadline|time(d)? out",
    ])
});

/// What looks like one of the phrases above, and is not.
static DECOYS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(\bnot|n't|\bmust|\bshould|\bto|\bif it|\bmay|\bmight)\salready exist",
        r"maximum number of (\w+\s)?(attempts|retries|tries|redirects|tags|items|elements|arguments)",
        // Links, paths and ids may hold any word or number.
        r#"\w+://\S+|(^|[\s"'`(])/\S+|\b429[-.]\w|\w[-.]429\b"#,
    ])
});

/// Says, of a create that left nothing, what was in its way. The host may have set that from a
/// status code, which stands unless the words say that deleting something would not help.
pub(crate) fn classify(error: ProviderError, urn: &Urn, inputs: &Properties) -> ProviderError {
    let status = match error.side_effect {
        SideEffect::Nothing => None,
        SideEffect::Refused(refusal) => Some(refusal),
        _ => return error,
    };
    let side_effect = match refusal(&Message::new(&error.message, urn, inputs), status) {
        Some(refusal) => SideEffect::Refused(refusal),
        None => SideEffect::Nothing,
    };
    ProviderError { side_effect, ..error }
}

fn refusal(message: &Message, status: Option<Refusal>) -> Option<Refusal> {
    let in_words = |obstacle| Some(Refusal { obstacle, by_status: false });
    if message.says(&THROTTLED) {
        return in_words(Obstacle::Throttled);
    }
    if message.says(&BUSY) {
        return in_words(Obstacle::Busy);
    }
    let found = if status.is_some() {
        status
    } else if message.says(&NAME_TAKEN) {
        in_words(Obstacle::NameTaken)
    } else if message.says(&COUNT_FULL) {
        in_words(Obstacle::CountFull)
    } else {
        None
    };
    if found?.obstacle == Obstacle::CountFull && message.says(&OTHER_LIMIT) {
        return None;
    }
    found
}

fn any_of(phrases: &[&str]) -> Regex {
    let pattern = phrases.join("|").replace(' ', r"[\s_-]?");
    // Unicode classes would take many times as long to compile, and the phrases are English.
    let pattern = pattern.replace(r"\w", "[[:word:]]").replace(r"\b", r"(?-u:\b)");
    Regex::new(&format!("(?i){pattern}")).expect("the phrases are valid")
}

/// An error's text, in which the resource's own words are told from the provider's.
struct Message {
    text: String,
    /// Where its name, type or inputs stand without quotes, and so may be the provider's words too.
    echoes: Vec<Range<usize>>,
}

impl Message {
    fn new(original: &str, urn: &Urn, inputs: &Properties) -> Self {
        let short_type = urn.type_token().rsplit(':').next().unwrap_or_default();
        let mut own =
            Vec::from([urn.as_str(), urn.type_token(), short_type, urn.name()].map(String::from));
        collect_words(inputs, &mut own);
        own.extend(own.iter().map(|word| word.to_lowercase()).collect::<Vec<_>>());

        let blank = |found: &Captures| "#".repeat(found[0].len());
        let (mut text, mut echoes) = (DECOYS.replace_all(original, blank).into_owned(), Vec::new());
        for word in own.iter().filter(|word| !word.is_empty()) {
            for (start, _) in original.match_indices(word) {
                let place = start..start + word.len();
                let before = original[..start].chars().next_back().unwrap_or(' ');
                let after = original[place.end..].chars().next().unwrap_or(' ');
                if "\"'`([".contains(before) && "\"'`)]\\".contains(after) {
                    text.replace_range(place, &"#".repeat(word.len()));
                } else if !before.is_alphanumeric() && !after.is_alphanumeric() {
                    echoes.push(place);
                }
            }
        }
        Self { text, echoes }
    }

    /// An echo that is only a part of a phrase does not spoil it: a resource called "quota" can
    /// still exceed one.
    fn says(&self, phrases: &Regex) -> bool {
        phrases.find_iter(&self.text).any(|found| {
            // A phrase may begin or end inside a word.
            let start = self.text[..found.start()].trim_end_matches(char::is_alphanumeric).len();
            let rest = self.text[found.end()..].trim_start_matches(char::is_alphanumeric);
            let phrase = start..self.text.len() - rest.len();
            let spoils = |echo: &Range<usize>| {
                let overlaps = echo.start < found.end() && found.start() < echo.end;
                let inside = phrase.start <= echo.start && echo.end <= phrase.end;
                overlaps && (!inside || *echo == phrase)
            };
            !self.echoes.iter().any(spoils)
        })
    }
}

fn collect_words(properties: &Properties, words: &mut Vec<String>) {
    for (key, value) in properties.iter() {
        // Where an error names an input called `size`, the limit is one of size.
        if !OTHER_LIMIT.is_match(key) {
            words.push(key.clone());
        }
        collect_value(value, words);
    }
}

fn collect_value(value: &Value, words: &mut Vec<String>) {
    match value.revealed() {
        Value::String(text) => words.push(text.clone()),
        Value::Number(number) => words.push(number.to_string()),
        Value::List(items) => items.iter().for_each(|item| collect_value(item, words)),
        Value::Map(fields) => collect_words(fields, words),
        _ => {}
    }
}

#[cfg(test)]
mod tests;
