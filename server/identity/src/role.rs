//! Roles, and whose they are.

use std::collections::BTreeMap;
use std::fmt;

use resmon_model::StackName;
use wildmatch::WildMatch;

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Read,
    Plan,
    Deploy,
    Admin,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Read, Self::Plan, Self::Deploy, Self::Admin];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Plan => "plan",
            Self::Deploy => "deploy",
            Self::Admin => "admin",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Debug)]
pub struct Identity {
    pub name: String,
    /// The patterns are for `PROJECT/STACK`.
    pub(crate) grants: Vec<(Role, WildMatch)>,
    /// The allow-list of each role that has one.
    pub(crate) providers: BTreeMap<Role, Vec<String>>,
}

impl Identity {
    /// Its highest role on the stack or, with `None`, on any.
    pub fn role(&self, stack: Option<&StackName>) -> Option<Role> {
        let name = stack.map(ToString::to_string);
        let covers = |pattern: &WildMatch| name.as_ref().is_none_or(|name| pattern.matches(name));
        self.grants.iter().filter(|(_, pattern)| covers(pattern)).map(|(role, _)| *role).max()
    }

    pub fn providers(&self, stack: Option<&StackName>) -> Option<&[String]> {
        Some(self.providers.get(&self.role(stack)?)?)
    }

    /// What the program of one of its runs is: a reader of that stack, with the run's providers.
    pub fn of_program(&self, stack: &StackName) -> Self {
        let providers = self.providers(Some(stack)).map(|list| (Role::Read, list.to_vec()));
        Self {
            name: self.name.clone(),
            grants: vec![(Role::Read, WildMatch::new(&stack.to_string()))],
            providers: providers.into_iter().collect(),
        }
    }
}
