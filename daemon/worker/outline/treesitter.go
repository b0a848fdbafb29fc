package outline

// #include "bounded.h"
import "C"

import (
	"sync"
	"unsafe"

	sitter "github.com/tree-sitter/go-tree-sitter"
)

// The binding's Node wraps a TSNode and nothing else. This stops compiling if
// its size changes.
var _ [unsafe.Sizeof(sitter.Node{})]byte = [C.sizeof_outline_node]byte{}

var installAllocator sync.Once

// parseTree gives the root of a tree without errors, which lives until free is
// called. The binding's own parser is not used, since it bounds no memory.
func parseTree(grammar unsafe.Pointer, text []byte) (root *sitter.Node, free func(), err error) {
	installAllocator.Do(func() { C.outline_install_allocator() })
	result := C.outline_parse(grammar, (*C.char)(unsafe.Pointer(unsafe.SliceData(text))), C.uint32_t(len(text)), C.int64_t(maxParseTime))
	free = func() { C.outline_free(result.memory) }
	switch result.status {
	case C.OUTLINE_PARSED:
		root = (*sitter.Node)(unsafe.Pointer(&result.root))
		if !root.HasError() {
			return root, free, nil
		}
		err = syntaxErrorAt(text, firstError(root))
	case C.OUTLINE_BROKEN:
		err = errSyntax
	case C.OUTLINE_SLOW:
		err = errTooSlow
	case C.OUTLINE_LARGE:
		err = errTooHungry
	default:
		err = errParser
	}
	free()
	return nil, nil, err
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
