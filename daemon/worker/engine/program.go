// Package engine has a worker evaluate CEL and Rego. It holds the protocol and
// the caller's side, and imports neither language: package evaluator does.
//
// A policy is hostile code. Its worker has no files, no network and bounded
// memory, and is killed if it is late. Whatever goes wrong is an error, which denies.
package engine

import (
	"cmp"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
)

// MaxModuleBytes bounds a Rego file.
const MaxModuleBytes = 1 << 20

// Program is a policy's source: CEL rules or, if it has a Query, a Rego module.
type Program struct {
	Rules         []charter.CELRule
	Module, Query string
}

// OfCharter returns the program of a Charter that names no bundle. ofFile is the content of its rego.file.
func OfCharter(c *charter.Charter, ofFile string) Program {
	if c.Engine == charter.EngineCEL {
		return Program{Rules: c.CEL}
	}
	return Program{Module: cmp.Or(c.Rego.Module, ofFile), Query: cmp.Or(c.Rego.Query, charter.DefaultRegoQuery)}
}

// OfArchive returns the program that an archive carries.
func OfArchive(engine, query string, payload []byte) (Program, error) {
	if engine == charter.EngineRego {
		return Program{Module: string(payload), Query: cmp.Or(query, charter.DefaultRegoQuery)}, nil
	}
	parsed, err := charter.Parse(api.CharterFile{Path: "policy.toml", Content: payload})
	if err != nil {
		return Program{}, err
	}
	if len(parsed.CEL) == 0 {
		return Program{}, api.Errorf(api.KindRequest, "the policy has no [[cel]] rule").WithFix("a CEL archive holds TOML with [[cel]] tables")
	}
	return Program{Rules: parsed.CEL}, nil
}
