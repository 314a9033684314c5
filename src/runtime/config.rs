use crate::{Millis, files::SourceFile, partition::Settings};
use std::sync::Arc;

/// How a writer runs.
#[derive(Debug, Clone)]
pub struct Config {
    /// For operators: host, process id and HTTP address.
    pub label: String,
    /// Models and rule files, deployed whenever the writer takes the lease.
    pub files: Vec<Arc<SourceFile>>,
    pub settings: Settings,
    /// The most deliveries in one commit, and likewise the most submitted inputs.
    pub batch: usize,
    /// How long the lease lasts when it is not renewed.
    pub lease: Millis,
    /// How many readers of tables and folders submit to it.
    pub readers: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            label: String::new(),
            files: Vec::new(),
            settings: Settings::default(),
            batch: 2000,
            lease: 5000,
            readers: 0,
        }
    }
}
