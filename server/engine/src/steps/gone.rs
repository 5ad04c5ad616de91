//! The step of a node that waits for deletes.

use resmon_model::{EntryId, Properties};

use crate::base::cx::Cx;
use crate::base::rules::Purpose;
use crate::base::scheduler::Signal;
use crate::declared::declarations::Declarations;
use crate::declared::node::Outputs;
use crate::delete::approve::Facts;
use crate::delete::awaited::{self, Choice};
use crate::delete::removals::Removals;
use crate::ids::NodeId;
use crate::steps::state::{Flow, Next};

/// `targets` are those that it has scheduled on an earlier turn.
pub fn await_deletes(
    cx: &mut Cx,
    declared: &mut Declarations,
    removals: &mut Removals,
    id: NodeId,
    inputs: Properties,
    targets: Option<Vec<EntryId>>,
) -> Flow {
    if cx.rules.is_silent() {
        return Ok(Next::Finish(Outputs::of(inputs)));
    }
    let mut targets = match targets {
        Some(targets) => targets,
        None => match awaited::choose(Facts::new(cx, declared, removals), &inputs)? {
            Choice::Delete(batch, targets) => {
                removals.schedule(cx, batch);
                targets
            }
            // Unless it waits for this node, or for anything, the program will end first.
            Choice::Uncertain if !declared.graph[id].is_awaited() && !declared.program.analysed => {
                return Ok(Next::Park(Signal::Program));
            }
            Choice::Uncertain | Choice::NeedsSurvey => {
                return Ok(Next::Park(declared.request_side_pass(Purpose::Survey)));
            }
        },
    };
    awaited::drop_deleted(Facts::new(cx, declared, removals), removals, &mut targets)?;
    Ok(if targets.is_empty() {
        Next::Finish(Outputs::of(inputs))
    } else {
        Next::AwaitDeletes(targets)
    })
}
