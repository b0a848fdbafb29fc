DIST    ?= dist
FORMATS ?= deb rpm
ARCHES  ?= $(sort $(shell go env GOHOSTARCH; command -v x86_64-linux-gnu-gcc >/dev/null && echo amd64; command -v aarch64-linux-gnu-gcc >/dev/null && echo arm64))
PREFIX  ?= /usr/local
DESTDIR ?=
# Dates in the packages are the last commit's.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)

NFPM_VERSION := v2.45.2
NFPM         := .cache/nfpm-$(NFPM_VERSION)/nfpm
PACKAGE_ENV   = VERSION='$(VERSION)' DIST='$(DIST)' SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH)

.PHONY: package deb

$(NFPM):
	@scripts/need go
	GOBIN="$$PWD/$(@D)" go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

package: $(NFPM)
	for arch in $(ARCHES); do $(PACKAGE_ENV) NFPM=$(NFPM) MAKE='$(MAKE)' packaging/build $$arch $(FORMATS) || exit; done

deb:
	$(MAKE) package ARCHES=amd64 FORMATS=deb
