VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BIN     ?= bin
TAGS    ?=
# Packages and flags for `make test`, and flags for `make bench`.
PKGS    ?= ./...
ARGS    ?=

MODULE   := github.com/runeward/runeward
# Each tag leaves out a part of a library that would only slow the start.
BUILD    := go build -trimpath -tags 'urfave_cli_no_docs runc_nocriu $(TAGS)' -ldflags '-s -w -X $(MODULE)/client/api.Version=$(VERSION)'
LINTER   := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
AS_ROOT  := '$(CURDIR)/scripts/as-root'
TEST_BIN := .cache/test-bin
# The major version decides the bytes of the eBPF objects.
CLANG    ?= clang-14
GENERATED = ./ebpf ./ebpf/witness
REMADE   := .cache/generated
XTERM    := daemon/door/web/assets/xterm
TYPESCRIPT := typescript@7.1.2
TSC      := .cache/$(TYPESCRIPT)/node_modules/.bin/tsc

.PHONY: build quickstart agents xterm test lint bench generate check-generated clean

build:
	@scripts/need go cc
	CGO_ENABLED=0 $(BUILD) -o $(BIN)/ ./client/cmd/runeward ./daemon/cmd/runeward-init ./daemon/cmd/runeward-tools
	CGO_ENABLED=1 $(BUILD) -o $(BIN)/ ./daemon/cmd/runewardd

quickstart: build
	$(AS_ROOT) scripts/quickstart $(BIN)

# The real agents, and a Node for them. Tests have no network to fetch them by.
agents:
	@scripts/need go npm
	go run ./integration/toolbox/fill

# The dashboard's terminal. A build without it says so on that page.
xterm: $(XTERM)/xterm.mjs
$(XTERM)/xterm.mjs: packaging/xterm
	@scripts/need npm openssl
	packaging/xterm $(XTERM)

$(TSC):
	@scripts/need npm
	npm install --prefix .cache/$(TYPESCRIPT) --ignore-scripts --no-audit --no-fund $(TYPESCRIPT)

test: agents xterm
	@scripts/need go cc git curl node npm python3 pip cargo java zsh fish chromium chromium-headless-shell certutil openssl ssh psql docker-registry debootstrap
	$(MAKE) build BIN=$(TEST_BIN) TAGS=failpoints
	RUNEWARD_TEST_BIN='$(CURDIR)/$(TEST_BIN)' go test -count=1 -timeout 15m -exec "$(AS_ROOT)" $(ARGS) $(PKGS)

lint: $(TSC)
	$(TSC) --noEmit --project daemon/door/web
	$(TSC) --project contrib/typescript
	@scripts/need mypy flake8
	cd contrib/python && mypy && flake8
	go vet ./...
	@scripts/need go cc
	test -x .cache/golangci-lint || GOBIN='$(CURDIR)/.cache' go install $(LINTER)
	.cache/golangci-lint run ./...

bench: build
	go run -exec "$(AS_ROOT)" ./bench $(ARGS)

# The eBPF objects are committed, so only a change to their C needs this.
generate:
	@scripts/need $(CLANG) $(CLANG:clang%=llvm-strip%)
	BPF2GO_CC=$(CLANG) go generate $(GENERATED)

# In another directory, so that a path in an object would show as a difference.
check-generated:
	rm -rf $(REMADE) && mkdir -p $(REMADE) && cp -R ebpf $(REMADE) && find $(REMADE) -name 'objects_*' -delete
	$(MAKE) generate GENERATED='$(GENERATED:./%=./$(REMADE)/%)'
	@diff -rq ebpf $(REMADE)/ebpf || { echo 'hint: run `make generate` and commit the objects' >&2; exit 1; }

clean:
	rm -rf bin dist .cache $(XTERM)

include packaging/package.mk
include integration/guest/guest.mk
