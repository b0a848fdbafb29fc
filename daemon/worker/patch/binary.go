package patch

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
)

const (
	// A line starts with the letter for the number of bytes that it holds.
	lengthLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	base85Digits  = "0123456789" + lengthLetters + "!#$%&()*+-;<=>?@^_`{|}~"
)

// A compressor's tables are far larger than most files.
var compressors = sync.Pool{New: func() any {
	compressor, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed) // fails only for an unknown level
	return compressor
}}

// writeBinary writes the whole new content, and then the old, for applying in reverse.
func (c change) writeBinary(out *bufio.Writer) error {
	if err := c.writeIndex(out, fullID); err != nil {
		return err
	}
	fmt.Fprintln(out, "GIT binary patch")
	compressor := compressors.Get().(*zlib.Writer)
	defer compressors.Put(compressor)
	for _, s := range []*Side{c.after, c.before} {
		fmt.Fprintf(out, "literal %d\n", s.size())
		encoder := &base85Writer{out: out}
		compressor.Reset(encoder)
		if err := s.copyTo(compressor); err != nil {
			return err
		}
		if err := errors.Join(compressor.Close(), encoder.endLine()); err != nil {
			return err
		}
		fmt.Fprintln(out)
	}
	return nil
}

// base85Writer encodes in git's base 85, whose digits are not those of encoding/ascii85.
type base85Writer struct {
	out     io.Writer
	pending [len(lengthLetters)]byte
	filled  int
	line    []byte
}

func (w *base85Writer) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		n := copy(w.pending[w.filled:], data[written:])
		written += n
		if w.filled += n; w.filled == len(w.pending) {
			err = w.endLine()
		}
	}
	return written, err
}

func (w *base85Writer) endLine() error {
	if w.filled == 0 {
		return nil
	}
	clear(w.pending[w.filled:])
	w.line = append(w.line[:0], lengthLetters[w.filled-1])
	for i := 0; i < w.filled; i += 4 {
		var digits [5]byte
		value := binary.BigEndian.Uint32(w.pending[i:])
		for place := len(digits) - 1; place >= 0; place-- {
			digits[place], value = base85Digits[value%85], value/85
		}
		w.line = append(w.line, digits[:]...)
	}
	w.line, w.filled = append(w.line, '\n'), 0
	_, err := w.out.Write(w.line)
	return err
}
