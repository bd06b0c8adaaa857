#!/usr/bin/env bash
# Runs the program only once the four ranks of both tests are running, each on a CPU of its own.
touch "cpu-$GLAUNCH_CPUS"
until cpus=(cpu-*) && ((${#cpus[@]} == 4)); do sleep 0.02; done
exec "$@"
