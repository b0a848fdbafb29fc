// Package cast writes and reads terminal recordings in asciinema's format, version 2.
package cast

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
	"unicode/utf8"
)

// Kinds of event.
const (
	Output = "o"
	resize = "r"
	marker = "m"
)

const version = 2

// ErrFull says that a recording has reached its limit of size.
var ErrFull = errors.New("the recording reached its size limit")

type header struct {
	Version   int     `json:"version"`
	Width     int     `json:"width"`
	Height    int     `json:"height"`
	Timestamp int64   `json:"timestamp,omitempty"`
	IdleLimit float64 `json:"idle_time_limit,omitempty"`
}

// Writer records one terminal. It is safe for concurrent use, and ignores all that follows its first failure.
type Writer struct {
	began time.Time

	mu         sync.Mutex
	to         io.Writer
	room       int
	rows, cols uint16
	partial    []byte // the start of a character that the next output ends
	err        error
}

// NewWriter starts a recording that outgrows limit bytes only by the marker which says so.
func NewWriter(to io.Writer, rows, cols uint16, limit int) *Writer {
	if rows == 0 || cols == 0 { // players refuse a screen with no size
		rows, cols = 24, 80
	}
	w := &Writer{to: to, began: time.Now(), room: limit, rows: rows, cols: cols}
	line, _ := json.Marshal(header{Version: version, Width: int(cols), Height: int(rows), Timestamp: w.began.Unix()})
	w.room -= len(line) + 1
	_, w.err = to.Write(append(line, '\n'))
	return w
}

// Output records what a terminal was sent. Bytes that are not UTF-8 become U+FFFD.
func (w *Writer) Output(data []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.partial = append(w.partial, data...)
	end := len(w.partial)
	for start := end - 1; start >= max(end-utf8.UTFMax+1, 0); start-- {
		if utf8.RuneStart(w.partial[start]) && !utf8.FullRune(w.partial[start:]) {
			end = start
			break
		}
	}
	w.add(Output, string(w.partial[:end]))
	w.partial = append(w.partial[:0], w.partial[end:]...)
}

// Resize records a terminal's size, if that has changed.
func (w *Writer) Resize(rows, cols uint16) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if rows > 0 && cols > 0 && (rows != w.rows || cols != w.cols) {
		w.rows, w.cols = rows, cols
		w.add(resize, fmt.Sprintf("%dx%d", cols, rows))
	}
}

// Finish returns why the recording is incomplete, if it is.
func (w *Writer) Finish() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.add(Output, string(w.partial))
	return w.err
}

func (w *Writer) add(kind, data string) {
	if w.err != nil || data == "" {
		return
	}
	line := w.line(kind, data)
	if w.room -= len(line); w.room < 0 {
		line, w.err = w.line(marker, ErrFull.Error()), ErrFull
	}
	if _, err := w.to.Write(line); err != nil {
		w.err = err
	}
}

func (w *Writer) line(kind, data string) []byte {
	text, _ := json.Marshal(data) // a string cannot fail
	return fmt.Appendf(nil, "[%.6f, %q, %s]\n", time.Since(w.began).Seconds(), kind, text)
}
