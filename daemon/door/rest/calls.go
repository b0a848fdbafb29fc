package rest

import (
	"encoding/base64"
	"net/http"
	"unicode/utf8"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

// callResult is the answer to a command, and to any call that a rule has stopped.
type callResult struct {
	api.CallResult
	// Lossy says that the output had bytes that are not UTF-8, which JSON shows as U+FFFD.
	Lossy bool `json:"lossy,omitempty"`
}

// blockedError is a verdict other than allow, which is answered with its result.
type blockedError struct{ result api.CallResult }

func (e blockedError) Error() string { return e.result.Reason }

func (e blockedError) status() int {
	if e.result.Verdict == api.Deny {
		return http.StatusForbidden
	}
	return http.StatusAccepted
}

// call holds the request while a question about it is open.
func (r *request) call(wanted api.CallRequest) (callResult, error) {
	wanted.Wait = true
	result, err := r.caller.Call(r.Context(), r.PathValue("id"), wanted)
	if err == nil && result.Verdict != api.Allow {
		if result.Verdict != api.Deny {
			result.Verdict = control.RequireApproval
		}
		err = blockedError{result}
	}
	return callResult{CallResult: result, Lossy: !utf8.ValidString(result.Stdout) || !utf8.ValidString(result.Stderr)}, err
}

type shellRequest struct {
	Command []string `json:"command"`
	Workdir string   `json:"workdir,omitempty"`
}

func shellExec(r *request, wanted shellRequest) (callResult, error) {
	return r.call(api.CallRequest{Tool: api.CallShell, Argv: wanted.Command, Workdir: wanted.Workdir})
}

type codeRequest struct {
	Code string `json:"code"`
}

func runPython(r *request, wanted codeRequest) (callResult, error) {
	return r.call(api.CallRequest{Tool: api.CallPython, Text: wanted.Code})
}

func runNode(r *request, wanted codeRequest) (callResult, error) {
	return r.call(api.CallRequest{Tool: api.CallNode, Text: wanted.Code})
}

// fileEncoding is that of a file's content in JSON.
type fileEncoding struct {
	Encoding string `json:"encoding,omitempty" jsonschema:"utf-8, which is the default, or base64"`
}

func (e fileEncoding) isBase64() (bool, error) {
	if e.Encoding != "" && e.Encoding != "utf-8" && e.Encoding != "base64" {
		return false, api.Errorf(api.KindRequest, "the encoding %.40q is not known", e.Encoding).WithFix("use utf-8 or base64")
	}
	return e.Encoding == "base64", nil
}

type readRequest struct {
	Path string `json:"path"`
	fileEncoding
}

type fileContent struct {
	Content string      `json:"content"`
	Verdict api.Verdict `json:"verdict"`
}

func readFile(r *request, wanted readRequest) (fileContent, error) {
	encoded, err := wanted.isBase64()
	if err != nil {
		return fileContent{}, err
	}
	result, err := r.call(api.CallRequest{Tool: api.CallRead, Path: wanted.Path})
	if encoded {
		result.Stdout = base64.StdEncoding.EncodeToString([]byte(result.Stdout))
	} else if err == nil && result.Lossy {
		err = api.Errorf(api.KindRequest, "%.200q is not UTF-8 text", wanted.Path).WithFix(`read it with "encoding": "base64"`)
	}
	return fileContent{result.Stdout, result.Verdict}, err
}

type writeRequest struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	fileEncoding
}

type written struct {
	Bytes   int         `json:"bytes"`
	Verdict api.Verdict `json:"verdict"`
}

func writeFile(r *request, wanted writeRequest) (written, error) {
	encoded, err := wanted.isBase64()
	if err != nil {
		return written{}, err
	}
	if encoded {
		content, err := base64.StdEncoding.DecodeString(wanted.Content)
		if err != nil {
			return written{}, api.Errorf(api.KindRequest, "content: %v", err).WithFix("use standard base64, with padding")
		}
		wanted.Content = string(content)
	}
	result, err := r.call(api.CallRequest{Tool: api.CallWrite, Path: wanted.Path, Text: wanted.Content})
	return written{len(wanted.Content), result.Verdict}, err
}

type listRequest struct {
	Path string `json:"path,omitempty"`
}

type searchRequest struct {
	Query string `json:"query"`
	Path  string `json:"path,omitempty"`
}

type fileOutput struct {
	Output  string      `json:"output"`
	Verdict api.Verdict `json:"verdict"`
	Lossy   bool        `json:"lossy,omitempty"`
}

func outputOf(result callResult, err error) (fileOutput, error) {
	return fileOutput{result.Stdout, result.Verdict, result.Lossy}, err
}

func listFiles(r *request, wanted listRequest) (fileOutput, error) {
	return outputOf(r.call(api.CallRequest{Tool: api.CallList, Path: wanted.Path}))
}

func searchFiles(r *request, wanted searchRequest) (fileOutput, error) {
	return outputOf(r.call(api.CallRequest{Tool: api.CallSearch, Path: wanted.Path, Text: wanted.Query}))
}
