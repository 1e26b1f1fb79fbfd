#!/bin/sh
# Prints what a tool has left on a host.
set -e
cat /srv/bridged/*
dpkg-divert --list '/srv/bridged/*' | sort
