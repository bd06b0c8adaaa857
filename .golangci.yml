version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, gochecknoinits, misspell, unconvert]
  settings:
    depguard:
      rules:
        engine:
          files: ["**/engine/**", "!$test"]
          deny:
            - {pkg: glaunch/launcher, desc: the engine sits below the launcher}
            - {pkg: glaunch/pmi, desc: the engine knows nothing of MPI}
            - {pkg: os, desc: the engine is pure}
            - {pkg: net, desc: the engine is pure}
            - {pkg: time, desc: the engine is pure}
            - {pkg: syscall, desc: the engine is pure}
            - {pkg: golang.org/x/sys, desc: the engine is pure}
        pmi:
          files: ["**/pmi/**"]
          deny:
            - {pkg: glaunch/launcher, desc: pmi sits below the launcher}
            - {pkg: glaunch/engine, desc: pmi knows nothing of placement}
        launcher-parts:
          files: ["**/launcher/internal/**"]
          deny:
            - {pkg: glaunch/launcher$, desc: a part does not know the launcher that uses it}
            - {pkg: github.com/urfave/cli, desc: its start-up cost belongs to glaunchctl alone}
        ledger:
          files: ["**/launcher/internal/ledger/**", "!$test"]
          deny: &middle
            - {pkg: glaunch/launcher/internal/node, desc: "ledger, node and step meet only in protocol"}
            - {pkg: glaunch/launcher/internal/step, desc: "ledger, node and step meet only in protocol"}
            - {pkg: glaunch/launcher/internal/agent, desc: it sits above}
            - {pkg: glaunch/launcher/internal/farm, desc: it sits above}
            - {pkg: glaunch/launcher/internal/handover, desc: it sits above}
            - {pkg: glaunch/launcher/internal/inspect, desc: it sits above}
            - {pkg: glaunch/launcher/internal/job, desc: it sits above}
            - {pkg: glaunch/launcher/internal/route, desc: it sits above}
        node-step-and-below:
          files: ["**/launcher/internal/{node,step,protocol,options,taskenv,cluster,sys}/**", "!$test"]
          deny: *middle
        no-ledger:
          files: ["**/launcher/internal/{node,step,protocol,options,taskenv,cluster,sys}/**", "!$test"]
          deny:
            - {pkg: glaunch/launcher/internal/ledger, desc: "ledger, node and step meet only in protocol"}
        below-protocol:
          files: ["**/launcher/internal/{options,taskenv,cluster,sys}/**", "!$test"]
          deny:
            - {pkg: glaunch/launcher/internal/protocol, desc: it sits above}
        plugins:
          files: ["**/launcher/{internal,ctl,mpiexec}/**", "!**/launcher/internal/plugins/**", "!$test"]
          deny:
            - {pkg: glaunch/launcher/internal/plugins, desc: only the launcher lists the plugins}
        agent:
          files: ["**/launcher/internal/agent/**", "!$test"]
          deny:
            - {pkg: glaunch/launcher/internal/farm, desc: the agent gets features as plugins}
            - {pkg: glaunch/launcher/internal/step, desc: the agent gets features as plugins}
        job:
          files: ["**/launcher/internal/job/**", "!$test"]
          deny:
            - {pkg: glaunch/launcher/internal/agent$, desc: finding a job needs no daemon}
            - {pkg: glaunch/launcher/internal/agent/coordinator, desc: finding a job needs no daemon}
            - {pkg: glaunch/launcher/internal/farm, desc: it sits above}
            - {pkg: glaunch/launcher/internal/step, desc: it sits above}
    errcheck:
      exclude-functions: [golang.org/x/sys/unix.Close]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
