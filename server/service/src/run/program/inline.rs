//! A program that the client which opened the run executes itself.

use std::sync::Arc;

use resmon_engine::{Answer, Callback, CallbackId, PassId, RequestId, Unanswered};

use super::{Execution, Link, ProgramSource, Role};
use crate::run::{Client, ToClient};

pub struct Source {
    pub opener: Arc<dyn Client>,
}

struct Inline {
    pass: PassId,
    opener: Arc<dyn Client>,
}

impl ProgramSource for Source {
    fn start(&mut self, link: Link) -> Result<Box<dyn Execution>, String> {
        self.opener.tell(ToClient::StartPass(link.start_pass()));
        Ok(Box::new(Inline { pass: link.pass, opener: self.opener.clone() }))
    }

    fn opener_role(&self) -> Option<Role> {
        Some(Role::Program)
    }
}

impl Execution for Inline {
    fn answer(&self, request: RequestId, answer: Result<Answer, Unanswered>) {
        self.opener.tell(ToClient::answer(self.pass, request, answer));
    }

    fn call_back(&mut self, id: CallbackId, callback: Callback) -> bool {
        self.opener.tell(ToClient::Callback { pass: self.pass, id, callback });
        true
    }
}
