version: "2"
run:
  build-tags: [failpoints, guest]
linters:
  default: standard
  enable: [errorlint, gocritic, misspell, nolintlint, revive, unconvert, usestdlibvars]
  exclusions:
    # An unchecked Close is fine for a descriptor that was only read.
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
