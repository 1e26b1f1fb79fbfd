#!/bin/sh
/share/samples/use apt role-databases
