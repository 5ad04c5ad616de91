//! The parts that problems are made of.

use std::fmt::{self, Display};

use resmon_model::{Excess, PropertyPath, StackName, Urn};

use crate::source::Source;
use crate::text::{code_list, list, optional, state_command};

/// What to call something that a program has declared.
#[derive(Clone, Debug, PartialEq)]
pub enum Label {
    Resource(Urn),
    DeleteOf(Urn),
    Await,
    StackOutput,
}

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Resource(urn) => return f.write_str(&urn.title()),
            Self::DeleteOf(urn) => return write!(f, "the delete of {}", urn.name()),
            Self::Await => "an await",
            Self::StackOutput => "a stack output",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Changed {
    Output(String),
    Resource(Urn),
}

impl Display for Changed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Output(key) => write!(f, "the output `{key}`"),
            Self::Resource(urn) => urn.fmt(f),
        }
    }
}

/// How a step goes beyond a saved plan.
#[derive(Clone, Debug, PartialEq)]
pub enum Deviation {
    NoSuchStep,
    Action { planned: &'static str, now: &'static str },
    Input(String),
}

impl Display for Deviation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSuchStep => f.write_str("the plan has no such step"),
            Self::Action { planned, now } => {
                write!(f, "the plan says {planned}, but it now takes {now}")
            }
            Self::Input(path) => write!(f, "`{path}` is not what the plan says"),
        }
    }
}

/// Who wants something that the program never gave.
#[derive(Clone, Debug, PartialEq)]
pub enum Reader {
    Input(PropertyPath, Label),
    Child(Label),
    Other(Label),
}

impl Display for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(path, who) => write!(f, "`{path}` of {who} reads"),
            Self::Child(who) => write!(f, "the parent of {who} is"),
            Self::Other(who) => write!(f, "{who} waits for"),
        }
    }
}

/// Each holds an address.
#[derive(Clone, Debug, PartialEq)]
pub enum Missing {
    ComponentOutputs(String),
    Fill(String),
    Resource(String),
}

impl Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ComponentOutputs(it) => write!(f, "the component `{it}`, which is not closed"),
            Self::Fill(it) => write!(f, "the slot `{it}`, which is never filled"),
            Self::Resource(it) => write!(f, "`{it}`, which is not registered"),
        }
    }
}

/// Why an expression has no value. Completes a sentence that starts with the input's name.
#[derive(Clone, Debug, PartialEq)]
pub enum ExprFault {
    /// With the type of the part.
    NotText(&'static str),
    NameOfUnmanaged,
    Withheld,
    Beyond(Excess),
    /// The first `depth` segments of the path lead to something of this shape.
    NoSuchPath {
        resource: Urn,
        path: PropertyPath,
        depth: usize,
        found: Shape,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Secret(&'static str),
    Map { keys: Vec<String>, nearest: Option<String> },
    List(usize),
    Other(&'static str),
}

impl Display for ExprFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Withheld => f.write_str(
                "reads a secret of another stack, which takes the role `deploy` on that stack",
            ),
            Self::NotText(kind) => {
                write!(f, "puts {kind} into a string; pick a part of it, or encode it as JSON")
            }
            Self::NameOfUnmanaged => {
                f.write_str("asks for a generated name, which only a managed resource has")
            }
            Self::Beyond(excess) => write!(f, "makes the inputs {excess}"),
            Self::NoSuchPath { resource, path, depth, found } => {
                let name = resource.title();
                let reached = match depth {
                    0 => name.clone(),
                    _ => format!("`{}`", PropertyPath(path.0[..*depth].to_vec())),
                };
                write!(f, "reads `{path}` of {name}, which does not exist: {reached} {found}")
            }
        }
    }
}

impl Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret(kind) => write!(f, "is {kind}, and secret"),
            Self::Map { keys, .. } if keys.is_empty() => f.write_str("has no keys"),
            Self::Map { keys, nearest } => {
                let keys = if keys.len() <= 100 {
                    format!("`{}`", keys.join("`, `"))
                } else {
                    code_list(keys)
                };
                write!(f, "has {keys}{}", optional("; did you mean `", nearest, "`?"))
            }
            Self::List(length) => write!(f, "is a list of {length}"),
            Self::Other(kind) => write!(f, "is {kind}"),
        }
    }
}

/// One line of a stuck run's account of itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub who: Label,
    /// The name of its state in the engine.
    pub state: &'static str,
    pub what: WaitsFor,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WaitsFor {
    Resource(Label),
    Unregistered(Urn),
    Cycle {
        some: Vec<Label>,
        size: usize,
    },
    WorkOn(Urn),
    /// With the provider.
    Place(Urn),
    Baselines,
    EarlyDeletes,
    Program,
    Callback,
    AllOtherWork,
    Provider,
    Timer,
    Turn,
}

impl Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}) waits for ", self.who, self.state)?;
        match &self.what {
            WaitsFor::Resource(label) => label.fmt(f),
            WaitsFor::Unregistered(urn) => write!(f, "`{}` to be registered", urn.address()),
            WaitsFor::Cycle { some, size } => match size - some.len() {
                0 => write!(f, "the cycle of {} to settle", list(some)),
                more => write!(f, "the cycle of {} and {more} more to settle", list(some)),
            },
            WaitsFor::WorkOn(urn) => write!(f, "other work on {}", urn.name()),
            WaitsFor::Place(urn) => write!(f, "the reads that show where {} leads", urn.address()),
            WaitsFor::Baselines => f.write_str("the reads of what its delete may harm"),
            WaitsFor::EarlyDeletes => f.write_str("the deletes that go before any create"),
            WaitsFor::Program => f.write_str("the program to pause or end"),
            WaitsFor::Callback => f.write_str("the program to answer a callback"),
            WaitsFor::AllOtherWork => f.write_str("all other work to stop"),
            WaitsFor::Provider => f.write_str("its provider"),
            WaitsFor::Timer => f.write_str("the end of a back-off"),
            WaitsFor::Turn => f.write_str("its turn"),
        }
    }
}

/// One edge of a cycle that cannot be cut.
#[derive(Clone, Debug, PartialEq)]
pub struct CycleEdge {
    pub from: Label,
    pub to: Label,
    pub kind: EdgeWording,
    pub at: Option<Source>,
    pub remark: Option<EdgeRemark>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EdgeWording {
    Reads { input: PropertyPath, output: PropertyPath },
    Parent,
    Provider,
    DependsOn,
}

/// What its provider says of changing the input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EdgeRemark {
    Replaces,
    Updates,
}

impl Display for CycleEdge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to, kind, at, remark } = self;
        match kind {
            EdgeWording::Reads { input, output } if output.0.is_empty() => {
                write!(f, "{from}.{input} reads {to}")
            }
            EdgeWording::Reads { input, output } => write!(f, "{from}.{input} reads {to}.{output}"),
            EdgeWording::Parent => write!(f, "{from} is a child of {to}"),
            EdgeWording::Provider => write!(f, "{from} has the provider {to}"),
            EdgeWording::DependsOn => write!(f, "{from} depends on {to}"),
        }?;
        f.write_str(&optional(" (", at, ")"))?;
        f.write_str(match remark {
            Some(EdgeRemark::Replaces) => "; changing it would replace the resource",
            Some(EdgeRemark::Updates) => "; it can be updated in place, so it could be deferred",
            None => "",
        })
    }
}

/// Why new provider settings are not known to reach the same objects.
#[derive(Clone, Debug, PartialEq)]
pub enum Unproven {
    ReadFailed(String),
    MayBeNamesakes,
    NotFound(Vec<String>),
    DeletedFirst,
}

impl Display for Unproven {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ReadFailed(why) => write!(f, "Reading through the new settings failed: {why}"),
            Self::MayBeNamesakes => f.write_str("What the new settings find could be namesakes"),
            Self::NotFound(names) => write!(f, "The new settings do not find {}", list(names)),
            Self::DeletedFirst => f.write_str("They are deleted first"),
        }
    }
}

/// Why a dependent may not be deleted ahead of a replacement.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstruction {
    CreatesFirst,
    Imported,
    ImportedElsewhere,
    Protected,
    LeftOut,
    StepIsOver,
}

impl Display for Obstruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CreatesFirst => "has `delete_before_replace` turned off",
            Self::Imported => "is imported or read",
            Self::ImportedElsewhere => "is imported or read under another name",
            Self::Protected => "is protected",
            Self::LeftOut => "is left out of this run",
            Self::StepIsOver => "could not be created again in this run",
        })
    }
}

/// Why something that may be in a create's way was not deleted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exemption {
    Protected,
    Prevented,
    Retained,
    CreatesFirst,
    LeftOut,
    MayBeImported,
    MayBeImportedByName,
    MayBeDeclared,
}

impl Exemption {
    pub(crate) fn of(self, urn: &Urn) -> String {
        let mark = state_command("pend-delete", urn, "");
        match self {
            Self::Protected => {
                format!(
                    "{urn} is protected (if it may go, run {})",
                    state_command("unprotect", urn, "")
                )
            }
            Self::Prevented => format!("{urn} has `prevent_destroy`"),
            Self::Retained => format!("{urn} is retained"),
            Self::CreatesFirst => format!("{urn} has `delete_before_replace` turned off"),
            Self::LeftOut => format!("{urn} is left out of this run"),
            Self::MayBeImported => format!("{urn} may be what the program imports or reads"),
            Self::MayBeImportedByName => {
                format!("{urn} may be what the program imports or reads (if not, run {mark})")
            }
            Self::MayBeDeclared => format!("{urn} may still be declared (if not, run {mark})"),
        }
    }
}

/// Stands for a provider's own words where it gave none that could be used.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum BadReply {
    #[error("the provider's reply does not fit the request")]
    Misfit,
    #[error("the provider reported success, but gave no id")]
    NoId,
    /// What is stored in place of its words, which may quote a secret.
    #[error("its provider could not finish it")]
    Unfinished,
}

/// Why a plan file is refused before any run starts.
#[derive(Clone, Debug, thiserror::Error)]
pub enum BadPlan {
    #[error("this is not a resmon plan ({0}): make one with `resmon preview --save-plan FILE`")]
    Unreadable(String),
    #[error("the plan has format {found}, but this resmon reads {known}: upgrade resmon")]
    TooNew { found: u32, known: u32 },
}

/// Why a run that is one of a group does not apply.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Skip {
    #[error("it reads {0}, which did not finish")]
    Reads(StackName),
    #[error("{0} reads it, and is not destroyed")]
    StillRead(StackName),
    #[error("it would replace what {0} may use, and that stack cannot follow")]
    WouldStrand(StackName),
    #[error("the plan is for all the stacks together, and does not hold for {0}")]
    PlanBroken(StackName),
    #[error("nothing records what {0} reads, so no order is known to be safe")]
    ReadsUnknown(StackName),
    /// Each reads the next, and the last reads the first.
    #[error("these stacks need each other, and none can go first: {}", ring(.0))]
    Cycle(Vec<StackName>),
}

fn ring(stacks: &[StackName]) -> String {
    let names = stacks.iter().chain(stacks.first()).map(ToString::to_string);
    Vec::from_iter(names).join(" reads ")
}
