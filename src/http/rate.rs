//! Limits on how often: on all that comes, and far lower on guesses at the token.

use crate::lock;
use std::{
    num::NonZeroU32,
    sync::Mutex,
    time::{Duration, Instant},
};

/// Far above what a worker can commit, so that by default only the bounds on what is under way are met.
pub const DEFAULT_RATE: NonZeroU32 = NonZeroU32::new(1_000_000).unwrap();
pub(super) const GUESSES_A_SECOND: NonZeroU32 = NonZeroU32::new(50).unwrap();

const SECOND: Duration = Duration::from_secs(1);

/// So many a second, of which a second's worth may come at once. More can be spent, and is then owed.
pub(super) struct Rate {
    pub per_second: NonZeroU32,
    /// When all that has been spent is paid off.
    clear: Mutex<Instant>,
}

impl Rate {
    pub fn new(per_second: NonZeroU32) -> Self {
        Self { per_second, clear: Mutex::new(Instant::now()) }
    }

    /// Spends one, or tells how long it is until one may be.
    pub fn take(&self, now: Instant) -> Result<(), Duration> {
        let mut clear = lock(&self.clear);
        let after = now.max(*clear) + self.cost(1);
        self.wait_for(after, now).map_or(Ok(()), Err)?;
        *clear = after;
        Ok(())
    }

    pub fn spend(&self, count: u32, now: Instant) {
        let mut clear = lock(&self.clear);
        *clear = now.max(*clear) + self.cost(count);
    }

    /// How long it is until one may be spent, unless that is now.
    fn wait(&self, now: Instant) -> Option<Duration> {
        self.wait_for(*lock(&self.clear) + self.cost(1), now)
    }

    fn wait_for(&self, clear: Instant, now: Instant) -> Option<Duration> {
        Some(clear.saturating_duration_since(now + SECOND)).filter(|wait| !wait.is_zero())
    }

    fn cost(&self, count: u32) -> Duration {
        SECOND * count / self.per_second.get()
    }
}

/// Paces guesses at the token. Refusing wrong ones faster would tell a guesser just as much, and refusing all would
/// lock out the right one. So past the rate, right and wrong wait alike, in the order they came.
pub(super) struct Guesses {
    queue: tokio::sync::Mutex<Rate>,
}

/// What came of showing a secret.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Guess {
    Right,
    Wrong,
    /// Wrong, and the next guess has to wait.
    TooMany,
}

impl Guesses {
    pub fn new() -> Self {
        Self { queue: Rate::new(GUESSES_A_SECOND).into() }
    }

    /// Ends when the caller may be told. Only wrong guesses make others wait.
    pub async fn pace(&self, is_right: bool) -> Guess {
        let rate = self.queue.lock().await;
        if let Some(wait) = rate.wait(Instant::now()) {
            tokio::time::sleep(wait).await;
        }
        if is_right {
            return Guess::Right;
        }
        rate.spend(1, Instant::now());
        rate.wait(Instant::now()).map_or(Guess::Wrong, |_| Guess::TooMany)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;

    #[test]
    fn a_seconds_worth_comes_at_once_and_the_rest_at_the_rate() {
        let (rate, start) = (Rate::new(NonZeroU32::new(10).unwrap()), Instant::now());
        let taken = |millis| (0..100).filter(|_| rate.take(start + Duration::from_millis(millis)).is_ok()).count();
        assert_eq!([taken(0), taken(50), taken(300), taken(60_000)], [10, 0, 3, 10]);
    }

    #[test]
    fn what_is_spent_beyond_the_rate_is_owed() {
        let (rate, start) = (Rate::new(NonZeroU32::new(10).unwrap()), Instant::now());
        rate.spend(100, start);
        assert_eq!(rate.take(start), Err(Duration::from_millis(9100)));
        assert_eq!(rate.take(start + Duration::from_millis(9100)), Ok(()));
    }

    #[tokio::test]
    async fn past_the_rate_a_right_guess_is_told_no_sooner_than_a_wrong_one() {
        let guesses = Guesses::new();
        assert_eq!(guesses.pace(true).now_or_never(), Some(Guess::Right));
        guesses.queue.lock().await.spend(u32::MAX, Instant::now());
        assert_eq!([true, false].map(|is_right| guesses.pace(is_right).now_or_never()), [None, None]);
    }
}
