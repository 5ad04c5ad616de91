//! Why a `state` or `stack` command is refused. Each sentence has its way out in it.

use resmon_model::Urn;

use crate::text::{first_of, list, optional, state_command};

#[derive(Clone, Debug, thiserror::Error)]
pub enum EditProblem {
    #[error("`{0}` could be any of {urns}: give one URN", urns = list(.1))]
    Ambiguous(String, Vec<Urn>),
    #[error(transparent)]
    Loose(#[from] resmon_model::NotOneInstance),
    #[error("the stack has no resource `{name}`{}", optional("; did you mean ", .nearest, "?"))]
    NoSuchResource { name: String, nearest: Option<Urn> },
    #[error("{0} is used by {users}: add --with-dependents to include them", users = list(.1))]
    HasDependents(Urn, Vec<Urn>),
    #[error("this would take the protected {}: run {} first", list(.all), state_command("unprotect", .first, ""))]
    Protected { first: Urn, all: Vec<Urn> },
    #[error("the create of {0} is in doubt: settle it with {adopt} first", adopt = state_command("adopt", .0, "ID"))]
    InDoubt(Urn),
    #[error(
        "{0} is retained, so it would only be forgotten: run `resmon up` without that option first"
    )]
    Retained(Urn),
    #[error("{0} has no marker: `resmon state pending` lists them")]
    NoMarker(Urn),
    #[error("{0} has no old half: `resmon state pending` lists them")]
    NoOldHalf(Urn),
    #[error("the new name is empty")]
    EmptyName,
    #[error("a create under one of these names is in doubt: see `resmon state pending`")]
    NameInDoubt,
    #[error("{0} already exists: choose another name")]
    NameTaken(Urn),
    #[error("{0} has no object of its own to replace")]
    NoObject(Urn),
    #[error(
        "the stack still has resources: {}. {}, or pass --force to forget them and leave their \
         objects",
        first_of(5, .urns.iter().map(Urn::address)),
        way_to_empty(.urns, *.all_in_doubt)
    )]
    StackNotEmpty { urns: Vec<Urn>, all_in_doubt: bool },
    #[error(
        "the stack has resources that the deployment lacks: {}. Pass --force to forget them and \
         leave their objects",
        first_of(5, .0.iter().map(Urn::address))
    )]
    WouldForget(Vec<Urn>),
    #[error(
        "this would forget the protected {}: pass --force to do so, and leave their objects",
        first_of(5, .0.iter().map(Urn::address))
    )]
    ForgetsProtected(Vec<Urn>),
    #[error("that run was cut short in the middle of a move or rename: name another")]
    VersionInTransfer,
    #[error("{0} cannot be moved by itself: name resources, whose providers go with them")]
    NotMovable(Urn),
    #[error("{0} has unfinished work, which `resmon state pending` lists: run `resmon up` first")]
    Unsettled(Urn),
    #[error(
        "the provider of {0} has no settings yet, since it was imported: run `resmon up` first"
    )]
    PlaceNotKnown(Urn),
    #[error("{0} would be there twice: give one of them another name with `resmon state rename`")]
    TakenThere(Urn),
}

/// What the user should know after a move.
#[derive(Clone, Debug, thiserror::Error)]
pub enum MoveNotice {
    #[error(
        "these dependencies now lead from one stack to the other, so neither orders its deletes by \
         them: {}",
        first_of(5, .0.iter().map(|(user, used)| format!("{} on {}", user.name(), used.name())))
    )]
    EdgesCut(Vec<(Urn, Urn)>),
    #[error(
        "the destination's {package} provider has other settings, so the resources keep theirs, as \
         `{name}`. Its next preview shows what the difference means",
        package = .0.package(),
        name = .0.name()
    )]
    OtherSettings(Urn),
}

fn way_to_empty(urns: &[Urn], all_in_doubt: bool) -> String {
    match urns.first() {
        Some(first) if all_in_doubt => format!(
            "Their creates are in doubt: settle each, as with {} or {}",
            state_command("adopt", first, "ID"),
            state_command("delete", first, "")
        ),
        _ => "Delete them with `resmon destroy`".into(),
    }
}
