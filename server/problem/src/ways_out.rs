//! The hints that go with each problem.

use resmon_model::{Urn, is_address};

use crate::details::{ExprFault, Obstruction, Skip};
use crate::hint::Hint;
use crate::problem::Problem;
use crate::text::{code_list, list, state_command};

const LOOK_AGAIN: &str = "run again, to see what the program does now";
const PAST_LIMIT: &str =
    "keep large data in a file and pass its path, or start a daemon with that flag set higher";
const NEW_PLAN: &str = "make a new one with `resmon preview --save-plan FILE`";
const WITH_PROGRAM: &str = "for a destroy or a refresh, add --run-program";
const TARGET_DEPENDENTS: &str = "target that too, or add --target-dependents";

macro_rules! hints {
    ($($text:expr),* $(,)?) => { vec![$(Hint::from($text)),*] };
}

pub(crate) fn ways_out(problem: &Problem) -> Vec<Hint> {
    use Problem::*;
    match problem {
        // The run.
        RecordLost { .. } => hints!["once the store works, see `resmon state pending`"],
        NeverStable { .. } => {
            hints!["look for an input that is new on every run, such as a timestamp"]
        }
        Stuck { .. } => hints!["look for a cycle through a resource reference"],

        // Pulumi programs.
        ProgramSilent => hints![
            "it may only be slow. If not, it waits inside itself: for a value that never comes, or \
             in a cycle that `depends_on`, a component's children or deferred outputs have closed",
            "an interrupt ends it, and nothing that it has yet to declare is deleted"
        ],
        NumberAsString(_) => {
            hints!["pass it on as it is, or parse it as a big integer to compute with it"]
        }

        // Plans and previews.
        PlanOutdated => hints![NEW_PLAN],
        PlanOptionsDiffer => hints!["leave those flags out, since the plan has its own", NEW_PLAN],
        PlanPremisesDiffer(_) => {
            hints!["give the same values again, since a plan holds none", NEW_PLAN]
        }
        BeyondPlan(_)
        | PlannedButDropped(_)
        | NotPreviewed { .. }
        | PreviewedAsForgotten
        | DeleteNotApproved => hints![LOOK_AGAIN],

        // What the program declares.
        RegisteredTwice { has_other_parent: true, .. } => hints![
            "a URN has its parents' types but not their names: start each child's name with its parent's"
        ],
        RegisteredTwice { .. } => hints!["give each its own name"],
        DefaultProviderDisabled(_) => hints!["give it an explicit provider"],
        ClaimedTwice { .. } => hints!["remove the alias, or the resource that it names"],
        InvalidInput { fault, .. } if matches!(**fault, ExprFault::Beyond(_)) => hints![PAST_LIMIT],
        OutputsTooLarge(_) => hints!["any object that was made is on record", PAST_LIMIT],
        StackTooLarge { .. } => {
            hints!["look for a large value that many resources read", PAST_LIMIT]
        }
        OutOfMemory { .. } => hints!["give resmon more memory, or split the stack"],
        UnknownInput(_) => hints![
            "it comes from a resource that this run leaves out, or from a callback that did not run"
        ],
        OptionTypo { meant, .. } => vec![Hint::DidYouMean(meant.clone())],
        PartialSecretOutput { whole, .. } => hints![format!("name `{whole}` instead")],
        AmbiguousRename { .. } => hints!["to keep their objects, give each an alias"],

        // Targets.
        NoMatch { .. } => hints!["give a URN, `TYPE::NAME` or a name; `*` stands for any text"],
        NeedsLeftOut(_) | DependencyReversed(_) => {
            hints!["target that too, or run without --target and --exclude"]
        }
        UserLeftOut(_) => hints![TARGET_DEPENDENTS],

        // Providers and places.
        PlaceChanged { package, settings, .. } => after_place_change(package, settings),
        EverythingGone { .. } => hints![
            "check its settings, and the credentials in the environment",
            "if they really are gone, `resmon refresh` records that",
        ],
        StoredSettingsUsed(_) => {
            hints!["if the config leads to the same place, add --provider-change=same-place"]
        }
        ProviderOnlyImported(_) => hints![
            "declare that provider, even if nothing uses it any more, and run `resmon up`",
            WITH_PROGRAM
        ],
        EphemeralSettingsMissing(..) => {
            hints![
                "keep the provider in the program until its objects are gone",
                "if its settings await a replacement, first `resmon destroy --target` its objects that go",
                WITH_PROGRAM
            ]
        }
        SettingsNotStored(_) => hints![
            "run `resmon up` first, to store the new settings, or name another with --provider"
        ],

        // Imports.
        ObjectNotFound { by_import_option: true, .. } => {
            hints!["to create it instead, remove the import option"]
        }
        ImportMismatch(_) => {
            hints!["make the program match the object, or list that in `ignore_changes`"]
        }
        ImportOverProtected(_) => hints!["correct the import id, or turn `protect` off first"],
        ImportMayBeSameObject { .. } => hints!["if it is another, delete it by hand"],
        AlreadyInState => hints!["import it under another name"],

        // Creates in doubt.
        StoppedInDoubt { urn, .. } | CreateInDoubt { urn, .. } | RetryFailedInDoubt { urn, .. } => {
            hints![
                format!("if it exists, run {}", state_command("adopt", urn, "ID")),
                format!("if it does not, {} dismisses the doubt", state_command("delete", urn, "")),
            ]
        }
        NothingToAdopt(_) => hints![
            "`resmon state pending` lists those that are",
            "`resmon import TYPE NAME ID` takes in any other object",
        ],
        AdoptionWithoutProvider => hints!["use `resmon import TYPE NAME ID` instead"],

        // Replacements.
        ReplacesProtected(_) => hints!["undo the change, or turn `protect` off"],
        ReplacementPrevented(_) => hints!["undo the change, or turn `prevent_destroy` off"],
        ReplacesProtectedImport(urn, _) | ReplacesKept(urn, _) => hints![
            "make the program match the object",
            format!("or, to let it be replaced, run {}", unprotect(urn)),
        ],
        ReplacesImported(_) => {
            hints!["make the program match the object, or remove the import option"]
        }
        CannotDeleteFirst(urn, obstruction) => past_obstruction(urn, *obstruction),
        HolderLeftOut(_) => hints!["include that too"],
        ReplacementUnfinished => hints!["the next successful `resmon up` creates it"],

        // Conflicts.
        Conflict { detects_renames, .. } => hints![
            "if something that this run deletes or replaces is in the way, add \
             --delete-before-create (or --delete-before-create=on-conflict)",
            format!(
                "if the resource was only renamed, give it an alias{}; if the object was made \
                 elsewhere, import it",
                if *detects_renames { "" } else { " or add --detect-renames" }
            ),
        ],
        ConflictUnresolved { kept, .. } if kept.is_empty() => hints![
            "nothing that this run may delete is in the way; if the object was made elsewhere, \
             import it"
        ],
        ConflictUnresolved { kept, .. } => hints![format!(
            "what may be in the way was not deleted: {}",
            list(kept.iter().map(|(urn, exemption)| exemption.of(urn)))
        )],
        ConflictUndecided { leaving, .. } => hints![format!(
            "to delete both first, and make again what is declared, run {}",
            mark_with_dependents(leaving)
        )],

        // Deletes.
        Protected(urn) => hints![format!("to delete it, first run {}", unprotect(urn))],
        MovedButNotDeclared(urn) => hints![
            "move its declaration to this program",
            format!("or, to delete it, first run {}", unprotect(urn)),
        ],
        DeletePrevented(_) => hints![
            "if that is meant, turn `prevent_destroy` off; if not, leave it out with --exclude"
        ],
        StillUsed(_) => hints!["it goes in the first run that moves its user"],
        MayBeDeclared { urn, .. } => {
            hints![format!("if it really is dropped, run {} and try again", mark(urn))]
        }
        DropUnconfirmed(urns) => (urns.iter().take(1))
            .map(|urn| format!("if they really are dropped, mark each: {}", mark(urn)).into())
            .collect(),
        DeletedButDeclared => hints![
            "declare it outside callbacks on new resources' outputs, and outside tests for a dry run"
        ],
        GoneAfterChange(_) => {
            hints!["if that was renamed, this object may have gone along: delete it by hand"]
        }
        Namesake { urn, old_half } => hints![
            "if that is this resource's object after all, `resmon refresh` records it",
            format!("to leave it alone, run {}", forget(urn, *old_half)),
        ],
        DuplicateElsewhere(_) => hints![
            "if the two are one object, run again with --provider-change=same-place, and this \
             entry is only forgotten",
            "if they are in two places, run again with --provider-change=move, and this one is \
             deleted",
        ],
        DuplicateProtected { urn, old_half, .. } => hints![
            format!("if the two are one object, forget this entry with {}", forget(urn, *old_half)),
            "if they are two, turn the other's `protect` off for one run",
        ],
        ProbableDuplicate(_) => hints!["if these are two objects, delete this one by hand"],

        // Markers, and deletes that the program waits for.
        HooksNeedProgram => hints![WITH_PROGRAM],
        MarkedButProtected(urn) => hints![format!("run {}", unprotect(urn)), or_unmark(urn)],
        MarkedButImported(urn) => {
            hints!["to have it made anew, remove its import option", or_unmark(urn)]
        }
        MarkedButUsedByImport { urn, .. } => hints![
            "delete it in a later run than that import, or remove the import option to have both \
             made anew",
            or_unmark(urn),
        ],
        MarkedButUsed { urn, .. } => {
            hints![format!("run {}", mark_with_dependents(urn)), or_unmark(urn)]
        }
        AwaitedButDeclared(_) => {
            hints!["drop the resource from the program, or stop waiting for it"]
        }
        AwaitedButProtected(urn) => hints![format!("run {}", unprotect(urn))],
        AwaitedButLeftOut(_) => hints!["target it too"],
        AwaitedButUsed { used, .. } => hints![format!(
            "move that in a run of its own, or have it deleted and made again with {}",
            mark_with_dependents(used)
        )],

        // What a delete has done to objects that stay.
        ReadBackFailed(_) => hints!["the next run checks again"],
        SurvivalUnknown { .. } => hints!["run `resmon up --refresh`"],
        Harmed { .. } => {
            hints!["if the two are one object, an alias or --delete-before-create avoids the gap"]
        }
        HarmedAgain { .. } => hints!["the next `resmon up` shows what it takes to mend it"],
        HarmedBeyondRepair(_) => {
            hints!["`resmon preview --refresh` shows whether it has to be replaced"]
        }

        // Cycles.
        Cycle { .. } => hints![
            "to break the cycle, mark a link that can be updated in place as deferred, with a \
             value to start from"
        ],
        CycleUnsettled { .. } => {
            hints!["a link reads an output that every update changes; read one that stays"]
        }
        LinkWouldReplace { .. } => {
            hints!["defer another link of the cycle: one that its provider can update in place"]
        }
        NotAToken => hints!["pass the slot's `token` output as it is"],
        SlotNeverFilled(_) => hints!["add a Fill with its token and the real value"],
        SlotUnused(_) => {
            hints!["pass the token on unchanged: once it is encoded or cut up, it cannot be found"]
        }

        // Other stacks.
        StackSkipped(Skip::PlanBroken(_)) => {
            hints!["make a new one with `resmon preview --all --save-plan FILE`"]
        }
        StackSkipped(Skip::ReadsUnknown(_)) => {
            hints!["add --run-program, or let an `up` record it, or destroy one stack at a time"]
        }
        StackSkipped(Skip::Cycle(_)) => {
            hints!["move what both need into a stack of its own, or run one stack at a time"]
        }
        KeptForReader(_) => {
            hints!["mend that stack and run this again, or run this stack alone to delete anyway"]
        }
        ReaderStale { .. } => hints!["update that stack afterwards, or both at once with --all"],
        ReaderBehind { .. } => hints!["update that stack first, or both at once with --all"],
        ReaderBroken { .. } => hints!["change or destroy that stack first, or both with --all"],
        _ => Vec::new(),
    }
}

fn after_place_change(package: &str, settings: &[String]) -> Vec<Hint> {
    let mut hints = hints![
        "if they are in the same place, as with a new DNS name or a tunnel, add \
         --provider-change=same-place",
        "to create them in the new place and delete them from the old, add \
         --provider-change=move; their data is not copied",
    ];
    if !settings.iter().any(|name| is_address(name)) {
        hints.push(Hint::Text(format!(
            "if {} can never lead elsewhere, list it in resmon.yaml under `providers`, \
             `{package}`, `harmless_settings`",
            code_list(settings)
        )));
    }
    hints
}

fn past_obstruction(urn: &Urn, obstruction: Obstruction) -> Vec<Hint> {
    match obstruction {
        Obstruction::CreatesFirst => hints!["if it may go first, remove that option"],
        Obstruction::Imported => hints!["if it may be made anew, remove its import option"],
        Obstruction::ImportedElsewhere => hints![
            "replace in a later run than that import, or remove the import option to have both \
             made anew"
        ],
        Obstruction::Protected => hints![format!("if that is meant, run {}", unprotect(urn))],
        Obstruction::LeftOut => hints![TARGET_DEPENDENTS],
        Obstruction::StepIsOver => Vec::new(),
    }
}

fn unprotect(urn: &Urn) -> String {
    state_command("unprotect", urn, "")
}

fn mark(urn: &Urn) -> String {
    state_command("pend-delete", urn, "")
}

fn mark_with_dependents(urn: &Urn) -> String {
    state_command("pend-delete", urn, "--with-dependents")
}

fn or_unmark(urn: &Urn) -> String {
    format!("or take the marker off with {}", state_command("unpend", urn, ""))
}

/// An old half shares its URN with the live resource, which has to stay on record.
fn forget(urn: &Urn, old_half: bool) -> String {
    state_command("delete", urn, if old_half { "--replaced" } else { "" })
}
