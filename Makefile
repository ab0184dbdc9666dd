GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/bin/golangci-lint-$(GOLANGCI_LINT_VERSION)

.PHONY: build demo test planted lint bench bench-ways clean

build:
	go build -o bin/troupe ./cmd/node

demo: build
	bin/troupe demo

# On Linux the race detector needs a C compiler.
RACE = $(if $(filter 1 darwin,$(shell go env CGO_ENABLED GOOS)),-race,$(warning no C compiler, so no race detector))

# The tests mostly wait, for elections and for disks, so more run at once than there are cores.
test:
	go test $(RACE) -parallel 8 -timeout 5m ./...

planted:
	testdata/planted/run

lint: $(GOLANGCI_LINT)
	go vet ./...
	$(GOLANGCI_LINT) run ./...
	cd bench && go vet ./... && $(GOLANGCI_LINT) run ./...

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@

bench:
	cd bench && go run . $(BENCHFLAGS)

bench-ways:
	cd bench && go run . -ways -rounds 3 -duration 1s $(BENCHFLAGS)

clean:
	rm -rf bin
