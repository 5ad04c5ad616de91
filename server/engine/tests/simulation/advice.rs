//! What the hints of each problem tell a person to do.

use resmon_model::Urn;
use resmon_problem::{Diagnostic, Exemption, Hint, Obstruction, Problem};

pub enum Advice {
    Mark(Urn),
    DropAllImports,
    Unprotect,
    Move,
    Refresh,
    DropImport,
    DropRead,
    AllowDeleteFirst,
    RaiseQuota,
    DeleteBeforeCreate,
    RunAgain,
}

/// With the resources that it names, beside the one that it is about.
pub fn advice_of(error: &Diagnostic) -> Option<(Advice, Vec<Urn>)> {
    use Problem::*;
    for hint in &error.hints {
        if let Hint::StillInUse(urn) = hint {
            return Some((Advice::Mark(urn.clone()), Vec::new()));
        }
    }
    let problem = error.problem.as_deref()?;
    let advice = match problem {
        CannotDeleteFirst(urn, obstruction) => {
            return Some((past(*obstruction)?, vec![urn.clone()]));
        }
        ConflictUnresolved { kept, .. } => {
            return Some((past_any(kept)?, kept.iter().map(|(urn, _)| urn.clone()).collect()));
        }
        DropUnconfirmed(urns) => Advice::Mark(urns[0].clone()),
        MarkedButUsed { urn, .. }
        | MayBeDeclared { urn, .. }
        | AwaitedButUsed { used: urn, .. }
        | ConflictUndecided { leaving: urn, .. } => Advice::Mark(urn.clone()),
        MarkedButUsedByImport { .. } => Advice::DropAllImports,
        Protected(_)
        | MarkedButProtected(_)
        | AwaitedButProtected(_)
        | ReplacesProtected(_)
        | ReplacesProtectedImport(..)
        | ImportOverProtected(_)
        | DuplicateProtected { .. } => Advice::Unprotect,
        PlaceChanged { .. } | DuplicateElsewhere(_) => Advice::Move,
        MarkedButImported(_)
        | ReplacesImported(_)
        | ImportMismatch(_)
        | ObjectNotFound { by_import_option: true, .. } => Advice::DropImport,
        ObjectNotFound { .. } => Advice::DropRead,
        Conflict { .. } => Advice::DeleteBeforeCreate,
        DeletedButDeclared => Advice::RunAgain,
        other if calls_for_refresh(other) => Advice::Refresh,
        _ if error.hints.contains(&Hint::UserIsLeavingToo) => Advice::RunAgain,
        _ => return None,
    };
    Some((advice, Vec::new()))
}

pub fn calls_for_refresh(problem: &Problem) -> bool {
    matches!(problem, Problem::EverythingGone { .. } | Problem::Namesake { .. })
}

fn past(obstruction: Obstruction) -> Option<Advice> {
    match obstruction {
        Obstruction::ImportedElsewhere => Some(Advice::DropAllImports),
        Obstruction::Protected => Some(Advice::Unprotect),
        Obstruction::Imported => Some(Advice::DropImport),
        Obstruction::CreatesFirst => Some(Advice::AllowDeleteFirst),
        Obstruction::LeftOut | Obstruction::StepIsOver => None,
    }
}

fn past_any(kept: &[(Urn, Exemption)]) -> Option<Advice> {
    let first = |kinds: &[Exemption]| kept.iter().find(|(_, it)| kinds.contains(it));
    if let Some((urn, _)) = first(&[Exemption::MayBeImportedByName, Exemption::MayBeDeclared]) {
        Some(Advice::Mark(urn.clone()))
    } else if first(&[Exemption::Protected]).is_some() {
        Some(Advice::Unprotect)
    } else if first(&[Exemption::CreatesFirst]).is_some() {
        Some(Advice::AllowDeleteFirst)
    } else {
        first(&[Exemption::Retained]).map(|_| Advice::RaiseQuota)
    }
}
