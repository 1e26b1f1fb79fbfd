#!/bin/sh
# Stands before a program that writes. It kills the agent once just before each write, and once just after it.
# /root/writes lists those that were done.
name=${0##*/}
real=$(PATH=/usr/sbin:/usr/bin command -v "$name")
case "$name $*" in
    "sfdisk --json"* | "mdadm --examine"* | "wipefs --noheadings"*) exec "$real" "$@" ;;
    # The real one takes minutes in the VM, and other tests run it.
    update-initramfs*) real=true ;;
esac
if grep -qsxF "$name $*" /root/tried; then
    "$real" "$@" || exit
    [ "$real" != true ] || touch /boot/initrd.img-*
    echo "$name $*" >>/root/writes
else
    echo "$name $*" >>/root/tried
fi
kill -KILL $PPID
