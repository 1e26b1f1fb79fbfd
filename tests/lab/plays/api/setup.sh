#!/bin/sh
# Only Ansible needs these, and only twins.sh fetches them.
[ ! -d /share/python-kubernetes ] || dpkg -i /share/python-kubernetes/*.deb >/dev/null
