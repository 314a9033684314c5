use serde::{Deserialize, Serialize};

/// Defines an enum whose variants have public names, so that each name is spelt once.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $type { $(#[serde(rename = $name)] $variant,)* }

        #[allow(dead_code, reason = "a private enum may need only some of these")]
        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn parse(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|known| known.name() == name)
            }
        }

        // The derive cannot see names that come through a macro.
        impl utoipa::PartialSchema for $type {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                let text = utoipa::openapi::ObjectBuilder::new().schema_type(utoipa::openapi::Type::String);
                text.enum_values(Some([$($name),*])).into()
            }
        }

        impl utoipa::ToSchema for $type {}

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
pub(crate) use named;

named! {
    /// What became of a message.
    Outcome {
        Duplicate = "duplicate",
        Delivered = "delivered",
        Started = "started",
        Buffered = "buffered",
        Dead = "dead",
        Ignored = "ignored",
    }
}

named! {
    /// Why a message is dead.
    Reason {
        Unreadable = "unreadable",
        TooLarge = "too-large",
        WrongType = "wrong-type",
        UnknownName = "unknown-name",
        FilterError = "filter-error",
        NoTag = "no-tag",
        AlreadyRunning = "already-running",
        Expired = "expired",
        BufferFull = "buffer-full",
        PossibleDuplicate = "possible-duplicate",
        Unroutable = "unroutable",
        JobWithdrawn = "job-withdrawn",
    }
}

impl Reason {
    /// Whether another try can end differently.
    pub fn may_be_retried(self) -> bool {
        !matches!(self, Self::Unreadable | Self::TooLarge | Self::JobWithdrawn)
    }
}

/// The sender's input cannot be used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub reason: Reason,
    pub detail: String,
}

impl Rejection {
    pub fn new(reason: Reason, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into() }
    }
}
