package offline

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
)

// A testCase is an action and the verdict that it should get.
type testCase struct {
	Name   string   `toml:"name"`
	Tool   string   `toml:"tool"`
	Action string   `toml:"action"`
	Arg    string   `toml:"arg"` // another name for Action
	Args   []string `toml:"args"`
	Expect string   `toml:"expect"`

	where string
}

// readCases returns the file's cases, then the inline ones, each with a name, an action and a verdict to expect.
func readCases(request api.TestRequest) ([]testCase, error) {
	cases, err := parseCasesFile(request.File)
	if err != nil {
		return nil, err
	}
	for _, spec := range request.Inline {
		inline, err := parseInlineCase(spec)
		if err != nil {
			return nil, err
		}
		cases = append(cases, inline)
	}
	if len(cases) == 0 {
		return nil, api.Errorf(api.KindRequest, "no cases to run").
			WithFix("give --cases a file of [[case]] tables, or pass --case tool=shell,action=ls,expect=allow")
	}
	for i := range cases {
		cases[i].Name = cmp.Or(cases[i].Name, fmt.Sprintf("#%d", i+1))
		if err := cases[i].settle(); err != nil {
			return nil, err
		}
	}
	return cases, nil
}

func parseCasesFile(file api.NamedText) ([]testCase, error) {
	text := bytes.TrimPrefix(file.Content, []byte("\ufeff"))
	var written struct {
		Cases []testCase `toml:"case"`
	}
	// An action of several lines must not depend on how the file was saved.
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&written); err != nil {
		return nil, explainCasesFile(file.Path, err)
	}
	lines := headerLines(text)
	for i := range written.Cases {
		if written.Cases[i].where = fmt.Sprintf("%s: case %d", file.Path, i+1); len(lines) == len(written.Cases) {
			written.Cases[i].where = fmt.Sprintf("%s:%d", file.Path, lines[i])
		}
	}
	return written.Cases, nil
}

func headerLines(text []byte) (lines []int) {
	var parser unstable.Parser
	line, counted := 1, uint32(0)
	for parser.Reset(text); parser.NextExpression(); {
		if header := parser.Expression(); header.Kind == unstable.ArrayTable {
			offset := header.Child().Raw.Offset
			line, counted = line+bytes.Count(text[counted:offset], []byte("\n")), offset
			lines = append(lines, line)
		}
	}
	return lines
}

func explainCasesFile(path string, err error) error {
	const shape = "start each case with [[case]], and give it name, tool, action and expect as strings, and args as a list of them"
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := strict.Errors[0].Position()
		return api.Errorf(api.KindRequest, "%s:%d: unknown key %.80q", path, line, strings.Join(strict.Errors[0].Key(), ".")).WithFix(shape)
	}
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := located.Position()
		path = fmt.Sprintf("%s:%d", path, line)
	}
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	if strings.Contains(cause, " into struct field ") {
		cause = "the value has the wrong type" // the decoder speaks of Go's
	}
	return api.Errorf(api.KindRequest, "%s: %.200s", path, cause).WithFix("save it as TOML in UTF-8; " + shape)
}

func parseInlineCase(spec string) (testCase, error) {
	c := testCase{where: fmt.Sprintf("--case %.80q", spec)}
	unset := map[string]*string{"name": &c.Name, "tool": &c.Tool, "action": &c.Action, "arg": &c.Arg, "expect": &c.Expect}
	for pair := range strings.SplitSeq(spec, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, value, paired := strings.Cut(pair, "=")
		key = strings.ToLower(strings.TrimSpace(key))
		if !paired || unset[key] == nil {
			return c, c.invalid("%.80q is not KEY=VALUE with a known key that is given once", pair).
				WithFix("the keys are name, tool, action and expect; a value with a comma needs a --cases file")
		}
		*unset[key] = strings.TrimSpace(value)
		delete(unset, key)
	}
	return c, nil
}

func (c *testCase) invalid(format string, args ...any) *api.Error {
	return api.Errorf(api.KindRequest, "%s: %s", c.where, fmt.Sprintf(format, args...))
}

// settle checks a case and resolves its aliases.
func (c *testCase) settle() error {
	if c.Action != "" && c.Arg != "" && c.Action != c.Arg {
		return c.invalid("action and arg differ").WithFix("keep one; an argv goes in args")
	}
	if c.Action = cmp.Or(c.Action, c.Arg); c.Action == "" && c.Tool == charter.ToolShell {
		c.Action = strings.Join(c.Args, " ")
	}
	written := c.Expect
	if c.Expect = strings.ToLower(strings.TrimSpace(written)); slices.Contains([]string{"require_approval", "approval", "approve"}, c.Expect) {
		c.Expect = string(charter.Ask)
	}
	switch {
	case c.Tool != toolNet && !slices.Contains(judgedTools, c.Tool): // it would get the default, and might pass
		return c.invalid("tool is %.40q, which no call has", c.Tool).WithFix("use one of %s, %s", strings.Join(judgedTools, ", "), toolNet)
	case c.Tool == charter.ToolShell && strings.TrimSpace(c.Action) == "":
		return c.invalid("the case has no action").WithFix("give the command as action")
	case !slices.Contains(byStrictness, charter.Verdict(c.Expect)):
		return c.invalid("expect is %.40q, which is not a verdict", written).WithFix("use allow, deny or require-approval")
	}
	return nil
}
