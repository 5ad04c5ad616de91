//! What a run has to say, and the words for it.
//!
//! The engine gives a [`Problem`] or a [`Reason`] as a value. Every sentence, and every command or
//! flag that one names, is in this crate.

mod details;
mod diagnostic;
mod edit;
mod hint;
mod late;
mod problem;
mod reason;
mod source;
mod text;
mod ways_out;

pub use details::{
    BadPlan, BadReply, Changed, CycleEdge, Deviation, EdgeRemark, EdgeWording, Exemption,
    ExprFault, Label, Missing, Obstruction, Reader, Shape, Skip, Unproven, Wait, WaitsFor,
};
pub use diagnostic::{Diagnostic, Severity};
pub use edit::{EditProblem, MoveNotice};
pub use hint::Hint;
pub use late::LateNotice;
pub use problem::Problem;
pub use reason::{Reason, Upstream};
pub use source::Source;
