package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

const (
	// flushGrace is how long after its verdict a connection can hold up a flush.
	flushGrace = 250 * time.Millisecond
	// acceptPause lets descriptors come free when the worker has run out.
	acceptPause = 50 * time.Millisecond
)

// Handlers returns what a proxy worker serves. The worker must be in the host's
// network namespace, and able to read its resolver's files and open netlink sockets.
func Handlers() map[string]wire.Handler {
	return map[string]wire.Handler{requestAttach: serveSandbox}
}

// sandbox is the worker's side of a Session.
type sandbox struct {
	ctx      context.Context // ends when the daemon hangs up
	link     *link
	realDNS  bool
	standIns standIns
	listener syscall.RawConn
	running  sync.WaitGroup

	// mu is held from accepting a connection to listing it, so a flush misses none.
	mu   sync.Mutex
	open map[*connection]struct{}
}

func serveSandbox(exchange *wire.Conn, message *wire.Message) (any, []*os.File, error) {
	defer message.Close()
	var request attachRequest
	if err := message.Decode(&request); err != nil {
		return nil, nil, err
	}
	if len(message.Files) != 2 {
		return nil, nil, errors.New("want a TCP and a UDP socket")
	}
	listener, err := pollable(message.Files[0])
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	raw, err := listener.SyscallConn()
	if err != nil {
		return nil, nil, err
	}
	queries, err := net.FilePacketConn(message.Files[1])
	if err != nil {
		return nil, nil, err
	}
	message.Close()

	ctx, cancel := context.WithCancel(context.Background())
	s := &sandbox{ctx: ctx, link: newLink(exchange), realDNS: request.RealDNS, listener: raw, open: map[*connection]struct{}{}}
	s.running.Go(s.acceptLoop)
	s.running.Go(func() { s.serveDatagrams(queries) })
	s.link.listen(kindVerdict, map[string]func(note){
		kindFlush: func(question note) { s.running.Go(func() { s.flush(question.ID) }) },
	})
	cancel()
	err = errors.Join(listener.Close(), queries.Close())
	s.running.Wait()
	return nil, nil, err
}

// pollable returns a copy of socket that the runtime's poller watches.
func pollable(socket *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(socket.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("adopt listener: %w", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "listener"), nil
}

func (s *sandbox) acceptLoop() {
	for s.listener.Read(func(fd uintptr) bool { return !errors.Is(s.acceptQueued(fd), unix.EAGAIN) }) == nil {
		time.Sleep(acceptPause)
	}
}

// acceptQueued starts to serve every waiting connection, and returns the error
// that stopped it: EAGAIN if there are no more.
func (s *sandbox) acceptQueued(listener uintptr) error {
	for s.ctx.Err() == nil {
		if err := s.acceptOne(listener); err != nil && !errors.Is(err, unix.ECONNABORTED) {
			return err
		}
	}
	return unix.EAGAIN
}

func (s *sandbox) acceptOne(listener uintptr) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	fd, _, err := unix.Accept4(int(listener), unix.SOCK_CLOEXEC)
	if err != nil {
		return err
	}
	c, err := newConnection(s, fd)
	if err != nil {
		return unix.ECONNABORTED
	}
	if len(s.open) >= maxConnections {
		c.witness(api.Refused, fmt.Sprintf("more than %d connections are open", maxConnections))
		reset(c.client)
		return nil
	}
	s.open[c] = struct{}{}
	s.running.Go(func() {
		c.serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, c)
	})
	return nil
}

// flush answers once every connection made so far has its verdict and, unless
// that takes long, its outcome.
func (s *sandbox) flush(id uint64) {
	_ = s.listener.Control(func(fd uintptr) { _ = s.acceptQueued(fd) })
	s.mu.Lock()
	pending := make([]<-chan struct{}, 0, len(s.open))
	for c := range s.open {
		pending = append(pending, c.settled)
	}
	s.mu.Unlock()
	for _, settled := range pending {
		<-settled
	}
	s.link.tell(kindFlushed, note{ID: id})
}
