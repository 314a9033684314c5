//! What can be measured.

use super::{
    Size,
    models::{self, BY_TAG, Order, THREE_FILTERS, THROUGH, catch, paid},
};
use crate::{feel::Json, message::Message};
use compact_str::format_compact;

/// The workload to which the others are given as a ratio.
pub const BASELINE: &str = "tags";

const PROCESSES: u64 = 1000;
const CONSTANTS: u64 = 200;

type Amount = fn(Size) -> u64;
const ONE: Amount = |_| 1;
const COUNT: Amount = |size| size.count;
const WAITING: Amount = |size| size.waiting;
/// A tenth of them have expired when the clock starts.
const LAPSING: Amount = |size| 11 * size.count;

/// So many messages, each made from the number of an order.
#[derive(Clone, Copy)]
pub(super) struct Messages(pub Amount, pub fn(u64) -> Message);

/// A counter of the store, and the value that it is to reach.
pub(super) type Goal = (&'static str, Amount);

pub struct Workload {
    pub name: &'static str,
    pub about: &'static str,
    /// It is run when none is named.
    pub is_default: bool,
    /// Divides the size, where each message is heavy.
    pub(super) weight: u64,
    pub(super) models: fn() -> Vec<Order>,
    /// The text of a rule file.
    pub(super) rules: Option<fn() -> String>,
    pub(super) prepared: &'static [Messages],
    /// The preparation ends once its messages are received, and this is reached or passed.
    pub(super) ready: Option<Goal>,
    pub(super) timed: &'static [Messages],
    /// The clock stops here.
    pub(super) goal: Goal,
    /// What else must hold at the end.
    pub(super) outcomes: &'static [Goal],
    pub(super) has_jobs: bool,
}

const ORDERS: Messages = Messages(WAITING, |id| order("Placed", id));
const PAYMENTS: Messages = Messages(COUNT, |id| payment("Paid", id));
const EARLY_ORDERS: Messages = Messages(COUNT, ORDERS.1);

const TAGS: Workload = Workload {
    name: BASELINE,
    about: "each message passes three filters and resumes the one instance with its tag",
    is_default: true,
    weight: 1,
    models: || vec![Order::through([paid(THREE_FILTERS)])],
    rules: None,
    prepared: &[ORDERS],
    ready: None,
    timed: &[PAYMENTS],
    goal: (THROUGH, COUNT),
    outcomes: &[("started", WAITING), ("delivered", COUNT)],
    has_jobs: false,
};
const EXTRA: Workload = Workload { is_default: false, ..TAGS };
const JOBS: Workload = Workload {
    name: "jobs",
    about: "as tags, and then a job goes to a built-in worker and is completed",
    models: || vec![Order::through([paid(THREE_FILTERS), models::job()])],
    outcomes: &[("delivered", COUNT), ("jobs", COUNT), ("answers", COUNT)],
    has_jobs: true,
    ..TAGS
};

pub static WORKLOADS: &[Workload] = &[
    TAGS,
    Workload {
        name: "starts",
        about: "each message starts an instance",
        prepared: &[],
        timed: &[EARLY_ORDERS],
        goal: ("waiting/order/paid", COUNT),
        outcomes: &[("started", COUNT)],
        ..TAGS
    },
    Workload {
        name: "data",
        about: "no tag: an equality in Filter 3 finds the instance",
        models: || vec![Order::through([paid(r#"c:dataFilter="order.id = payload.OrderID""#)])],
        ..TAGS
    },
    Workload {
        name: "early",
        about: "all payments are buffered, then their orders start and take them; both are counted",
        prepared: &[],
        timed: &[PAYMENTS, EARLY_ORDERS],
        outcomes: &[("buffered", COUNT), ("started", COUNT), ("delivered", COUNT), ("in_buffer", |_| 0)],
        ..TAGS
    },
    JOBS,
    Workload {
        name: "rules",
        about: "as jobs, where 100 exception rules are tried before each job, and none is true",
        is_default: false,
        rules: Some(|| models::false_rules(100)),
        ..JOBS
    },
    Workload {
        name: "expiry",
        about: "as tags, while ten times as many buffered messages expire",
        prepared: &[ORDERS, Messages(LAPSING, |id| Message { ttl: Some(1), ..payment("Paid", id + (1 << 40)) })],
        ready: Some(("dead", COUNT)),
        outcomes: &[("started", WAITING), ("buffered", LAPSING), ("delivered", COUNT)],
        ..EXTRA
    },
    Workload {
        name: "duplicates",
        about: "each message has come before",
        prepared: &[ORDERS, PAYMENTS],
        goal: ("duplicate", COUNT),
        ..EXTRA
    },
    Workload {
        name: "dead",
        about: "nobody listens for the name, so each message goes to the dead queue",
        prepared: &[],
        timed: &[Messages(COUNT, |id| payment("Unheard", id))],
        goal: ("dead", COUNT),
        outcomes: &[],
        ..EXTRA
    },
    Workload {
        name: "broadcast",
        about: "one message resumes every instance; the receivers are counted",
        models: || vec![Order::through([paid(r#"c:deliver="all""#)])],
        timed: &[Messages(ONE, PAYMENTS.1)],
        goal: (THROUGH, WAITING),
        outcomes: &[("delivered", ONE)],
        ..EXTRA
    },
    Workload {
        name: "busy-tag",
        about: "every message has the same tag, and runs a handler of the same instance",
        models: || vec![Order::through([models::handled_payments()]).tagged(r#""Order 0""#)],
        prepared: &[Messages(ONE, ORDERS.1)],
        timed: &[Messages(COUNT, |id| Message { id: Some(format_compact!("p{id}")), ..payment("Paid", 0) })],
        goal: ("delivered", COUNT),
        outcomes: &[("started", ONE)],
        ..EXTRA
    },
    Workload {
        name: "shared-tag",
        about: "every instance has the same tag, and each message resumes the oldest that waits",
        models: || vec![Order::through([paid(r#"c:tagFilter="status" c:deliver="one""#)]).tagged(r#""settled""#)],
        ..EXTRA
    },
    Workload {
        name: "large",
        about: "as tags, with payloads of 100 KB and a fiftieth of the count",
        weight: 50,
        timed: &[Messages(COUNT, |id| payment_with_items("Paid", id, 2000))],
        ..EXTRA
    },
    Workload {
        name: "timers",
        about: "as tags, and then a timer is set and fires",
        models: || vec![Order::through([paid(THREE_FILTERS), models::timer()])],
        ..EXTRA
    },
    Workload {
        name: "thrown",
        about: "as tags, and then a message is thrown, published and caught",
        models: || {
            vec![Order::through([paid(THREE_FILTERS), models::throw("Booked"), catch("booked", "Booked", BY_TAG)])]
        },
        outcomes: &[("delivered", COUNT), ("thrown", COUNT)],
        ..EXTRA
    },
    Workload {
        name: "crowded-tag",
        about: "as thrown, to a tag that every instance carries, and with which only the thrower waits",
        models: || {
            let booked = catch("booked", "Booked", r#"c:tagFilter='"all"'"#);
            let steps = [paid(THREE_FILTERS), models::throw("Booked"), booked];
            vec![Order::through(steps).tagged(r#"["all", "Order " + order.id]"#)]
        },
        outcomes: &[("delivered", COUNT), ("thrown", COUNT)],
        ..EXTRA
    },
    Workload {
        name: "processes",
        about: "as tags, spread over 1,000 processes with message names of their own",
        models: || {
            let process = |n| Order::through([catch("paid", &format!("Paid{n}"), THREE_FILTERS)]).numbered(n);
            (0..PROCESSES).map(process).collect()
        },
        prepared: &[Messages(WAITING, |id| order(&format!("Placed{}", id % PROCESSES), id))],
        timed: &[Messages(COUNT, |id| payment(&format!("Paid{}", id % PROCESSES), id))],
        goal: ("delivered", COUNT),
        ..EXTRA
    },
    Workload {
        name: "constants",
        about: "as tags, where 200 events listen for the name, each with another constant in Filter 1",
        models: || {
            let filters = |n| THREE_FILTERS.replace("status =", &format!(r#"shop = "s{n}" and status ="#));
            (0..CONSTANTS).map(|n| Order::through([paid(&filters(n))]).numbered(n)).collect()
        },
        prepared: &[Messages(WAITING, |id| order(&format!("Placed{}", id % CONSTANTS), id))],
        goal: ("delivered", COUNT),
        ..EXTRA
    },
];

/// About 300 bytes, as a payment is. Sizes differ, or Redis's rounding of one size would decide the bytes of an instance.
fn order(name: &str, id: u64) -> Message {
    message(name, id, format!(r#"{{"order":{{"id":{id},"total":120.5,"items":[{}]}}}}"#, items(3 + id as usize % 5)))
}

fn payment(name: &str, id: u64) -> Message {
    payment_with_items(name, id, 4)
}

fn payment_with_items(name: &str, id: u64, count: usize) -> Message {
    let (shop, items) = (id % CONSTANTS, items(count));
    message(
        name,
        id,
        format!(r#"{{"items":[{items}],"OrderID":{id},"shop":"s{shop}","status":"settled","amount":120.5}}"#),
    )
}

/// 50 bytes each.
fn items(count: usize) -> String {
    vec![r#"{"sku":"A-1234-green","quantity":12,"price":10.25}"#; count].join(",")
}

fn message(name: &str, id: u64, payload: String) -> Message {
    let payload = Json::stored(payload.into()).unwrap_or_else(Json::null);
    Message { id: Some(format_compact!("{name}-{id}")), ..Message::new(name, payload) }
}
