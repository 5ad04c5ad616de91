//! A run's reads of other stacks: who may, where the outputs come from, and what is noted of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use resmon_engine::{Expr, Input, Problem, ProgramMessage, Reference, RegistrationKind, Skip};
use resmon_identity::Role;
use resmon_model::call::ProviderError;
use resmon_model::{Dialect, Properties, Segment, SpelledStack, StackName, State};
use resmon_store::{Store, StoreError};

use super::RunHandle;
use super::handle::Message;
use super::veil;
use crate::group::{Member, Unread};
use crate::locking;
use crate::notes::{Read, Reads};

pub struct References {
    store: Arc<dyn Store>,
    run: Arc<RunHandle>,
    member: Option<Arc<Member>>,
    seen: Mutex<Seen>,
}

/// Which of a stack's outputs a reader may use.
#[derive(Clone)]
pub enum Use {
    /// A Pulumi program's, which is handed them all and cannot do without any.
    Whole,
    /// Those that the program's references name.
    Referenced,
    Only(BTreeSet<String>),
}

pub enum Unreadable {
    BadName(String),
    Missing(StoreError),
    /// The caller may not read it, or not all that this reader needs.
    Denied(String),
    Failed(String),
}

#[derive(Default)]
struct Seen {
    stacks: BTreeMap<StackName, (Properties, Vec<Use>)>,
    /// The outputs that references name, of whichever stack.
    named: BTreeSet<String>,
    has_reference_to_all: bool,
    has_news: bool,
}

impl References {
    pub fn new(store: Arc<dyn Store>, run: Arc<RunHandle>, member: Option<Arc<Member>>) -> Self {
        Self { store, run, member, seen: Mutex::new(Seen { has_news: true, ..Seen::default() }) }
    }

    /// For the program, which from now on depends on that stack.
    pub async fn outputs(
        &self,
        name: &str,
        dialect: Dialect,
        usage: Use,
    ) -> Result<Properties, Unreadable> {
        let stack = self.resolve(name, dialect).await?;
        let outputs = match self.outputs_in_group(&stack).await? {
            Some(outputs) => outputs,
            None => self.read(&stack).await?.outputs().clone(),
        };
        let shown = self.as_permitted(&stack, outputs.clone(), &usage)?;
        let mut seen = self.seen();
        seen.has_news = true;
        let (latest, uses) = seen.stacks.entry(stack).or_default();
        *latest = outputs;
        uses.push(usage);
        Ok(shown)
    }

    /// For a refresh of a reference that the program may no longer have.
    pub async fn stored_outputs(&self, name: &str) -> Result<Properties, Unreadable> {
        let stack = self.resolve(name, Dialect::Pulumi).await?;
        self.as_permitted(&stack, self.read(&stack).await?.outputs().clone(), &Use::Whole)
    }

    /// `describe` makes of a whole state what the program is given.
    pub async fn resources(
        &self,
        name: &str,
        describe: fn(&State) -> Properties,
    ) -> Result<Properties, Unreadable> {
        self.outputs(name, Dialect::Pulumi, Use::Whole).await?;
        let stack = self.resolve(name, Dialect::Pulumi).await?;
        self.as_permitted(&stack, describe(&self.read(&stack).await?), &Use::Whole)
    }

    pub async fn explain(&self, problem: Unreadable) -> ProviderError {
        ProviderError::new(match problem {
            Unreadable::BadName(why) | Unreadable::Denied(why) | Unreadable::Failed(why) => why,
            Unreadable::Missing(error) => locking::explain(&*self.store, error).await.message,
        })
    }

    async fn resolve(&self, name: &str, dialect: Dialect) -> Result<StackName, Unreadable> {
        let spelled = SpelledStack::parse(name, self.run.stack.project(), dialect);
        let spelled = spelled.map_err(|error| Unreadable::BadName(error.to_string()))?;
        if let Some(rival) = &spelled.rival {
            let is_coming = self.member.as_ref().is_some_and(|it| it.is_with(rival));
            if is_coming || !self.store.list(Some(rival.project())).await?.is_empty() {
                return Err(Unreadable::BadName(spelled.ambiguity(rival)));
            }
        }
        let allowed =
            self.run.caller.authorize("stack reference", Role::Read, Some(&spelled.stack));
        allowed.map_err(|error| Unreadable::Denied(error.message))?;
        Ok(spelled.stack)
    }

    async fn outputs_in_group(&self, stack: &StackName) -> Result<Option<Properties>, Unreadable> {
        let Some(member) = &self.member else { return Ok(None) };
        let skip = match self.run.stopping.run_until_cancelled(member.outputs_of(stack)).await {
            Some(Ok(outputs)) => return Ok(Some(outputs)),
            Some(Err(Unread::InStore)) => return Ok(None),
            Some(Err(Unread::Skipped(skip))) => skip,
            None => return Err(Unreadable::Failed("not read, because the run is stopping".into())),
        };
        // A cycle is this stack's own mistake, and is shown where the program has it. Any other
        // failure must stop even a program that would carry on without the outputs.
        if !matches!(skip, Skip::Cycle(_)) {
            self.run
                .send(Message::Input(Input::Report(Problem::StackSkipped(skip.clone()).error())));
        }
        Err(Unreadable::Failed(skip.to_string()))
    }

    async fn read(&self, stack: &StackName) -> Result<State, Unreadable> {
        let mut state = self.store.read(stack).await?;
        veil::drop_foreign(&mut state, stack, &self.run.caller);
        if !self.run.caller.may_have_secrets(stack) {
            veil::mark_copies(&mut state);
        }
        Ok(state)
    }

    fn as_permitted(
        &self,
        stack: &StackName,
        values: Properties,
        usage: &Use,
    ) -> Result<Properties, Unreadable> {
        // A run that withholds its own stack's secrets does the same with these.
        let is_veiled = !self.run.caller.may_have_secrets(&self.run.stack);
        if is_veiled
            || self.run.caller.may_have_secrets(stack)
            || !values.values().any(|it| it.has_secret())
        {
            return Ok(values);
        }
        // Outside a preview, Pulumi's SDKs would take an unknown for a null.
        if matches!(usage, Use::Whole) && !self.run.is_preview() {
            return Err(Unreadable::Denied(format!(
                "{stack} has secret outputs, so a Pulumi program that reads it can be applied only \
                 with the role `deploy` on it"
            )));
        }
        Ok(values.withholding(&mut |it| it.is_secret()))
    }

    /// Takes note of the outputs that a message's references name.
    pub fn observe(&self, message: &ProgramMessage) {
        match message {
            ProgramMessage::Register(it, _) => {
                let id = match &it.kind {
                    RegistrationKind::External(id) => Some(&**id),
                    _ => None,
                };
                self.observe_all(
                    it.inputs.values().chain(&it.options.replacement_trigger).chain(id),
                );
            }
            ProgramMessage::CloseComponent { outputs, .. }
            | ProgramMessage::Export { outputs, .. } => self.observe_all(outputs.values()),
            ProgramMessage::Await { value, .. } => self.observe_all([value].into_iter()),
            _ => {}
        }
    }

    fn observe_all<'a>(&self, expressions: impl Iterator<Item = &'a Expr>) {
        let computed = expressions.filter(|it| !matches!(it, Expr::Literal(_)));
        for (Reference { urn, path, .. }, _) in computed.flat_map(Expr::references) {
            if urn.is_stack_outputs() {
                let mut seen = self.seen();
                seen.has_news |= match path.0.get(1) {
                    Some(Segment::Key(name)) => seen.named.insert(name.clone()),
                    _ => !std::mem::replace(&mut seen.has_reference_to_all, true),
                };
            }
        }
    }

    /// Whether [`Self::reads`] may have changed since this was last asked.
    pub fn take_news(&self) -> bool {
        std::mem::take(&mut self.seen().has_news)
    }

    pub fn reads(&self) -> Reads {
        let seen = self.seen();
        let others = seen.stacks.iter().filter(|(stack, _)| **stack != self.run.stack);
        let stacks = others.map(|(stack, (outputs, uses))| {
            let is_used = |name: &str| {
                uses.iter().any(|usage| match usage {
                    Use::Whole => true,
                    Use::Referenced => seen.has_reference_to_all || seen.named.contains(name),
                    Use::Only(names) => names.contains(name),
                })
            };
            (stack.to_string(), Read::of(outputs, is_used))
        });
        Reads { stacks: stacks.collect() }
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl From<StoreError> for Unreadable {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::NoStack(_) => Self::Missing(error),
            _ => Self::Failed(crate::Error::from(error).message),
        }
    }
}
