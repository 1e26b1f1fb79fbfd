use proto::detail::Module as Detail;
use proto::task::Module as Task;

use super::*;
use crate::testing::Bench;

fn shell(bench: &Bench, script: &str, stdin: Option<String>) -> (proto::Outcome, proto::Execution) {
    let options = Some(proto::CommandOptions { chdir: bench.arg(""), stdin, ..Default::default() });
    let task = Task::Shell(proto::Shell { cmd: Some(script.into()), options, ..Default::default() });
    let outcome = bench.run(&task, Intent::Apply);
    let Some(Detail::Shell(result)) = outcome.detail.clone().unwrap().module else { panic!("{outcome:?}") };
    (outcome, result.execution.unwrap())
}

#[test]
fn large_input_and_output_do_not_deadlock() {
    let (bench, input) = (Bench::new(), "x".repeat(1 << 20));
    assert_eq!(shell(&bench, "cat", Some(input.clone())).1.stdout(), input);
    assert_eq!(shell(&bench, "true", Some(input)).1.rc, Some(0));
}

#[test]
fn a_daemon_that_keeps_the_pipes_is_left_running() {
    let bench = Bench::new();
    let (_, execution) = shell(&bench, "sleep 600 & echo $!", None);
    assert_eq!(shell(&bench, &format!("kill {}", execution.stdout()), None).1.rc, Some(0));
}

#[test]
fn cancelling_ends_the_whole_process_group() {
    let mut bench = Bench::new();
    bench.cancel_after = Some("ready\n");
    let (outcome, _) = shell(&bench, "exec 9>lock; flock 9; sleep 600 & echo ready; wait", None);
    assert!(outcome.failed && outcome.msg().contains("cancelled"), "{outcome:?}");
    bench.cancel_after = None;
    assert_eq!(shell(&bench, "flock -w 60 lock true", None).1.rc, Some(0));
}

#[test]
fn endless_output_is_refused() {
    let (outcome, _) = shell(&Bench::new(), "cat /dev/zero", None);
    assert!(outcome.failed && outcome.msg().contains("64 MiB"), "{:?}", outcome.msg);
}
