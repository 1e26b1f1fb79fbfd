//! `synchronize`: works out rsync's two ends and its ssh command, and runs it here or on the delegate.

use hostwright_catalog::Bound;
use hostwright_engine::{Connection, Context, Performed, Request, Stop};
use hostwright_lang::find_file;
use hostwright_proto::synchronize::Direction;
use hostwright_proto::{self as proto, task};
use hostwright_transport::{Login, Offer, Target};

pub(crate) async fn synchronize(context: &Context<'_>, bound: &Bound) -> Performed {
    let mut sync: proto::Synchronize = bound.typed()?;
    let (own, runner) = (Connection::behind_delegate(context)?, Connection::of(context)?);
    let is_local = |connection: &Connection| connection.target().map(|target| matches!(target, Target::Local { .. }));
    let is_here = context.delegate().is_none() || is_local(&runner)?;
    if is_here && sync.mode() != Direction::Pull && !sync.src().starts_with(['/', '~']) && !sync.src().contains(':') {
        let slash = if sync.src().ends_with('/') { "/" } else { "" };
        if let Ok(found) = find_file(&context.search_path(), "files", sync.src()) {
            sync.src = Some(format!("{}{slash}", hostwright_common::paths::absolute(&found).display()));
        }
    }
    let has_two_machines = context.delegate() != Some(context.host()) && !is_local(&own)?;
    if has_two_machines {
        let login = own.login()?;
        sync.ssh = ssh(&sync, &login, is_here);
        sync.ssh_password = login.password.clone();
        let address = if login.host.contains(':') { format!("[{}]", login.host) } else { login.host };
        let end = if sync.mode() == Direction::Pull { &mut sync.src } else { &mut sync.dest };
        if let Some(path) = end.as_mut().filter(|path| !path.starts_with("rsync://")) {
            *path = format!("{address}:{path}");
        }
        if let Some(user) = own.become_user()?.filter(|_| sync.rsync_path.is_none()) {
            sync.rsync_path = Some(format!("sudo -n -u {} rsync", shell_words::quote(&user)));
        }
    }
    if has_two_machines && sync.mode() != Direction::Pull {
        tell_the_healer(context, &own).await?;
    }
    let runner = if has_two_machines && context.delegate().is_none() { runner.on_controller() } else { runner };
    context.run_over(&runner, Request::new(task::Module::Synchronize(sync), Offer::new())).await
}

/// rsync goes round the host's agent. An idle command has that take the lock, see what the run leaves different, and
/// record that something was done which it cannot take back.
async fn tell_the_healer(context: &Context<'_>, own: &Connection<'_>) -> Result<(), Stop> {
    if context.is_preview()? {
        return Ok(());
    }
    // rsync may well reach a host that the agent cannot run on.
    let link = context.connections().link(&own.target()?).await;
    if !link.is_ok_and(|link| link.enrolled_as().is_some() || context.options().records_everywhere()) {
        return Ok(());
    }
    let idle = task::Module::Command(proto::Command { cmd: Some("true".into()), ..Default::default() });
    let run = proto::Run { task: Some(proto::Task { module: Some(idle) }), ..Default::default() };
    let context = context.delegated_to(context.host());
    match context.send(own, proto::request::Kind::Run(run), &Offer::new()).await?.into_outcome()? {
        outcome if outcome.failed => Err(hostwright_lang::Error::new(outcome.msg()).into()),
        _ => Ok(()),
    }
}

/// For each option ssh keeps the first value, so the task's own come first.
fn ssh(sync: &proto::Synchronize, login: &Login, is_here: bool) -> Vec<String> {
    let mut words = vec![if is_here { login.program.clone() } else { "ssh".into() }];
    let own = [
        (!sync.ssh_connection_multiplexing()).then(|| "ControlPath=none".to_owned()),
        login.password.is_none().then(|| "BatchMode=yes".into()),
        sync.dest_port.map(|port| format!("Port={port}")),
        (!is_here && !sync.verify_host()).then(|| "StrictHostKeyChecking=no".into()),
        (!is_here && !sync.verify_host()).then(|| "UserKnownHostsFile=/dev/null".into()),
    ];
    words.extend(own.into_iter().flatten().flat_map(|option| ["-o".into(), option]));
    words.extend(sync.private_key.iter().flat_map(|key| ["-i".into(), key.clone()]));
    let mut arguments = login.arguments.iter().peekable();
    while let Some(word) = arguments.next() {
        let option = arguments.next_if(|_| word == "-o");
        let is = |name: &str| option.is_some_and(|option| option.starts_with(name));
        let is_kept = if is("User=") { sync.set_remote_user() } else { is_here || sync.use_ssh_args() || is("Port=") };
        words.extend([word].into_iter().chain(option).filter(|_| is_kept).cloned());
    }
    // rsync starts in the playbook's folder, and the connection's files are named from ours.
    if is_here {
        for index in 1..words.len() {
            if ["-F", "-i"].contains(&words[index - 1].as_str())
                && !words[index].starts_with('~')
                && words[index] != "none"
            {
                words[index] = hostwright_common::paths::absolute(words[index].as_ref()).display().to_string();
            }
        }
    }
    words
}
