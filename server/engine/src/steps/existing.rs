//! A resource that exists: is it still in reach, how does it stand, and what does it take?

use std::sync::Arc;

use resmon_model::conventions::{expects_reads, misses_new_secrets, provider_outputs};
use resmon_model::{
    Echoes, Edges, Entry, EntryId, Kind, Link, Object, Options, Properties, Value, changed_settings,
};
use resmon_problem::{Problem, Reason};

use crate::base::failure::{Failure, Fallible};
use crate::base::plan_guard::Permit;
use crate::base::providers::is_only_imported;
use crate::base::question::{Prior, Question};
use crate::base::response::{Assessment, CheckedInputs, ReplyTo};
use crate::base::update::Revision;
use crate::cycles::rounds::Cycles;
use crate::diff::{Verdict, describe, hiding};
use crate::event::{Action, PropertyChange, Step};
use crate::ids::NodeId;
use crate::reading::places::{Places, Reach};
use crate::reading::readings::Readings;
use crate::secrets::storable;
use crate::steps::attempt::Attempt;
use crate::steps::decide::{self, Decision, Situation};
use crate::steps::desired::Desired;
use crate::steps::dropped_users;
use crate::steps::replace::replace;
use crate::steps::state::{Asked, Existing, Flow, Next, Origin, Why};

pub fn begin(
    attempt: &mut Attempt,
    cycles: &Cycles,
    places: &mut Places,
    readings: &mut Readings,
    desired: Box<Desired>,
    old: Arc<Entry>,
) -> Flow {
    let provider = attempt.provider_for(&desired)?;
    let (before, after) = (old.edges.provider, desired.edges.provider);
    if before != after && old.kind == Kind::Managed && attempt.record.earlier.handover.is_none() {
        // Nothing is known of the old place, so only a read can tell against the new one.
        if attempt.cx.journal.provider_of(&old).is_some_and(|it| is_only_imported(it)) {
            let existing = Existing { desired, old, provider };
            if readings.is_unread(&attempt.cx.rules, &existing.old) {
                return Ok(read(attempt, readings, existing));
            }
            return hand_over(attempt, existing, Reach::SamePlace(Vec::new()));
        }
        if !provider_is_replaced(attempt, places, &desired, &old) {
            return compare_providers(attempt, Box::new(Existing { desired, old, provider }));
        }
        if !attempt.cx.same_place(before, after) {
            return replace(
                attempt,
                desired,
                &old,
                Reason::ProviderReplaced(provider.urn.clone()).into(),
            );
        }
    }
    let is_relinking = attempt.is_relinking();
    let forced = if is_relinking || attempt.record.earlier.origin == Origin::Adopted {
        None
    } else {
        forced_replacement(attempt, cycles, places, attempt.id, &desired, &old)
    };
    // A link may call for an update later, when it is too late to begin the step again.
    let may_change = forced.is_some() || !desired.links.is_empty() && !is_relinking;
    let existing = Box::new(Existing { desired, old, provider });
    let rules = &attempt.cx.rules;
    if readings.is_due(rules, &existing.old)
        || may_change && readings.is_unread(rules, &existing.old)
    {
        return Ok(read(attempt, readings, *existing));
    }
    if !may_change && is_taken_as_stored(attempt, &existing) {
        let sent = existing.old.object.inputs.clone();
        let inputs = CheckedInputs { sent, write_only: Vec::new(), ignored: Vec::new() };
        let assessment = Assessment { inputs, verdict: Verdict::default() };
        return on_diffed(attempt, places, readings, *existing, None, Ok(assessment));
    }
    // Even a forced replacement is diffed, or the provider's wish to delete first would go unheard.
    let Existing { desired, old, provider } = &*existing;
    let prior = Prior::new(&old.urn, provider.clone(), old.object.clone(), &desired.options)
        .not_ignoring(old.links.iter().filter(|link| link.value == link.initial));
    let question = Question::assess(&attempt.cx.journal, prior, desired.inputs.clone());
    attempt.ask(question, Asked::Diffing(existing, forced.map(Box::new)))
}

/// Whether the run has been told to ask no provider about a resource that is declared as before.
fn is_taken_as_stored(attempt: &Attempt, Existing { desired, old, .. }: &Existing) -> bool {
    let (rules, stored) = (&attempt.cx.rules, &old.object.inputs);
    let is_as_stored = |(key, value): (&String, &Value)| {
        stored.get(key).is_some_and(|it| it == value || !value.has_secret() && it.same_as(value))
    };
    rules.options().skip_unchanged
        && rules.scope().skip_refresh
        && !rules.follows_apply
        && !attempt.cx.providers.has_new_settings
        && old.kind == Kind::Managed
        && expects_reads(old.urn.package())
        && old.edges.provider == desired.edges.provider
        && old.links.is_empty()
        && desired.links.is_empty()
        && old.options == desired.options
        && !stored.is_empty()
        && stored.len() == desired.inputs.len()
        && desired.inputs.iter().all(is_as_stored)
}

/// Why the resource of node `id` must be replaced whatever its inputs, if it must.
pub fn forced_replacement(
    attempt: &Attempt,
    cycles: &Cycles,
    places: &Places,
    id: NodeId,
    desired: &Desired,
    old: &Entry,
) -> Option<Reason> {
    let (rules, journal, graph) = (&attempt.cx.rules, &attempt.cx.journal, &attempt.declared.graph);
    let provider_is_replaced = provider_is_replaced(attempt, places, desired, old);
    // That fires once in a run.
    let is_named = !rules.follows_apply
        && rules.object_predates_run(old)
        && attempt.declared.selection.replaces(old);
    decide::inherited_reason_to_replace(journal, graph, id, old, provider_is_replaced)
        .or_else(|| decide::own_reason_to_replace(old, &desired.options, is_named))
        .or_else(|| decide::triggered_reason_to_replace(journal, graph, id, old))
        .or_else(|| cycles.forced_replacement(id))
}

/// Whether this pass has replaced the very provider that the resource had and keeps.
fn provider_is_replaced(
    attempt: &Attempt,
    places: &Places,
    desired: &Desired,
    old: &Entry,
) -> bool {
    let urn = |id: Option<EntryId>| Some(&attempt.cx.journal.entry(id?)?.urn);
    places.is_in_old_place(old) && urn(old.edges.provider) == urn(desired.edges.provider)
}

/// The program has given the resource another provider.
fn compare_providers(attempt: &mut Attempt, existing: Box<Existing>) -> Flow {
    let Existing { old, provider: new, .. } = &*existing;
    let former = match attempt.cx.journal.provider_of(old) {
        Some(it) if !changed_settings(&it.object.inputs, &new.settings).is_empty() => it.clone(),
        _ => return hand_over(attempt, *existing, Reach::Unchanged),
    };
    let prior = Prior::new(&new.urn, new.clone(), former.object.clone(), &Options::default());
    let question = Question::compare(prior, new.settings.clone());
    attempt.ask(question, Asked::ComparingProviders(existing, former))
}

pub fn on_providers_compared(
    attempt: &mut Attempt,
    places: &mut Places,
    existing: Existing,
    former: &Arc<Entry>,
    verdict: Verdict,
) -> Flow {
    let reach = if verdict.replace.is_empty() {
        places.judge_new_provider(
            attempt.cx,
            attempt.declared,
            &existing.old,
            former,
            existing.provider.clone(),
        )?
    } else {
        Reach::Moved(Reason::NewProviderDiffers(verdict.replace))
    };
    hand_over(attempt, existing, reach)
}

fn hand_over(attempt: &mut Attempt, Existing { desired, old, .. }: Existing, reach: Reach) -> Flow {
    let package = |edges: &Edges| Some(attempt.cx.journal.entry(edges.provider?)?.urn.package());
    let reach = match reach {
        // Another package's provider could do nothing with the entry, now that it has its new type.
        Reach::Unchanged
            if package(&old.edges).is_some_and(|it| Some(it) != package(&desired.edges)) =>
        {
            Reach::SamePlace(Vec::new())
        }
        reach => reach,
    };
    let changed = match reach {
        Reach::NotYet(signal) => return Ok(Next::Park(signal)),
        Reach::Moved(reason) => return replace(attempt, desired, &old, reason.into()),
        Reach::Unchanged => Vec::new(),
        Reach::SamePlace(changed) => {
            // The old settings may no longer work, should it have to be deleted.
            attempt.cx.journal.edit(old.id, |entry| entry.edges.provider = desired.edges.provider);
            changed
        }
    };
    attempt.record.earlier.handover = Some(changed);
    Ok(Next::Restart)
}

fn read(
    attempt: &mut Attempt,
    readings: &mut Readings,
    Existing { old, provider, .. }: Existing,
) -> Next {
    readings.read(attempt.cx, ReplyTo::Step(attempt.id), provider, old.clone());
    Next::Ask(Asked::Reading(old))
}

pub fn on_read(
    attempt: &mut Attempt,
    readings: &mut Readings,
    entry: &Entry,
    found: Fallible<Option<Object>>,
) -> Flow {
    let provider = attempt.declared.graph.provider_entry(attempt.id);
    match found {
        Ok(found) => readings.record(attempt.cx, attempt.declared, entry, found),
        Err(Failure::Provider(_)) if attempt.declared.is_ahead_of_apply(provider) => {
            readings.mark_read(entry.id);
            attempt.cx.inform(&entry.urn, Problem::UnreadableUntilApply);
        }
        Err(failure) => return Err(failure.explained(Problem::UnreadableToPlan).into()),
    }
    Ok(Next::Restart)
}

pub fn on_diffed(
    attempt: &mut Attempt,
    places: &mut Places,
    readings: &mut Readings,
    existing: Existing,
    forced: Option<Reason>,
    assessment: Fallible<Assessment>,
) -> Flow {
    let (Assessment { inputs, verdict }, forced) = match (assessment, forced) {
        (Ok(assessment), forced) => (assessment, forced),
        (Err(Failure::Provider(_)), Some(reason)) => {
            return replace(attempt, existing.desired, &existing.old, reason.into());
        }
        (Err(failure), _) => return Err(failure.into()),
    };
    // It had no settings that these could be a change from.
    let verdict = if is_only_imported(&existing.old) { Verdict::default() } else { verdict };
    let situation = Situation {
        is_forced: forced.is_some(),
        is_unfinished: !existing.old.init_errors.is_empty(),
        is_unread: readings.is_unread(&attempt.cx.rules, &existing.old),
        is_relinking: attempt.is_relinking(),
    };
    let decision = decide::decide(&verdict, situation);
    if decision == Decision::ReadFirst {
        return Ok(read(attempt, readings, existing));
    }
    let (old, stored) = (existing.old.clone(), inputs.stored());
    readings.report_drift(attempt.cx, &old, &verdict);
    let changes =
        hiding(describe(&old.object, &stored, &verdict), &existing.desired.options.hide_diffs);
    let is_in_place = matches!(decision, Decision::Same | Decision::Update);
    attempt.declared.expect(attempt.id, old.id, &stored, is_in_place);
    if decision == Decision::Refuse {
        let (paths, holder) = (verdict.replace, attempt.node().label());
        return Err(Problem::LinkWouldReplace { paths, holder }.into());
    }
    if decision == Decision::Replace {
        let reason = forced.unwrap_or_else(|| {
            decide::why_not_in_place(&attempt.declared.graph, attempt.id, &verdict)
        });
        return replace(
            attempt,
            existing.desired,
            &old,
            Why { reason, changes, order: verdict.order },
        );
    }
    if old.kind == Kind::Provider {
        attempt.cx.providers.has_new_settings |= decision != Decision::Same;
        match places.judge_new_settings(
            attempt.cx,
            attempt.declared,
            &old,
            &existing.desired.edges,
            &stored,
        )? {
            Reach::Unchanged => {}
            Reach::SamePlace(changed) => attempt.record.earlier.handover = Some(changed),
            Reach::NotYet(signal) => return Ok(Next::Park(signal)),
            Reach::Moved(reason) => {
                attempt.declared.expect(attempt.id, old.id, &stored, false);
                return replace(attempt, existing.desired, &old, Why { changes, ..reason.into() });
            }
        }
    }
    if decision == Decision::Update
        && !situation.is_relinking
        && let Some(next) = dropped_users::go_first(attempt, &old)
    {
        return Ok(next);
    }
    let update = if situation.is_relinking { Action::Link } else { Action::Update };
    let action = if decision == Decision::Same { Action::Same } else { update };
    let permit =
        attempt.permit(if situation.is_relinking { update } else { action }, &existing.desired)?;
    let is_managed = old.kind == Kind::Managed;
    if is_managed
        && old.options.protect
        && !existing.desired.options.protect
        && !attempt.cx.rules.is_survey()
    {
        attempt.cx.inform(&old.urn, Problem::Unprotected);
    }
    if !is_managed || decision == Decision::Same {
        return Ok(record_without_call(attempt, permit, existing, stored, action, changes));
    }
    let reason = if !verdict.differs {
        Reason::NeverFinished
    } else if existing.provider.settings.values().any(Value::has_unknown) {
        Reason::SettingsUnknown
    } else {
        Reason::None
    };
    let reported =
        attempt.declared.step_with(attempt.cx, attempt.id, &existing.desired.edges, action, reason);
    Ok(send_update(attempt, permit, existing, inputs, Step { changes, ..reported }))
}

fn send_update(
    attempt: &mut Attempt,
    _: Permit,
    Existing { desired, old, provider }: Existing,
    inputs: CheckedInputs,
    reported: Step,
) -> Next {
    // If the update is left in doubt, the object may use the old dependencies and links or the new.
    attempt.cx.journal.edit(old.id, |entry| {
        entry.edges.dependencies.extend(&desired.edges.dependencies);
        entry.edges.retarget(|_, target| Some(target));
        for link in desired.links.iter().filter(|link| !link.sources.is_empty()) {
            match entry.links.iter_mut().find(|old| old.path == link.path) {
                Some(old) => old.sources.extend(&link.sources),
                None => entry.links.push(Link { value: link.initial.clone(), ..link.clone() }),
            }
        }
    });
    let new = desired.revised_entry(attempt.cx, &old, Object::default());
    let to = ReplyTo::Step(attempt.id);
    Next::Ask(Asked::Updating(
        Revision { old, new, inputs }.send(attempt.cx, to, provider, reported),
    ))
}

/// The object stays as it is, or is a provider, which has only its entry to change.
fn record_without_call(
    attempt: &mut Attempt,
    _: Permit,
    Existing { desired, old, .. }: Existing,
    inputs: Properties,
    action: Action,
    changes: Vec<PropertyChange>,
) -> Next {
    let Object { id, outputs, private, .. } = &*old.object;
    let mut outputs =
        if old.kind == Kind::Provider { provider_outputs(&inputs) } else { outputs.clone() };
    if misses_new_secrets(&old.urn) && inputs != old.object.inputs {
        Echoes::of([&inputs]).mark(&mut outputs);
    }
    let object = Object { id: id.clone(), inputs, outputs, private: private.clone() };
    let object = storable(object, &desired.options, attempt.cx.rules.is_dry());
    let entry = desired.revised_entry(attempt.cx, &old, object);
    attempt.cx.journal.put(entry);
    let settings = attempt.record.earlier.handover.as_mut().map(std::mem::take).unwrap_or_default();
    if settings.is_empty() {
        attempt.report(action, Reason::None, changes);
    } else {
        // No object changes, but where later runs look does: that counts.
        let update = attempt.step(Action::Update, Reason::SamePlace(settings), changes);
        attempt.cx.report.done(Step { structural: false, ..update });
    }
    attempt.finish_as_before()
}
