#!/bin/sh
# Ansible turns a zone's `forward` off whenever it stores a port or a service there, so the twins start with it off.
systemctl stop firewalld
for zone in public work; do firewall-offline-cmd --zone=$zone --remove-forward; done
