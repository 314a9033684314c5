//! What keeps one instance from taking the whole engine. Past any of these, a token goes on hold.

/// A branch weighs more than an element, since a loop that forks leaves a token behind on every lap.
const BRANCH_COST: u64 = 20;
/// Written bytes that weigh as much as an element, since a loop that grows a variable slows down on every lap.
const BYTES_PER_UNIT: u64 = 2_048;
/// What each element of a multi-instance activity adds to the fuel, and how many fillings they may add in all.
const ELEMENT_ALLOWANCE: u64 = 200;
const MAX_ALLOWED_FILLINGS: u64 = 20;
/// A timer that is due as soon as it is set weighs more than an element, since firing it is a command of its own.
const INSTANT_TIMER_COST: u64 = 10;
/// How often the fuel is topped up after a hold, so that the branches beside an endless loop still run.
const REFILLS: u8 = 3;

pub const MAX_CALL_DEPTH: u32 = 1_000;
/// The variables that one command copies into the instances that it starts, all of which go into one commit.
pub const MAX_COPIED_BYTES: usize = 512 << 20;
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

/// The work that one command may still do, in elements entered.
pub struct Fuel {
    capacity: u64,
    left: u64,
    allowed: u64,
    refills: u8,
}

impl Fuel {
    pub fn full(capacity: u64) -> Self {
        Self { capacity, left: capacity, allowed: 0, refills: 0 }
    }

    /// Pays for one element; `false` if it must go on hold instead.
    pub fn enter(&mut self) -> bool {
        if self.left > 0 {
            self.left -= 1;
            return true;
        }
        if self.refills < REFILLS {
            self.refills += 1;
            self.left = self.capacity;
        }
        false
    }

    /// Whether one more timer may be due at once, after so many in a row.
    pub fn allows_instant_timer(&self, in_a_row: u32) -> bool {
        u64::from(in_a_row) * INSTANT_TIMER_COST < self.capacity
    }

    pub fn branch(&mut self, extra_branches: usize) {
        self.left = self.left.saturating_sub(extra_branches as u64 * BRANCH_COST);
    }

    pub fn write(&mut self, bytes: usize) {
        self.left = self.left.saturating_sub(bytes as u64 / BYTES_PER_UNIT);
    }

    /// Tops the fuel up for one element of a multi-instance activity.
    pub fn allow_element(&mut self) {
        let unspent = self.capacity.saturating_mul(MAX_ALLOWED_FILLINGS) - self.allowed;
        let more = ELEMENT_ALLOWANCE.min(self.capacity - self.left).min(unspent);
        self.left += more;
        self.allowed += more;
    }
}
