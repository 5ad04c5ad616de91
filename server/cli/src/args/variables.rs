//! `--var` and `--var-file`, which count in the order in which they were typed.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

#[derive(Clone, Debug, PartialEq)]
pub enum Variable {
    /// Unchecked, since clap's error would repeat what may be a secret.
    Value(String),
    File(PathBuf),
}

#[derive(Debug)]
pub struct Variables(pub Vec<Variable>);

impl Variable {
    /// The NAME of a well-formed `NAME=VALUE`.
    pub fn name(&self) -> Option<&str> {
        let Self::Value(pair) = self else { return None };
        let is_part = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || "_-".contains(c);
        let (name, _) = pair.split_once('=')?;
        (!name.is_empty() && name.chars().all(is_part)).then_some(name)
    }
}

impl Args for Variables {
    fn augment_args(command: Command) -> Command {
        let flag = |name| Arg::new(name).long(name).action(ArgAction::Append);
        let value = flag("var").value_name("NAME=VALUE");
        let file = flag("var-file").value_name("FILE").value_parser(value_parser!(PathBuf));
        command
            .arg(value.help("Set a variable of a Terraform configuration"))
            .arg(file.help("Set variables from a .tfvars file. Of these two flags, the last wins"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Variables {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let places = |name| matches.indices_of(name).into_iter().flatten();
        let values = matches.get_many("var").into_iter().flatten().cloned().map(Variable::Value);
        let files = matches.get_many("var-file").into_iter().flatten().cloned().map(Variable::File);
        let mut all: Vec<_> =
            places("var").zip(values).chain(places("var-file").zip(files)).collect();
        all.sort_by_key(|(place, _)| *place);
        Ok(Self(all.into_iter().map(|(_, variable)| variable).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
