DIST    ?= dist
FORMATS ?= deb rpm
ARCHES  ?= $(sort $(shell go env GOHOSTARCH; command -v x86_64-linux-gnu-gcc >/dev/null && echo amd64; command -v aarch64-linux-gnu-gcc >/dev/null && echo arm64))
PREFIX  ?= /usr/local
DESTDIR ?=
MANUAL  ?= .cache/manual
# Dates in the packages are the last commit's.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)

NFPM_VERSION := v2.45.2
NFPM         := .cache/nfpm-$(NFPM_VERSION)/nfpm
PACKAGE_ENV   = VERSION='$(VERSION)' DIST='$(DIST)' SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH)

# Through the environment, a path may hold spaces and quotes.
export DESTDIR PREFIX

.PHONY: package deb manual install uninstall check-package

$(NFPM):
	@scripts/need go
	GOBIN="$$PWD/$(@D)" go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

package: $(NFPM) xterm
	for arch in $(ARCHES); do $(PACKAGE_ENV) NFPM=$(NFPM) MAKE='$(MAKE)' packaging/build $$arch $(FORMATS) || exit; done

deb:
	$(MAKE) package ARCHES=amd64 FORMATS=deb

manual:
	$(subst go build,go run,$(BUILD)) ./packaging/manual --to $(MANUAL) --settings packaging/host.toml --date $(SOURCE_DATE_EPOCH)
	packaging/licenses >$(MANUAL)/third-party-licenses

install: build manual
	packaging/install install $(BIN) $(MANUAL) "$$DESTDIR" "$$PREFIX"

uninstall:
	packaging/install $(if $(filter 1,$(RUNEWARD_PURGE)),purge,uninstall) $(BIN) $(MANUAL) "$$DESTDIR" "$$PREFIX"

check-package:
	@scripts/need lintian rpm systemd-analyze man zsh fish
	rm -rf .cache/check-package
	$(MAKE) package ARCHES=$$(go env GOHOSTARCH) FORMATS='deb rpm' DIST=.cache/check-package
	packaging/check .cache/check-package/*.deb .cache/check-package/*.rpm
