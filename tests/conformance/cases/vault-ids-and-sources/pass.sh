#!/bin/sh
echo script-password
