//! What a program says to the engine, whichever protocol it speaks, and what it is told.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use resmon_model::call::ProviderSpec;
use resmon_model::{
    Extension, Hooks, Object, Properties, PropertyPath, SharedDefault, Sparse, Timeouts, Urn,
    UrnPattern, Value,
};
use resmon_problem::Source;

use crate::expr::{Computation, Expr, Inputs, Reference};

/// Chosen by the program, and unique in its pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(pub u64);

/// A pass with any request in it cannot stand for another: the program is executed again.
#[derive(Clone, Debug)]
pub enum ProgramMessage {
    /// With a request, gets [`Answer::Resource`] once the resource's first step is recorded.
    Register(Arc<Registration>, Option<RequestId>),
    /// Gives a component's outputs, and says that all of its children are registered.
    CloseComponent {
        urn: Urn,
        outputs: Inputs,
    },
    /// Delete these before any create that has not begun.
    DeleteMarker {
        target: UrnPattern,
        source: Option<Source>,
    },
    /// Adds to the stack's outputs.
    Export {
        outputs: Inputs,
        source: Option<Source>,
    },
    /// Gets [`Answer::Value`].
    Await {
        request: RequestId,
        value: Expr,
        source: Option<Source>,
    },
    /// Gets [`Answer::Resource`], with the outputs that a resource of this pass has so far.
    LookUp {
        request: RequestId,
        urn: Urn,
    },
    /// Gets [`Answer::Provider`]: the one that a resource of `package` with this parent and these
    /// `providers` and `default_provider` options would use. For calls that bypass the engine.
    FindProvider {
        request: RequestId,
        package: String,
        parent: Option<Urn>,
        options: Box<ResourceOptions>,
    },
    /// The program will send nothing until it gets an answer beyond the `answers` that it has had.
    /// Conflicts, cycles and delete-first replacements wait for this or for the end.
    Idle {
        answers: u64,
    },
    End(End),
}

#[derive(Clone, Debug)]
pub enum End {
    /// The program ran to its end, so what it did not register is dropped.
    Succeeded {
        /// Callbacks that could not run, and might have registered more.
        skipped_callbacks: Vec<Source>,
        /// This execution cannot stand for another pass, even if it made no request.
        depends_on_pass: bool,
        /// Patterns for what those callbacks may yet declare.
        undecided: Vec<String>,
        /// The program goes on answering [`Callback`]s.
        stays: bool,
    },
    /// With the cause, which is reported unless the run has failed already.
    Failed(String),
}

/// A resource, as declared. `resmon:index:Slot`, `Fill` and `Gone` arrive as managed resources like
/// any other, and the engine plays their part itself.
#[derive(Clone, Debug)]
pub struct Registration {
    pub urn: Urn,
    pub kind: RegistrationKind,
    pub parent: Option<Urn>,
    pub inputs: Inputs,
    pub options: Sparse<ResourceOptions>,
    pub source: Option<Source>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RegistrationKind {
    Managed,
    Component,
    Provider,
    /// Read by this id.
    External(Box<Expr>),
    /// Calls the function that the URN's type names. Not stored.
    Function,
    /// Its outputs are its inputs. Not stored.
    Local,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResourceOptions {
    /// A component stands for its descendants too. Without a request on its registration, they
    /// are counted when it is closed; with one, they are those registered so far.
    pub depends_on: Vec<Urn>,
    /// What feeds each top-level input, where its expression does not show it.
    pub property_dependencies: BTreeMap<String, Vec<Urn>>,
    /// Explicit providers: the resource uses the one of its package, and children inherit all.
    pub providers: Vec<Urn>,
    pub default_provider: Option<DefaultProvider>,
    pub aliases: Vec<Alias>,
    pub protect: Option<bool>,
    pub retain_on_delete: Option<bool>,
    pub deleted_with: Option<Urn>,
    pub replace_with: Vec<Urn>,
    pub replacement_trigger: Option<Expr>,
    pub ignore_changes: Vec<PropertyPath>,
    pub replace_on_changes: Vec<PropertyPath>,
    pub delete_before_replace: Option<bool>,
    pub delete_before_create: bool,
    pub after_delete_of: Vec<UrnPattern>,
    pub import_id: Option<String>,
    pub secret_outputs: Vec<String>,
    pub timeouts: Timeouts,
    pub hooks: Hooks,
    pub hide_diffs: Vec<PropertyPath>,
    /// The package whose provider serves it, where that is not the package of its type.
    pub served_by: Option<String>,
    pub extension: Option<Arc<Extension>>,
    pub may_fail: bool,
    pub after_create: bool,
    pub replace_triggered_by: Vec<Reference>,
    pub ephemeral_inputs: Vec<PropertyPath>,
}

impl SharedDefault for ResourceOptions {
    fn shared_default() -> &'static Self {
        static DEFAULT: LazyLock<ResourceOptions> = LazyLock::new(ResourceOptions::default);
        &DEFAULT
    }
}

/// The provider to make if no explicit one applies. Without this it is called `default`.
#[derive(Clone, Debug, PartialEq)]
pub struct DefaultProvider {
    /// `default_1_2_3`.
    pub name: String,
    /// Settings that choose the binary, laid over the config keys `PACKAGE:*`.
    pub settings: Properties,
}

/// A name that a resource had before.
#[derive(Clone, Debug, PartialEq)]
pub enum Alias {
    Urn(Urn),
    /// What is left out is the same as now.
    Partial {
        name: Option<String>,
        type_token: Option<String>,
        stack: Option<String>,
        project: Option<String>,
        /// `Some(None)` says that it had no parent.
        parent: Option<Option<Urn>>,
    },
}

#[derive(Clone, Debug)]
pub enum Answer {
    Value(Value),
    Resource {
        object: Arc<Object>,
        /// The object does not exist yet, or was left out of the run: absent outputs are unknown.
        partial: bool,
        provider: Option<Arc<ProviderSpec>>,
    },
    /// In a dry pass its settings may hold unknowns, and it must then not be called.
    Provider(Arc<ProviderSpec>),
    /// A function that may fail has, for this cause. Nothing has been reported.
    Failure(String),
}

/// What the program has offered to do. The last two come with the object's outputs.
#[derive(Clone, Debug)]
pub enum Callback {
    Compute(Computation),
    AfterCreate(Urn, Properties),
    BeforeDelete(Urn, Properties),
}

/// Why there is no answer. The cause has been reported. These are sent only while the run goes on
/// after a failure; otherwise requests stay open until the pass is stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unanswered {
    Failed,
    /// Something that it needs failed.
    Skipped,
}

impl End {
    pub fn stays(&self) -> bool {
        matches!(self, Self::Succeeded { stays: true, .. })
    }
}

impl Registration {
    pub fn new(urn: Urn, kind: RegistrationKind, inputs: Inputs) -> Self {
        Self { urn, kind, parent: None, inputs, options: Sparse::default(), source: None }
    }
}
