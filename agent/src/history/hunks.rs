//! What one edit did to a file that many share, and taking just that out again.

use hostwright_proto::footprints::Hunk;

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line)).collect()
}

fn owned(lines: &[&[u8]]) -> Vec<Vec<u8>> {
    lines.iter().map(|line| line.to_vec()).collect()
}

/// Lines that were only removed give none: what a task has deleted does not come back.
pub(super) fn between(before: &[u8], after: &[u8]) -> Vec<Hunk> {
    let (old, new) = (lines(before), lines(after));
    let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(old, new)| old == new).count();
    let (removed, added) = (&old[start..old.len() - end], &new[start..new.len() - end]);
    let hunk = |offset: usize, removed: &[&[u8]], added: &[&[u8]]| Hunk {
        removed: owned(removed),
        added: owned(added),
        preceding: (start + offset).checked_sub(1).map(|above| new[above].to_vec()).unwrap_or_default(),
    };
    if removed.len() == added.len() {
        let changed = (0..added.len()).filter(|line| removed[*line] != added[*line]);
        return changed.map(|line| hunk(line, &removed[line..=line], &added[line..=line])).collect();
    }
    let is_deletion = added.iter().all(|line| removed.contains(line));
    if is_deletion { Vec::new() } else { vec![hunk(0, removed, added)] }
}

/// Takes out the hunks that are still there, the last first.
pub(super) fn revert<'h>(text: &[u8], hunks: impl DoubleEndedIterator<Item = &'h Hunk>) -> Vec<u8> {
    let (mut all, mut has_changed) = (owned(&lines(text)), false);
    for hunk in hunks.rev().filter(|hunk| !hunk.added.is_empty()) {
        let found = Vec::from_iter((0..all.len()).filter(|start| all[*start..].starts_with(&hunk.added)));
        let is_in_place = |start: &&usize| start.checked_sub(1).map_or(&[][..], |above| &all[above]) == hunk.preceding;
        // Of several equal ones that have moved, nobody knows which is the task's.
        let only = if let [only] = &found[..] { Some(only) } else { None };
        let Some(&start) = found.iter().find(is_in_place).or(only) else { continue };
        let end = start + hunk.added.len();
        // The heading of an INI file's section stays while something else is under it.
        let is_heading = |line: &Vec<u8>| line.starts_with(b"[") && line.trim_ascii_end().ends_with(b"]");
        let next = all[end..].iter().find(|line| !line.trim_ascii().is_empty());
        let is_shared = hunk.removed.is_empty() && next.is_some_and(|line| !is_heading(line));
        let kept = hunk.added.iter().rposition(is_heading).filter(|_| is_shared).map_or(0, |heading| heading + 1);
        all.splice(start + kept..end, hunk.removed.iter().cloned());
        has_changed = true;
    }
    if has_changed { all.iter().flat_map(|line| [line, &b"\n"[..]]).flatten().copied().collect() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tasks_own_lines_go() {
        for (versions, now, expected) in [
            (&["a\n", "a\nb\n"][..], "a\nb\nc\n", "a\nc\n"),
            (&["a", "a\nb\n"], "a\nb\nc\n", "a\nc\n"),
            (&["a\n#p 1\nz\n", "a\np 2\nz\n", "a\np 3\nz\n"], "new\na\np 3\nz\n", "new\na\n#p 1\nz\n"),
            (&["a\n#p 1\n", "a\np 2\n", "a\np 3\n"], "a\np 2\n", "a\n#p 1\n"),
            (&["x 1\nm\nx 1\n", "x 2\nm\nx 2\n"], "x 2\nm\nx 2\nn\n", "x 1\nm\nx 1\nn\n"),
            (&["a\nb\n", "a\nk\nb\n"], "k\na\nk\nb\n", "k\na\nb\n"),
            (&["a\n", "a\nk\n"], "k\nb\nk\n", "k\nb\nk\n"),
            (&["a\n", "a\nb\n"], "a\nb by hand", "a\nb by hand"),
            (&["a\r\n", "a\r\nb\r\n"], "a\r\nb\r\nc\r\n", "a\r\nc\r\n"),
            (&["key\na\nkey\n", "a\n"], "a\n", "a\n"),
            (&["x\na\nx\nb\n", "a\nb\n"], "a\nb\n", "a\nb\n"),
            (&["[a]\n", "[a]\n[b]\nx=1\n"], "[a]\n[b]\nx=1\ny=2\n", "[a]\n[b]\ny=2\n"),
            (&["[a]\n", "[a]\n[b]\nx=1\n"], "[a]\n[b]\nx=1\n[c]\n", "[a]\n[c]\n"),
            (&["", "only\n"], "only\n", ""),
        ] {
            let hunks =
                Vec::from_iter(versions.windows(2).flat_map(|pair| between(pair[0].as_bytes(), pair[1].as_bytes())));
            assert_eq!(String::from_utf8(revert(now.as_bytes(), hunks.iter())).unwrap(), expected, "{versions:?}");
        }
    }
}
