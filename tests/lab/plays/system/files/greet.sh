#!/bin/sh
echo "$# $1 $GREETING in $PWD"
[ "$1" != fail ]
