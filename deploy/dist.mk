PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: dist test-release

dist:
	deploy/dist $(PLATFORMS)

test-release:
	testdata/check-release
