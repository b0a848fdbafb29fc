package git

import (
	"slices"
	"strings"
	"testing"
)

func TestConfigReadsAndWritesAsGitDoes(t *testing.T) {
	const text = "\ufeff# note\r\n[User]\r\n\tName =  A  \"B # c\" ; note\r\n\r\n[core] bare\n" +
		`[url "https://a.test/\"x\\"]` + "\ninsteadOf = one\\\n two\\t\\n\\\"\n[old.Style]\nempty =\nkey-2=\"  é \"\n"
	dir := realTempDir(t)
	settings := ParseConfig([]byte(text))
	var ours string
	for _, s := range settings {
		ours += strings.Join(slices.DeleteFunc([]string{s.Section, s.Subsection, s.Key}, func(s string) bool { return s == "" }), ".") + "\n" + s.Value + "\x00"
	}
	write(t, dir, "given", text, "written", FormatConfig(settings))
	for _, file := range []string{"given", "written"} {
		theirs := strings.Replace(runGit(t, dir, "config -z -l -f "+file), "core.bare\x00", "core.bare\ntrue\x00", 1)
		if ours != theirs {
			t.Errorf("%s:\n got %q\nwant %q", file, ours, theirs)
		}
	}
	for size := range text {
		if cut := ParseConfig([]byte(text[:size])); len(cut) > len(settings) {
			t.Errorf("the first %d bytes hold %v", size, cut)
		}
	}
}
