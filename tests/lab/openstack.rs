//! OpenStack's modules with the real `openstack` program, against a stand-in for the cloud.

use crate::harness::{Lab, tests_path};

#[test]
#[ignore = "downloads OpenStack's client"]
fn images_and_servers_converge() {
    let lab = Lab::up(1);
    lab.script("repo.sh", &["openstack", "python3-openstackclient"]);
    lab.on("h1", "/share/samples/use apt openstack; apt-get -qq update; apt-get -qq install --no-install-recommends python3-openstackclient");
    lab.play_file(&tests_path("lab/plays/openstack/cloud.yml"), [("h1", "")]).start().finish_slowly().expect(0, &[]);
}
