//! How people and programs write a stack's name.

use crate::{NameError, StackName};

/// What Pulumi calls the organization where there are none.
pub const ORGANIZATION: &str = "organization";

/// Whose habits a name follows, which decides what `A/STACK` may mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// `A` is a project, unless it is `organization`.
    Resmon,
    /// `A` may be any organization.
    Pulumi,
}

/// `STACK`, `A/STACK` or `ORGANIZATION/PROJECT/STACK`, as far as the text alone tells.
#[derive(Clone, Debug, PartialEq)]
pub struct SpelledStack {
    pub stack: StackName,
    /// What it means if `A` is a project after all. Refuse the name if the store has that project.
    pub rival: Option<StackName>,
}

impl SpelledStack {
    pub fn parse(text: &str, current_project: &str, dialect: Dialect) -> Result<Self, NameError> {
        let (project, stack, rival) = match text.split('/').collect::<Vec<_>>()[..] {
            [stack] => (current_project, stack, None),
            [first, stack] if first == current_project => (first, stack, None),
            [first, stack] if first == ORGANIZATION || dialect == Dialect::Pulumi => {
                (current_project, stack, StackName::new(first, stack).ok())
            }
            [project, stack] | [_, project, stack] => (project, stack, None),
            _ => return Err(NameError::Stack(text.into(), "stack")),
        };
        Ok(Self { stack: StackName::new(project, stack)?, rival })
    }

    /// Why the name is refused, for when the project of `rival` exists.
    pub fn ambiguity(&self, rival: &StackName) -> String {
        format!(
            "`{rival}` is ambiguous: `{}` may be an organization, but is also a project in this \
             store. Write `{}` for that project's stack, or `{}` for this project's",
            rival.project(),
            rival.in_full(),
            self.stack.in_full()
        )
    }
}

impl StackName {
    /// The spelling that means this stack in any project.
    pub fn in_full(&self) -> String {
        format!("{ORGANIZATION}/{self}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, dialect: Dialect) -> String {
        let SpelledStack { stack, rival } = SpelledStack::parse(text, "shop", dialect).unwrap();
        rival.map_or(stack.to_string(), |rival| format!("{stack} or {rival}"))
    }

    #[test]
    fn only_a_name_of_two_parts_depends_on_the_dialect() {
        for dialect in [Dialect::Resmon, Dialect::Pulumi] {
            assert_eq!(read("dev", dialect), "shop/dev");
            assert_eq!(read("shop/dev", dialect), "shop/dev");
            assert_eq!(read("organization/dev", dialect), "shop/dev or organization/dev");
            assert_eq!(read("acme/blog/dev", dialect), "blog/dev");
            assert!(SpelledStack::parse("a/b/c/d", "shop", dialect).is_err());
        }
        assert_eq!(read("blog/dev", Dialect::Resmon), "blog/dev");
        assert_eq!(read("blog/dev", Dialect::Pulumi), "shop/dev or blog/dev");
    }
}
