//! Which providers, and which of their types, may run.

use std::sync::Arc;

use resmon_model::package_of;
use wildmatch::WildMatch;

/// Packages that are made to run commands, load code or touch the files of their host.
const HOST_PACKAGES: [&str; 13] = [
    "resmon",
    "command",
    "external",
    "local",
    "pulumi-nodejs",
    "pulumi-python",
    "std",
    "terraform-module",
    "terraform-provider",
    "tf-archive",
    "tf-external",
    "tf-local",
    "tf-shell",
];

pub fn touches_host(package: &str) -> bool {
    HOST_PACKAGES.iter().any(|it| it.eq_ignore_ascii_case(package))
}

/// Patterns for packages and for types.
#[derive(Clone)]
pub struct AllowList(Arc<[Pattern]>);

struct Pattern {
    package: WildMatch,
    /// `None` for all that the package has.
    token: Option<WildMatch>,
}

/// How much of a package is asked for.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    /// Its process, settings and schema.
    Process,
    Type(&'a str),
    Whole,
}

impl AllowList {
    pub fn new(patterns: &[String]) -> Self {
        let pattern = |text: &String| match text.trim() {
            token if token.contains(':') => Pattern {
                package: WildMatch::new(package_of(token)),
                token: Some(WildMatch::new(token)),
            },
            package => Pattern { package: WildMatch::new(package), token: None },
        };
        Self(patterns.iter().map(pattern).collect())
    }

    pub(crate) fn allows(&self, package: &str, extent: Extent) -> bool {
        let covers = |pattern: &Pattern| match (&pattern.token, extent) {
            (None, _) | (_, Extent::Process) => true,
            (Some(pattern), Extent::Type(token)) => pattern.matches(token),
            (Some(_), Extent::Whole) => false,
        };
        self.0.iter().any(|pattern| pattern.package.matches(package) && covers(pattern))
    }
}
