package evidence

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

var (
	errCutShort  = errors.New("the file is cut short")
	errMalformed = errors.New("it is not valid JSON")
)

// A scanner finds where JSON values begin and end, and leaves it to a decoder
// to say whether they are valid. It is the only part of verifying that one core does.
type scanner struct {
	data []byte
	at   int
}

// peek returns the next byte that is no space, or zero at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if b := s.data[s.at]; b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			return b
		}
	}
	return 0
}

func (s *scanner) expect(b byte) error {
	switch {
	case s.peek() == b:
		s.at++
		return nil
	case s.at == len(s.data):
		return errCutShort
	}
	return errMalformed
}

// value passes over the next value and returns it.
func (s *scanner) value() ([]byte, error) {
	s.peek()
	for start, depth := s.at, 0; s.at < len(s.data); s.at++ {
		switch b := s.data[s.at]; b {
		case '"':
			for s.at++; s.at < len(s.data) && s.data[s.at] != '"'; s.at++ {
				if s.data[s.at] == '\\' {
					s.at++
				}
			}
		case '{', '[':
			depth++
		case '}', ']', ',', ':':
			if depth == 0 {
				return s.data[start:s.at], nil
			}
			if b == '}' || b == ']' {
				if depth--; depth == 0 {
					s.at++
					return s.data[start:s.at], nil
				}
			}
		}
	}
	s.at = len(s.data)
	return nil, errCutShort
}

// list calls item before each of the values between a pair of brackets. Item must pass over it.
func (s *scanner) list(opening, closing byte, item func() error) error {
	err := s.expect(opening)
	for more := s.peek() != closing; more && err == nil; {
		if err = item(); err == nil {
			if more = s.peek() == ','; more {
				s.at++
			}
		}
	}
	if err != nil {
		return err
	}
	return s.expect(closing)
}

// object is list for an object's members.
func (s *scanner) object(member func(key string) error) error {
	return s.list('{', '}', func() error {
		quoted, err := s.value()
		if err != nil {
			return err
		}
		var key string
		if n := len(quoted); n >= 2 && quoted[0] == '"' && quoted[n-1] == '"' && bytes.IndexByte(quoted, '\\') < 0 {
			key = string(quoted[1 : n-1])
		} else if json.Unmarshal(quoted, &key) != nil {
			return errMalformed
		}
		if err := s.expect(':'); err != nil {
			return err
		}
		return member(key)
	})
}

// parts are a file's events, still encoded, and the rest of it with an empty list in their place.
type parts struct {
	events     [][]byte
	envelope   []byte
	isEvidence bool
}

func split(data []byte) (p parts, err error) {
	s := &scanner{data: data}
	start, end := 0, 0
	var member func(key string) error
	member = func(key string) (err error) {
		switch {
		case key == "chronicle" && !p.isEvidence:
			p.isEvidence = true
			return s.object(member)
		case key == "events" && start == 0 && s.peek() == '[':
			start = s.at + 1
			err = s.list('[', ']', func() error {
				event, err := s.value()
				if err == nil {
					p.events = append(p.events, event)
				}
				return err
			})
			if err == nil {
				end = s.at - 1
			}
		default:
			_, err = s.value()
		}
		return err
	}
	switch err := s.object(member); {
	case err == nil:
		p.envelope = slices.Concat(data[:start], data[end:])
		return p, nil
	case start == 0:
		return p, fmt.Errorf("it is neither evidence nor a bundle: %w", err)
	case end == 0:
		return p, cmp.Or[error](p.malformed(), &EventError{Place: len(p.events) + 1, Err: err})
	default:
		return p, cmp.Or(p.malformed(), fmt.Errorf("after event %d: %w", len(p.events), err))
	}
}

// malformed finds an event that is no JSON: a lost quote or bracket stops the scanner only later.
func (p parts) malformed() error {
	if bad := slices.IndexFunc(p.events, func(event []byte) bool { return !json.Valid(event) }); bad >= 0 {
		return &EventError{Place: bad + 1, Err: errMalformed}
	}
	return nil
}
