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
    errcheck:
      exclude-functions: [golang.org/x/sys/unix.Close]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
