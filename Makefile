VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BIN     ?= bin
TAGS    ?=

MODULE := github.com/runeward/runeward
BUILD  := go build -trimpath -tags 'urfave_cli_no_docs runc_nocriu $(TAGS)' -ldflags '-s -w -X $(MODULE)/client/api.Version=$(VERSION)'

.PHONY: build
build:
	CGO_ENABLED=0 $(BUILD) -o $(BIN)/ ./client/cmd/runeward ./daemon/cmd/runeward-init
	CGO_ENABLED=1 $(BUILD) -o $(BIN)/ ./daemon/cmd/runewardd
