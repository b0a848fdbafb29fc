package cast

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"
)

const (
	maxLine = 16 << 20
	// maxSeconds keeps a time within what a Duration holds.
	maxSeconds = 1e9
)

// Event is a line of a recording.
type Event struct {
	// Delay is the time since the event before, within the recording's limit of idle time.
	Delay      time.Duration
	Kind, Data string
}

// Events yields a recording's events, and ends with an error that names its first bad line.
func Events(from io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		lines := bufio.NewScanner(from)
		lines.Buffer(nil, maxLine)
		var p parser
		number := 1
		for ; lines.Scan(); number++ {
			event, err := p.parse(bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))))
			if err != nil {
				yield(Event{}, fmt.Errorf("line %d: %w", number, err))
				return
			}
			if event != nil && !yield(*event, nil) {
				return
			}
		}
		switch err := lines.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			yield(Event{}, fmt.Errorf("line %d: it is longer than %d MiB", number, maxLine>>20))
		case err != nil:
			yield(Event{}, err)
		case p.header.Version == 0:
			yield(Event{}, errors.New("it is empty"))
		}
	}
}

type parser struct {
	header header
	now    float64
}

// parse returns no event for the header, or for a blank line.
func (p *parser) parse(line []byte) (*Event, error) {
	switch {
	case len(line) == 0:
		return nil, nil
	case p.header.Version != 0:
		return p.parseEvent(line)
	case json.Unmarshal(line, &p.header) != nil || p.header.Version == 0:
		return nil, errors.New("it is not the header of an asciinema recording")
	case p.header.Version != version:
		return nil, fmt.Errorf("the recording is of version %d, not %d", p.header.Version, version)
	}
	return nil, nil
}

func (p *parser) parseEvent(line []byte) (*Event, error) {
	var fields []any
	if json.Unmarshal(line, &fields) == nil && len(fields) == 3 {
		at, isTime := fields[0].(float64)
		kind, isKind := fields[1].(string)
		data, isData := fields[2].(string)
		if isTime && isKind && isData && at >= 0 && at <= maxSeconds {
			delay := max(at-p.now, 0)
			if p.now += delay; p.header.IdleLimit > 0 {
				delay = min(delay, p.header.IdleLimit)
			}
			return &Event{Delay: time.Duration(delay * float64(time.Second)), Kind: kind, Data: data}, nil
		}
	}
	return nil, errors.New(`it is not an event of the form [SECONDS, "KIND", "TEXT"]`)
}
