//! The small pictures of BPMN, each a path around the origin.

/// The sign in an event of 36 pixels, by the name of its definition.
pub fn event(definition: &str) -> Option<&'static str> {
    Some(match definition.strip_suffix("EventDefinition")? {
        "message" => ENVELOPE,
        "timer" => "M-10 0a10 10 0 1 0 20 0a10 10 0 1 0 -20 0M2 -6.5L0 0H5M0 -10v2M0 10v-2M-10 0h2M10 0h-2",
        "signal" => "M0 -10L9 6H-9z",
        "error" => "M-8 8L-3.5 -8L3 1.5L8 -8L3.5 8L-3 -1z",
        "escalation" => "M0 -10L7 8L0 1.5L-7 8z",
        "compensate" => REWIND,
        "conditional" => "M-7 -8.5H7V8.5H-7zM-4.5 -5h9M-4.5 -1.7h9M-4.5 1.7h9M-4.5 5h9",
        "link" => "M-8 -3H2V-7.5L9 0L2 7.5V3H-8z",
        "terminate" => "M-10 0a10 10 0 1 0 20 0a10 10 0 1 0 -20 0",
        "cancel" => "M-8 -5L-5 -8L0 -3L5 -8L8 -5L3 0L8 5L5 8L0 3L-5 8L-8 5L-3 0z",
        _ => return None,
    })
}

/// The sign in a gateway of 50 pixels, and the width of its line.
pub fn gateway(name: &str) -> (&'static str, f64) {
    match name {
        "exclusiveGateway" => ("M-7 -8L7 8M7 -8L-7 8", 3.5),
        "parallelGateway" => ("M0 -11V11M-11 0H11", 3.5),
        "inclusiveGateway" => ("M-11 0a11 11 0 1 0 22 0a11 11 0 1 0 -22 0", 2.5),
        "eventBasedGateway" => (
            "M-14 0a14 14 0 1 0 28 0a14 14 0 1 0 -28 0M-11 0a11 11 0 1 0 22 0a11 11 0 1 0 -22 0M0 -7L6.7 -2.2L4.1 5.7H-4.1L-6.7 -2.2z",
            1.0,
        ),
        _ => ("M0 -11V11M-11 0H11M-8 -8L8 8M8 -8L-8 8", 3.0),
    }
}

/// The sign in the corner of a task.
pub fn task(name: &str) -> Option<&'static str> {
    Some(match name {
        "sendTask" | "receiveTask" => ENVELOPE,
        "serviceTask" => {
            "M-1.6 -8h3.2l.4 2.2l1.9 1.1l2.2 -.8l1.6 2.8l-1.7 1.6v2.2l1.7 1.6l-1.6 2.8l-2.2 -.8l-1.9 1.1l-.4 2.2h-3.2l-.4 -2.2\
             l-1.9 -1.1l-2.2 .8l-1.6 -2.8l1.7 -1.6v-2.2l-1.7 -1.6l1.6 -2.8l2.2 .8l1.9 -1.1zM-2.5 0a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0 -5 0"
        }
        "userTask" => "M-7 8V6Q-7 1 0 1T7 6V8zM-3.7 -4a3.7 3.7 0 1 0 7.4 0a3.7 3.7 0 1 0 -7.4 0",
        "scriptTask" => "M-4 -7.5H7C0 -3 11 3 4 7.5H-7C0 3 -11 -3 -4 -7.5zM-3.5 -3.5h5M-2.5 0h5M-1.5 3.5h5",
        "businessRuleTask" => "M-9 -6.5H9V6.5H-9zM-9 -2.5H9M-9 2H9M-4 -2.5V6.5",
        "manualTask" => "M-8 -2L-4 -6H2L-1 -3H9V-.5H2H8V2H2H7V4.5H2H5V7H-5L-8 5z",
        _ => return None,
    })
}

pub const ENVELOPE: &str = "M-9 -6.5H9V6.5H-9z";
pub const ENVELOPE_FLAP: &str = "M-9 -6.5L0 1L9 -6.5";
pub const REWIND: &str = "M-1.5 -6V6L-10 0zM7 -6V6L-1.5 0z";
pub const PARALLEL: &str = "M-4 -5V5M0 -5V5M4 -5V5";
pub const SEQUENTIAL: &str = "M-5 -4H5M-5 0H5M-5 4H5";
pub const LOOP: &str = "M3 4.5A5.5 5.5 0 1 0 -3.5 4.2M-7 4.5H-3.2V1";
pub const COLLAPSED: &str = "M-6 -6H6V6H-6zM0 -3.5V3.5M-3.5 0H3.5";

/// These two fill a square of 50 pixels, and are stretched to their shape.
pub const DATA_OBJECT: &str = "M-25 -25H10L25 -14V25H-25zM10 -25V-14H25";
pub const DATA_STORE: &str = "M-25 -18V18a25 7 0 0 0 50 0V-18a25 7 0 0 0 -50 0a25 7 0 0 0 50 0M-25 -12a25 7 0 0 0 50 0";
