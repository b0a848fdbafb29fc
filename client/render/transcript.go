package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/runeward/runeward/client/api"
)

const (
	titleLimit    = 160
	stepFileLimit = 5
	// textPause is how long a line of text must rest, with the agent at something else, to count as ended.
	textPause = time.Second
)

// Transcript shows a session's events as they come: the agent's text on one stream, the rest on another.
type Transcript struct {
	Text, Rest *Printer
	Agent      string
	// Numbered adds each turn and status, with the number to attach after.
	Numbered bool

	held     []byte // text that is not shown yet
	midLine  bool
	lastText time.Time
	doing    string
	plan     string
}

// Event shows one event at once, but for the unfinished line of a stream that is no terminal.
func (t *Transcript) Event(event api.SessionEvent, now time.Time) {
	switch event.Stream {
	case api.StreamText:
		t.doing, t.lastText = "", now
		t.text(event.Data)
		return
	case api.StreamErrors:
		for line := range strings.Lines(event.Data) {
			t.Rest.Line("%s", strings.TrimRight(line, "\r\n"))
		}
	case api.StreamBusy:
		t.doing = event.Data
		return
	case api.StreamTool:
		var call api.ToolCall
		if json.Unmarshal([]byte(event.Data), &call) != nil {
			t.Rest.numbered(event)
			break
		}
		if t.doing == call.Title {
			t.doing = ""
		}
		t.Rest.toolCall(call)
	case api.StreamPlan:
		if event.Data == t.plan { // agents send it again whenever an entry is done
			return
		}
		t.plan = event.Data
		t.Rest.styled(cyan, "plan: %s", strings.ReplaceAll(strings.TrimSpace(event.Data), "\n", " / "))
	case api.StreamNote:
		t.Rest.styled(dim, "· %s", strings.ReplaceAll(strings.TrimSpace(event.Data), "\n", " "))
	default:
		if t.Numbered {
			t.Rest.numbered(event)
		}
	}
	t.Settle()
}

func (t *Transcript) text(data string) {
	t.held = append(t.held, data...)
	if t.Text.terminal {
		t.show(settled(string(t.held)))
	} else if end := strings.LastIndexByte(data, '\n'); end >= 0 {
		t.show(len(t.held) - len(data) + end + 1)
	}
}

// show writes the first n bytes of the text that is held.
func (t *Transcript) show(n int) {
	if n == 0 {
		return
	}
	t.Rest.eraseRedrawn()
	t.Text.write([]byte(escapeProse(string(t.held[:n]))))
	t.midLine, t.held = t.held[n-1] != '\n', t.held[n:]
}

// Settle ends the line of text, takes the busy line away, and writes what was added to Rest.
func (t *Transcript) Settle() {
	if t.midLine || len(t.held) > 0 {
		t.text("\n")
	}
	t.Rest.Flush()
}

// Busy draws what the agent is doing, unless it is in the middle of a line.
func (t *Transcript) Busy(began, now time.Time, columns int) {
	if t.midLine {
		if t.doing == "" || now.Sub(t.lastText) < textPause {
			return
		}
		t.Settle()
	}
	t.Rest.busy(cmp.Or(t.doing, t.Agent+" is working"), now.Sub(began), columns)
}

func (p *Printer) numbered(event api.SessionEvent) {
	p.styled(dim, "runeward: [%s #%d] %s", event.Stream, event.Seq, oneLine(event.Data, titleLimit))
}

func (p *Printer) toolCall(call api.ToolCall) {
	if call.Failed {
		p.paint(red, "✗")
	} else {
		p.paint(green, "✓")
	}
	p.paint(plain, " "+oneLine(call.Title, titleLimit))
	if call.Step != nil {
		look := plain
		if call.Step.Total == 0 {
			look = dim
		}
		p.paint(look, Escape(" → "+stepOutcome(*call.Step)))
	}
	p.pending.WriteByte('\n')
}

func stepOutcome(step api.Step) string {
	var files []string
	shown, _ := shorten(step.Effects, stepFileLimit)
	for _, effect := range shown {
		files = append(files, effectPath(effect))
	}
	text := strings.Join(files, ", ")
	if hidden := step.Total - len(shown); hidden > 0 {
		text += fmt.Sprintf(" and %d more", hidden)
	} else if len(shown) == 0 {
		text = "no file changes"
	}
	return fmt.Sprintf("step %d: %s%s", step.Number, text, sharing(step))
}
