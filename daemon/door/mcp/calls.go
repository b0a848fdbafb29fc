package mcp

import (
	"context"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

// inSandbox is the argument of every tool that acts on one Citadel.
type inSandbox struct {
	Sandbox string `json:"sandbox"`
}

func (s inSandbox) ref() api.TaskRef { return control.Ref(s.Sandbox) }

type (
	shellArguments struct {
		inSandbox
		Command []string `json:"command" jsonschema:"The program, then each of its arguments."`
		Workdir string   `json:"workdir,omitempty" jsonschema:"Where to run it. The default is the top of the workspace."`
	}
	codeArguments struct {
		inSandbox
		Code string `json:"code" jsonschema:"The whole program. Print what you want to see."`
	}
	readArguments struct {
		inSandbox
		Path string `json:"path"`
	}
	writeArguments struct {
		readArguments
		Content string `json:"content" jsonschema:"The file's whole new text."`
	}
	listArguments struct {
		inSandbox
		Path string `json:"path,omitempty"`
	}
	searchArguments struct {
		listArguments
		Query string `json:"query" jsonschema:"What to look for."`
	}
)

func callTools() []tool {
	return []tool{
		define("shell", executes, `Run a command in a sandbox, and return its exit code and output when it ends. No shell is implied: for pipes, globs or variables, pass ["sh", "-c", "..."].`,
			func(ctx context.Context, c *control.Caller, a shellArguments) (any, error) {
				return a.call(ctx, c, api.CallRequest{Tool: api.CallShell, Argv: a.Command, Workdir: a.Workdir}, executed)
			}),
		interpreter(api.CallPython, "Run Python code in a sandbox, as python3 -c does. Files last from one call to the next; variables do not."),
		interpreter(api.CallNode, "Run JavaScript in a sandbox, as node -e does. Files last from one call to the next; variables do not."),
		define("read_file", reads, "Read a text file in a sandbox's workspace.",
			func(ctx context.Context, c *control.Caller, a readArguments) (any, error) {
				return a.call(ctx, c, api.CallRequest{Tool: api.CallRead, Path: a.Path}, output)
			}),
		define("write_file", destroys, "Create or replace a file in a sandbox's workspace, and make its parent directories.",
			func(ctx context.Context, c *control.Caller, a writeArguments) (any, error) {
				return a.call(ctx, c, api.CallRequest{Tool: api.CallWrite, Path: a.Path, Text: a.Content}, func(done api.CallResult) any {
					return object{"verdict": done.Verdict, "path": a.Path, "bytes": len(a.Content)}
				})
			}),
		define("list_files", reads, "List a directory of a sandbox's workspace, as ls -la does. The default is its top.",
			func(ctx context.Context, c *control.Caller, a listArguments) (any, error) {
				return a.call(ctx, c, api.CallRequest{Tool: api.CallList, Path: a.Path}, output)
			}),
		define("search_files", reads, "Search the contents of the files in a sandbox's workspace, as grep -rn does.",
			func(ctx context.Context, c *control.Caller, a searchArguments) (any, error) {
				return a.call(ctx, c, api.CallRequest{Tool: api.CallSearch, Path: a.Path, Text: a.Query}, output)
			}),
	}
}

func interpreter(language api.CallTool, description string) tool {
	return define(string(language), executes, description, func(ctx context.Context, c *control.Caller, a codeArguments) (any, error) {
		return a.call(ctx, c, api.CallRequest{Tool: language, Text: a.Code}, executed)
	})
}

// call makes a governed call, and has show describe it if it was allowed.
func (s inSandbox) call(ctx context.Context, c *control.Caller, request api.CallRequest, show func(api.CallResult) any) (any, error) {
	done, err := c.Call(ctx, s.Sandbox, request)
	switch {
	case err != nil:
		return nil, err
	case done.Verdict != api.Allow:
		return refusal(done.Pending, done.Reason, done.ApprovalID, done.Refusal), nil
	}
	return show(done), nil
}

func executed(done api.CallResult) any {
	return object{"verdict": done.Verdict, "exit_code": done.ExitCode, "stdout": done.Stdout, "stderr": done.Stderr, "duration_ms": done.DurationMS}
}

func output(done api.CallResult) any { return object{"verdict": done.Verdict, "output": done.Stdout} }
