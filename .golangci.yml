version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - fatcontext
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - gomoddirectives
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - rowserrcheck
    - sloglint
    - sqlclosecheck
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      # Values and their spelling are meant to be exact, and a test may go on after a wrong error.
      disable: [encoded-compare, float-compare, require-error]
    depguard:
      # The layout, from the top: e2e, cmd, deploy, coordinator, lineage, contracts, lake, cdc.
      rules:
        cmd:
          files: ["${config-path}/cmd/**"]
          deny:
            - {pkg: github.com/weir/weir/e2e, desc: imports point down the layout only}
        deploy:
          files: ["${config-path}/deploy/**"]
          deny:
            - {pkg: github.com/weir/weir/e2e, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/cmd, desc: imports point down the layout only}
        coordinator:
          files: ["${config-path}/coordinator/**"]
          deny:
            - {pkg: github.com/weir/weir/e2e, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/cmd, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/deploy, desc: imports point down the layout only}
        lineage:
          files: ["${config-path}/lineage/**"]
          deny:
            - {pkg: github.com/weir/weir/e2e, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/cmd, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/deploy, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/coordinator, desc: imports point down the layout only}
        contracts:
          files: ["${config-path}/contracts/**"]
          deny:
            - {pkg: github.com/weir/weir/e2e, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/cmd, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/deploy, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/coordinator, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/lineage, desc: imports point down the layout only}
        lake:
          files: ["${config-path}/lake/**"]
          deny:
            - {pkg: github.com/weir/weir/e2e, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/cmd, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/deploy, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/coordinator, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/lineage, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/contracts, desc: imports point down the layout only}
        cdc:
          files: ["${config-path}/cdc/**"]
          deny:
            - {pkg: github.com/weir/weir/e2e, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/cmd, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/deploy, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/coordinator, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/lineage, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/contracts, desc: imports point down the layout only}
            - {pkg: github.com/weir/weir/lake, desc: imports point down the layout only}
        telemetry:
          files: ["$all", "!${config-path}/cmd/**", "!$test"]
          deny:
            - {pkg: go.opentelemetry.io/otel/sdk, desc: only cmd chooses an SDK; use the API}
            - {pkg: go.opentelemetry.io/otel/exporters, desc: only cmd chooses an exporter}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/weir/weir]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
