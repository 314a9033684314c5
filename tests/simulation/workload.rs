//! The models, and what is sent to them.

use bytes::Bytes;
use correlay::{
    Millis,
    amqp::Parcel,
    engine::MilestoneKind,
    feel::{Json, Text},
    files::SourceFile,
    message::{Answer, Content, JobRef, Message, Outgoing, Reason, Rejection},
    partition::{self, Catalog, Command, Input, Target},
};
use fastrand::Rng;
use std::sync::{Arc, LazyLock};

/// 2030-01-01T00:00:00Z.
pub const START: Millis = 1_893_456_000_000;
/// Handling a message with this id panics.
pub const POISON: &str = "poison";
/// Fingerprints below this are shared by twins.
const TWIN_KINDS: u64 = 2;

/// Each run deploys one of these, since compiling models is most of what a takeover costs.
pub struct Theme {
    pub files: Vec<Arc<SourceFile>>,
    pub catalog: Arc<Catalog>,
    /// The names of its messages, each as often as it is to be sent.
    names: &'static [&'static str],
    has_rules: bool,
}

macro_rules! files {
    ($($name:literal),*) => {
        vec![$(Arc::new(SourceFile::new($name, include_str!(concat!("models/", $name))))),*]
    };
}

impl Theme {
    pub fn draw(random: &mut Rng) -> &'static Self {
        static THEMES: LazyLock<[Theme; 3]> = LazyLock::new(|| {
            let orders = &["Place", "Place", "Place", "Pay", "Pay", "Recall"];
            let packing = &["Pack", "Pack", "Change"];
            [
                Theme::new(files!["ticks.bpmn"], &["Typo"], false),
                Theme::new(files!["ticks.bpmn", "orders.bpmn"], orders, false),
                Theme::new(files!["ticks.bpmn", "packing.bpmn", "packing.rules.yaml"], packing, true),
            ]
        });
        &THEMES[random.usize(..THEMES.len())]
    }

    fn new(files: Vec<Arc<SourceFile>>, names: &'static [&'static str], has_rules: bool) -> Self {
        let catalog = Arc::new(partition::validate(&files).unwrap_or_else(|problems| panic!("{problems}")));
        Self { files, catalog, names, has_rules }
    }

    pub fn milestones(&self, random: &mut Rng) -> Vec<Text> {
        let publishes = self.has_rules && random.u8(..3) == 0;
        MilestoneKind::ALL.iter().filter(|_| publishes).map(|kind| kind.name().into()).collect()
    }
}

/// One input. Its serial rides along, in its properties and as `n` in its payload, but is no part of its
/// fingerprint: so twins are alike to the writer, and the oracle can still tell them apart.
#[derive(Clone)]
pub struct Letter {
    pub serial: u64,
    pub fingerprint: u64,
    pub input: Input,
}

impl Letter {
    pub fn is_twin(&self) -> bool {
        self.fingerprint < TWIN_KINDS
    }

    pub fn message(&self) -> Option<&Message> {
        match &self.input {
            Input::Message { message, .. } | Input::Rejected { message, .. } => Some(message),
            _ => None,
        }
    }
}

/// The serial of the letter that a message came in.
pub fn serial_of(message: &Message) -> Option<u64> {
    Some(u64::from_le_bytes(message.original.properties[..].try_into().ok()?))
}

pub fn is_unroutable(content: &Content) -> bool {
    matches!(content, Content::Thrown { name, taken: false, .. } if name == "Late")
}

/// What comes back of a published message that no queue takes.
pub fn returned(parcel: &Parcel, sent: &Outgoing) -> Option<Input> {
    let Content::Thrown { name, payload, .. } = &sent.content else { return None };
    is_unroutable(&sent.content).then(|| {
        let id = Some(parcel.message_id(sent).to_string().into());
        let message = Arc::new(Message { id, ..Message::new(name.clone(), payload.clone()) });
        Input::Rejected { message, rejection: Rejection::new(Reason::Unroutable, ""), redelivered: true }
    })
}

/// Writes the letters.
#[derive(Default)]
pub struct Post {
    serial: u64,
    /// Those that their senders may send again.
    with_ids: Vec<Arc<Message>>,
}

impl Post {
    /// `jobs` have been offered since the last round. Commands need `is_submitted`.
    pub fn round(&mut self, random: &mut Rng, theme: &Theme, jobs: Vec<JobRef>, is_submitted: bool) -> Vec<Letter> {
        let mut letters = Vec::new();
        for _ in 0..random.usize(1..14) {
            match random.u8(..40) {
                0..16 if is_submitted => letters.push(self.command(random)),
                0..10 => {
                    let tick = self.message(random, "Tick", None);
                    letters.push(Letter { fingerprint: random.u64(..TWIN_KINDS), ..tick });
                }
                10..13 => letters.extend(self.resent(random)),
                13 => {
                    let id = format!("tick {}", self.serial);
                    let tick = self.message(random, "Tick", Some(&id));
                    letters.extend([tick.clone(), tick]);
                }
                14 => letters.push(self.unreadable(random)),
                15 if random.u8(..4) == 0 => letters.push(self.message(random, "Tick", Some(POISON))),
                _ => {
                    let (name, id) =
                        (random.choice(theme.names).unwrap(), random.bool().then(|| self.serial.to_string()));
                    let letter = self.message(random, name, id.as_deref());
                    self.with_ids.extend(letter.message().filter(|_| id.is_some()).cloned().map(Arc::new));
                    letters.push(letter);
                }
            }
        }
        for job in jobs {
            let answer = self.answer(random, job);
            letters.extend(std::iter::repeat_n(answer, [0, 1, 1, 1, 1, 1, 2][random.usize(..7)]));
        }
        random.shuffle(&mut letters);
        letters
    }

    /// The journal shows when this is committed.
    pub fn end_of_round(&mut self, id: &str) -> Letter {
        let message = Message { foreign: true, ..self.envelope("End", Some(id), Json::empty_object()) };
        self.letter(Input::Message { message: Arc::new(message), redelivered: false })
    }

    fn letter(&mut self, input: Input) -> Letter {
        self.serial += 1;
        Letter { serial: self.serial - 1, fingerprint: TWIN_KINDS + self.serial - 1, input }
    }

    fn envelope(&self, name: &str, id: Option<&str>, payload: Json) -> Message {
        let mut message = Message { id: id.map(Text::from), ..Message::new(name, payload) };
        message.original.properties = Bytes::copy_from_slice(&self.serial.to_le_bytes());
        message
    }

    fn message(&mut self, random: &mut Rng, name: &str, id: Option<&str>) -> Letter {
        let payload = json(format!(r#"{{"n":{},"k":{},"v":{}}}"#, self.serial, random.u8(..5), random.u8(..12)));
        self.letter(Input::Message { message: Arc::new(self.envelope(name, id, payload)), redelivered: false })
    }

    /// An earlier message with new properties: a duplicate, unless it is dead or the window has passed.
    fn resent(&mut self, random: &mut Rng) -> Option<Letter> {
        let earlier = random.choice(&self.with_ids)?;
        let message = self.envelope(&earlier.name, earlier.id.as_deref(), earlier.payload.clone());
        Some(self.letter(Input::Message { message: Arc::new(message), redelivered: false }))
    }

    fn unreadable(&mut self, random: &mut Rng) -> Letter {
        let id = random.bool().then(|| self.serial.to_string());
        let message = Arc::new(self.envelope("Tick", id.as_deref(), Json::null()));
        self.letter(Input::Rejected { message, rejection: Rejection::new(Reason::Unreadable, ""), redelivered: false })
    }

    fn answer(&mut self, random: &mut Rng, job: JobRef) -> Letter {
        let answer = match random.u8(..8) {
            0 | 1 => Answer::Fail { reason: random.u8(..3).to_string() },
            2 => Answer::Unavailable { reason: String::new() },
            _ => Answer::Complete(json(format!(r#"{{"weight":{}}}"#, random.u8(..5)))),
        };
        let message = Arc::new(self.envelope("complete", None, Json::empty_object()));
        self.letter(Input::Answer { job, answer, message })
    }

    fn command(&mut self, random: &mut Rng) -> Letter {
        let target = Target::Tag(random.u8(..5).to_string().into());
        self.letter(Input::Command(match random.u8(..8) {
            0 => Command::Cancel(target),
            1 => Command::Suspend(target),
            2 => Command::Resume(target),
            3 => Command::Replay { target, hold: None, variables: None },
            _ => Command::Raise { target, name: ["fraud", "skip", "audit"][random.usize(..3)].into() },
        }))
    }
}

fn json(text: String) -> Json {
    Json::parse(text.into()).unwrap()
}
