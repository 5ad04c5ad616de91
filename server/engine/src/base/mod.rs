//! What every part of a pass works with: the queue of tasks, provider calls, and reports.

pub mod callbacks;
pub mod cx;
pub mod dispatcher;
pub mod failure;
pub mod halt;
pub mod object_index;
pub mod plan_guard;
pub mod providers;
pub mod question;
pub mod replies;
pub mod reporter;
pub mod response;
pub mod rules;
pub mod scheduler;
pub mod stack_size;
pub mod tickets;
pub mod update;
