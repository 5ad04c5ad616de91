//! Programs as data.

use resmon_engine::{
    Alias, Expr, Inputs, Reference, Registration, RegistrationKind, ResourceOptions, Source,
};
use resmon_model::{Properties, PropertyPath, StackName, Urn, UrnPattern, Value};

use crate::cloud::THING;

pub fn stack() -> StackName {
    StackName::new("sim", "dev").unwrap()
}

pub fn group_urn(name: &str) -> Urn {
    stack().urn(None, "sim:index:Group", name).unwrap()
}

fn provider_urn(user: &Thing) -> Urn {
    stack().urn(None, &format!("pulumi:providers:{}", user.urn().package()), "second").unwrap()
}

/// A resource, which refers to others by logical name.
#[derive(Clone, Debug, Default)]
pub struct Thing {
    pub name: String,
    pub type_token: &'static str,
    pub group: Option<String>,
    /// Generated if there is none.
    pub physical: Option<String>,
    pub fixed: i64,
    pub value: i64,
    pub within: Option<String>,
    pub cascade: bool,
    pub needs: Vec<String>,
    /// Deferred ids.
    pub links: Vec<String>,
    /// Physical names.
    pub tags: Vec<String>,
    /// It is declared in a callback on this one's id.
    pub inside: Option<String>,
    pub replace_with: Vec<String>,
    pub aliases: Vec<Urn>,
    /// It is only read, by its physical name.
    pub only_read: bool,
    /// It has the program's explicit provider.
    pub explicit: bool,
    /// A random history has given it its twists.
    pub dressed: bool,
    pub options: ResourceOptions,
    pub extra: Inputs,
}

pub fn thing(name: &str) -> Thing {
    Thing { name: name.into(), type_token: THING, ..Thing::default() }
}

impl Thing {
    pub fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    pub fn of(self, type_token: &'static str) -> Self {
        Self { type_token, ..self }
    }

    pub fn named(self, physical: &str) -> Self {
        self.with(|it| it.physical = Some(physical.into()))
    }

    pub fn fixed(self, fixed: i64) -> Self {
        Self { fixed, ..self }
    }

    pub fn value(self, value: i64) -> Self {
        Self { value, ..self }
    }

    pub fn within(self, other: &str) -> Self {
        self.with(|it| it.within = Some(other.into()))
    }

    pub fn needs(self, other: &str) -> Self {
        self.with(|it| it.needs.push(other.into()))
    }

    pub fn links(self, other: &str) -> Self {
        self.with(|it| it.links.push(other.into()))
    }

    pub fn inside(self, other: &str) -> Self {
        self.with(|it| it.inside = Some(other.into()))
    }

    pub fn input(self, key: &str, expr: impl Into<Expr>) -> Self {
        self.with(|it| _ = it.extra.insert(key.into(), expr.into()))
    }

    pub fn delete_first(self) -> Self {
        self.with(|it| it.options.delete_before_replace = Some(true))
    }

    pub fn protected(self) -> Self {
        self.with(|it| it.options.protect = Some(true))
    }

    pub fn after_delete_of(self, target: &str) -> Self {
        self.with(|it| it.options.after_delete_of.push(UrnPattern::new(target)))
    }

    pub fn urn(&self) -> Urn {
        stack()
            .urn(self.group.as_deref().map(group_urn).as_ref(), self.type_token, &self.name)
            .unwrap()
    }
}

pub fn read(urn: Urn, path: &str) -> Expr {
    Expr::Reference(Reference { urn, path: path.parse::<PropertyPath>().unwrap(), optional: false })
}

pub fn deferred(value: Expr) -> Expr {
    Expr::Deferred { value: Box::new(value), initial: Box::new(Value::from("").into()) }
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub things: Vec<Thing>,
    /// It waits for each answer and sends only literals, as a Pulumi program does.
    pub awaits_each: bool,
    /// The settings of an explicit provider, which is declared if any thing has it.
    pub provider: Properties,
    pub provider_options: ResourceOptions,
    /// Whatever else it says, ahead of the rest.
    pub preamble: Vec<resmon_engine::ProgramMessage>,
    /// It answers callbacks after its end.
    pub stays: bool,
}

impl Program {
    pub fn find(&self, name: &str) -> Option<&Thing> {
        self.things.iter().find(|thing| thing.name == name)
    }

    pub fn urn(&self, name: &str) -> Urn {
        self.find(name).map_or_else(|| thing(name).urn(), Thing::urn)
    }

    /// Its components and its explicit provider.
    pub fn structure(&self) -> Vec<Registration> {
        let settings = self.provider.iter().map(|(key, it)| (key.clone(), it.clone().into()));
        let user = self.things.iter().find(|thing| thing.explicit);
        let provider = user.map(|user| {
            let options = self.provider_options.clone().into();
            Registration {
                options,
                ..Registration::new(
                    provider_urn(user),
                    RegistrationKind::Provider,
                    settings.collect(),
                )
            }
        });
        let names: std::collections::BTreeSet<_> =
            self.things.iter().filter_map(|thing| thing.group.as_deref()).collect();
        names
            .into_iter()
            .map(|name| {
                Registration::new(group_urn(name), RegistrationKind::Component, Inputs::new())
            })
            .chain(provider)
            .collect()
    }

    pub fn registration(&self, line: u32, thing: &Thing) -> Registration {
        let each = |names: &[String], path| {
            names.iter().map(|name| read(self.urn(name), path)).collect::<Vec<_>>()
        };
        let name = thing
            .physical
            .clone()
            .map_or(Expr::GeneratedName(String::new()), |name| Value::from(name).into());
        let mut inputs = Inputs::from([
            ("name".into(), name),
            ("fixed".into(), Value::from(thing.fixed).into()),
            ("value".into(), Value::from(thing.value).into()),
            ("needs".into(), Expr::List(each(&thing.needs, "id"))),
            (
                "links".into(),
                Expr::List(each(&thing.links, "id").into_iter().map(deferred).collect()),
            ),
            ("tags".into(), Expr::List(each(&thing.tags, "name"))),
        ]);
        let mut options = thing.options.clone();
        if let Some(within) = &thing.within {
            inputs.insert("within".into(), read(self.urn(within), "id"));
            if thing.cascade {
                inputs.insert("cascade".into(), Value::from(true).into());
                options.deleted_with = Some(self.urn(within));
            }
        }
        inputs.extend(thing.extra.clone());
        options.aliases.extend(thing.aliases.iter().cloned().map(Alias::Urn));
        options.replace_with = thing.replace_with.iter().map(|name| self.urn(name)).collect();
        options.providers.extend(thing.explicit.then(|| provider_urn(thing)));
        let kind = match &thing.physical {
            Some(name) if thing.only_read => {
                RegistrationKind::External(Box::new(Value::from(name.as_str()).into()))
            }
            _ => RegistrationKind::Managed,
        };
        Registration {
            parent: thing.group.as_deref().map(group_urn),
            options: options.into(),
            source: Some(Source { file: String::from("main").into(), line, column: 0 }),
            ..Registration::new(thing.urn(), kind, inputs)
        }
    }
}
