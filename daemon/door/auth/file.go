package auth

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

const (
	maxName   = 256
	fileShape = `{"principals":[{"name":"…","token":"…"}]}`
)

// LoadFile reads a principals file. Its errors never repeat a token.
func LoadFile(name string) (control.Authenticator, error) {
	content, err := client.ReadPolicyFile(name)
	if err != nil {
		return nil, api.Errorf(api.KindRequest, "cannot read the principals file %s: %v", name, err).WithFix("set %s to a file that you can read", FileEnv)
	}
	if info, err := os.Stat(name); err != nil || info.Mode().Perm()&0o077 != 0 {
		return nil, api.Errorf(api.KindRequest, "the principals file %s is open to its group or to others", name).WithFix("chmod 600 %s", name)
	}
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	known, fault := parsePrincipals(content)
	if fault != nil {
		before := content[:min(max(fault.offset, 0), len(content))]
		line, column := 1+bytes.Count(before, []byte("\n")), len(before)-bytes.LastIndexByte(before, '\n')
		return nil, api.Errorf(api.KindRequest, "%s:%d:%d: %s", name, line, column, fault.text).WithFix("the file is strict JSON in UTF-8, like %s", fileShape)
	}
	return known, nil
}

// fault is what is wrong at an offset of the file.
type fault struct {
	offset int
	text   string
}

func faultAt(value hujson.Value, format string, args ...any) *fault {
	return &fault{value.StartOffset, fmt.Sprintf(format, args...)}
}

func parsePrincipals(content []byte) (tokens, *fault) {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(content, new(json.RawMessage))); ok {
		return nil, &fault{int(syntax.Offset) - 1, syntax.Error()}
	}
	root, err := hujson.Parse(content) // for the position of each value
	if err != nil || !utf8.Valid(content) {
		return nil, &fault{0, "it is not JSON in UTF-8"}
	}
	if bad := decodeFields(root, map[string]any{"principals": new([]json.RawMessage)}); bad != nil {
		return nil, bad
	}
	var entries []hujson.Value
	if list := root.Find("/principals"); list != nil {
		if array, ok := list.Value.(*hujson.Array); ok {
			entries = array.Elements
		}
	}
	if len(entries) == 0 {
		return nil, faultAt(root, "it names no principal")
	}
	var known tokens
	for _, entry := range entries {
		next, bad := parseEntry(entry)
		if bad != nil {
			return nil, bad
		}
		for _, earlier := range known {
			if earlier.principal.Name == next.principal.Name {
				return nil, faultAt(entry, "the name %q is used twice", next.principal.Name)
			} else if earlier.digest == next.digest {
				return nil, faultAt(entry, "%q has the same token as %q", next.principal.Name, earlier.principal.Name)
			}
		}
		known = append(known, next)
	}
	return known, nil
}

func parseEntry(entry hujson.Value) (knownToken, *fault) {
	var p control.Principal
	var token string
	if bad := decodeFields(entry, map[string]any{
		"name": &p.Name, "token": &token, "tenant": &p.Tenant, "allowed_profiles": &p.Profiles,
		"can_approve": &p.CanApprove, "approval_profiles": &p.ApprovalProfiles, "admin": &p.Admin, "auditor": &p.Auditor,
	}); bad != nil {
		return knownToken{}, bad
	}
	p.Tenant = cmp.Or(p.Tenant, p.Name)
	if err := cmp.Or(checkPrincipal(p), api.CheckToken(token)); err != nil {
		return knownToken{}, faultAt(entry, "%v", err)
	}
	return knownToken{sha256.Sum256([]byte(token)), p}, nil
}

// decodeFields is stricter than encoding/json, which ignores case and lets the last of two keys win.
func decodeFields(value hujson.Value, fields map[string]any) *fault {
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		return faultAt(value, "an object belongs here")
	}
	seen := map[string]bool{}
	for _, member := range object.Members {
		key := member.Name.Value.(hujson.Literal).String()
		into, known := fields[key]
		switch {
		case !known:
			return faultAt(member.Name, "unknown field %.20q", key)
		case seen[key]:
			return faultAt(member.Name, "%q is given twice", key)
		case json.Unmarshal(member.Value.Pack(), into) != nil:
			return faultAt(member.Value, "%q must be %s", key, kindOf(into))
		}
		seen[key] = true
	}
	return nil
}

func kindOf(into any) string {
	switch into.(type) {
	case *string:
		return "a string"
	case *bool:
		return "true or false"
	case *[]string:
		return "a list of strings"
	}
	return "a list"
}

// checkPrincipal above all refuses an empty tenant, which would stand for the door's own Unix user.
func checkPrincipal(p control.Principal) error {
	for _, name := range []string{p.Name, p.Tenant} {
		switch {
		case name == "":
			return errors.New("a name or tenant is missing or empty")
		case len(name) > maxName || strings.ContainsFunc(name, unicode.IsControl):
			return fmt.Errorf("%.40q has control characters, or more than %d bytes", name, maxName)
		case name != strings.TrimSpace(name):
			return fmt.Errorf("%.40q has a space at one end", name)
		case strings.HasPrefix(name, "uid:"):
			return fmt.Errorf("%.40q starts as the names of Unix users do", name)
		}
	}
	for _, pattern := range slices.Concat(p.Profiles, p.ApprovalProfiles) {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%.40q is not a pattern of Charters' names", pattern)
		}
	}
	return nil
}
