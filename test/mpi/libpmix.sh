#!/usr/bin/env bash
# Which libpmix serves, and whom.
mkdir module
echo 'const char *PMIx_Get_version(void) { return "2.2.5"; }' | cc -shared -fPIC -x c - -o module/libpmix.so.2
# The ranks keep the system's, so only the helper can have seen this one.
glaunch -O -n2 --export="ALL,LD_LIBRARY_PATH=$PWD/module" env -u LD_LIBRARY_PATH "$PROGRAMS/hello.openmpi" 2>&1 |
  grep -o -m1 'module/libpmix.so.2: it is libpmix 2.2.5'
glaunch-pmix --version | grep -o PMIx | head -n 1

glaunch -O -n2 unshare --user --map-user=7 --map-group=9 "$PROGRAMS/layout.openmpi"
