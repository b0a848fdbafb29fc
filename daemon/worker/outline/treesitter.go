package outline

/*
#include <stddef.h>
void ts_set_allocator(void *(*)(size_t), void *(*)(size_t, size_t), void *(*)(void *, size_t), void (*)(void *));
*/
import "C"

import (
	"runtime"
	"sync"
	"time"
	"unsafe"

	sitter "github.com/tree-sitter/go-tree-sitter"
)

const (
	// The binding copies each piece that it is given, and keeps it to the end.
	pieceSize = 4096
	// Recovery from an error is slow, and serves only to find the error's line.
	maxRecoveryTime = 200 * time.Millisecond
)

var (
	idleParsers     sync.Pool
	directAllocator sync.Once
)

// treeParser exists so that the collector can free a parser that the pool drops.
type treeParser struct{ *sitter.Parser }

func takeParser() *treeParser {
	if p, ok := idleParsers.Get().(*treeParser); ok {
		return p
	}
	// The binding sends each allocation from C through Go and back to the same
	// malloc, which costs more than the parsing does.
	directAllocator.Do(func() { C.ts_set_allocator(nil, nil, nil, nil) })
	p := &treeParser{sitter.NewParser()}
	runtime.AddCleanup(p, (*sitter.Parser).Close, p.Parser)
	return p
}

// parseTree returns a tree without errors, which the caller must close.
func parseTree(grammar unsafe.Pointer, text []byte) (*sitter.Tree, error) {
	p := takeParser()
	defer runtime.KeepAlive(p)
	if err := p.SetLanguage(sitter.NewLanguage(grammar)); err != nil {
		return nil, err
	}
	deadline, reason, late := time.Now().Add(maxParseTime), errTooSlow, false
	isLate := func() bool {
		late = late || time.Now().After(deadline)
		return late
	}
	read := func(offset int, _ sitter.Point) []byte {
		// The lexer reports no progress, so only the end of its input stops it.
		if offset >= len(text) || isLate() {
			return nil
		}
		return text[offset:min(offset+pieceSize, len(text))]
	}
	recovering := false
	options := &sitter.ParseOptions{ProgressCallback: func(state sitter.ParseState) bool {
		if state.HasError && !recovering && !isLate() {
			deadline, reason, recovering = time.Now().Add(maxRecoveryTime), errSyntax, true
		}
		return isLate()
	}}
	tree := p.ParseWithOptions(read, nil, options)
	options.ProgressCallback = nil // the binding never lets go of the options
	if tree == nil {
		p.Reset() // frees the half-built tree now
		return nil, reason
	}
	idleParsers.Put(p)

	switch root := tree.RootNode(); {
	case late:
	case root.HasError():
		reason = syntaxErrorAt(text, firstError(root))
	default:
		return tree, nil
	}
	tree.Close()
	return nil, reason
}

// firstError returns the offset of the innermost node of the first error.
func firstError(root *sitter.Node) int {
	cursor := root.Walk()
	defer cursor.Close()
	found := root
	for cursor.GotoFirstChild() {
		for !cursor.Node().HasError() {
			if !cursor.GotoNextSibling() {
				return int(found.StartByte())
			}
		}
		found = cursor.Node()
	}
	return int(found.StartByte())
}
