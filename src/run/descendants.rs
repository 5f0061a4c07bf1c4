//! Finding the processes that descend from this one, as well as each system allows.

pub use system::{ARE_ADOPTED, list, track};

#[cfg(target_os = "linux")]
mod system {
    use std::collections::HashMap;
    use std::process::Command;

    use rustix::process::{Pid, getpid, set_child_subreaper};

    /// Whether a descendant that loses its parent becomes our child.
    pub const ARE_ADOPTED: bool = true;

    /// To be called before the command is started.
    pub fn track(_: &mut Command) -> std::io::Result<()> {
        Ok(set_child_subreaper(Some(getpid()))?)
    }

    pub fn list(_group: Option<Pid>) -> Vec<Pid> {
        let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
        for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
            let stat = std::fs::read(entry.path().join("stat")).unwrap_or_default();
            if let Some((process, parent)) = process_and_parent(&String::from_utf8_lossy(&stat)) {
                children.entry(parent).or_default().push(process);
            }
        }
        let mut found = Vec::new();
        let mut pending = vec![getpid()];
        while let Some(parent) = pending.pop() {
            let own = children.remove(&parent).unwrap_or_default();
            pending.extend(&own);
            found.extend(own);
        }
        found
    }

    /// From `12 (name) S 7 ...`. The name may hold any character.
    fn process_and_parent(stat: &str) -> Option<(Pid, Pid)> {
        let (process, _) = stat.split_once(' ')?;
        let (_, fields) = stat.rsplit_once(") ")?;
        let parent = fields.split(' ').nth(1)?;
        Some((Pid::from_raw(process.parse().ok()?)?, Pid::from_raw(parent.parse().ok()?)?))
    }
}

/// macOS gives an orphan to `launchd`, so a descendant is known by a variable that it inherits. One
/// that has left its group is not found if it clears its environment, or if the system hides that.
#[cfg(not(target_os = "linux"))]
mod system {
    use std::process::Command;

    use rustix::process::Pid;

    pub const ARE_ADOPTED: bool = false;

    fn mark() -> String {
        format!("RALPH_KEEPER_{}", std::process::id())
    }

    #[expect(clippy::unnecessary_wraps, reason = "it can fail on Linux")]
    pub fn track(command: &mut Command) -> std::io::Result<()> {
        command.env(mark(), "1");
        Ok(())
    }

    /// The members of `group` count too.
    pub fn list(group: Option<Pid>) -> Vec<Pid> {
        let listing =
            Command::new("/bin/ps").args(["-axEww", "-o", "pid=,pgid=,command="]).output();
        let listing = listing.map(|output| output.stdout).unwrap_or_default();
        let mark = format!(" {}=", mark());
        let descendant = |line: &str| {
            let mut ids = line.split_whitespace().map(|id| Pid::from_raw(id.parse().ok()?));
            let process = ids.next()??;
            (line.contains(&mark) || group == Some(ids.next()??)).then_some(process)
        };
        String::from_utf8_lossy(&listing).lines().filter_map(descendant).collect()
    }
}
