package serve

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// grace is how long calls may take to finish once the door is told to stop.
const grace = 10 * time.Second

// newServer sets no limit on writing: a call may wait for an approver, and a stream has no end.
func newServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: logged(handler), ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
}

// serveHTTP answers until ctx ends. Reads and streams end with it; writes get [grace].
func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := newServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			reading, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			r = r.WithContext(reading)
		}
		handler.ServeHTTP(w, r)
	}))
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if server.Shutdown(finishing) != nil {
		return server.Close()
	}
	return nil
}
