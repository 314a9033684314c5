//! Correlay, a message-broker driven event correlator.
