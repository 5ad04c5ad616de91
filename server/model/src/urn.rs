use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// The type of a Pulumi program's root component, which is left out of its children's URNs.
pub const ROOT_TYPE: &str = "pulumi:pulumi:Stack";
/// The function that gives another stack's outputs.
pub const STACK_OUTPUTS_TYPE: &str = "resmon:index:StackOutputs";
/// See [`Entry::is_join`](crate::Entry::is_join).
pub const JOIN_TYPE: &str = "resmon:internal:Join";
/// A provider is a resource too. Its type is this, followed by its package.
pub const PROVIDER_TYPE_PREFIX: &str = "pulumi:providers:";
const URN_PREFIX: &str = "urn:pulumi:";
const SEPARATOR: &[u8] = b"::";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NameError {
    #[error(
        "{0:?} is not a valid {1} name: use 1 to 100 letters, digits, `-`, `_` and `.`, not only dots"
    )]
    Stack(String, &'static str),
    #[error("{0:?} is not a valid type: write it like `package:module:Name`, with no `$` or `::`")]
    Type(String),
    #[error("a resource of type `{0}` has an empty name")]
    Empty(String),
    #[error("{0:?} is not a URN: write `urn:pulumi:STACK::PROJECT::TYPE::NAME`")]
    Urn(String),
    #[error("{0:?} does not name a resource: write `TYPE::NAME` or a whole URN")]
    Address(String),
}

/// A project and one of its stacks. Both names are safe to use as file names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StackName {
    project: String,
    stack: String,
}

impl StackName {
    pub fn new(project: &str, stack: &str) -> Result<Self, NameError> {
        for (name, what) in [(project, "project"), (stack, "stack")] {
            let allowed = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            if !allowed || name.len() > 100 || name.chars().all(|c| c == '.') {
                return Err(NameError::Stack(name.into(), what));
            }
        }
        Ok(Self { project: project.into(), stack: stack.into() })
    }

    /// Reads `PROJECT/STACK`, as it is displayed.
    pub fn from_displayed(text: &str) -> Option<Self> {
        let (project, stack) = text.split_once('/')?;
        Self::new(project, stack).ok()
    }

    pub fn project(&self) -> &str {
        &self.project
    }

    pub fn stack(&self) -> &str {
        &self.stack
    }

    /// The URN of a resource of this stack.
    pub fn urn(
        &self,
        parent: Option<&Urn>,
        type_token: &str,
        name: &str,
    ) -> Result<Urn, NameError> {
        Urn::new(&self.stack, &self.project, parent, type_token, name)
    }

    /// Reads a whole URN, or the part of one after the project: `TYPE::NAME`.
    pub fn address(&self, text: &str) -> Result<Urn, NameError> {
        if text.starts_with(URN_PREFIX) {
            return Urn::parse(text);
        }
        Urn::parse(&format!("{URN_PREFIX}{}::{}::{text}", self.stack, self.project))
            .map_err(|_| NameError::Address(text.into()))
    }
}

impl fmt::Display for StackName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.project, self.stack)
    }
}

/// A resource's logical name: `urn:pulumi:STACK::PROJECT::PARENT_TYPE$TYPE::NAME`. Cheap to clone.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Urn(Arc<Parts>);

/// The text, and where in it each part starts.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Parts {
    text: Box<str>,
    project: u32,
    qualified_type: u32,
    type_token: u32,
    name: u32,
}

impl Hash for Urn {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

impl Urn {
    pub fn new(
        stack: &str,
        project: &str,
        parent: Option<&Urn>,
        type_token: &str,
        name: &str,
    ) -> Result<Self, NameError> {
        if type_token.is_empty()
            || type_token.contains('$')
            || type_token.contains("::")
            || type_token.ends_with(':')
        {
            return Err(NameError::Type(type_token.into()));
        }
        if name.is_empty() {
            return Err(NameError::Empty(type_token.into()));
        }
        let (ancestors, joint) = match parent.filter(|parent| !parent.is_root()) {
            Some(parent) => (parent.qualified_type(), "$"),
            None => ("", ""),
        };
        let parts =
            [URN_PREFIX, stack, "::", project, "::", ancestors, joint, type_token, "::", name];
        Self::parse(&parts.concat())
    }

    pub fn parse(text: &str) -> Result<Self, NameError> {
        // Where the next part starts, unless the one at `start` is empty.
        let after = |start: usize| {
            let length = text.as_bytes()[start..].windows(2).position(|it| it == SEPARATOR)?;
            (length > 0).then_some(start + length + SEPARATOR.len())
        };
        let split = || {
            let project = after(text.starts_with(URN_PREFIX).then_some(URN_PREFIX.len())?)?;
            let qualified_type = after(project)?;
            let name = after(qualified_type).filter(|name| *name < text.len())?;
            let ancestors = text[qualified_type..name].rfind('$').map_or(0, |joint| joint + 1);
            let type_token = qualified_type + ancestors;
            u32::try_from(text.len()).ok()?;
            let [project, qualified_type, type_token, name] =
                [project, qualified_type, type_token, name].map(|start| start as u32);
            Some(Parts { text: text.into(), project, qualified_type, type_token, name })
        };
        split().map(|parts| Self(Arc::new(parts))).ok_or_else(|| NameError::Urn(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    pub fn stack(&self) -> &str {
        self.part(URN_PREFIX.len() as u32, self.0.project)
    }

    pub fn project(&self) -> &str {
        self.part(self.0.project, self.0.qualified_type)
    }

    /// The types of the resource's ancestors and its own, joined by `$`.
    pub fn qualified_type(&self) -> &str {
        self.part(self.0.qualified_type, self.0.name)
    }

    pub fn name(&self) -> &str {
        &self.0.text[self.0.name as usize..]
    }

    pub fn type_token(&self) -> &str {
        self.part(self.0.type_token, self.0.name)
    }

    /// `TYPE::NAME`: enough to name the resource within its stack.
    pub fn address(&self) -> &str {
        &self.0.text[self.0.qualified_type as usize..]
    }

    /// The package that manages this resource or, for a provider, the one that it serves.
    pub fn package(&self) -> &str {
        package_of(self.type_token())
    }

    pub fn is_root(&self) -> bool {
        self.qualified_type() == ROOT_TYPE
    }

    pub fn is_provider(&self) -> bool {
        self.type_token().starts_with(PROVIDER_TYPE_PREFIX)
    }

    /// Whether this is a provider that the engine made from the stack's config.
    pub fn is_default_provider(&self) -> bool {
        self.is_provider() && (self.name() == "default" || self.name().starts_with("default_"))
    }

    /// Whether it is a look at another stack's outputs, which an SDK has named.
    pub fn is_stack_outputs(&self) -> bool {
        self.type_token() == STACK_OUTPUTS_TYPE
    }

    /// Its name in a sentence. One that the user never wrote gives way to a description.
    pub fn title(&self) -> String {
        if self.is_default_provider() {
            format!("the default {} provider", self.package())
        } else if self.is_stack_outputs() {
            "the referenced stack".into()
        } else {
            self.name().into()
        }
    }

    /// As one word for a shell. A character that cannot be shown, and so not pasted, becomes the
    /// wildcard of a [`UrnPattern`].
    pub fn quoted(&self) -> String {
        format!("'{}'", self.as_str().replace(crate::is_active, "*").replace('\'', r"'\''"))
    }

    /// Whether its package is a Pulumi plugin's, and neither Terraform's nor built in.
    pub fn is_of_pulumi_plugin(&self) -> bool {
        let package = self.package();
        !matches!(package, "pulumi" | "resmon") && !package.starts_with("tf-")
    }

    /// Whether its type is known to take the secret itself as the id to import.
    pub fn is_imported_by_secret(&self) -> bool {
        let name = self.type_token().rsplit(':').next().unwrap_or_default();
        matches!(name, "RandomPassword" | "RandomBytes" | "random_password" | "random_bytes")
    }

    fn part(&self, start: u32, next: u32) -> &str {
        &self.0.text[start as usize..next as usize - SEPARATOR.len()]
    }
}

/// The package of a resource type, a function or a provider type.
pub fn package_of(token: &str) -> &str {
    token
        .strip_prefix(PROVIDER_TYPE_PREFIX)
        .unwrap_or_else(|| token.split(':').next().unwrap_or(token))
}

impl fmt::Display for Urn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Urn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.address())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack() -> StackName {
        StackName::new("shop", "dev").unwrap()
    }

    #[test]
    fn a_urn_holds_its_ancestors_types_but_not_the_roots() {
        let root = stack().urn(None, ROOT_TYPE, "shop-dev").unwrap();
        let group = stack().urn(Some(&root), "my:index:Group", "g").unwrap();
        let child = stack().urn(Some(&group), "aws:s3/bucket:Bucket", "a::b").unwrap();
        assert_eq!(
            child.as_str(),
            "urn:pulumi:dev::shop::my:index:Group$aws:s3/bucket:Bucket::a::b"
        );
        assert_eq!(
            (child.package(), child.type_token(), child.name()),
            ("aws", "aws:s3/bucket:Bucket", "a::b")
        );
        assert_eq!(stack().address(child.address()), Ok(child));
    }

    #[test]
    fn whatever_parses_is_made_of_its_parts() {
        let pieces = ["a", "é", ":", "::", "::", "$"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut parsed = 0;
        for _ in 0..20_000 {
            let tail: String =
                (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            if let Ok(urn) = Urn::parse(&format!("{URN_PREFIX}{tail}")) {
                assert_eq!(
                    [urn.stack(), urn.project(), urn.qualified_type(), urn.name()].join("::"),
                    tail
                );
                parsed += 1;
            }
        }
        assert!(parsed > 500);
    }

    #[test]
    fn stack_names_cannot_leave_a_folder() {
        for name in ["", "..", "a/b", "a b"] {
            assert!(StackName::new("shop", name).is_err(), "{name}");
        }
    }
}
