package patch

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/runeward/runeward/daemon/worker/lines"
)

const (
	maxTextSize = 16 << 20
	chunkSize   = 128 << 10

	fullID  = 2 * sha1.Size
	shortID = 7
)

func (s *Side) size() int64 {
	if s == nil {
		return 0
	}
	return s.Size
}

// chunk reads from offset until buffer is full or the content ends.
func (s *Side) chunk(buffer []byte, offset int64) ([]byte, error) {
	buffer = buffer[:min(int64(len(buffer)), s.size()-offset)]
	if len(buffer) == 0 {
		return nil, nil
	}
	n, err := s.Content.ReadAt(buffer, offset)
	switch {
	case n == len(buffer):
		return buffer, nil
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%q shrank while it was read; try again once nothing writes to it", s.Path)
	}
	return nil, fmt.Errorf("read %q: %w", s.Path, err)
}

func (s *Side) newBuffer() []byte { return make([]byte, min(s.size(), chunkSize)) }

func (s *Side) copyTo(w io.Writer) error {
	buffer := s.newBuffer()
	for offset := int64(0); offset < s.size(); offset += chunkSize {
		chunk, err := s.chunk(buffer, offset)
		if err != nil {
			return err
		}
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

// sameContent counts an absent side as empty.
func sameContent(a, b *Side) (bool, error) {
	if a.size() != b.size() {
		return false, nil
	}
	bufferA, bufferB := a.newBuffer(), b.newBuffer()
	for offset := int64(0); offset < a.size(); offset += chunkSize {
		chunkA, errA := a.chunk(bufferA, offset)
		chunkB, errB := b.chunk(bufferB, offset)
		if err := errors.Join(errA, errB); err != nil || !bytes.Equal(chunkA, chunkB) {
			return false, err
		}
	}
	return true, nil
}

// text returns the content, unless it is binary or too large to compare by line.
func (s *Side) text() (content string, isText bool, err error) {
	if s.size() > maxTextSize {
		return "", false, nil
	}
	start, err := s.chunk(make([]byte, lines.SniffSize), 0)
	if err != nil || lines.IsBinary(start) {
		return "", false, err
	}
	var all strings.Builder
	all.Grow(int(s.size()))
	err = s.copyTo(&all)
	return all.String(), true, err
}

// blobID returns git's name for the content, which is all zeros for an absent side.
func (s *Side) blobID() (string, error) {
	if s == nil {
		return strings.Repeat("0", fullID), nil
	}
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", s.Size)
	err := s.copyTo(hash)
	return hex.EncodeToString(hash.Sum(nil)), err
}
