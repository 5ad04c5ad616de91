//! A program in a process of its own, which has ended well only if it and its launcher both say so.

use resmon_engine::End;
use resmon_proto::v1;
use resmon_proto::v1::server_message::Kind;

use super::Client;

pub struct Launched {
    pub ticket: String,
    /// Sent to the program when it joins.
    start: v1::StartPass,
    pub stream: Option<Client>,
    end: Option<End>,
    exit: Option<Result<(), String>>,
}

impl Launched {
    pub fn new(ticket: String, start: v1::StartPass) -> Self {
        Self { ticket, start, stream: None, end: None, exit: None }
    }

    pub fn join(&mut self, stream: Client) {
        stream.tell(Kind::StartPass(std::mem::take(&mut self.start)));
        self.stream = Some(stream);
    }

    /// Closing its stream tells the program that it may exit.
    pub fn ended(&mut self, end: End) -> Option<End> {
        self.stream.iter().for_each(|stream| stream.close(Ok(())));
        self.end = Some(end);
        self.verdict()
    }

    pub fn exited(&mut self, exit: Result<(), String>) -> Option<End> {
        self.exit = Some(exit);
        self.verdict()
    }

    fn verdict(&self) -> Option<End> {
        let failed = |why: &str| Some(End::Failed(why.into()));
        match (&self.end, &self.exit) {
            (Some(End::Failed(why)), _) => failed(why),
            (_, Some(Err(how))) => failed(&format!("the program failed: {how}")),
            (_, None) => None,
            (Some(end), Some(Ok(()))) => Some(end.clone()),
            (None, Some(Ok(()))) if self.stream.is_some() => failed(
                "the program exited with code 0 but never sent `end`, so it may not have \
                 declared everything. Let it run to its end instead of exiting early",
            ),
            (None, Some(Ok(()))) => failed(
                "the program exited with code 0 but never joined the run or sent `end`. \
                 Check that the command runs a program that uses a resmon SDK",
            ),
        }
    }
}
