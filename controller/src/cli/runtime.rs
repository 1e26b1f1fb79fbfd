//! Starts the threads and the connections that a session's run needs.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome};
use hostwright_engine::{self as engine, Actions, Hook, Hosts, Reporter, Run, Shared};
use hostwright_lang::Error;
use hostwright_playbook::Playbook;
use hostwright_playbook::vars::World;
use hostwright_transport::Connections;
use tokio::runtime::{Builder, Runtime};

use super::passwords;
use super::session::Session;

/// For threads to end. One may be held up for good, such as by a lookup whose task has timed out.
pub(super) const STOP_PATIENCE: Duration = Duration::from_millis(100);

impl Session {
    pub(super) fn run(
        &self,
        playbooks: &[Playbook],
        (hosts, world): &(Hosts, World),
        mut options: engine::Options,
        reporter: Box<dyn Reporter>,
        hook: Option<Arc<dyn Hook>>,
    ) -> Outcome<u8> {
        let config = &self.project.config;
        let (hosts, world) = (hosts.clone(), world.for_pass(options.check));
        let mut plays = playbooks.iter().flat_map(|playbook| &playbook.plays);
        let wants_others = plays.any(|play| world.inventory().find_host(&play.hosts.to_string()).is_none());
        if wants_others && world.inventory().host_names().next().is_none() && config.flag(Setting::LocalhostWarning) {
            self.screen.warn(&Error::new(
                "the inventory has no hosts, so only localhost is available; `all` does not match it",
            ));
        }
        // Two runtimes, so that a slow template can never delay a keepalive.
        let (io, connections) = self.prepare_connections(&mut options)?;
        let engine = start_threads(
            Builder::new_multi_thread()
                .thread_stack_size(crate::STACK_BYTES)
                .on_thread_start(crate::heap::use_huge_pages),
        )?;
        let shared = Shared::new(options, connections, reporter, self.screen.clone());
        let mut actions = Actions::default();
        hostwright_actions::register(&mut actions);
        hostwright_orchestration::register(&mut actions);
        self.screen.show_progress();
        let status =
            Run::new(shared, actions, hook, hosts, world).and_then(|mut run| engine.block_on(run.playbooks(playbooks)));
        stop_threads(vec![engine, io], STOP_PATIENCE);
        status
    }

    /// Gets the passwords into `options`, and starts the runtime that connections live on.
    pub(super) fn prepare_connections(&self, options: &mut engine::Options) -> Outcome<(Runtime, Connections)> {
        let config = &self.project.config;
        let asked = self.host_passwords.get().cloned().map_or_else(|| passwords::for_hosts(config), Ok);
        let asked = asked.map_err(Fault::failed)?;
        (options.password, options.become_password) = self.host_passwords.get_or_init(|| asked).clone();
        options.password.iter().chain(&options.become_password).for_each(|password| self.screen.hide(password));
        raise_open_file_limit();

        // It has less to do than the engine, and idle workers keep waking each other.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let io = start_threads(Builder::new_multi_thread().worker_threads(cores.div_ceil(2)))?;
        let screen = self.screen.clone();
        let connections = Connections::new(io.handle().clone(), move |warning| screen.warn(&Error::new(warning)));
        Ok((io, connections))
    }
}

fn start_threads(builder: &mut Builder) -> Outcome<Runtime> {
    builder.enable_all().build().map_err(|error| Fault::failed(Error::new(format!("cannot start threads: {error}"))))
}

/// Every host holds a socket, and the usual soft limit is 1024.
fn raise_open_file_limit() {
    use nix::sys::resource::{Resource, getrlimit, setrlimit};
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(65_536).max(soft), hard);
    }
}

/// Ends the runtimes, and waits only so long for their threads.
///
/// tokio's own ways to give up waiting detach threads that are just ending. glibc then reads the thread's stack after
/// it may have been unmapped, which kills the program. So they are joined, by a thread that is never detached either.
pub(super) fn stop_threads(runtimes: Vec<Runtime>, patience: Duration) {
    let (done, waiter) = mpsc::channel();
    let joiner = std::thread::Builder::new().spawn(move || {
        drop(runtimes);
        done.send(())
    });
    let _ = waiter.recv_timeout(patience);
    std::mem::forget(joiner);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_are_waited_for_unless_they_are_held_up() {
        let (stopped, count) = mpsc::channel();
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(2).on_thread_stop(move || {
            std::thread::sleep(Duration::from_millis(20));
            let _ = stopped.send(());
        });
        stop_threads(vec![builder.build().unwrap()], Duration::from_secs(60));
        assert_eq!(count.try_iter().count(), 2);

        let (runtime, (to_test, from_task), (release, held)) =
            (builder.build().unwrap(), mpsc::channel(), mpsc::channel());
        runtime.spawn_blocking(move || to_test.send(()).is_ok() && held.recv() == Ok(()));
        from_task.recv().unwrap();
        stop_threads(vec![runtime], Duration::from_millis(1));
        release.send(()).expect("the task is still there");
    }
}
