#!/usr/bin/env bash
# shellcheck disable=SC2016
# The lab's own agents serve nobody but the job's owner, and running steps do not notice.
#SBATCH -N2 --ntasks-per-node=1
# shellcheck source=test/lab/lib.sh
source "$LAB/lib.sh"

glaunch bash -c 'source "$LAB/lib.sh"; echo >>ready; await test -e go; hostname' >out &
await has_lines 2 ready
agent=$(agent_on n1)
port=$(ss -Hltnp | awk "/pid=$agent,/"' && $4 !~ /^127/ { sub(/.*:/, "", $4); print $4 }')
socket=$(ss -Hlxp | awk "/pid=$agent,/"' && $5 ~ /^@glaunch-agent/ { print $5 }')

# Prints whether the agent answered or hung up. The message is a greeting that its owner would get an answer to.
visit='
import socket, ssl, sys
kind, address = sys.argv[1:]
link = socket.socket(socket.AF_UNIX if kind == "local" else socket.AF_INET)
link.connect("\0" + address[1:] if kind == "local" else ("127.0.0.1", int(address)))
try:
    if kind == "tls":
        link = ssl._create_unverified_context().wrap_socket(link)
    link.sendall(b"\xff" * 100000 if kind == "garbage" else b"\0\0\0\3\2\0\0")
    print("answered" if b"version" in link.recv(999) else "dropped")
except OSError:
    print("dropped")'
stranger() { setpriv --reuid=65534 --regid=65534 --clear-groups env PATH=/usr/bin:/bin "$@"; }

check 'the owner' answered "$(python3 -c "$visit" local "$socket")"
check 'another user' dropped "$(stranger python3 -c "$visit" local "$socket")"
for kind in plain tls garbage; do
  check "$kind over TCP" dropped "$(stranger python3 -c "$visit" $kind "$port")"
done

for _ in {1..600}; do exec {silent}<>"/dev/tcp/127.0.0.1/$port"; done
: "$silent"
check 'a step among silent connections' n1 "$(glaunch -N1 -n1 -w n2 --overlap glaunch -N1 -n1 -w n1 --overlap hostname)"

touch go
wait
check 'the running step' 'n1 n2' "$(words <out)"
finish
