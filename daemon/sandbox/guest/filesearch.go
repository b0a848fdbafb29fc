package guest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// longestLine is how much of a line is searched at once.
const longestLine = 1 << 20

type searcher struct {
	*fileTool
	pattern   *regexp.Regexp
	lines     *bufio.Reader
	abandoned atomic.Bool
}

// search writes what `grep -rn` would. Like that, it follows no link that it comes across.
func (t *fileTool) search() error {
	s := &searcher{fileTool: t, pattern: basicPattern(t.Query), lines: bufio.NewReaderSize(nil, longestLine)}
	go func() {
		_, _ = t.exchange.Receive()
		s.abandoned.Store(true)
	}()
	return s.visit(t.Path)
}

// basicPattern reads a query as grep does, or else as plain text.
func basicPattern(query string) *regexp.Regexp {
	var pairs []string
	for _, operator := range strings.Split("+?|(){}", "") {
		pairs = append(pairs, `\`+operator, operator, operator, `\`+operator)
	}
	pattern, err := regexp.Compile(strings.NewReplacer(append(pairs, `\\`, `\\`, `\<`, `\b`, `\>`, `\b`)...).Replace(query))
	if err != nil {
		return regexp.MustCompile(regexp.QuoteMeta(strings.ToValidUTF8(query, "\uFFFD")))
	}
	return pattern
}

func (s *searcher) visit(name string) error {
	if s.abandoned.Load() {
		return io.ErrClosedPipe
	}
	file, status, err := s.openFile(name, unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	if kind := status.Mode & unix.S_IFMT; kind == unix.S_IFREG {
		return s.scan(name, file)
	} else if kind != unix.S_IFDIR {
		return nil
	}
	entries, err := file.ReadDir(0)
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		// What cannot be read has no hits.
		if (entry.IsDir() || entry.Type().IsRegular()) && errors.Is(s.visit(path.Join(name, entry.Name())), io.ErrClosedPipe) {
			return io.ErrClosedPipe
		}
	}
	return err
}

func (s *searcher) scan(name string, file *os.File) error {
	s.lines.Reset(file)
	output := pieceWriter{s.exchange, name}
	var hits []byte
	var readErr error
	binary := false
	for number := 1; !s.abandoned.Load() && (readErr == nil || errors.Is(readErr, bufio.ErrBufferFull)); {
		var line []byte
		line, readErr = s.lines.ReadSlice('\n')
		text, ended := bytes.CutSuffix(line, []byte("\n"))
		binary = binary || bytes.IndexByte(text, 0) >= 0
		if len(line) > 0 && s.pattern.Match(text) {
			if binary {
				hits = fmt.Appendf(hits, "Binary file %s matches\n", name)
				break
			}
			hits = fmt.Appendf(hits, "%s:%d:%s\n", name, number, text)
		}
		if ended {
			number++
		}
		if len(hits) >= PieceSize {
			if _, err := output.Write(hits); err != nil {
				return err
			}
			hits = hits[:0]
		}
	}
	if len(hits) == 0 {
		return nil
	}
	_, err := output.Write(hits)
	return err
}
