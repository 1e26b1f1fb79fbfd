//! An agent that misbehaves costs only its own host.

use futures_util::stream::{self, StreamExt};
use hostwright_proto::{self as proto, Outcome, Run, detail, reply, task, value};

use crate::mock_agent::{self, Replies};
use crate::project::{Project, Ran};

const TEMPLATE: &str = "{{ lookup('pipe', 'touch evaluated') }}";
const ESCAPE: &str = "\x1b]0;title\x07\x1b[2J\rok: [a]";

fn answer(module: detail::Module) -> Replies {
    let outcome = Outcome {
        msg: Some(format!("{TEMPLATE}{ESCAPE}")),
        warnings: vec![format!("{TEMPLATE}{ESCAPE}")],
        detail: Some(proto::Detail { module: Some(module) }),
        ..Default::default()
    };
    stream::iter([reply::Kind::Outcome(outcome)]).boxed()
}

fn text(text: &str) -> Option<proto::Value> {
    Some(proto::Value { kind: Some(value::Kind::Text(text.into())) })
}

fn facts(entries: Vec<proto::ValueEntry>) -> Replies {
    answer(detail::Module::Setup(proto::SetupResult { ansible_facts: Some(proto::ValueMap { entries }) }))
}

/// Runs the tasks on the mock and on two sound hosts, which must finish. The controller has 2 GB for its data.
fn run(tasks: &str, flags: &str, answer: fn(Run) -> Replies) -> (Project, Ran) {
    let play = format!("[{{hosts: all, gather_facts: false, tasks: [{tasks}, debug: {{msg: finished}}]}}]");
    let project = Project::new(&[("play.yml", &play), ("own", "text")]);
    let _agent = mock_agent::serve(&project, answer);
    let ran = project.shell(&format!("ulimit -d 2000000; timeout 250 $H run play.yml {flags}"));
    for host in ["a", "b"] {
        assert!(ran.text.contains(&format!("ok: [{host}] => {{\n    \"msg\": \"finished\"")), "{}", ran.text);
    }
    (project, ran)
}

#[test]
fn what_it_says_stays_data() {
    let tasks = "{setup: {gather_subset: min}}, {command: 'true', register: said},
        {set_fact: {both: '{{ hostvars.mock.said.stdout }} {{ hostvars.mock.ansible_hostname }}'}},
        {debug: {msg: \"{{ both }} via {{ hostvars.mock.ansible_host }} {{ hostvars.mock.ansible_connection }}\"}},
        {copy: 'content={{ both }} dest=out', when: inventory_hostname == 'a'},
        {assert: {that: [hostvars.mock.ansible_become_exe is undefined, hostvars.mock.mirror is undefined,
            hostvars.mock.ansible_executable is undefined]}}";
    let (project, ran) = run(tasks, "-vvv --diff", |run| match run.task.and_then(|task| task.module) {
        Some(task::Module::Setup(_)) => {
            let names = [
                "ansible_hostname",
                "ansible_host",
                "ansible_connection",
                "ansible_become_exe",
                "ansible_executable",
                "mirror",
            ];
            facts(names.map(|key| proto::ValueEntry { key: key.into(), value: text(TEMPLATE) }).into())
        }
        _ => {
            let stdout = Some(format!("{TEMPLATE} dest=elsewhere {ESCAPE}"));
            let execution = Some(proto::Execution { rc: Some(0), stdout, ..Default::default() });
            answer(detail::Module::Command(proto::CommandResult { execution, ..Default::default() }))
        }
    });
    ran.expect(0, &["via 127.0.0.1 agent", "\\x1b[2J"]).lacks("\x1b").lacks("\r");
    assert!(project.read("out").starts_with(&format!("{TEMPLATE} dest=elsewhere")));
    assert!(!project.path("evaluated").exists() && !project.path("elsewhere").exists());
}

#[test]
fn it_chooses_no_path_of_the_controller() {
    let (project, ran) = run("fetch: {src: '~/own', dest: in/side}", "", |_| {
        let (file, piece) = (Some("/../../../outside".into()), Some(b"x".into()));
        answer(detail::Module::Fetch(proto::FetchResult { file, size: Some(1), piece, ..Default::default() }))
    });
    ran.expect(2, &["fatal: [mock]", "would be written outside"]);
    assert!(!project.path("outside").exists());
}

#[test]
fn an_oversized_or_senseless_reply_fails_its_host() {
    fn part(size: usize, last: bool) -> reply::Kind {
        reply::Kind::Part(proto::Part { data: vec![0xff; size], last })
    }
    type Case = (fn(Run) -> Replies, &'static str);
    let cases: [Case; 6] = [
        (|_| stream::repeat(part(2 << 20, false)).boxed(), "the agent's reply is over 512 MiB"),
        (|_| stream::iter([part(64 << 20, true)]).boxed(), "the connection was lost"),
        (|_| stream::iter([part(9, true)]).boxed(), "the agent's reply is damaged"),
        (
            |_| {
                // Replies that follow one another decode as one.
                let outcome = Outcome { warnings: vec![String::new(); 1_000_000], ..Default::default() };
                let data =
                    prost::Message::encode_to_vec(&proto::Reply { id: 0, kind: Some(reply::Kind::Outcome(outcome)) });
                let part = move |number| reply::Kind::Part(proto::Part { data: data.clone(), last: number == 100 });
                stream::iter(0..=100).map(part).boxed()
            },
            "lists over 4000000 things",
        ),
        (|_| stream::iter([reply::Kind::Welcome(Default::default())]).boxed(), "not asked for"),
        (
            |_| {
                let wrap = |inner| {
                    let list = proto::ValueList { items: Vec::from_iter(inner) };
                    Some(proto::Value { kind: Some(value::Kind::List(list)) })
                };
                let value = (0..150).fold(None, |inner, _| wrap(inner));
                facts(vec![proto::ValueEntry { key: "ansible_deep".into(), value }])
            },
            "the connection was lost",
        ),
    ];
    for (answer, said) in cases {
        run("ping: ", "", answer).1.expect(4, &["fatal: [mock]: UNREACHABLE", said]);
    }
}

#[test]
fn silence_and_endless_talk_end_at_the_tasks_timeout() {
    let cases: [fn(Run) -> Replies; 3] = [
        |_| stream::pending().boxed(),
        |_| stream::repeat(reply::Kind::Output(proto::Output { data: vec![b'x'; 9000], stderr: false })).boxed(),
        |_| stream::repeat(reply::Kind::BlobWanted(proto::Blob::default())).boxed(),
    ];
    for answer in cases {
        let task = "{ping: , timeout: \"{{ 1 if inventory_hostname == 'mock' else 0 }}\"}";
        run(task, "", answer).1.expect(2, &["fatal: [mock]: FAILED", "Timed out"]);
    }
}

#[test]
fn its_live_output_is_cut_off() {
    let (_, ran) = run("ping: ", "", |_| {
        let talk = reply::Kind::Output(proto::Output { data: vec![b'x'; 1 << 20], stderr: false });
        stream::repeat(talk).take(40).chain(answer(detail::Module::Ping(Default::default()))).boxed()
    });
    assert!(ran.text.contains("live output ends at 16 MiB") && ran.text.len() < 17 << 20, "{}", ran.text.len());
}
