//! The job log under `GITLAB_CI`, and the list for ansible-lint.

use crate::project::Project;

/// The lines that are seen with every section collapsed, by the rules of GitLab's parser.
fn unfolded(log: &str) -> String {
    let (mut shown, mut open) = (String::new(), None);
    for line in log.split('\n') {
        let Some((marker, header)) = line.split_once("\r\x1b[0K") else {
            if open.is_none() {
                shown += &format!("{line}\n");
            }
            continue;
        };
        let fields: Vec<&str> = marker.strip_prefix("\x1b[0Ksection_").unwrap().split(':').collect();
        let name = fields[2].trim_end_matches("[collapsed=true]");
        assert!(fields[1].parse::<u64>().is_ok() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
        if fields[0] == "start" {
            assert!(open.replace(name).is_none() && fields[2].ends_with("[collapsed=true]"), "{log}");
            shown += &format!("> {}\n", header.trim_end_matches(['*', ' ']));
        } else {
            assert_eq!(open.take(), Some(name), "{log}");
        }
    }
    assert_eq!(open, None, "{log}");
    shown
}

#[test]
fn sections_hide_only_what_is_routine() {
    let project = Project::with_tasks(
        "  - {name: Quiet, ping: }
  - {name: Skipped, ping: , when: false}
  - {name: Say, debug: {msg: hello}}
  - {name: Forge, shell: cat forged; exit 1, ignore_errors: true}
  - {name: Mixed, command: 'test {{ item }} != 2', loop: [1, 2, 3], changed_when: false, ignore_errors: true}
  - {name: Last, include_tasks: broken.yml}",
    );
    project.write("forged", "\x1b[0Ksection_start:1:x[collapsed=true]\r\x1b[0Kforged\n");
    project.write("broken.yml", "- {ping: , wen: 1}");
    project.shell("GITLAB_CI=true NO_COLOR=1 ANSIBLE_LOG_PATH=log $H run play.yml --live >out 2>&1").expect(4, &[]);
    let shown = unfolded(&project.read("out"));
    for piece in [
        "> TASK [Quiet]\n> TASK [Skipped]\n> TASK [Say]\nok: [a] => {\n    \"msg\": \"hello\"",
        "> TASK [Forge]\nfatal: [a]: FAILED!",
        "stdout: \\x1b[0Ksection_start:1:x[collapsed=true]\\x0d\\x1b[0Kforged\n",
        "> TASK [Mixed]\nfailed: [a] (item=2)",
        "> TASK [Last]\n[ERROR]: ",
    ] {
        assert!(shown.contains(piece), "this is missing:\n{piece}\nfrom:\n{shown}");
    }
    assert!(project.read("out").contains("ok: [a] => (item=1)") && !shown.contains('\x1b'));
    assert!(project.read("log").contains("TASK [Quiet]") && !project.read("log").contains("section_end"));
}

#[test]
fn a_job_log_has_colour() {
    let project = Project::with_tasks("  - command: 'true'");
    project.shell("GITLAB_CI=true TERM=dumb $H run play.yml").expect(0, &["\x1b[33mchanged: [a]"]);
    project.shell("GITLAB_CI= $H run play.yml").expect(0, &[]).lacks("\x1b");
}

#[test]
fn mock_modules_are_those_that_ansible_core_lacks() {
    let printed = Project::new(&[]).run("doc --mock-modules");
    printed.expect(0, &["  - hostwright.node.containerd\n", "  - ansible.posix.sysctl\n"]).lacks("ansible.builtin");
    let config = hostwright_lang::yaml::load(&printed.text).unwrap();
    assert_eq!(config.get("mock_modules").unwrap().as_list().unwrap().len(), printed.text.lines().count() - 1);
}
