package systemd

import (
	"log/slog"
	"testing"

	"github.com/coreos/go-systemd/v22/journal"
)

func TestAttributesBecomeFieldsAndStayOnOneLine(t *testing.T) {
	var message string
	var fields map[string]string
	var level journal.Priority
	logger := slog.New(&journalHandler{level: slog.LevelInfo, send: func(m string, p journal.Priority, f map[string]string) error {
		message, level, fields = m, p, f
		return nil
	}})
	logger.With("request_id", "ab12").Warn("request", "error", "two\nlines")
	logger.Debug("too quiet to be sent")

	if want := `request request_id=ab12 error="two\nlines"`; message != want || level != journal.PriWarning {
		t.Errorf("sent %q at priority %d, want %q", message, level, want)
	}
	if fields["REQUEST_ID"] != "ab12" || fields["ERROR"] != "two\nlines" {
		t.Errorf("fields: %q", fields)
	}
}
