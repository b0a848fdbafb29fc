package charter

import (
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
)

// A kind is what a key holds, worded for error messages.
type kind string

const (
	text   kind = "a string"
	flag   kind = "true or false"
	number kind = "a whole number"
	amount kind = "a number"
	texts  kind = "a list of strings"
	table  kind = "a table"
	tables kind = "a list of tables"
	// unenforced keys belong to the format, but this version cannot honour them.
	unenforced kind = ""
)

// A field is one key of the format.
type field struct {
	kind   kind
	fields fields // of a table
	// enforceable, if set, lists the only values that this version can honour.
	enforceable []string
	// most, if set, bounds a number, which is then not negative, or the length of a list of tables.
	most int
}

type fields map[string]field

// withUnenforced adds the named keys to f.
func (f fields) withUnenforced(names string) fields {
	for name := range strings.FieldsSeq(names) {
		f[name] = field{kind: unenforced}
	}
	return f
}

var schema = sync.OnceValue(func() field {
	calls := field{kind: number, most: math.MaxInt32}
	endpointRules := field{kind: tables, fields: fields{
		"method": {kind: text}, "path": {kind: text}, "tool": {kind: text},
		"effect": {kind: text}, "max_calls": calls, "reason": {kind: text},
	}}
	return field{kind: table, fields: fields{
		"policy_default": {kind: text},
		"policy_engine":  {kind: text},
		"capabilities":   {kind: texts},
		"packages":       {kind: texts},
		"host": {kind: table, fields: fields{
			"type":          {kind: text},
			"name":          {kind: text},
			"image":         {kind: text},
			"workdir":       {kind: text},
			"command":       {kind: texts},
			"copy_from":     {kind: text},
			"runtime":       {kind: text},
			"runtime_class": {kind: text},
			"read_only":     {kind: flag},
			"user":          {kind: text}, "seccomp": {kind: text}, "apparmor": {kind: text},
		}},
		"network": {kind: table, fields: fields{
			"default": {kind: text},
			"enforce": {kind: text},
			"rule": {kind: tables, fields: fields{
				"verdict": {kind: text}, "hostname": {kind: text}, "cidr": {kind: text},
			}},
		}},
		"policy": {kind: tables, fields: fields{
			"tool": {kind: text}, "match": {kind: text}, "match_argv": {kind: text},
			"verdict": {kind: text}, "reason": {kind: text},
		}},
		"change": {kind: tables, fields: fields{
			"name": {kind: text}, "verdict": {kind: text}, "reason": {kind: text},
			"rememberable": {kind: flag}, "fallback": {kind: flag},
			"kinds": {kind: texts}, "changes": {kind: texts}, "paths": {kind: texts}, "except": {kind: texts},
			"entry": {kind: text}, "gains": {kind: texts}, "familiar": {kind: texts}, "deletions_over": {kind: number},
			"refs": {kind: texts}, "fast_forward": {kind: flag}, "harmless": {kind: flag},
			"nested": {kind: flag}, "repository": {kind: flag},
		}},
		"env": {kind: tables, most: maxVariables, fields: fields{
			"name": {kind: text}, "value": {kind: text}, "file": {kind: text}, "op": {kind: text},
			"secret": {kind: flag}, "hosts": {kind: texts},
		}},
		"credential": {kind: tables, most: maxCredentials, fields: fields{
			"name": {kind: text}, "source": {kind: text}, "placeholder_env": {kind: text}, "inject": {kind: text},
		}},
		"endpoint": {kind: tables, most: maxEndpoints, fields: fields{
			"name": {kind: text}, "host": {kind: text}, "port": {kind: number, most: math.MaxUint16},
			"protocol": {kind: text}, "mode": {kind: text}, "credential": {kind: text}, "binaries": {kind: texts},
			"max_calls": calls, "health_path": {kind: text}, "allow": endpointRules, "deny": endpointRules,
		}},
		"rationing": {kind: table, fields: fields{
			"wall_clock": {kind: text}, "max_execs": calls, "egress_requests": calls,
			"loop_window": {kind: text}, "loop_threshold": {kind: number, most: MaxLoopThreshold},
			"max_tokens": {kind: number, most: math.MaxInt}, "max_cost_usd": {kind: amount},
			"memory": {kind: text}, "cpus": {kind: amount},
		}},
		"approval": {kind: table, fields: fields{"by": {kind: text}}},
		"prompt":   {kind: table, fields: fields{"inline": {kind: text}, "file": {kind: text}}},
		"chronicle": {kind: table, fields: fields{
			"sink": {kind: text}, "redact": {kind: flag}, "scrub_patterns": {kind: texts},
		}},
		"file":          {kind: tables, fields: fields{"path": {kind: text}, "content": {kind: text}, "file": {kind: text}, "mode": {kind: text}}},
		"isolation":     {kind: table, fields: fields{"minimum": {kind: text}}},
		"filesystem":    {kind: table, fields: fields{"read_only": {kind: texts}, "read_write": {kind: texts}, "include_workdir": {kind: flag}, "landlock": {kind: text}}},
		"process":       {kind: table, fields: fields{"run_as_user": {kind: text}, "run_as_group": {kind: text}}},
		"workspace":     {kind: table, fields: fields{"persist": {kind: flag}, "idle_timeout": {kind: text}}},
		"schedule":      {kind: table, fields: fields{"self_service": {kind: flag}}},
		"cohort":        {kind: table, fields: fields{"replicas": {kind: number}, "task_board": {kind: texts}}},
		"ide":           {kind: table, fields: fields{"enabled": {kind: flag}, "port": {kind: number}, "path": {kind: text}, "agents": {kind: texts}}},
		"cel":           {kind: tables, fields: fields{"expr": {kind: text}, "verdict": {kind: text}, "reason": {kind: text}}},
		"rego":          {kind: table, fields: fields{"module": {kind: text}, "file": {kind: text}, "query": {kind: text}}},
		"policy_bundle": {kind: table, fields: fields{"ref": {kind: text}, "verify_key": {kind: text}, "plain_http": {kind: flag}, "insecure_skip_verify": {kind: flag}}},
	}}
})

func (f fields) names() []string { return slices.Sorted(maps.Keys(f)) }

// homeOf returns the table, at or beneath f, that has the key.
func (f fields) homeOf(key string) (path []string, found bool) {
	if _, found := f[key]; found {
		return nil, true
	}
	for _, name := range f.names() {
		if path, found := f[name].fields.homeOf(key); found {
			return append([]string{name}, path...), true
		}
	}
	return nil, false
}

// nearMiss returns the candidate that word is most likely a slip for, if any.
func nearMiss(word string, candidates []string) (string, bool) {
	const longestWord = 64
	if len(word) > longestWord {
		return "", false
	}
	best, least := "", max(2, len(word)/3)+1
	for _, candidate := range candidates {
		if distance := editDistance(strings.ToLower(word), candidate); distance < least {
			best, least = candidate, distance
		}
	}
	return best, best != ""
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
