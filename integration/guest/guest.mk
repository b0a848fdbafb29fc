GUEST         := .cache/guest
GUEST_IMAGE   := $(GUEST)/image-$(shell sha256sum <integration/guest/build-image | cut -c 1-12)
GUEST_PAYLOAD := $(GUEST)/payload.img
GUEST_TEST     = go test -count=1 -v -tags guest ./integration/guest -image '$(CURDIR)/$(GUEST_IMAGE)' -payload '$(CURDIR)/$(GUEST_PAYLOAD)'
# The packages whose tests touch the kernel are those that ask to be cut off from the machine.
GUEST_SUITES  ?= $(shell go list -test -f '{{range .Deps}}{{if eq . "$(MODULE)/internal/kerneltest"}}{{$$.ImportPath}}{{end}}{{end}}' ./... | sed -n 's|^$(MODULE)/\(.*\)\.test$$|\1|p')

.PHONY: test-guest test-guest-short guest-disks guest-image guest-payload

test-guest: xterm guest-disks
	$(GUEST_TEST) -timeout 3h $(ARGS)

test-guest-short:
	$(MAKE) guest-disks GUEST_SUITES=
	$(GUEST_TEST) -timeout 20m -short $(ARGS)

# Side by side, since the image mostly waits for downloads.
guest-disks:
	@PATH="$$PATH:/usr/sbin:/sbin" scripts/need go cc qemu-system-x86_64 qemu-img debootstrap mke2fs
	@mkdir -p $(GUEST)
	$(MAKE) -j 2 $(GUEST_IMAGE) guest-payload

guest-image: $(GUEST_IMAGE)

$(GUEST_IMAGE):
	@mkdir -p $(GUEST)
	rm -rf $(GUEST)/image-*
	$(AS_ROOT) unshare --mount integration/guest/build-image $@

guest-payload:
	MAKE='$(MAKE)' integration/guest/build-payload $(GUEST_PAYLOAD) $(GUEST_SUITES)
