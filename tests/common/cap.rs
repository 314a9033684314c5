//! Caps on what the binary may use, so that a limit which does not hold ends it instead of the machine.

use rlimit::Resource;
use std::{os::unix::process::CommandExt, process::Command};

/// Past `mebibytes` of data an allocation fails, and past `cpu_seconds` the process is killed. Waiting for a core does
/// not count, so a loaded machine changes nothing.
pub fn cap(command: &mut Command, mebibytes: u64, cpu_seconds: u64) -> &mut Command {
    let limits = [(Resource::DATA, mebibytes << 20), (Resource::CPU, cpu_seconds)];
    // SAFETY: `setrlimit` neither allocates nor locks.
    unsafe { command.pre_exec(move || limits.iter().try_for_each(|(resource, most)| resource.set(*most, *most))) }
}
