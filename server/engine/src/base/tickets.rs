use std::collections::HashMap;

/// Stands for something that a part has put aside until a reply or a signal comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(u64);

pub struct Tickets<T> {
    held: HashMap<Ticket, T>,
    issued: u64,
}

impl<T> Default for Tickets<T> {
    fn default() -> Self {
        Self { held: HashMap::new(), issued: 0 }
    }
}

impl<T> Tickets<T> {
    pub fn put(&mut self, item: T) -> Ticket {
        self.issued += 1;
        self.held.insert(Ticket(self.issued), item);
        Ticket(self.issued)
    }

    pub fn take(&mut self, ticket: Ticket) -> Option<T> {
        self.held.remove(&ticket)
    }
}
