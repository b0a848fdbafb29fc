// Package socket is the daemon's door on its Unix socket.
//
// A caller is whoever the kernel says connected. A request can only narrow that, to
// one of that user's tenants, and no descriptor that a caller sends is used.
package socket

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/service/citadel"
	"github.com/runeward/runeward/daemon/workspace"
)

const (
	// patience bounds the wait for a request, and for a caller to take a message.
	patience = 10 * time.Second
	// maxCalls bounds one user's open connections, so that none can use up the daemon's descriptors.
	maxCalls    = 1024
	acceptPause = 50 * time.Millisecond
)

// Server answers one verb on each connection.
type Server struct {
	service *citadel.Service
	routes  map[string]route
	calls   sync.WaitGroup

	listening     context.Context // ends when the Unix socket is closed
	stopListening func()

	mu   sync.Mutex
	open map[uint32]int // connections, by uid
}

// NewServer returns a door to service.
func NewServer(service *citadel.Service) *Server {
	s := &Server{service: service, routes: routes(service), open: map[uint32]int{}}
	s.listening, s.stopListening = context.WithCancel(context.Background())
	return s
}

// Serve returns when listener is closed and every call has been answered.
// Calls that outlast its patience then are cancelled, which a commit ignores.
func (s *Server) Serve(listener *net.UnixListener) {
	serving, cancel := context.WithCancelCause(context.Background())
	defer func() {
		defer time.AfterFunc(patience, func() { cancel(api.Errorf(api.KindCapacity, "the daemon is stopping")) }).Stop()
		s.stopListening()
		s.calls.Wait()
	}()
	for {
		accepted, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			slog.Error("accept a connection", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		s.calls.Go(func() {
			if err := s.answer(serving, accepted); err != nil {
				slog.Debug("answer a connection", "error", err)
			}
		})
	}
}

func (s *Server) answer(serving context.Context, accepted *net.UnixConn) error {
	file, err := accepted.File()
	if err = errors.Join(err, accepted.Close()); err != nil {
		return err
	}
	user, pid, peerErr := identity.Peer(int(file.Fd()))
	conn, err := wire.FromFile(file)
	if err != nil {
		return err
	}
	defer conn.Close()
	if peerErr != nil {
		return peerErr
	}

	ctx, hangUp := context.WithCancel(serving)
	defer hangUp()
	call := &call{service: s.service, conn: conn, began: time.Now(), signals: make(chan int, 16), exited: make(chan int, 1)}
	call.caller = citadel.Caller{User: user, RequestID: workspace.NewName(8), Context: ctx, Emit: call.emit}
	var result any
	if err = s.admit(user, pid); err == nil {
		defer s.leave(user.UID)
		tooSlow := time.AfterFunc(patience, func() { _ = conn.Close() })
		if conn.StartsWithText() && tooSlow.Stop() {
			s.answerHTTP(user, conn)
			return nil
		}
		result, err = s.dispatch(call, tooSlow, hangUp)
	}
	if err != nil {
		failure := *api.AsError(err)
		failure.RequestID = call.caller.RequestID
		err = &failure
	}
	defer logCall(call, time.Now(), err)
	return errors.Join(conn.SetSendDeadline(time.Now().Add(patience)), conn.Reply(result, err))
}

// admit adds to the socket's mode, which keeps out whoever is not in the group.
func (s *Server) admit(user identity.User, pid int) error {
	if s.service.Sandboxes.Holds(pid) {
		return api.Errorf(api.KindPermission, "the daemon takes no requests from inside a sandbox")
	}
	if identity.IsTenantID(user.UID) {
		return api.Errorf(api.KindPermission, "uid %d is kept for tenants", user.UID).WithFix("give this user another uid")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[user.UID] >= maxCalls {
		return api.Errorf(api.KindCapacity, "you have %d requests open, which is the limit", maxCalls)
	}
	s.open[user.UID]++
	return nil
}

func (s *Server) leave(uid uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[uid]--
}

func (s *Server) dispatch(call *call, tooSlow *time.Timer, hangUp func()) (any, error) {
	var acting api.Acting
	request, err := call.receiveRequest(&acting)
	tooSlow.Stop()
	if err != nil {
		return nil, api.Errorf(api.KindRequest, "unreadable request: %v", err)
	}
	request.Close()
	serve, known := s.routes[request.Kind]
	if !known {
		return nil, api.Errorf(api.KindRequest, "this daemon (%s) does not know the request %.40q", api.Version, request.Kind).
			WithFix("restart it after an upgrade: sudo systemctl restart runeward")
	}
	call.verb = request.Kind
	if err := checkActing(acting); err != nil {
		return nil, err
	}
	if err := checkVerb(call.verb, acting); err != nil {
		return nil, err
	}
	if call.caller, err = s.service.Act(call.caller, acting); err != nil {
		return nil, err
	}
	go call.listen(hangUp)
	return serve(call, request)
}

func logCall(call *call, ended time.Time, err error) {
	level, attributes := slog.LevelInfo, []any{
		"verb", call.verb, "uid", call.caller.UID, "request_id", call.caller.RequestID, "duration_ms", ended.Sub(call.began).Milliseconds(),
	}
	if err != nil {
		attributes = append(attributes, "error", err.Error())
		if api.IsKind(err, api.KindInternal) && call.caller.Context.Err() == nil {
			level = slog.LevelError
		}
	}
	slog.Log(context.Background(), level, "request", attributes...)
}
