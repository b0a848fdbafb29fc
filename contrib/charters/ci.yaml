# An unattended build: only git, go and what they start run, and only the company's mirror is reachable.
policy_default: deny

host:
  image: ghcr.io/runewardd/runeward-sandbox:latest

network:
  default: deny
  rule:
    - hostname: mirror.example.com
      verdict: allow

env:
  - name: CI
    value: "true"

policy:
  - tool: shell
    match_argv: git
    match: "* push*"
    verdict: deny
    reason: a build publishes nothing
  - {tool: shell, match_argv: git, verdict: allow}
  - {tool: shell, match_argv: go, verdict: allow}

rationing:
  wall_clock: 30m
  memory: 4g
