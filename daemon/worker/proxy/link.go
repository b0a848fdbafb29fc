package proxy

import (
	"context"
	"sync"

	"github.com/runeward/runeward/client/wire"
)

// link is either end of the exchange. It pairs questions with their answers.
type link struct {
	conn *wire.Conn

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan note
}

func newLink(conn *wire.Conn) *link {
	conn.SetLimit(maxFrame)
	return &link{conn: conn, waiting: map[uint64]chan note{}}
}

// ask sends question and waits for the answer with the same ID.
func (l *link) ask(ctx context.Context, kind string, question note) (note, error) {
	answer := make(chan note, 1)
	l.mu.Lock()
	l.lastID++
	question.ID = l.lastID
	l.waiting[question.ID] = answer
	l.mu.Unlock()
	defer l.take(question.ID)

	if err := l.conn.Send(kind, question); err != nil {
		return note{}, err
	}
	select {
	case got := <-answer:
		return got, nil
	case <-ctx.Done():
		return note{}, ctx.Err()
	}
}

func (l *link) take(id uint64) chan note {
	l.mu.Lock()
	defer l.mu.Unlock()
	answer := l.waiting[id]
	delete(l.waiting, id)
	return answer
}

// tell sends a note that needs no answer. A broken link shows in listen.
func (l *link) tell(kind string, body note) { _ = l.conn.Send(kind, body) }

// listen delivers answers, which have answerKind, and hands other messages to
// their handlers. It returns when the peer hangs up or breaks the protocol.
func (l *link) listen(answerKind string, handlers map[string]func(note)) {
	for {
		message, err := l.conn.Receive()
		if err != nil {
			return
		}
		message.Close()
		var body note
		if message.Decode(&body) != nil {
			return
		}
		if handle := handlers[message.Kind]; handle != nil {
			handle(body)
		} else if message.Kind != answerKind {
			return
		} else if answer := l.take(body.ID); answer != nil {
			answer <- body
		}
	}
}
