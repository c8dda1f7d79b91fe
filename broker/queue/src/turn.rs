//! Decides whether a turn is over or overdue, from what is seen and when. Pure.

use std::time::Duration;

use handoff_protocol::{Reason, backend::TurnState};
use handoff_settings::Timeouts;
use tokio::time::Instant;

/// How long an answered task keeps its chat while the page still writes its closing words.
const LINGER: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, Copy, Default)]
pub struct TurnFacts {
    /// ChatGPT has the task, by fetching it or in the message itself.
    pub has_task: bool,
    /// How many tool calls ChatGPT has made for the task.
    pub calls: u32,
    pub answered: bool,
    pub approval: bool,
    pub turn: TurnState,
    /// The chat's lasting address is known.
    pub saved: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    WaitUntil(Instant),
    /// The turn has ended without an answer.
    Ended(Option<Reason>),
    Overdue(Reason),
    /// The answer is in and the chat is free.
    Free,
}

/// Runs on the monotonic clock, so deadlines stand still while the machine sleeps.
#[derive(Debug)]
pub struct TurnTimer {
    timeouts: Timeouts,
    last: TurnFacts,
    /// When the present wait, for the fetch or for the answer, began.
    waiting_since: Instant,
    approval_since: Instant,
    turn_since: Instant,
    answered_since: Instant,
    approval_unused: bool,
}

impl TurnTimer {
    pub fn new(timeouts: Timeouts, now: Instant) -> Self {
        Self {
            timeouts,
            last: TurnFacts::default(),
            waiting_since: now,
            approval_since: now,
            turn_since: now,
            answered_since: now,
            approval_unused: false,
        }
    }

    /// Whether an approval card was shown and no tool call has followed it.
    pub fn approval_unused(&self) -> bool {
        self.approval_unused
    }

    pub fn observe(&mut self, facts: TurnFacts, now: Instant) -> Verdict {
        self.note(facts, now);
        let by = |deadline, verdict| {
            if now >= deadline {
                verdict
            } else {
                Verdict::WaitUntil(deadline)
            }
        };
        let settled = self.turn_since + self.timeouts.turn_end;
        if facts.answered {
            return match facts.turn {
                TurnState::Ended { .. } if facts.saved => Verdict::Free,
                TurnState::Silent => by(
                    self.turn_since.max(self.answered_since) + self.timeouts.receipt,
                    Verdict::Free,
                ),
                TurnState::Unseen if !facts.saved => {
                    by(self.answered_since + self.timeouts.receipt, Verdict::Free)
                }
                TurnState::Unseen | TurnState::Interrupted => {
                    by(self.answered_since + self.timeouts.turn_end, Verdict::Free)
                }
                _ => by(self.answered_since + LINGER, Verdict::Free),
            };
        }
        if facts.approval {
            return by(
                self.approval_since + self.timeouts.answer,
                Verdict::Overdue(Reason::ApprovalNeeded),
            );
        }
        match facts.turn {
            TurnState::Ended { notice, .. } => by(settled, Verdict::Ended(notice)),
            _ if facts.has_task => by(
                self.waiting_since + self.timeouts.answer,
                Verdict::Overdue(Reason::NotSubmitted),
            ),
            _ => by(
                self.waiting_since + self.timeouts.fetch,
                Verdict::Overdue(Reason::NotFetched),
            ),
        }
    }

    fn note(&mut self, facts: TurnFacts, now: Instant) {
        let last = std::mem::replace(&mut self.last, facts);
        if last.approval && !facts.approval {
            self.waiting_since += now - self.approval_since.max(self.waiting_since);
        }
        if facts.has_task && !last.has_task {
            self.waiting_since = now;
        }
        if (facts.calls, facts.has_task) != (last.calls, last.has_task) {
            self.approval_unused = false;
        }
        if facts.approval && !last.approval {
            self.approval_since = now;
            self.approval_unused = true;
        }
        if (facts.turn, facts.approval, facts.has_task) != (last.turn, last.approval, last.has_task)
        {
            self.turn_since = now;
        }
        if facts.answered && !last.answered {
            self.answered_since = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENDED: TurnState = TurnState::Ended {
        size: 1,
        notice: None,
    };
    const RUNNING: TurnFacts = TurnFacts {
        has_task: false,
        calls: 0,
        answered: false,
        approval: false,
        turn: TurnState::Running,
        saved: true,
    };
    const WORKING: TurnFacts = TurnFacts {
        has_task: true,
        ..RUNNING
    };

    /// Plays sights at their times in seconds. Gives the last verdict, or the second to wait until.
    fn play(steps: &[(u64, TurnFacts)]) -> Result<Verdict, u64> {
        let start = Instant::now();
        let mut watch = TurnTimer::new(Timeouts::default(), start);
        let verdicts: Vec<_> = steps
            .iter()
            .map(|(second, facts)| watch.observe(*facts, start + Duration::from_secs(*second)))
            .collect();
        match verdicts[verdicts.len() - 1] {
            Verdict::WaitUntil(deadline) => Err((deadline - start).as_secs()),
            verdict => Ok(verdict),
        }
    }

    #[test]
    fn never_fetched_and_never_submitted_have_their_own_deadlines() {
        assert_eq!(play(&[(0, RUNNING)]), Err(900));
        assert_eq!(
            play(&[(0, RUNNING), (900, RUNNING)]),
            Ok(Verdict::Overdue(Reason::NotFetched))
        );
        assert_eq!(play(&[(0, RUNNING), (100, WORKING)]), Err(10_900));
        assert_eq!(
            play(&[(100, WORKING), (10_900, WORKING)]),
            Ok(Verdict::Overdue(Reason::NotSubmitted))
        );
    }

    #[test]
    fn a_ninety_minute_answer_is_waited_for() {
        assert_eq!(play(&[(0, WORKING), (5_400, WORKING)]), Err(10_800));
        let answered = TurnFacts {
            answered: true,
            turn: ENDED,
            ..WORKING
        };
        assert_eq!(play(&[(0, WORKING), (5_400, answered)]), Ok(Verdict::Free));
    }

    #[test]
    fn time_spent_on_an_approval_is_not_counted() {
        let card = TurnFacts {
            approval: true,
            turn: ENDED,
            ..RUNNING
        };
        assert_eq!(
            play(&[(0, RUNNING), (10, card), (5_000, card)]),
            Err(10_810)
        );
        assert_eq!(
            play(&[(0, RUNNING), (10, card), (5_010, RUNNING)]),
            Err(5_900)
        );
        assert_eq!(
            play(&[(10, card), (10_810, card)]),
            Ok(Verdict::Overdue(Reason::ApprovalNeeded))
        );
    }

    #[test]
    fn any_tool_call_after_a_card_shows_that_it_was_allowed() {
        let now = Instant::now();
        let mut watch = TurnTimer::new(Timeouts::default(), now);
        let unused = [
            WORKING,
            TurnFacts {
                approval: true,
                ..WORKING
            },
            WORKING,
            TurnFacts {
                calls: 1,
                ..WORKING
            },
        ]
        .map(|facts| {
            watch.observe(facts, now);
            watch.approval_unused()
        });
        assert_eq!(unused, [false, true, true, false]);
    }

    #[test]
    fn a_finish_is_believed_only_once_it_holds() {
        let ended = TurnFacts {
            turn: ENDED,
            ..WORKING
        };
        let grown = TurnFacts {
            turn: TurnState::Ended {
                size: 2,
                notice: None,
            },
            ..WORKING
        };
        assert_eq!(play(&[(10, ended), (13, ended)]), Err(14));
        assert_eq!(
            play(&[(10, ended), (12, WORKING), (13, ended), (14, ended)]),
            Err(17)
        );
        assert_eq!(play(&[(10, ended), (13, grown), (14, grown)]), Err(17));
        assert_eq!(play(&[(10, ended), (14, ended)]), Ok(Verdict::Ended(None)));
    }

    #[test]
    fn an_answered_chat_is_kept_while_it_writes_but_not_for_ever() {
        let writing = TurnFacts {
            answered: true,
            ..WORKING
        };
        assert_eq!(play(&[(5, writing)]), Err(125));
        assert_eq!(play(&[(5, writing), (125, writing)]), Ok(Verdict::Free));
    }
}
