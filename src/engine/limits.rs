//! What keeps one instance from taking the whole engine. Past any of these, a token goes on hold.

/// Elements that may be entered in a row without anything having to wait.
const FUEL: u64 = 100_000;
/// A branch weighs more than an element, since a loop that forks leaves a token behind on every lap.
const BRANCH_COST: u64 = 20;
/// Written bytes that weigh as much as an element, since a loop that grows a variable slows down on every lap.
const BYTES_PER_UNIT: u64 = 2_048;
/// What each element of a multi-instance activity adds to the fuel, and how much they may add in all.
const ELEMENT_ALLOWANCE: u64 = 200;
const MAX_ALLOWANCE: u64 = 2_000_000;
/// How often the fuel is topped up after a hold, so that the branches beside an endless loop still run.
const REFILLS: u8 = 3;

/// Timers in a row that are due as soon as they are set.
pub const MAX_INSTANT_TIMERS: u32 = 10_000;
pub const MAX_CALL_DEPTH: u32 = 1_000;
/// Processes that rules started within each other.
pub const MAX_EXCEPTION_DEPTH: u32 = 8;
/// Failures of one task that rules may keep from counting.
pub const MAX_EXCUSED_FAILURES: u32 = 100;
/// An AMQP short string, which a name and a header's key travel in.
pub const MAX_NAME_BYTES: usize = 255;
/// It leaves room for the rest of the queue's name.
pub const MAX_JOB_TYPE_BYTES: usize = 200;
/// All of a job's headers travel in one AMQP frame.
pub const MAX_HEADER_BYTES: usize = 100_000;

/// The work that one command may still do.
pub struct Fuel {
    left: u64,
    allowed: u64,
    refills: u8,
}

impl Fuel {
    pub fn full() -> Self {
        Self { left: FUEL, allowed: 0, refills: 0 }
    }

    /// Pays for one element; `false` if it must go on hold instead.
    pub fn enter(&mut self) -> bool {
        if self.left > 0 {
            self.left -= 1;
            return true;
        }
        if self.refills < REFILLS {
            self.refills += 1;
            self.left = FUEL;
        }
        false
    }

    pub fn branch(&mut self, extra_branches: usize) {
        self.left = self.left.saturating_sub(extra_branches as u64 * BRANCH_COST);
    }

    pub fn write(&mut self, bytes: usize) {
        self.left = self.left.saturating_sub(bytes as u64 / BYTES_PER_UNIT);
    }

    /// Tops the fuel up for one element of a multi-instance activity.
    pub fn allow_element(&mut self) {
        let more = ELEMENT_ALLOWANCE.min(FUEL - self.left).min(MAX_ALLOWANCE - self.allowed);
        self.left += more;
        self.allowed += more;
    }
}
