//! Packages, repositories and their keys, against the real apt, dnf, rpm and pip.

use crate::harness::Expect::Works;
use crate::harness::Lab;

#[test]
fn each_kind_of_host_presents_itself_as_its_distribution() {
    let play = "
- hosts: all
  gather_subset: min
  tasks: [assert: {that: \"[ansible_distribution, ansible_distribution_major_version, ansible_pkg_mgr] | join('/') == seen\"}]
";
    Lab::of_kinds(&["rocky", "ubuntu"])
        .check(play, &[("h1", "seen=Rocky/9/dnf", Works), ("h2", "seen=Ubuntu/24/apt", Works)]);
}

#[test]
fn the_apt_side_converges() {
    let lab = Lab::for_play("apt-family");
    lab.assert_converges("apt-family", &[]);
}
