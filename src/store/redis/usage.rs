use super::Partition;
use redis::InfoDict;

/// What a whole server has used, for all its clients.
#[derive(Debug, Clone, Copy)]
pub struct Usage {
    /// Memory, without the buffers of connections and of the append-only file.
    pub bytes: u64,
    pub cpu_seconds: f64,
}

impl Partition {
    pub fn usage(&mut self) -> Option<Usage> {
        let info: InfoDict = self.0.run(|master, _| master.node.ask(&["INFO"])).ok()?;
        let buffers: u64 =
            ["mem_clients_normal", "mem_aof_buffer"].iter().filter_map(|name| info.get::<u64>(name)).sum();
        Some(Usage {
            bytes: info.get::<u64>("used_memory")?.saturating_sub(buffers),
            cpu_seconds: info.get::<f64>("used_cpu_user")? + info.get::<f64>("used_cpu_sys")?,
        })
    }
}
