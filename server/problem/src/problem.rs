//! Every problem, and its sentence. "It" is the resource that the diagnostic is about.
//!
//! A variant's name, in kebab case, is its code. Codes are public, and `docs/problems.md` lists them.

use std::fmt::Display;
use std::time::Duration;

use resmon_model::{Excess, PropertyPath, StackName, Urn};

use crate::details::{
    Changed, CycleEdge, Deviation, Exemption, ExprFault, Label, Missing, Obstruction, Reader, Skip,
    Unproven, Wait,
};
use crate::reason::Reason;
use crate::source::Source;
use crate::text::{code_list, either, list, optional};

/// A list of thousands is not read to its end.
const MOST_LINES: usize = 24;

#[derive(Clone, Debug, thiserror::Error, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Problem {
    // The run.
    #[error("{0}")]
    Cancelled(String),
    #[error("{0}")]
    ProgramFailed(String),
    #[error("the state could not be written, so nothing more is started: {0}")]
    CommitFailed(String),
    #[error("the latest record of the object with id `{id}` was not written")]
    RecordLost { id: String },
    #[error("no changes were expected, but there are some: {}", list(.0))]
    UnexpectedChanges(Vec<Changed>),
    #[error("still changing after {passes} passes: {}", list(.changed))]
    NeverStable { passes: u32, changed: Vec<Changed> },
    #[error("{first} waits for something that cannot happen before it:{}", lines(.waits, 0))]
    Stuck { first: Label, waits: Vec<Wait> },
    #[error("{0}")]
    LateResult(String),
    #[error("this run is not in the history: {0}")]
    HistoryNotWritten(String),
    #[error(
        "the stack is in use by {0}, so this previews a state that may be half-way through a change"
    )]
    PreviewBesideRun(String),
    #[error(
        "the store is not answering. The run starts nothing meanwhile, and waits for up to {0} seconds"
    )]
    StoreSilent(u64),
    #[error(
        "the run was too large to keep whole. Its summary counts all of it, but the history leaves out {0}"
    )]
    HistoryAbridged(String),
    #[error("{0}")]
    MessageRefused(String),
    #[error("{}", either(
        .has_client,
        "the client closed its stream, so it cannot confirm the preview",
        "the run has no client that could confirm the preview",
    ))]
    CannotConfirm { has_client: bool },

    // Pulumi programs.
    #[error("the resource monitor failed: {0}")]
    MonitorFailed(String),
    #[error("the program has been silent for 30 seconds, and waits for no resource")]
    ProgramSilent,
    #[error("the hook `{name}` failed: {cause}")]
    HookFailed { name: String, cause: String },
    #[error("the error hook `{name}` failed: {cause}")]
    ErrorHookFailed { name: String, cause: String },
    #[error("it has delete hooks, which are part of the program, so nothing is deleted")]
    HooksNeedProgram,
    #[error(
        "the program gets the number at {0} as a string, since a Pulumi program's numbers are \
         doubles and one would lose digits"
    )]
    NumberAsString(String),
    #[error(
        "the program gets the number at {0} rounded, since a Pulumi program's numbers are doubles"
    )]
    NumberRounded(String),

    // Plans and previews.
    #[error("the state has moved since the plan was saved, or it is another stack's")]
    PlanOutdated,
    #[error("the plan was saved with other targets or delete options")]
    PlanOptionsDiffer,
    #[error("these are not as they were when the plan was saved: {}", code_list(.0))]
    PlanPremisesDiffer(Vec<String>),
    #[error("{0}")]
    BeyondPlan(Deviation),
    #[error("the program no longer declares what the plan has: {}", list(.0))]
    PlannedButDropped(Vec<String>),
    #[error("{urn} would be deleted or replaced, which the {} did not show", either(.saved, "plan", "preview"))]
    NotPreviewed { urn: Urn, saved: bool },
    #[error("its object would be deleted, but the preview showed it as only forgotten")]
    PreviewedAsForgotten,
    #[error(
        "the preview does not show what these callbacks declare, since their values are not known \
         yet: {}", .0.iter().map(Source::to_string).collect::<Vec<_>>().join(", ")
    )]
    PreviewIncomplete(Vec<Source>),
    #[error("whether these stay is not known until the apply, which may delete or replace them: {}", list(.0))]
    Undecided(Vec<Urn>),
    #[error(
        "callbacks on the outputs of new resources have not run; if one declares a resource, \
         `up --plan` stops there"
    )]
    PlanMayBeIncomplete,

    // What the program declares.
    #[error("it is registered twice{}", optional(" (first at ", .first, ")"))]
    RegisteredTwice { first: Option<Source>, has_other_parent: bool },
    #[error("a stack cannot have a parent")]
    StackHasParent,
    #[error("a provider, and nothing else, has a type like `pulumi:providers:PACKAGE`")]
    WrongProviderType,
    #[error("its outputs were given twice; the first stand")]
    OutputsGivenTwice,
    #[error("{0} is given as a provider, but is not one")]
    NotAProvider(Urn),
    #[error("its type has no package: write it like `package:module:Name`")]
    TypeWithoutPackage,
    #[error("the default provider for `{0}` is disabled by `pulumi:disable-default-providers`")]
    DefaultProviderDisabled(String),
    #[error("it and {rival} both claim the stored {stored}")]
    ClaimedTwice { rival: Urn, stored: Urn },
    #[error("{0} {1}")]
    NeverRegistered(Reader, Missing),
    #[error("`{input}` of {owner} {fault}")]
    InvalidInput { input: String, owner: Label, fault: Box<ExprFault> },
    #[error("its outputs are {0}")]
    OutputsTooLarge(Excess),
    #[error(
        "the stack's large values come to more than the limit of {limit} bytes (--max-stack-bytes)"
    )]
    StackTooLarge { limit: usize },
    #[error(
        "the stack's values come to more than the limit of {limit} bytes, which is a third of the \
         memory that resmon can have here"
    )]
    OutOfMemory { limit: usize },
    #[error("its input `{0}` is unknown")]
    UnknownInput(String),
    #[error("its replacement trigger is unknown")]
    UnknownTrigger,
    #[error("`{option}` names `{name}`, which it does not have")]
    OptionTypo { option: &'static str, name: String, meant: String },
    #[error("`secret_outputs` takes whole outputs, so `{name}` is not secret")]
    PartialSecretOutput { name: String, whole: String },
    #[error(
        "no rename is detected for {}: they look like {}, and which is which cannot be told",
        list(.new), list(.old)
    )]
    AmbiguousRename { new: Vec<String>, old: Vec<String> },
    #[error("{0}")]
    CallbackFailed(String),
    #[error("the run was stopped before the program had finished with its new object")]
    CallbackCutShort,

    // Targets.
    #[error("--{option} `{pattern}` names no resource")]
    NoMatch { option: &'static str, pattern: String },
    #[error("--replace {0}")]
    LooseReplace(resmon_model::NotOneInstance),
    #[error("it needs {0}, which does not exist and is left out of this run")]
    NeedsLeftOut(Urn),
    #[error("it now needs {0}, which is stored as needing it")]
    DependencyReversed(Urn),
    #[error("it cannot be deleted while {0} uses it")]
    UserLeftOut(Urn),

    // Providers and places.
    #[error("{0}")]
    ProviderFailed(String),
    #[error("trying again in {wait:?}: {cause}")]
    Retrying { wait: Duration, cause: String },
    #[error("its provider is not in the state")]
    ProviderMissing,
    #[error("the provider {package} is upgraded from {from} to {to}")]
    ProviderUpgraded { package: String, from: String, to: String },
    #[error("the provider {package} goes back from {from} to {to}")]
    ProviderDowngraded { package: String, from: String, to: String },
    #[error(
        "resmon.lock lacks {package} {version}, so that is not checked, and each machine may run another: `resmon install {package}` adds it"
    )]
    ProviderNotLocked { package: String, version: String },
    #[error("its provider lost it in changing its type")]
    RetypeFailed,
    #[error(
        "with another {}, {package} may no longer reach the same objects: {}. {doubt}",
        code_list(.settings), list(.objects.iter().map(Urn::address))
    )]
    PlaceChanged { package: String, settings: Vec<String>, objects: Vec<Urn>, doubt: Unproven },
    #[error(
        "the provider's {} is not known yet; if it leads elsewhere, the apply stops here",
        code_list(.0)
    )]
    PlaceUnknown(Vec<String>),
    #[error(
        "{package} finds none of its {} objects, so it may be looking at the wrong account or \
         server: {}", .objects.len(), list(.objects.iter().map(Urn::address))
    )]
    EverythingGone { package: String, objects: Vec<Urn> },
    #[error(
        "the config has another {}, so the stored settings are used: they reach its objects",
        code_list(.0)
    )]
    StoredSettingsUsed(Vec<String>),
    #[error("the config has another {} than the stored provider", code_list(.0))]
    SettingsNotStored(Vec<String>),
    #[error("its provider {} came from a Terraform state file, which holds no settings, and \
         no program has declared it since", .0.name())]
    ProviderOnlyImported(Urn),
    #[error("its provider {} needs {}, which is ephemeral: only the program can give it, \
         and has not in this run", .0.name(), code_list(.1))]
    EphemeralSettingsMissing(Urn, Vec<PropertyPath>),

    // Reads.
    #[error(
        "it could not be read{}: {cause}",
        either(.interrupted, ", to see what an interrupted run did to it", "")
    )]
    RefreshFailed { interrupted: bool, cause: String },
    #[error("it could not be read, so it is not planned: {0}")]
    UnreadableToPlan(String),
    #[error("it could not be read, so it is not deleted: {0}")]
    UnreadableToDelete(String),
    #[error("it could not be read, so it is not given up: {0}")]
    UnreadableToRelease(String),
    #[error("it cannot be read until the apply has changed what its provider uses")]
    UnreadableUntilApply,
    #[error("it cannot be read in its old place, so its delete will fail: {0}")]
    UnreadableInOldPlace(String),

    // Imports.
    #[error("the id to read is not a string with something in it")]
    InvalidId,
    #[error("its provider finds no object with id `{id}`")]
    ObjectNotFound { id: String, by_import_option: bool },
    #[error(
        "it is not imported, because it would then be replaced: {} cannot change in place",
        code_list(.0)
    )]
    ImportMismatch(Vec<PropertyPath>),
    #[error("it is protected, but importing `{0}` would delete its present object")]
    ImportOverProtected(String),
    #[error("its present object, `{id}`, may be the same one, so it is only forgotten")]
    ImportMayBeSameObject { id: String },
    #[error("it is already in the state")]
    AlreadyInState,
    #[error("the object `{id}` already belongs to {owner}")]
    AlreadyOwned { id: String, owner: Urn },
    #[error("{0} is not in the state")]
    NotInState(Urn),

    // Creates in doubt. `name` is the object's, where that is known.
    #[error(
        "an earlier create was cut short, and may have made its object{}",
        optional(", named `", .name, "`")
    )]
    StoppedInDoubt { urn: Urn, name: Option<String> },
    #[error(
        "its create is in doubt, and may have made its object{}", optional(", named `", .name, "`")
    )]
    CreateInDoubt { urn: Urn, name: Option<String> },
    #[error(
        "{cause}\nAn earlier create was cut short, and may have made its object{}",
        optional(", named `", .name, "`")
    )]
    RetryFailedInDoubt { urn: Urn, name: Option<String>, cause: String },
    #[error(
        "an earlier create was cut short, and this one succeeded: if nothing makes its name \
         unique, the first may have left an object behind"
    )]
    MayHaveLeftObject,
    #[error("no create of `{0}` is in doubt")]
    NothingToAdopt(String),
    #[error("`{pattern}` could be any of {}", code_list(.urns))]
    AmbiguousAdoption { pattern: String, urns: Vec<Urn> },
    #[error("its provider is no longer in the state")]
    AdoptionWithoutProvider,

    // Replacements.
    #[error("it is protected, but would be replaced: {0}")]
    ReplacesProtected(Reason),
    #[error("it has `prevent_destroy`, but would be replaced: {0}")]
    ReplacementPrevented(Reason),
    #[error("it was imported and is protected, but would be replaced: {1}")]
    ReplacesProtectedImport(Urn, Reason),
    #[error("`state protect` or `state move` has protected it, but it would be replaced: {1}")]
    ReplacesKept(Urn, Reason),
    #[error("it is imported, but would be replaced: {0}")]
    ReplacesImported(Reason),
    #[error("the program turns its protection off")]
    Unprotected,
    #[error("to delete first, {0} would have to go too, but it {1}")]
    CannotDeleteFirst(Urn, Obstruction),
    #[error(
        "to delete first, the link of {0} would have to be set back, but it is left out of this run"
    )]
    HolderLeftOut(Urn),
    #[error("its old object was deleted, and the new one has not been created")]
    ReplacementUnfinished,

    // Conflicts.
    #[error("{cause}")]
    Conflict { cause: String, detects_renames: bool },
    #[error("its create met a conflict: {0}")]
    ResolvingConflict(String),
    #[error("{cause}")]
    ConflictUnresolved { cause: String, kept: Vec<(Urn, Exemption)> },
    #[error(
        "its create met a conflict, and {leaving} may be in the way; but {user} uses that, and \
         whether it would have to go too cannot be told yet"
    )]
    ConflictUndecided { leaving: Urn, user: Urn },

    // Deletes.
    #[error("it is protected, so it is not deleted")]
    Protected(Urn),
    #[error(
        "it was moved to this stack, whose program does not declare it yet, so it is not deleted"
    )]
    MovedButNotDeclared(Urn),
    #[error("`prevent_destroy` forbids deleting {}", list(.0))]
    DeletePrevented(Vec<Urn>),
    #[error("it cannot be deleted while {0} uses it")]
    StillUsed(Urn),
    #[error(
        "part of the program could not run, so these {}: {}",
        either(.shown, "may turn out to stay", "are kept"), list(.urns)
    )]
    ProgramIncomplete { shown: bool, urns: Vec<Urn> },
    #[error("it looks dropped, but {}", may_declare(.callbacks))]
    MayBeDeclared { urn: Urn, callbacks: Vec<Source> },
    #[error(
        "not deleted early, since their component registered none of its old children: {}", list(.0)
    )]
    DropUnconfirmed(Vec<Urn>),
    #[error(
        "it was deleted early, because the survey did not see it declared; it is created again, \
         but what the old object held is gone"
    )]
    DeletedButDeclared,
    #[error("it is not deleted, because the run is no longer sure that it may be")]
    DeleteNotApproved,
    #[error("its delete failed, but it is gone: {0}")]
    GoneDespiteError(String),
    #[error("its provider no longer finds it, now that {} has changed", .0.name())]
    GoneAfterChange(Urn),
    #[error("it is not deleted: the object that has its name now has another ARN or uid")]
    Namesake { urn: Urn, old_half: bool },
    #[error(
        "it is not deleted: it reads like {0}, whose provider's settings may lead to the same place"
    )]
    DuplicateElsewhere(Urn),
    #[error("it is not deleted: but for its id, it reads like {other}, which is protected")]
    DuplicateProtected { urn: Urn, old_half: bool, other: Urn },
    #[error(
        "it was not deleted: it has the id of {0}, and differs only in what can change in place"
    )]
    ProbableDuplicate(Urn),

    // Markers, and deletes that the program waits for.
    #[error("it is marked for deletion, but protected")]
    MarkedButProtected(Urn),
    #[error("it is marked for deletion, but the program imports or reads it")]
    MarkedButImported(Urn),
    #[error("it is marked for deletion, but the program imports {user}, which uses it")]
    MarkedButUsedByImport { urn: Urn, user: Urn },
    #[error(
        "it is marked for deletion, but used by {}",
        if .users.is_empty() { "something that this run leaves out".into() } else { list(.users) }
    )]
    MarkedButUsed { urn: Urn, users: Vec<Urn> },
    #[error("the `target` to wait for must be a URN, a name or a pattern")]
    InvalidDeleteTarget,
    #[error("the program waits for {0} to be deleted, but still declares it")]
    AwaitedButDeclared(Urn),
    #[error("the program waits for {0} to be deleted, but it is protected")]
    AwaitedButProtected(Urn),
    #[error("the program waits for {0} to be deleted, but this run leaves it out")]
    AwaitedButLeftOut(Urn),
    #[error("the program waits for {target} to be deleted, but {user} still uses it")]
    AwaitedButUsed { target: Urn, used: Urn, user: Urn },

    // What a delete has done to objects that stay.
    #[error("whether it survived another resource's delete could not be checked: {0}")]
    ReadBackFailed(String),
    #[error("whether it outlived {} could not be checked: {cause}", deleted(.dependency))]
    SurvivalUnknown { dependency: Option<Urn>, cause: String },
    #[error("it went with {}, and so did whatever it held; it is being made again", deleted(.0))]
    LostWithDependency(Option<Urn>),
    #[error(
        "{}; {}", harm(.gone),
        either(.repairing, "it is being repaired", "the next `resmon up` repairs it")
    )]
    Harmed { gone: bool, repairing: bool },
    #[error("{}, after it had been repaired once", harm(.gone))]
    HarmedAgain { gone: bool },
    #[error(
        "since another resource's delete, its {} reads differently; only a replacement could \
         change that, and a repair makes none", code_list(.0)
    )]
    HarmedBeyondRepair(Vec<PropertyPath>),

    // Cycles.
    #[error("these need each other, and none can go first:{}", lines(.edges, *.more))]
    Cycle { edges: Vec<CycleEdge>, more: usize },
    #[error("it reads {0}, which cannot come before it")]
    ReadsAcrossCut(Urn),
    #[error("its cycle does not settle: {} still changes after {updates} updates", code_list(.paths))]
    CycleUnsettled { paths: Vec<PropertyPath>, updates: u32 },
    #[error(
        "giving {} its real value would replace {holder}, so the cycle cannot settle",
        code_list(.paths)
    )]
    LinkWouldReplace { paths: Vec<PropertyPath>, holder: Label },
    #[error("its link to {target} could not be set back: {cause}")]
    UnlinkFailed { target: String, cause: String },
    #[error("its link to {target} could not be set back, so it is deleted first: {cause}")]
    HolderDeletedFirst { target: String, cause: String },
    #[error("{} still refers to {target}: setting it back would replace this", code_list(.paths))]
    UnlinkWouldReplace { paths: Vec<PropertyPath>, target: String },
    #[error("`{0}` has a slot's token in a key, but a token can stand only in a value")]
    TokenInKey(String),
    #[error("its input `slot` is not the token of a slot")]
    NotAToken,
    #[error("the slot {0} is filled twice")]
    SlotFilledTwice(Label),
    #[error("the slot {0} is never filled")]
    SlotNeverFilled(Label),
    #[error("the token of the slot {0} is in no input")]
    SlotUnused(Label),

    // Other stacks.
    #[error("{0}")]
    StackSkipped(Skip),
    #[error(
        "what this stack no longer needs is kept, because {0} may still use it, and is not updated"
    )]
    KeptForReader(StackName),
    #[error("{reader} has read {}, which this changes", code_list(.outputs))]
    ReaderStale { reader: StackName, outputs: Vec<String> },
    #[error("{reader} has read {}, which this removes", code_list(.outputs))]
    ReaderBroken { reader: StackName, outputs: Vec<String> },
    #[error("{reader} still has earlier values of {}, and may use what this deletes", code_list(.outputs))]
    ReaderBehind { reader: StackName, outputs: Vec<String> },
    #[error("stacks that you may not see have read outputs which are no longer so")]
    HiddenReaders,
    #[error("cannot tell which stacks read this one's outputs: {0}")]
    ReadersUnknown(String),

    // Drift and roles.
    #[error("it is not checked, since a run is changing it or has left it in doubt")]
    DriftUnchecked,
    #[error(
        "inputs that are made of secrets which your role may not see are taken to be unchanged. A \
         saved plan lets the apply update them"
    )]
    SecretsAssumed,
}

/// Each item on a line of its own, and then how many are left out.
fn lines<T: Display>(items: &[T], left_out: usize) -> String {
    let shown: String = items.iter().take(MOST_LINES).map(|item| format!("\n  {item}")).collect();
    match left_out + items.len().saturating_sub(MOST_LINES) {
        0 => shown,
        more => format!("{shown}\n  and {more} more"),
    }
}

fn deleted(dependency: &Option<Urn>) -> &str {
    dependency.as_ref().map_or("another resource's delete", Urn::name)
}

fn harm(gone: &bool) -> &'static str {
    either(
        gone,
        "another resource's delete took this one with it, and whatever it held",
        "another resource's delete changed this one",
    )
}

fn may_declare(callbacks: &[Source]) -> String {
    match callbacks {
        [] => "a part of the program that waits for an unknown value may declare it".into(),
        _ => format!("callbacks that could not run yet may declare it: {}", list(callbacks)),
    }
}
