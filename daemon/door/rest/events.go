package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"
)

const keepaliveEvery = 15 * time.Second

// eventStream sends server-sent events. A reader that has gone ends the request's context.
type eventStream struct {
	mu     sync.Mutex
	r      *request
	closed chan struct{}
}

// events answers 200 at once, so check first what may fail. The caller must close the stream.
func (r *request) events() *eventStream {
	s := &eventStream{r: r, closed: make(chan struct{})}
	s.write("")
	go func() {
		ticker := time.NewTicker(keepaliveEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				s.write(": keepalive\n\n")
			case <-s.closed:
				return
			}
		}
	}()
	return s
}

// send writes one event, with no id line if id is empty.
func (s *eventStream) send(id, event string, data any) {
	encoded, err := json.Marshal(data)
	if err != nil {
		return
	}
	if id != "" {
		id = "id: " + id + "\n"
	}
	s.write(fmt.Sprintf("%sevent: %s\ndata: %s\n\n", id, event, encoded))
}

func (s *eventStream) write(frame string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.closed:
	default:
		_, _ = s.r.Write([]byte(frame))
		_ = http.NewResponseController(s.r.response).Flush()
	}
}

func (s *eventStream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.closed)
}
