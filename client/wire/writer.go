package wire

import (
	"io"
	"slices"
)

// Writer sends what is written to it as events of one kind, each with some bytes for its body.
func (c *Conn) Writer(kind string) io.Writer { return eventWriter{c, kind} }

type eventWriter struct {
	conn *Conn
	kind string
}

func (w eventWriter) Write(data []byte) (sent int, _ error) {
	for piece := range slices.Chunk(data, DefaultLimit/2) {
		if err := w.conn.Send(w.kind, piece); err != nil {
			return sent, err
		}
		sent += len(piece)
	}
	return sent, nil
}
