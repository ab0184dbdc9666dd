version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point up the table in docs/architecture.md, never down.
    depguard:
      rules:
        bytes:
          files: ["**/internal/host/*.go", "**/internal/wire/*.go", "**/internal/stats/*.go", "**/internal/wal/*.go", "**/internal/transport/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/troupe/troupe/internal/host
            - github.com/troupe/troupe/internal/wake
            - github.com/troupe/troupe/internal/wire
        tracing:
          files: ["**/internal/tracing/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - go.opentelemetry.io/otel/attribute
            - go.opentelemetry.io/otel/codes
            - go.opentelemetry.io/otel/propagation
            - go.opentelemetry.io/otel/trace
            - github.com/troupe/troupe/internal/wire
        journal:
          files: ["**/internal/journal/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/cockroachdb/pebble/v2
            - github.com/troupe/troupe/internal/host
            - github.com/troupe/troupe/internal/wake
            - github.com/troupe/troupe/internal/wire
        events:
          files: ["**/events/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        snapshots:
          files: ["**/snapshots/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/go-json-experiment/json
            - github.com/troupe/troupe/internal/host
            - github.com/troupe/troupe/internal/wake
            - github.com/troupe/troupe/internal/wire
        processors:
          files: ["**/processors/*.go", "**/processors/**/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/go-json-experiment/json
            - github.com/google/btree
            - github.com/troupe/troupe/internal/host
            - github.com/troupe/troupe/internal/journal
            - github.com/troupe/troupe/internal/wake
            - github.com/troupe/troupe/internal/wire
            - github.com/troupe/troupe/processors
            - github.com/troupe/troupe/snapshots
        security:
          files: ["**/security/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/golang-jwt/jwt/v5
            - github.com/google/renameio/v2
            - github.com/troupe/troupe/processors
        groups:
          files: ["**/groups/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/go-json-experiment/json
            - github.com/hashicorp/
            - go.etcd.io/bbolt
            - github.com/troupe/troupe/events
            - github.com/troupe/troupe/internal/host
            - github.com/troupe/troupe/internal/stats
            - github.com/troupe/troupe/internal/transport
            - github.com/troupe/troupe/internal/wal
            - github.com/troupe/troupe/internal/wake
            - github.com/troupe/troupe/internal/wire
            - github.com/troupe/troupe/processors
            - github.com/troupe/troupe/snapshots
        actors:
          files: ["**/actors/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/asynkron/protoactor-go/actor
            - go.opentelemetry.io/otel/trace
            - github.com/troupe/troupe/events
            - github.com/troupe/troupe/groups
            - github.com/troupe/troupe/internal/stats
            - github.com/troupe/troupe/internal/tracing
            - github.com/troupe/troupe/internal/transport
            - github.com/troupe/troupe/internal/wake
            - github.com/troupe/troupe/internal/wire
            - github.com/troupe/troupe/processors
        root:
          files: ["${config-path}/*.go", "!$test"]
          deny:
            - { pkg: github.com/nats-io, desc: the root package links no NATS }
            - { pkg: net/http, desc: the root package serves no HTTP }
            - { pkg: github.com/troupe/troupe/bridge, desc: the bridge calls the node }
        metrics:
          files: ["**/metrics/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/prometheus/client_golang/prometheus
            - github.com/troupe/troupe$
            - github.com/troupe/troupe/internal/stats
        prometheus:
          files: ["!**/metrics/*.go", "!**/internal/httpapi/*.go", "!**/bench/**", "!$test"]
          deny:
            - { pkg: github.com/prometheus, desc: the core keeps plain counters that package metrics reads }
        raft:
          files: ["!**/groups/*.go", "!**/bench/**", "!$test"]
          deny:
            - { pkg: github.com/hashicorp/raft, desc: only package groups drives Raft }
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
