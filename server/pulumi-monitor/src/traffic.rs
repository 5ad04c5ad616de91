//! What a program's traffic says about it: whether it is idle, stuck, or has run to its end.
//!
//! Pulumi's protocol has no word for the first two, and an exit code does not prove the third.

use std::time::Duration;

use resmon_engine::{End, Source};

pub const TICK: Duration = Duration::from_millis(50);
const IDLE_TICKS: u32 = 2;
/// One second.
const STRAGGLER_TICKS: u32 = 20;
/// Two seconds: long enough for a program to have acted on the answers that it got.
const SETTLED_TICKS: u32 = 40;
/// Thirty seconds.
const SILENT_TICKS: u32 = 600;

#[derive(Debug, Default)]
pub struct Traffic {
    /// Calls to providers that a request waits for, which the engine does not know of.
    pub calls_outside: usize,
    /// Requests that will never be answered, because their SDK cannot be told of a failure.
    pub abandoned: usize,
    /// Registrations that arrived and got no reply, also those that the program gave up on.
    pub open_registrations: usize,
    pub logged_error: bool,
    pub method_failed: bool,
    /// Every SDK sends the stack's outputs once the program's body has returned.
    pub exported: bool,
    /// Whether the program's SDK is one that ends by signalling.
    pub owes_signal: bool,
    pub signalled: bool,
    /// Whether a plugin has been sent here. Its SDK says nothing about the program's.
    pub has_guests: bool,
    /// Where a survey gave the program less than an apply would.
    pub blind_spots: Vec<Source>,
    begun: bool,
    quiet_ticks: u32,
    warned: bool,
}

#[derive(Debug, PartialEq)]
pub enum Finding {
    Idle,
    /// Only abandoned requests are left, so the program will never exit.
    Stranded,
    /// It waits for nothing of ours, and has said nothing for long.
    Silent,
}

impl Traffic {
    pub fn note(&mut self) {
        self.begun = true;
        self.quiet_ticks = 0;
    }

    /// Takes note of one [`TICK`]. `waiting` says whether the engine owes any answer.
    pub fn tick(&mut self, waiting: bool) -> Option<Finding> {
        if !self.begun || self.calls_outside > 0 {
            return None;
        }
        self.quiet_ticks = self.quiet_ticks.saturating_add(1);
        match self.quiet_ticks {
            IDLE_TICKS => Some(Finding::Idle),
            SETTLED_TICKS if !waiting && self.abandoned > 0 => Some(Finding::Stranded),
            SILENT_TICKS if !waiting && self.open_registrations == 0 && !self.warned => {
                self.warned = true;
                Some(Finding::Silent)
            }
            _ => None,
        }
    }

    /// Whether the program has said all that it will without another answer.
    pub fn has_settled(&self) -> bool {
        self.signalled || self.quiet_ticks >= SETTLED_TICKS
    }

    pub fn has_died_down(&self) -> bool {
        self.quiet_ticks >= STRAGGLER_TICKS && self.open_registrations == 0
    }

    /// One verdict for all three signs: whether a request sent just before an exit is still open,
    /// or has arrived at all, is down to timing.
    fn has_finished(&self) -> bool {
        self.exported && self.open_registrations == 0 && (self.signalled || !self.owes_signal)
    }

    /// How the pass ends, now that the program has stopped declaring and claims success.
    pub fn conclude(&mut self) -> End {
        let doubt = if self.logged_error {
            "the program logged an error"
        } else if self.method_failed {
            "a component's method failed, so the program may not have declared everything"
        } else if !self.has_finished() {
            "the program exited before its end, with exit code 0"
        } else {
            let skipped_callbacks = std::mem::take(&mut self.blind_spots);
            return End::Succeeded {
                skipped_callbacks,
                depends_on_pass: true,
                undecided: Vec::new(),
                stays: false,
            };
        };
        End::Failed(doubt.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn findings(traffic: &mut Traffic, waiting: bool) -> Vec<Finding> {
        (0..2 * SILENT_TICKS).filter_map(|_| traffic.tick(waiting)).collect()
    }

    #[test]
    fn each_quiet_spell_is_reported_once_and_long_silence_once_in_all() {
        let mut traffic = Traffic::default();
        assert_eq!(findings(&mut traffic, false), []);
        traffic.note();
        assert_eq!(findings(&mut traffic, true), [Finding::Idle]);
        traffic.note();
        assert_eq!(findings(&mut traffic, false), [Finding::Idle, Finding::Silent]);
        traffic.note();
        assert_eq!(findings(&mut traffic, false), [Finding::Idle]);
    }

    #[test]
    fn a_program_that_waits_for_a_function_is_not_idle() {
        let mut traffic = Traffic { calls_outside: 1, ..Traffic::default() };
        traffic.note();
        assert_eq!(findings(&mut traffic, true), []);
    }

    #[test]
    fn a_program_is_stranded_only_once_its_other_work_is_done() {
        let mut traffic = Traffic { abandoned: 1, open_registrations: 1, ..Traffic::default() };
        traffic.note();
        assert_eq!(findings(&mut traffic, true), [Finding::Idle]);
        traffic.note();
        assert_eq!(findings(&mut traffic, false), [Finding::Idle, Finding::Stranded]);
    }

    #[test]
    fn an_early_exit_reads_the_same_whether_or_not_a_request_was_open() {
        let [answered, open] = [0, 1].map(|open_registrations| {
            format!("{:?}", Traffic { open_registrations, ..Traffic::default() }.conclude())
        });
        assert_eq!(answered, open);
    }

    #[test]
    fn any_one_doubt_keeps_a_pass_from_succeeding() {
        let clean = || Traffic { exported: true, ..Traffic::default() };
        assert!(matches!(clean().conclude(), End::Succeeded { .. }));
        let doubtful = [
            Traffic { logged_error: true, ..clean() },
            Traffic { method_failed: true, ..clean() },
            Traffic { open_registrations: 1, ..clean() },
            Traffic { exported: false, ..clean() },
            Traffic { owes_signal: true, ..clean() },
        ];
        for mut traffic in doubtful {
            assert!(matches!(traffic.conclude(), End::Failed(_)), "{traffic:?}");
        }
    }
}
