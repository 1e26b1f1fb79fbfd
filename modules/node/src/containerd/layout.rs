//! Where each config version keeps CRI's keys. Tasks name them in one way: `cri`, and then as in version 2.

/// The only CRI plugin of version 2. Later it keeps the streaming server's keys.
pub(super) const SERVER: &str = "io.containerd.grpc.v1.cri";
pub(super) const RUNTIME: &str = "io.containerd.cri.v1.runtime";
pub(super) const IMAGES: &str = "io.containerd.cri.v1.images";

const OF_SERVER: &str = "disable_tcp_service stream_server_address stream_server_port stream_idle_timeout \
                         enable_tls_streaming x509_key_pair_streaming";
const OF_IMAGES: &str = "registry image_decryption max_concurrent_downloads image_pull_progress_timeout \
                         image_pull_with_sync_fs stats_collect_period use_local_image_pull pinned_images \
                         concurrent_layer_fetch_buffer runtime_platforms";
/// In version 2 these are in the table `containerd`.
const OF_SNAPSHOTS: &str = "snapshotter disable_snapshot_annotations discard_unpacked_layers";

pub(super) fn is_cri(plugin: &str) -> bool {
    ["cri", SERVER, RUNTIME, IMAGES].contains(&plugin)
}

/// A path of any version, as tasks name it.
pub(super) fn portable(path: &[String]) -> Vec<String> {
    let names = Vec::from_iter(path.iter().map(String::as_str));
    let rest = match &names[..] {
        ["plugins", plugin, rest @ ..] if is_cri(plugin) => rest,
        ["cri", rest @ ..] => rest,
        _ => return path.to_vec(),
    };
    match *rest {
        ["pinned_images", "sandbox"] => owned(&["cri", "sandbox_image"], &[]),
        [key] if lists(OF_SNAPSHOTS, key) => owned(&["cri", "containerd", key], &[]),
        ["containerd", "runtimes", name, "sandboxer"] => {
            owned(&["cri", "containerd", "runtimes", name], &["sandbox_mode"])
        }
        _ => owned(&["cri"], rest),
    }
}

/// A path as tasks name it, in a file of this version.
pub(super) fn placed(path: &[&str], version: i64) -> Vec<String> {
    let ["cri", rest @ ..] = path else { return owned(path, &[]) };
    match *rest {
        _ if version < 3 => owned(&["plugins", SERVER], rest),
        ["sandbox_image"] => owned(&["plugins", IMAGES], &["pinned_images", "sandbox"]),
        ["containerd", key] if lists(OF_SNAPSHOTS, key) => owned(&["plugins", IMAGES], &[key]),
        ["containerd", "runtimes", name, "sandbox_mode"] => {
            owned(&["plugins", RUNTIME], &["containerd", "runtimes", name, "sandboxer"])
        }
        [first, ..] if lists(OF_IMAGES, first) => owned(&["plugins", IMAGES], rest),
        [first, ..] if lists(OF_SERVER, first) => owned(&["plugins", SERVER], rest),
        _ => owned(&["plugins", RUNTIME], rest),
    }
}

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

fn owned(start: &[&str], rest: &[&str]) -> Vec<String> {
    start.iter().chain(rest).map(|name| (*name).to_owned()).collect()
}
