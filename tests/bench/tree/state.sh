#!/bin/sh
# Prints what a tool has left on a host.
ls /srv
