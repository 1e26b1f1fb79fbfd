//! The kernel's files in the copy: `/sys` to read, `/proc` with sysctls that are plain files, and a `/dev` with no disk.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;

use hostwright_host::rehearsal::{FOLDER, MOUNTS_OF_HOST};
use nix::libc;
use nix::mount::{MsFlags, mount};
use nix::sys::stat::{Mode, SFlag, makedev, mknod};
use rustix::net::{AddressFamily, SocketType};

use super::NONE;
use super::overlays::{Builder, parse_mounts, remount_read_only, take_label};
use crate::rehearsal::{Step, systemctl};

/// The name in the tmpfs of what the copy sees as [`FOLDER`].
pub(super) const OWN_FOLDER: &str = "own";
const DEVICES: [(&str, u64, u64); 6] =
    [("null", 1, 3), ("zero", 1, 5), ("full", 1, 7), ("random", 1, 8), ("urandom", 1, 9), ("tty", 5, 0)];
const LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];
/// To read these is to ask the kernel for some work, or for a warning in its log.
const UNREAD_SYSCTLS: [&str; 4] = ["binfmt_misc", "stat_refresh", "base_reachable_time", "retrans_time"];
/// A copy of these would soon be wrong.
const LIVE_SYSCTLS: [&str; 2] = ["kernel/random/uuid", "kernel/hostname"];
/// The ends of pods' and containers' links. A node has hundreds, with 150 sysctls each.
const POD_INTERFACES: [&str; 3] = ["veth", "cali", "lxc"];
const NO_PROGRAMS: MsFlags = MsFlags::MS_NOSUID.union(MsFlags::MS_NOEXEC);

fn bind(source: &Path, target: &Path) -> io::Result<()> {
    mount(Some(source), target, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)
        .cannot(format_args!("bind {}", source.display()))
}

pub(super) fn add_sys(builder: &Builder) -> io::Result<()> {
    let sys = builder.path_of("/sys");
    bind(Path::new("/sys"), &sys)?;
    let mounts = parse_mounts(&fs::read("/proc/self/mountinfo")?);
    let mut seen = mounts.iter().filter(|mount| mount.point.starts_with(&sys) && mount.point.exists());
    seen.try_for_each(|mount| remount_read_only(&mount.point, NO_PROGRAMS))
}

pub(super) fn add_proc(builder: &mut Builder) -> io::Result<()> {
    let proc = builder.path_of("/proc");
    mount(Some("proc"), &proc, Some("proc"), NO_PROGRAMS | MsFlags::MS_NODEV, NONE).cannot("mount /proc")?;
    // All that is no process's own belongs to the host, and root may write it with no capability.
    for entry in fs::read_dir(&proc)? {
        let entry = entry?;
        if entry.file_name() != "1" && !entry.file_type()?.is_symlink() {
            bind(&entry.path(), &entry.path())?;
            remount_read_only(&entry.path(), NO_PROGRAMS)?;
        }
    }
    let name = builder.new_folder()?;
    let lower = builder.in_scratch(&name);
    copy_sysctls(Path::new("/proc/sys"), &lower).cannot("copy the sysctls")?;
    builder.overlay(Path::new("/proc/sys"), &lower, Some(name), NO_PROGRAMS | MsFlags::MS_NODEV)?;
    for name in LIVE_SYSCTLS {
        let target = proc.join("sys").join(name);
        bind(&Path::new("/proc/sys").join(name), &target)?;
        remount_read_only(&target, NO_PROGRAMS)?;
    }
    Ok(())
}

fn copy_sysctls(source: &Path, target: &Path) -> io::Result<()> {
    // An interface may go away meanwhile.
    for entry in fs::read_dir(source).into_iter().flatten().flatten() {
        let (name, Ok(found)) = (entry.file_name().to_string_lossy().into_owned(), entry.metadata()) else { continue };
        let place = target.join(entry.file_name());
        if UNREAD_SYSCTLS.contains(&name.as_str()) {
            continue;
        }
        if found.is_file() {
            // Some can only be written.
            let mut value = [0; 4096];
            let length = File::open(entry.path()).and_then(|mut file| file.read(&mut value)).unwrap_or(0);
            let mut file = File::options().write(true).create_new(true).mode(found.permissions().mode()).open(place)?;
            file.write_all(&value[..length])?;
        } else if !POD_INTERFACES.iter().any(|prefix| name.starts_with(prefix)) {
            fs::create_dir(&place)?;
            copy_sysctls(&entry.path(), &place)?;
        }
    }
    Ok(())
}

pub(super) fn add_dev(builder: &mut Builder, mut program: File, mounts_of_host: &[u8]) -> io::Result<()> {
    let name = builder.new_folder()?;
    let lower = builder.in_scratch(&name);
    take_label(&lower, Path::new("/dev"));
    for (name, major, minor) in DEVICES {
        let node = lower.join(name);
        mknod(&node, SFlag::S_IFCHR, Mode::empty(), makedev(major, minor)).cannot(format_args!("make /dev/{name}"))?;
        take_label(&node, &Path::new("/dev").join(name));
        fs::set_permissions(node, PermissionsExt::from_mode(0o666))?;
    }
    LINKS.iter().try_for_each(|(name, target)| symlink(target, lower.join(name)))?;
    ["pts", "shm", FOLDER.trim_start_matches("/dev/")].iter().try_for_each(|name| fs::create_dir(lower.join(name)))?;
    fs::set_permissions(lower.join("shm"), PermissionsExt::from_mode(0o1777))?;
    builder.overlay(Path::new("/dev"), &lower, Some(name), MsFlags::MS_NOSUID)?;
    let options = Some("newinstance,ptmxmode=0666,mode=0620,gid=5");
    mount(Some("devpts"), &builder.path_of("/dev/pts"), Some("devpts"), NO_PROGRAMS, options)
        .cannot("mount /dev/pts")?;

    let own = builder.in_scratch(OWN_FOLDER);
    fs::create_dir(&own)?;
    take_label(&own, Path::new("/usr/bin"));
    bind(&own, &builder.path_of(FOLDER))?;
    fs::write(builder.path_of(MOUNTS_OF_HOST), mounts_of_host)?;
    let agent = builder.path_of(FOLDER).join(systemctl::AGENT);
    let mut copy = File::options().write(true).create_new(true).mode(0o755).open(&agent)?;
    // Its file may have been replaced since it started, or be closed to other users.
    let is_public = program.metadata()?.permissions().mode() & 0o005 == 0o005;
    if is_public && std::env::current_exe().and_then(|file| bind(&file, &agent)).is_ok() {
        return remount_read_only(&agent, MsFlags::MS_NOSUID);
    }
    io::copy(&mut program, &mut copy).map(drop)
}

/// For the new network namespace. A check such as `nginx -t` binds the addresses and ports that its service will.
pub(super) fn start_loopback(builder: &Builder) -> io::Result<()> {
    const LOOPBACK_INDEX: u32 = 1;
    let up = libc::IFF_UP as u32;
    // A netlink header, and then an `ifinfomsg`.
    let message = [
        &32_u32.to_ne_bytes()[..],
        &libc::RTM_NEWLINK.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 12],
        &LOOPBACK_INDEX.to_ne_bytes(),
        &up.to_ne_bytes(),
        &up.to_ne_bytes(),
    ];
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, None);
    socket.and_then(|socket| rustix::io::write(socket, &message.concat())).cannot("start the loopback interface")?;

    // The host's own /proc may have them read-only.
    let proc = builder.in_scratch("proc");
    fs::create_dir(&proc)?;
    mount(Some("proc"), &proc, Some("proc"), NO_PROGRAMS, NONE).cannot("mount /proc")?;
    for (name, value) in [
        ("ipv4/ip_unprivileged_port_start", "0"),
        ("ipv4/ping_group_range", "0 0"),
        ("ipv4/ip_nonlocal_bind", "1"),
        ("ipv6/ip_nonlocal_bind", "1"),
    ] {
        // A kernel may lack IPv6.
        let _ = fs::write(proc.join("sys/net").join(name), value);
    }
    Ok(())
}
