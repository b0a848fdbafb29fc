package serve

import (
	"bufio"
	"cmp"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const maxLoggedPath = 256

// logged writes a line for each request. It leaves out the query and the headers, where tickets and tokens travel.
func logged(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began, answer, path := time.Now(), &statusWriter{ResponseWriter: w}, r.URL.Path
		defer func() {
			slog.LogAttrs(r.Context(), slog.LevelInfo, "http",
				slog.String("request_id", w.Header().Get("X-Request-Id")), slog.String("method", r.Method),
				slog.String("path", path[:min(len(path), maxLoggedPath)]), slog.Int("status", cmp.Or(answer.status, http.StatusOK)),
				slog.Int64("duration_ms", time.Since(began).Milliseconds()), slog.String("peer", r.RemoteAddr))
		}()
		handler.ServeHTTP(answer, r)
	})
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Flush and Hijack are for libraries that do not look for Unwrap.
func (w *statusWriter) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() }

func (w *statusWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.status = http.StatusSwitchingProtocols
	return http.NewResponseController(w.ResponseWriter).Hijack()
}
