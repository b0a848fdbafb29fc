# packaging/build runs nfpm in a staging directory, and sets the variables.
name: runeward
arch: ${ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
release: "1"
section: admin
priority: optional
maintainer: ${MAINTAINER}
description: |-
  sandbox for running untrusted commands in a copy of a folder
  Runeward hands a folder to an AI agent or an untrusted command. The command
  works in a private copy, in a sandbox, behind a proxy and with a signed
  record. Nothing reaches the real folder until its owner commits.

contents:
  - { src: usr, dst: /usr, type: tree }
  - { src: zsh/*, dst: /usr/share/zsh/vendor-completions/, packager: deb }
  - { src: zsh/*, dst: /usr/share/zsh/site-functions/, packager: rpm }
  - { dst: /etc/runeward, type: dir, file_info: { mode: 0755 } }
  - { src: host.toml, dst: /etc/runeward/host.toml, type: config|noreplace, file_info: { mode: 0644 } }
  - { src: lintian-overrides, dst: /usr/share/lintian/overrides/runeward, packager: deb, file_info: { mode: 0644 } }

scripts:
  postinstall: scripts/postinstall
  preremove: scripts/preremove
  postremove: scripts/postremove

overrides:
  deb:
    depends: ["libc6 (>= ${GLIBC})", systemd, git]
  rpm:
    depends: ["glibc >= ${GLIBC}", systemd, util-linux, findutils, git-core]
rpm:
  buildhost: build.runeward.example
