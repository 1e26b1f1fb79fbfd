#!/bin/sh
/share/samples/use apt role-packages
