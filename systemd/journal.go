package systemd

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/journal"
)

// JournalHandler returns a handler that gives each attribute a journal field of
// its own, such as REQUEST_ID, or nil if stderr does not lead to the journal.
func JournalHandler(level slog.Leveler) slog.Handler {
	if connected, err := journal.StderrIsJournalStream(); err != nil || !connected {
		return nil
	}
	return &journalHandler{level: level, send: journal.Send}
}

type journalHandler struct {
	level  slog.Leveler
	send   func(string, journal.Priority, map[string]string) error
	prefix string
	attrs  []slog.Attr // their keys have their prefix
}

func (h *journalHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.level.Level()
}

func (h *journalHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	next := *h
	next.attrs = slices.Clone(h.attrs)
	for _, attr := range attrs {
		next.attrs = append(next.attrs, slog.Attr{Key: h.prefix + attr.Key, Value: attr.Value})
	}
	return &next
}

func (h *journalHandler) WithGroup(name string) slog.Handler {
	next := *h
	next.prefix += name + "_"
	return &next
}

func (h *journalHandler) Handle(_ context.Context, record slog.Record) error {
	attrs := slices.Clone(h.attrs)
	for attr := range record.Attrs {
		attrs = append(attrs, slog.Attr{Key: h.prefix + attr.Key, Value: attr.Value})
	}
	message, fields := quoteIfOdd(record.Message, `"`), map[string]string{"SYSLOG_IDENTIFIER": "runewardd"}
	for _, attr := range attrs {
		value := attr.Value.Resolve().String()
		fields[strings.ToUpper(attr.Key)] = value
		message += " " + attr.Key + "=" + quoteIfOdd(value, ` "=`)
	}
	return h.send(message, priority(record.Level), fields)
}

// quoteIfOdd keeps text from a user or a sandbox from passing for more of the log line.
func quoteIfOdd(text, special string) string {
	quoted := fmt.Sprintf("%q", text)
	if len(quoted) == len(text)+2 && !strings.ContainsAny(text, special) {
		return text
	}
	return quoted
}

func priority(level slog.Level) journal.Priority {
	switch {
	case level >= slog.LevelError:
		return journal.PriErr
	case level >= slog.LevelWarn:
		return journal.PriWarning
	case level >= slog.LevelInfo:
		return journal.PriInfo
	}
	return journal.PriDebug
}
