//! Faults that the lab injects between the steps of a pin, a repair, a recorded task or an undo. A release build has none.

/// `/run/hostwright/fault` holds a count, an action, and perhaps the name of the only points that count. At that point
/// from now, `kill` ends this process, and `wait` stops it until `/run/hostwright/struck`, which names the point, is removed.
#[cfg(debug_assertions)]
pub(crate) fn point(name: &str) {
    use std::fs;
    use std::path::Path;

    let [plan, struck] = ["fault", "struck"].map(|file| Path::new(crate::resident::paths::RUNTIME).join(file));
    let Ok(text) = fs::read_to_string(&plan) else { return };
    let Some((Ok(count), action)) = text.trim().split_once(' ').map(|(count, rest)| (count.parse::<u32>(), rest))
    else {
        return;
    };
    let (action, only) = action.split_once(' ').unwrap_or((action, ""));
    if !only.is_empty() && only != name {
        return;
    } else if count > 1 {
        let _ = fs::write(&plan, format!("{} {action} {only}", count - 1));
        return;
    }
    let _ = (fs::remove_file(&plan), fs::write(&struck, name));
    if action == "kill" {
        let _ = nix::sys::signal::raise(nix::sys::signal::SIGKILL);
    }
    while struck.exists() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}

#[cfg(not(debug_assertions))]
pub(crate) fn point(_: &str) {}

/// In the lab, `/run/hostwright/deadline` holds the seconds that stand for any limit on a check's steps.
pub(super) fn deadline(limit: std::time::Duration) -> std::time::Duration {
    if !cfg!(debug_assertions) {
        return limit;
    }
    let text = std::fs::read_to_string(std::path::Path::new(crate::resident::paths::RUNTIME).join("deadline"));
    text.ok().and_then(|text| text.trim().parse().ok()).map_or(limit, std::time::Duration::from_secs)
}
