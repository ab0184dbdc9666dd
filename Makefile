GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/bin/golangci-lint-$(GOLANGCI_LINT_VERSION)

SHELL := bash
.SHELLFLAGS := -o pipefail -c
QUIET := grep --line-buffered -vE '^(=== |    --- PASS)'

.PHONY: build demo test test-postgres test-namespaces test-console compat planted chaos soak fuzz lint bench bench-quick bench-ways clean

build:
	go build -o bin/troupe ./cmd/node

demo: build
	bin/troupe demo

# On Linux the race detector needs a C compiler.
RACE = $(if $(filter 1 darwin,$(shell go env CGO_ENABLED GOOS)),-race,$(warning no C compiler, so no race detector))

# Property tests check the same cases each time. With RAPID_SEED=0 they draw new ones.
export RAPID_SEED ?= 1

# The tests mostly wait, for elections and for disks, so more run at once than there are cores.
# Those of the binary run last and alone: their two dozen busy processes would leave
# another package's clusters, which share one, too little CPU to elect a leader.
test:
	go test $(RACE) -parallel 8 -timeout 5m $$(go list ./... | grep -v /cmd/node/app)
	go test $(RACE) -parallel 8 -timeout 5m ./cmd/node/app

test-postgres:
	testdata/with-postgres go test $(RACE) -count 1 -parallel 8 -timeout 5m ./examples/bank

test-namespaces:
	go test $(RACE) -count 1 -timeout 6m ./cmd/node/app -run '^TestTLSCluster' -namespaces

# Each test has three nodes and a Chromium, from PATH.
test-console:
	cd compat && go test -count 1 -parallel 2 -timeout 10m ./browser

# The Nacos client has data races of its own, so no race detector.
compat:
	cd compat && go test -count 1 -parallel 8 -timeout 10m .

planted:
	testdata/planted/run

CHAOS = go test ./testenv -run '^TestChaos$$' -v -parallel 10

# Fresh seeds, unless FIRST names one.
chaos: SEEDS ?= 200
chaos: FIRST ?= 0
chaos:
	$(CHAOS) -timeout 0 -first $(FIRST) -seeds $(SEEDS) | $(QUIET)
	go test ./examples/bank ./internal/workloads -p 1 -run '^TestChaos$$' -v -parallel 2 -timeout 0 -first $(FIRST) -seeds $$((($(SEEDS) + 19) / 20)) | $(QUIET)

# It skips the seeds that have passed at this commit, so it can be interrupted and resumed.
soak: SEEDS ?= 1000
soak: FIRST ?= 1
soak: PROCESSES ?= 30m
soak:
	mkdir -p bin
	$(CHAOS) -timeout 0 -first $(FIRST) -seeds $(SEEDS) -passed $(CURDIR)/bin/soaked-$(shell git describe --always --dirty) | $(QUIET)
	go test ./cmd/node/app -run '^TestSoak$$' -v -timeout 0 -artifacts -outputdir $(CURDIR)/bin -soak $(PROCESSES)

fuzz:
	testdata/fuzz-all

lint: $(GOLANGCI_LINT)
	go vet ./...
	$(GOLANGCI_LINT) run ./...
	cd bench && go vet ./... && $(GOLANGCI_LINT) run ./...
	cd compat && go vet ./... && $(GOLANGCI_LINT) run ./...

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@

bench:
	cd bench && go run . -chart ../docs/performance.svg $(BENCHFLAGS)

bench-quick:
	cd bench && go run . -quick $(BENCHFLAGS)

bench-ways:
	cd bench && go run . -ways -procs 2 $(BENCHFLAGS)

clean:
	rm -rf bin

include deploy/dist.mk
