package mcp

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const digestAlgorithm = "sha256"

// digestOf hashes the listed tools as compact JSON with sorted keys, so that a client can pin them.
func digestOf(tools []tool) string {
	var listed []*sdk.Tool
	for _, tool := range tools {
		listed = append(listed, tool.Tool)
	}
	var maps any // which, unlike structs, are encoded in the order of their keys
	mustBuild(json.Unmarshal(built(compact(listed)), &maps))
	return fmt.Sprintf("%s:%x", digestAlgorithm, sha256.Sum256(built(compact(maps))))
}

// compact encodes JSON without the escapes for HTML, which a model would have to read.
func compact(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

// mustBuild is for the catalogue, which no input shapes: an error there is a mistake in this package.
func mustBuild(err error) {
	if err != nil {
		panic(fmt.Errorf("building the MCP tools: %w", err))
	}
}

func built[T any](value T, err error) T {
	mustBuild(err)
	return value
}
