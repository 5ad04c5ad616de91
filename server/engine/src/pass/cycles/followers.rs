//! `replace_with` against the flow: a resource that is renewed whenever one of its dependents is.

use resmon_model::{Entry, Status};

use crate::PassKind;
use crate::pass::Pass;
use crate::pass::evaluate::Ahead;
use crate::pass::node::NodeId;
use crate::pass::report::Owner;
use crate::pass::steps::Subject;

impl Pass {
    /// Finds out whether a follower must be replaced, going by the current outputs. Returns whether
    /// the node's step now waits for a provider to say, and will begin again.
    pub(in crate::pass) fn consult_followers(&mut self, id: NodeId) -> bool {
        while let Some(urn) =
            self.nodes[id].member.as_mut().and_then(|member| member.followers.pop())
        {
            let Some((follower, own)) = self
                .nodes
                .id(&urn)
                .zip(self.live_entry(id))
                .filter(|_| self.kind != PassKind::Survey)
            else {
                continue;
            };
            let theirs =
                self.nodes[follower].entry.and_then(|entry| self.journal.entry(entry)).cloned();
            let Some(theirs) = theirs.filter(|theirs| {
                self.selection.covers(theirs) && !self.is_renewed_for(&own, theirs)
            }) else {
                continue;
            };
            if theirs.status == Status::Vacant || self.deletes.dooms(theirs.id) {
                self.replace_both(id, follower, "it is made again".into());
                continue;
            }
            let (Ok(work), Ok(provider)) =
                (self.work_for(follower, Ahead::Stored, &theirs.names), self.provider_of(follower))
            else {
                continue;
            };
            if self.may_not_be_replaced(&work, &theirs) {
                continue;
            }
            if let Some(reason) = self.forced_replacement(&work, &theirs) {
                self.replace_both(id, follower, reason);
                continue;
            }
            let subject = Subject::new(&urn, provider, theirs.object.clone(), &work.options);
            self.assess(Owner::Node(id), subject, work.inputs, move |pass, assessment| {
                let replace = assessment?.verdict.replace;
                if !replace.is_empty() {
                    pass.replace_both(
                        id,
                        follower,
                        format!("{} cannot change in place", crate::text::code_list(replace)),
                    );
                }
                pass.restart(id);
                Ok(())
            });
            return true;
        }
        false
    }

    /// Whether an interrupted run has already replaced `own` for the follower's sake.
    fn is_renewed_for(&self, own: &Entry, follower: &Entry) -> bool {
        let old_half = |id| {
            self.journal
                .entry(id)
                .is_some_and(|it| it.status == Status::Replaced && it.urn == own.urn)
        };
        let vacant_before =
            follower.status == Status::Vacant && !self.deletes.awaits_successor(&follower.urn);
        follower.edges.targets().any(old_half) || vacant_before && own.born > follower.born
    }

    fn replace_both(&mut self, id: NodeId, follower: NodeId, reason: String) {
        self.nodes[id].progress.forced =
            Some(format!("it goes with {}, which is replaced", self.nodes[follower].label()));
        self.nodes[follower].progress.forced = Some(reason);
    }
}
