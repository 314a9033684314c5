use crate::Millis;
use std::time::Instant;
use uuid::Uuid;

/// All that the writer takes from the machine, so that a simulation can stand in for it.
pub trait Host: Send {
    /// Unix time, for timers and expiries. It may jump.
    fn now(&self) -> Millis;

    /// A clock that never jumps, for the writer's own waits.
    fn steady(&self) -> Millis;

    fn new_id(&mut self) -> Uuid;
}

pub struct SystemHost(Instant);

impl Default for SystemHost {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Host for SystemHost {
    fn now(&self) -> Millis {
        jiff::Timestamp::now().as_millisecond()
    }

    fn steady(&self) -> Millis {
        self.0.elapsed().as_millis() as Millis
    }

    fn new_id(&mut self) -> Uuid {
        Uuid::new_v4()
    }
}

/// Growing waits between attempts, on the steady clock.
#[derive(Debug, Default)]
pub(super) struct Backoff {
    wait: Millis,
    pub next_attempt: Millis,
}

impl Backoff {
    const FIRST: Millis = 50;
    const LONGEST: Millis = 2000;
    /// An attempt that lasted this long was a success. One that merely connected may have failed for the same cause.
    const RECOVERED: Millis = 5000;

    pub fn failed(&mut self, now: Millis) {
        if now >= self.next_attempt + Self::RECOVERED {
            self.wait = 0;
        }
        self.wait = (self.wait * 2).clamp(Self::FIRST, Self::LONGEST);
        self.next_attempt = now + self.wait;
    }
}

#[cfg(test)]
mod tests {
    use super::Backoff;

    #[test]
    fn waits_grow_until_an_attempt_has_lasted() {
        let mut backoff = Backoff::default();
        for _ in 0..10 {
            backoff.failed(backoff.next_attempt + 200);
        }
        assert_eq!(backoff.wait, Backoff::LONGEST);
        backoff.failed(backoff.next_attempt + Backoff::RECOVERED);
        assert_eq!(backoff.wait, Backoff::FIRST);
    }
}
