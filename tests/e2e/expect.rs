//! What `expect` shows of its answers.

use crate::project::Project;

#[test]
fn the_answer_to_a_prompt_for_a_secret_is_masked() {
    let project = Project::new(&[
        (
            "ask.sh",
            "for prompt in 'Change the password?' 'Name:' 'Password:'; do printf \"$prompt\"; read a; echo $a >>typed; done",
        ),
        (
            "play.yml",
            r"- hosts: localhost
  gather_facts: false
  tasks:
    - expect:
        command: sh ask.sh
        chdir: '{{ playbook_dir }}'
        echo: true
        responses: {'password\?': 'yes', 'Name:': plain-name, '[Pp]assword:': [open-sesame]}
",
        ),
    ]);
    project
        .run("run play.yml -vvv")
        .expect(0, &["password?yes", "Name:plain-name", "Password:********"])
        .lacks("sesame");
    assert_eq!(project.read("typed"), "yes\nplain-name\nopen-sesame\n");
}
