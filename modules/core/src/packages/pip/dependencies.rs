//! Whether the packages that a task names have what they depend on.

use std::collections::BTreeSet;

use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::Output;

use super::requirement::normal_name;

/// `pip` runs pip with these arguments. Neither question needs an index.
pub(super) fn are_broken(names: Vec<String>, pip: impl Fn(&[String]) -> Result<Output>) -> Result<bool> {
    let checked = pip(&["check".into()])?;
    if checked.rc != 0 && checked.stdout.trim().is_empty() {
        refuse!("`pip check` failed: {}", checked.complaint());
    }
    // Each complaint begins with the package that lacks something. It may be none of the task's business.
    let complaints =
        checked.stdout.lines().filter(|line| line.contains(" requires ") || line.contains(" has requirement "));
    let broken = BTreeSet::from_iter(complaints.filter_map(|line| line.split(' ').next()).map(normal_name));
    let (mut reached, mut next) = (BTreeSet::new(), names);
    while !broken.is_empty() && !next.is_empty() {
        if next.iter().any(|name| broken.contains(name)) {
            return Ok(true);
        }
        let shown = pip(&[vec!["show".into()], next.clone()].concat())?.stdout;
        reached.extend(next);
        let required = shown.lines().filter_map(|line| line.strip_prefix("Requires:")).flat_map(|all| all.split(','));
        next = required.map(normal_name).filter(|name| !name.is_empty() && !reached.contains(name)).collect();
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tasks_own_dependencies_count() {
        for (complaint, expected) in [
            ("No broken requirements found.", false),
            ("other 1 requires gone, which is not installed.", false),
            ("app 1 requires gone, which is not installed.", true),
            ("deep-lib 1 has requirement old>=2, but you have old 1.", true),
        ] {
            let pip = |words: &[String]| {
                let stdout = match words.join(" ").as_str() {
                    "check" => complaint,
                    "show app" => "Requires: lib, app\nRequired-by: other",
                    "show lib" => "Requires: Deep_Lib",
                    _ => "Requires: ",
                };
                Ok(Output { stdout: stdout.into(), ..Default::default() })
            };
            assert_eq!(are_broken(vec!["app".into()], pip), Ok(expected), "{complaint}");
        }
    }
}
