{{/* Picks the names from the table that `runeward list` prints. A project chooses them and compgen expands them, so only plain ones pass. */}}
{{define "charter words"}}awk '$1 ~ /^[A-Za-z0-9._-]+$/ && $2 ~ /^(container|k8s|microvm)$/ { print $1 }'{{end}}
