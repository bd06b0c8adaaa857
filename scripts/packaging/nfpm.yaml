name: glaunch
version: ${VERSION}
arch: ${ARCH}
platform: linux
section: admin
maintainer: The glaunch project
description: |
  Drop-in replacement for Slurm's srun inside an allocation.
  It binds tasks to CPUs and GPUs, serves PMI and queues concurrent steps,
  without a request to the controller for each step.
depends: [bash]
contents:
  - {src: usr/bin/*, dst: /usr/bin/}
  - {src: usr/libexec/glaunch, dst: /usr/libexec/glaunch, type: tree}
  - {src: usr/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: usr/share/bash-completion/completions/glaunch, dst: /usr/share/bash-completion/completions/glaunch}
  - {src: usr/share/modulefiles/glaunch, dst: /usr/share/modulefiles/glaunch, type: tree}
  - {src: usr/share/doc/glaunch, dst: /usr/share/doc/glaunch, type: tree}
