//! Keeps the requests to one provider within its rate, and away while it has asked for a rest.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A request that would have to wait longer for its turn is refused at once.
const MAX_QUEUE: Duration = Duration::from_secs(30);
/// A rest up to this long is waited out; during a longer one, requests are refused.
const SHORT_REST: Duration = Duration::from_secs(5);
/// A provider is tried again after this, whatever it asked for: a quota may have been raised.
const MAX_REST: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy)]
pub struct Rate {
    pub requests: usize,
    pub per: Duration,
}

pub struct Pace {
    rate: Rate,
    state: Mutex<State>,
}

struct State {
    /// When the latest requests started or will start, the earliest first.
    turns: VecDeque<Instant>,
    rests_until: Instant,
}

impl Pace {
    pub fn new(rate: Rate) -> Self {
        Self { rate, state: Mutex::new(State { turns: VecDeque::new(), rests_until: Instant::now() }) }
    }

    /// Waits for a turn, or says how far off it is.
    pub async fn turn(&self) -> Result<(), Duration> {
        tokio::time::sleep_until(self.reserve()?).await;
        // A request ahead in the queue may have been refused meanwhile.
        self.state.lock().check_rest()
    }

    pub fn rest(&self, time: Duration) {
        let mut state = self.state.lock();
        state.rests_until = state.rests_until.max(Instant::now() + time.min(MAX_REST));
    }

    fn reserve(&self) -> Result<Instant, Duration> {
        let (mut state, now) = (self.state.lock(), Instant::now());
        state.check_rest()?;
        let is_full = state.turns.len() >= self.rate.requests;
        let free = state.turns.front().filter(|_| is_full).map_or(now, |&earliest| earliest + self.rate.per);
        let turn = free.max(state.rests_until).max(now);
        if turn - now > MAX_QUEUE {
            return Err(turn - now);
        }
        if is_full {
            state.turns.pop_front();
        }
        state.turns.push_back(turn);
        Ok(turn)
    }
}

impl State {
    fn check_rest(&self) -> Result<(), Duration> {
        let left = self.rests_until.saturating_duration_since(Instant::now());
        if left > SHORT_REST { Err(left) } else { Ok(()) }
    }
}
