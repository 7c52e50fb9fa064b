# Servers, readers and linters are installed under .tools/ on first use; see .ci/tools.sh.

export CGO_ENABLED := 0

.PHONY: build lint test test-long demo clean
.NOTPARALLEL:

# One static binary, bin/weir.
build:
	go build -o bin/weir ./cmd/weir

lint:
	@.ci/lint

# Unit, property and end-to-end tests.
test:
	@.ci/test

# SUITE=crash, guards, mysql, lake, upgrade, kafka, cluster, contracts, stateful or fuzz. Without one, all of them.
test-long:
	@.ci/test-long

demo: build
	@.ci/demo

clean:
	rm -rf bin .tools
