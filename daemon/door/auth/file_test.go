package auth

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runeward/runeward/daemon/door/control"
)

func load(t *testing.T, content string, mode os.FileMode) (control.Authenticator, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "principals.json")
	if os.WriteFile(path, []byte(content), mode) != nil || os.Chmod(path, mode) != nil {
		t.Fatal("cannot write", path)
	}
	return LoadFile(path)
}

func TestFileAsWindowsSavesIt(t *testing.T) {
	file, err := load(t, "\uFEFF{\"principals\":[\r\n"+`{"name":"a","token":"one","auditor":true,"tenant":null},`+"\r\n"+
		`{"name":"b","token":"two","tenant":"t","allowed_profiles":["x-*"]}`+"\r\n]}\r\n", 0o600)
	if err != nil {
		t.Fatal(err)
	}
	for token, want := range map[string]control.Principal{
		"one": {Name: "a", Tenant: "a", Auditor: true}, "two": {Name: "b", Tenant: "t", Profiles: []string{"x-*"}}, "on": {}, "": {},
	} {
		if got, err := file.Authenticate(t.Context(), token); !cmp.Equal(got, want) || (err == nil) != (want.Name != "") {
			t.Errorf("%q: %+v, %v", token, got, err)
		}
	}
}

func TestFaultsAreLocated(t *testing.T) {
	for entry, want := range map[string]string{
		`{"name":"b","token":"hush"}`:                       `:2:1: "b" has the same token as "a"`,
		`{"name":"a","token":"t"}`:                          `:2:1: the name "a" is used twice`,
		`{"name":"b","token":"t","tenant":"a "}`:            `:2:1: "a " has a space at one end`,
		`{"name":"b"}`:                                      `:2:1: the token is missing`,
		`{"token":"t"}`:                                     `:2:1: a name or tenant is missing`,
		`{"name":"uid:0","token":"t"}`:                      `:2:1: "uid:0" starts as`,
		`{"name":"b","token":"hush "}`:                      `:2:1: the token holds a space`,
		`{"Admin":true}`:                                    `:2:2: unknown field "Admin"`,
		`{"admin":false,"admin":true}`:                      `:2:16: "admin" is given twice`,
		`{"admin":"yes"}`:                                   `:2:10: "admin" must be true or false`,
		`{"name":"b",}`:                                     `:2:13: invalid character '}'`,
		`{"name":"b","token":"t","allowed_profiles":["["]}`: `:2:1: "[" is not a pattern`,
	} {
		_, err := load(t, `{"principals":[{"name":"a","token":"hush"},`+"\n"+entry+"]}", 0o600)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: %v, want %s", entry, err, want)
		}
	}
	for _, content := range []string{"", "null", "{}", `{"principals":[]}`, "[]"} {
		if _, err := load(t, content, 0o600); err == nil {
			t.Errorf("%q loads", content)
		}
	}
	if _, err := load(t, `{"principals":[{"name":"a","token":"t"}]}`, 0o640); err == nil {
		t.Error("a file that its group can read loads")
	}
}
