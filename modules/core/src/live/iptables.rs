//! One chain of iptables, named as `filter INPUT`, or a whole table. It is set in one transaction.

use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::step::Step;
use hostwright_host::text;
use hostwright_proto::Subject;

use super::{Kind, Move, Properties, Undoing, is_resource, name, properties, resource_kind, value};

/// How the chains of programs begin that add and remove their own rules.
const OF_OTHERS: [&str; 9] = ["KUBE-", "DOCKER", "cali-", "CILIUM", "CNI-", "FLANNEL", "f2b-", "LIBVIRT", "ts-"];

pub(super) struct Iptables;

impl Kind for Iptables {
    fn knows(&self, claim: &Claim) -> bool {
        is_resource(claim, &["iptables rules of", "ip6tables rules of"])
    }

    fn read(&self, subject: &Subject, context: &Context) -> Result<Properties> {
        let (table, chain) = place(subject);
        let listed = Step::new(tool(subject)).args(["-w", "30", "-t", table, "-S"]).args(chain).run(context)?;
        match listed.rc {
            0 => Ok(properties(&[("rules", &listed.stdout)])),
            // There is no such chain.
            1 if chain.is_some() => Ok(Properties::new()),
            _ => refuse!("{} failed: {}", tool(subject), listed.complaint()),
        }
    }

    fn is_edited(&self, left: &Properties, now: &Properties) -> bool {
        let [left, now] = [left, now].map(|state| value(state, "rules").lines().filter(|line| !is_of_others(line)));
        !left.eq(now)
    }

    fn set(&self, moves: &[Move], _: &Undoing, door: &Door) -> Result<()> {
        for change in moves {
            let now = self.read(change.subject, door)?;
            if now != *change.wanted {
                let script = script(place(change.subject).0, value(&now, "rules"), change.wants("rules"));
                let restore = Step::new(&format!("{}-restore -w 30 --noflush", tool(change.subject)));
                restore.program(door)?.input(text::encode(&script)).check()?;
            }
        }
        Ok(())
    }
}

fn tool(subject: &Subject) -> &str {
    resource_kind(subject).split(' ').next().unwrap_or_default()
}

fn place(subject: &Subject) -> (&str, Option<&str>) {
    name(subject).split_once(' ').map_or((name(subject), None), |(table, chain)| (table, Some(chain)))
}

fn is_of_others(line: &str) -> bool {
    let words = Vec::from_iter(line.split(' '));
    let mut chains = words.windows(2).filter(|pair| ["-N", "-A", "-j", "-g"].contains(&pair[0]));
    chains.any(|pair| OF_OTHERS.iter().any(|start| pair[1].starts_with(start)))
}

/// From one listing to another. What other programs have added since keeps its place.
fn script(table: &str, now: &str, wanted: &str) -> String {
    let (now, mut wanted) = (Vec::from_iter(now.lines()), Vec::from_iter(wanted.lines()));
    for (index, line) in now.iter().enumerate() {
        if is_of_others(line) && !wanted.contains(line) && !wanted.is_empty() {
            wanted.insert(index.min(wanted.len()), line);
        }
    }
    let mut script = format!("*{table}\n");
    for line in now.iter().filter(|line| !line.starts_with("-A ")) {
        script += &format!("-F {}\n", line.split(' ').nth(1).unwrap_or_default());
    }
    let heads = wanted.iter().filter(|line| !line.starts_with("-A ") && !now.contains(line));
    for line in heads.chain(wanted.iter().filter(|line| line.starts_with("-A "))) {
        script += &format!("{line}\n");
    }
    for chain in now.iter().filter(|line| !wanted.contains(line)).filter_map(|line| line.strip_prefix("-N ")) {
        script += &format!("-X {chain}\n");
    }
    script + "COMMIT\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_goes_back_and_keeps_the_jumps_of_others() {
        let cases = [
            (
                "-P INPUT DROP\n-A INPUT -j f2b-sshd\n-A INPUT -j NEW",
                "-P INPUT ACCEPT\n-A INPUT -j OLD",
                "-F INPUT\n-P INPUT ACCEPT\n-A INPUT -j f2b-sshd\n-A INPUT -j OLD\n",
            ),
            ("-N OWN\n-A OWN -j DROP", "", "-F OWN\n-X OWN\n"),
            ("", "-N OWN\n-A OWN -j DROP", "-N OWN\n-A OWN -j DROP\n"),
        ];
        for (now, wanted, expected) in cases {
            assert_eq!(script("filter", now, wanted), format!("*filter\n{expected}COMMIT\n"));
        }
    }
}
