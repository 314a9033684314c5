//! What goes wrong, and when.

use fastrand::Rng;

/// What the writer has to survive. Any of them can strike before any call to the store or the broker.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mishap {
    CleanRestart,
    Pause,
    Kill,
    /// The worker dies with its machine, so the broker notices only when heartbeats are missed.
    PowerCut,
    /// The worker stops in the middle of a step, often past its lease, and then goes on.
    Freeze,
    BrokerKill,
    BrokerStall,
    ConnectionCut,
    StoreOutage,
    StoreFull,
    /// The store does as asked, and the answer is lost.
    LostReply,
    /// The call times out, and reaches the store some time later.
    LateRequest,
}

impl Mishap {
    pub const ALL: [Self; 12] = [
        Self::CleanRestart,
        Self::Pause,
        Self::Kill,
        Self::PowerCut,
        Self::Freeze,
        Self::BrokerKill,
        Self::BrokerStall,
        Self::ConnectionCut,
        Self::StoreOutage,
        Self::StoreFull,
        Self::LostReply,
        Self::LateRequest,
    ];

    fn is_orderly(self) -> bool {
        matches!(self, Self::CleanRestart | Self::Pause)
    }
}

/// Mistakes that the simulation must notice. The simulated store and broker make them on the writer's behalf.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Planted {
    AckBeforeCommit,
    PublishBeforeCommit,
    NoFence,
    /// A commit that timed out is taken to have landed.
    AssumeCommitted,
    /// A commit that is sent again is applied again.
    RepeatCommit,
    /// The fingerprints of deliveries are not stored.
    NoFingerprints,
    /// Acks are taken to be durable as soon as they are sent.
    TrustAcks,
    /// What is published is taken to be confirmed at once.
    NoConfirms,
    TimersBeforeBacklog,
}

impl Planted {
    pub const ALL: [Self; 9] = [
        Self::AckBeforeCommit,
        Self::PublishBeforeCommit,
        Self::NoFence,
        Self::AssumeCommitted,
        Self::RepeatCommit,
        Self::NoFingerprints,
        Self::TrustAcks,
        Self::NoConfirms,
        Self::TimersBeforeBacklog,
    ];
}

/// Whether a call is one of work or one of the many by which an idle worker polls.
#[derive(Clone, Copy)]
pub enum Call {
    Work,
    Poll,
}

/// The mishaps of one run. Each run has only some kinds, so that rare combinations come up often.
pub struct Fate {
    kinds: Vec<Mishap>,
    /// One strikes at about one in this many calls.
    rarity: u32,
    pub left: u32,
}

impl Fate {
    pub fn draw(random: &mut Rng) -> Self {
        let is_orderly = random.u8(..8) == 0;
        let mut kinds = Mishap::ALL.to_vec();
        kinds.retain(|kind| kind.is_orderly() || !is_orderly);
        random.shuffle(&mut kinds);
        kinds.truncate(random.usize(2..7));
        Self { kinds, rarity: random.u32(8..80), left: random.u32(2..14) }
    }

    pub fn is_orderly(&self) -> bool {
        self.kinds.iter().all(|kind| kind.is_orderly())
    }

    pub fn strike(&mut self, random: &mut Rng, call: Call) -> Option<Mishap> {
        let rarity = match call {
            Call::Work => self.rarity,
            Call::Poll => self.rarity * 10,
        };
        if self.left == 0 || random.u32(..rarity) > 0 {
            return None;
        }
        self.left -= 1;
        random.choice(&self.kinds).copied()
    }
}
