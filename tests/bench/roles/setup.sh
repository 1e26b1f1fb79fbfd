#!/bin/sh
/share/samples/use apt bench-roles
