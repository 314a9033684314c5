use crate::{runtime::SubmitError, store::Fault};

pub type Result<T> = std::result::Result<T, Error>;

/// Why a query or an order failed. Each says the cause and the way out.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    /// The request makes no sense.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// The request makes sense, but not for things as they stand.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Submit(#[from] SubmitError),
    #[error(transparent)]
    Store(#[from] Fault),
    #[error("this hit a bug in Correlay: {0}")]
    Bug(String),
}

impl Error {
    pub fn unknown_message(id: &str) -> Self {
        let hint = id.parse::<u64>().map(|number| format!(". The message with that number is '#{number}'"));
        Self::NotFound(format!(
            "no message {id:?} is known: it has not come, it still waits in the inbox, or the journal has let it go{}",
            hint.unwrap_or_default()
        ))
    }

    /// Turns [`Self::NotFound`] into `None`, for what may have gone since it was listed.
    pub fn optional<T>(result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(Self::NotFound(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    pub(super) fn unexpected(reply: impl std::fmt::Debug) -> Self {
        Self::Bug(format!("the writer answered {reply:?}"))
    }
}
