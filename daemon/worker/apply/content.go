package apply

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const blockSize = 128 << 10

type block [blockSize]byte

var (
	zeros   block
	buffers = sync.Pool{New: func() any { return new(block) }}
)

// content is a regular file that someone else holds open.
type content struct {
	fd   int
	path string
	size int64 // as last seen; it only spares the read that would find the end
}

func contentOf(file *os.File, size int64) content { return content{int(file.Fd()), file.Name(), size} }

// readAt fills the buffer, unless the file ends first.
func (c content) readAt(buffer *block, offset int64) ([]byte, error) {
	for filled := 0; ; {
		size, err := unix.Pread(c.fd, buffer[filled:], offset+int64(filled))
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return nil, pathError("read", c.path, err)
		}
		if filled += size; size == 0 || filled == blockSize || offset+int64(filled) == c.size {
			return buffer[:filled], nil
		}
	}
}

// scanner yields the blocks of a file that are not all zeros. So holes cost
// nothing, and files with the same bytes scan alike wherever their holes are.
type scanner struct {
	content
	buffer *block
	offset int64 // of the next block, and in the end the file's size
	done   bool
}

func (c content) scan() *scanner { return &scanner{content: c, buffer: buffers.Get().(*block)} }

func (s *scanner) close() { buffers.Put(s.buffer) }

// next returns a block and its offset, and at the end nil and the size.
func (s *scanner) next() (int64, []byte, error) {
	for !s.done {
		offset := s.offset
		data, err := s.readAt(s.buffer, offset)
		if err != nil {
			return 0, nil, err
		}
		s.offset, s.done = offset+int64(len(data)), len(data) < blockSize
		if !isZero(data) {
			return offset, data, nil
		}
		if !s.done {
			s.skipHole()
		}
	}
	return s.offset, nil, nil
}

func (s *scanner) skipHole() {
	end, err := unix.Seek(s.fd, s.offset, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		end, err = unix.Seek(s.fd, 0, io.SeekEnd)
	}
	if err == nil {
		s.offset = max(s.offset, end-end%blockSize)
	}
}

func isZero(data []byte) bool { return bytes.Equal(data, zeros[:len(data)]) }

func hashBlock(into hash.Hash, offset int64, data []byte) {
	into.Write(binary.BigEndian.AppendUint64(nil, uint64(offset)))
	into.Write(data)
}

// sum is the SHA-256 of all that a scanner yields.
func (c content) sum() ([]byte, error) {
	sum, _, err := c.compare(nil)
	return sum, err
}

// sumShort is the sum of a file that is shorter than a block.
func sumShort(data []byte) []byte {
	sum := sha256.New()
	if !isZero(data) {
		hashBlock(sum, 0, data)
	}
	hashBlock(sum, int64(len(data)), nil)
	return sum.Sum(nil)
}

func sumText(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}

// compare is sum, and in the same pass tells which of the others have the same bytes.
// Those are not hashed, and are read only as far as they agree.
func (c content) compare(others []content) (_ []byte, same []bool, _ error) {
	blocks, sum := c.scan(), sha256.New()
	defer blocks.close()
	var rivals []*scanner
	for _, other := range others {
		rival := other.scan()
		defer rival.close()
		rivals, same = append(rivals, rival), append(same, true)
	}
	for {
		offset, data, err := blocks.next()
		for i := 0; i < len(rivals) && err == nil; i++ {
			if same[i] {
				at, theirs, failure := rivals[i].next()
				same[i], err = at == offset && bytes.Equal(theirs, data), failure
			}
		}
		if err != nil {
			return nil, nil, err
		}
		if hashBlock(sum, offset, data); data == nil {
			return sum.Sum(nil), same, nil
		}
	}
}
