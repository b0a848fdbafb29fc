package git

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// maxIndexSize bounds an index file, and its paths once they are expanded.
const maxIndexSize = 512 << 20

// The layout is that of gitformat-index(5).
const (
	indexHeaderSize = 12
	entryStatSize   = 40
	entryModeOffset = 24
	flagExtended    = 0x4000
	flagNameLength  = 0x0fff
)

var errMalformedIndex = errors.New("not a git index of version 2 to 4")

type indexEntry struct {
	path  string
	id    [sha256.Size]byte
	mode  uint32
	flags uint32 // stage, assume-unchanged, skip-worktree and intent-to-add
}

type index struct {
	idSize  int
	entries []indexEntry
	// required holds, by signature, the extensions that git may not skip.
	required map[string]string
}

// SameIndex reports whether two index files stage the same paths with the same
// mode, id, stage and flags. Stat data and optional extensions do not count.
// Split indexes are the same only if they amend one shared index in one way.
// A malformed index, or one over 512 MiB, is an error.
func SameIndex(a, b io.Reader) (bool, error) {
	first, err := readIndex(a)
	if err != nil {
		return false, err
	}
	second, err := readIndex(b)
	if err != nil {
		return false, err
	}
	return first.idSize == second.idSize && slices.Equal(first.entries, second.entries) &&
		maps.Equal(first.required, second.required), nil
}

func readIndex(r io.Reader) (*index, error) {
	header := make([]byte, indexHeaderSize)
	if _, err := io.ReadFull(r, header); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errMalformedIndex
	} else if err != nil {
		return nil, err
	}
	version := binary.BigEndian.Uint32(header[4:])
	if string(header[:4]) != "DIRC" || version < 2 || version > 4 {
		return nil, errMalformedIndex
	}
	data, err := readAtMost(io.MultiReader(bytes.NewReader(header), r), maxIndexSize)
	if err != nil {
		return nil, fmt.Errorf("read git index: %w", err)
	}
	// Only the repository's config names the hash, so try each.
	for _, idSize := range []int{sha1.Size, sha256.Size} {
		if body, ok := cutChecksum(data, idSize); ok {
			if parsed := parseIndex(body, version, idSize); parsed != nil {
				return parsed, nil
			}
		}
	}
	return nil, errMalformedIndex
}

// cutChecksum accepts the zeros that index.skipHash leaves, too.
func cutChecksum(data []byte, size int) (body []byte, ok bool) {
	if len(data) < indexHeaderSize+size {
		return nil, false
	}
	body, sum := data[:len(data)-size], data[len(data)-size:]
	switch {
	case allZero(sum):
		return body, true
	case size == sha1.Size:
		return body, sha1.Sum(body) == [sha1.Size]byte(sum)
	default:
		return body, sha256.Sum256(body) == [sha256.Size]byte(sum)
	}
}

// parseIndex returns nil if body is malformed.
func parseIndex(body []byte, version uint32, idSize int) *index {
	in := &cursor{rest: body[8:]}
	count := int(in.uint32())
	if count > len(in.rest)/(entryStatSize+idSize+4) {
		return nil
	}
	parsed := &index{idSize: idSize, entries: make([]indexEntry, 0, count), required: map[string]string{}}
	previous, pathBytes := "", 0
	for range count {
		entry := parseEntry(in, version, idSize, previous)
		if pathBytes += len(entry.path); in.failed || pathBytes > maxIndexSize {
			return nil
		}
		parsed.entries, previous = append(parsed.entries, entry), entry.path
	}
	for len(in.rest) > 0 {
		signature := in.take(4)
		content := in.take(int(in.uint32()))
		if in.failed {
			return nil
		}
		switch name := string(signature); {
		case name[0] >= 'A' && name[0] <= 'Z':
		case name == "link" || name == "sdir":
			parsed.required[name] = string(content)
		default:
			return nil
		}
	}
	return parsed
}

func parseEntry(in *cursor, version uint32, idSize int, previous string) (entry indexEntry) {
	before := len(in.rest)
	in.take(entryModeOffset)
	entry.mode = in.uint32()
	in.take(entryStatSize - entryModeOffset - 4)
	copy(entry.id[:], in.take(idSize))
	flags := in.uint16()
	entry.flags = uint32(flags &^ (flagExtended | flagNameLength))
	if flags&flagExtended != 0 {
		entry.flags |= uint32(in.uint16()) << 16
	}
	if version == 4 {
		kept := len(previous) - in.offset()
		if in.check(kept >= 0) {
			entry.path = previous[:kept] + string(in.untilNUL())
		}
	} else {
		entry.path = string(in.untilNUL())
		in.check(allZero(in.take((len(in.rest) - before) & 7)))
	}
	in.check(min(len(entry.path), flagNameLength) == int(flags&flagNameLength))
	return entry
}

func allZero(data []byte) bool { return len(bytes.TrimLeft(data, "\x00")) == 0 }

// cursor reads big-endian fields. After a failure it yields only zeros.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) check(ok bool) bool {
	if !ok {
		c.rest, c.failed = nil, true
	}
	return !c.failed
}

func (c *cursor) take(n int) (taken []byte) {
	if c.check(n >= 0 && n <= len(c.rest)) {
		taken, c.rest = c.rest[:n], c.rest[n:]
	}
	return taken
}

func (c *cursor) number(size int) (value uint64) {
	for _, b := range c.take(size) {
		value = value<<8 | uint64(b)
	}
	return value
}

func (c *cursor) uint16() uint16 { return uint16(c.number(2)) }
func (c *cursor) uint32() uint32 { return uint32(c.number(4)) }

func (c *cursor) untilNUL() []byte {
	text := c.take(bytes.IndexByte(c.rest, 0))
	c.take(1)
	return text
}

// offset reads the variable-width number of gitformat-pack(5).
func (c *cursor) offset() int {
	for value := 0; c.check(value <= maxIndexSize); value++ {
		b := int(c.number(1))
		if value = value<<7 | b&0x7f; b&0x80 == 0 {
			return value
		}
	}
	return 0
}
