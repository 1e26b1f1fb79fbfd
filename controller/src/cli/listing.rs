//! `--list-hosts`, `--list-tasks`, `--list-tags` and `--syntax-check`, in Ansible's layout.

use std::collections::BTreeSet;
use std::sync::Arc;

use hostwright_common::fault::{Outcome, exit};
use hostwright_engine::play_title;
use hostwright_lang::Value;
use hostwright_playbook::vars::Variables;
use hostwright_playbook::{Item, Playbook, Task};
use hostwright_screen::{Paragraph, Tone};

use super::session::Session;

pub(super) struct Listing {
    pub(super) hosts: bool,
    pub(super) tasks: bool,
    pub(super) tags: bool,
}

pub(super) fn print(session: &Session, playbooks: &[Playbook], listing: &Listing) -> Outcome<u8> {
    let (hosts, world) = session.hosts(false)?;
    let (world, project) = (Arc::new(world), &session.project);
    for playbook in playbooks {
        let masker = session.screen.masker();
        let mut lines = vec![format!("\nplaybook: {}", playbook.path.display())];
        for (index, play) in playbook.plays.iter().enumerate() {
            let scope = Variables::for_play(&world, &play.vars, &play.context)
                .map_err(hostwright_common::fault::Fault::failed)?
                .into_scope();
            let patterns = project.templar.render(&play.hosts, &scope).map_err(|error| error.at(&play.pos))?;
            let patterns = Value::list(patterns.one_or_many().iter().map(Value::to_string));
            if !(listing.hosts || listing.tasks || listing.tags) {
                continue;
            }
            let joined =
                patterns.as_list().unwrap_or_default().iter().map(Value::to_string).collect::<Vec<_>>().join(",");
            let (title, tags) = (play_title(project, play, &scope), sorted(play.context.tags.iter()).join(","));
            lines.push(masker.text(&format!("\n  play #{} ({joined}): {title}\tTAGS: [{tags}]", index + 1)));
            if listing.hosts {
                let selected = hosts.of_play(&world, play, &scope)?;
                lines.push(format!("    pattern: {}\n    hosts ({}):", masker.value(&patterns), selected.len()));
                lines.extend(selected.iter().map(|host| format!("      {host}")));
            }
            let mut tasks = Vec::new();
            play.sections.iter().for_each(|section| main_path(section, &mut tasks));
            if listing.tasks {
                lines.push("    tasks:".to_owned());
                for task in &tasks {
                    let title = task.name.as_ref().filter(|name| name.is_truthy()).map(|name| task.title(Some(name)));
                    let tags = sorted(task.context.tags.iter()).join(", ");
                    let title = title.as_ref().unwrap_or(&task.written_action);
                    lines.push(masker.text(&format!("      {title}\tTAGS: [{tags}]")));
                }
            }
            if listing.tags {
                let all = tasks.iter().flat_map(|task| task.context.tags.iter()).chain(play.context.tags.iter());
                lines.push(masker.text(&format!("      TASK TAGS: [{}]", sorted(all).join(", "))));
            }
        }
        session.screen.print_parts(&[Paragraph::masked(Tone::Plain, lines.join("\n"))]);
    }
    Ok(exit::OK)
}

/// The tasks outside `rescue` and `always`, which are all that Ansible lists.
fn main_path<'a>(items: &'a [Item], tasks: &mut Vec<&'a Task>) {
    for item in items {
        match item {
            Item::Task(task) => tasks.push(task),
            Item::Block(block) => main_path(&block.body, tasks),
            Item::Role(_, items) => main_path(items, tasks),
            Item::Flush => {}
        }
    }
}

fn sorted<'a>(tags: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    tags.map(String::as_str).collect::<BTreeSet<_>>().into_iter().collect()
}
