package sandbox

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/sandbox/guest"
)

// UseFile has init do a file tool's work, so that root touches no file of the sandbox's.
// If the path leads through a link, nothing is done, and target is where it leads.
// An error of take's ends the work. A write is finished even if ctx ends.
func (s *Sandbox) UseFile(ctx context.Context, request guest.FileRequest, content []byte, take func(guest.Piece) error) (target string, err error) {
	exchange, err := s.control.Open(guest.CallFile, request)
	if err != nil {
		return "", errors.Join(ErrEnded, err)
	}
	defer exchange.Close()
	if request.Tool == api.CallWrite {
		for _, text := range append(slices.Collect(slices.Chunk(content, guest.PieceSize)), nil) {
			if exchange.Send(guest.MessagePiece, guest.Piece{Text: text}) != nil {
				break // init's answer says why
			}
		}
	} else {
		defer context.AfterFunc(ctx, func() { _ = exchange.Close() })()
	}
	files, err := exchange.Await(&target, func(event *wire.Message) error {
		defer event.Close()
		var piece guest.Piece
		if err := event.Decode(&piece); err != nil {
			return err
		}
		return take(piece)
	})
	wire.CloseFiles(files)
	switch {
	case err != nil && ctx.Err() != nil:
		err = ctx.Err()
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = ErrEnded
	}
	return target, err
}
