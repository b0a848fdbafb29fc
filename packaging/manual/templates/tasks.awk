{{/* Picks the ids and names from the table that `runeward tasks` prints. */}}
{{define "task words"}}awk 'NR > 1 { print $1; if ($2 != "-") print $2 }'{{end}}
