package acp

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// stage is a driver and its worker, with the test in the agent's place.
type stage struct {
	*Driver
	t              testing.TB
	stdin          *bufio.Reader
	stdout, stderr *os.File
	logPath        string
	prompt         envelope

	mu    sync.Mutex
	heard []string // all but what is busy
	steps int
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB, turn Turn) *stage {
	near, file, err := wire.Pair()
	check(t, err)
	far, err := wire.FromFile(file)
	check(t, err)
	go func() { _, _ = far.Serve(Handlers()) }()
	s := &stage{t: t, logPath: filepath.Join(t.TempDir(), "log")}
	var streams Streams
	var stdin *os.File
	stdin, streams.Stdin, err = os.Pipe()
	check(t, err)
	streams.Stdout, s.stdout, err = os.Pipe()
	check(t, err)
	streams.Stderr, s.stderr, err = os.Pipe()
	check(t, err)
	streams.Log, err = os.Create(s.logPath)
	check(t, err)
	check(t, stdin.SetDeadline(time.Now().Add(time.Minute)))
	s.stdin = bufio.NewReader(stdin)
	s.Driver, err = Start(near, turn, streams, s)
	check(t, err)
	wire.CloseFiles([]*os.File{streams.Stdin, streams.Stdout, streams.Stderr, streams.Log})
	t.Cleanup(func() {
		wire.CloseFiles([]*os.File{stdin, s.stdout, s.stderr})
		_ = s.Wait()
		near.Close()
		far.Close()
	})
	return s
}

// prompted returns a stage whose agent has just been given its prompt.
func prompted(t testing.TB) *stage {
	s := start(t, Turn{Prompt: "go"})
	s.answer("initialize", `{"protocolVersion":1}`)
	s.answer("session/new", `{"sessionId":"s"}`)
	s.prompt = s.expect("session/prompt")
	s.Barrier(t.Context())
	s.want("conversing s true")
	return s
}

func (s *stage) record(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard = append(s.heard, fmt.Sprintf(format, args...))
}

func (s *stage) Say(stream, data string) {
	if stream != api.StreamBusy {
		s.record("%s %s", stream, data)
	}
}

func (s *stage) Ended(call api.ToolCall) {
	text := "ended " + call.Title
	if call.Failed {
		text = "failed " + call.Title
	}
	if call.Step != nil {
		text += fmt.Sprint(" in ", call.Step.Number)
	}
	s.record("%s", text)
}

func (s *stage) Cut(title string, calls int) *api.Step {
	s.record("cut %d %s", calls, title)
	if calls == 0 {
		return nil
	}
	s.steps++
	return &api.Step{Number: s.steps}
}

func (s *stage) Conversing(id string, fresh bool) { s.record("conversing %s %t", id, fresh) }
func (s *stage) Cost(total float64)               { s.record("cost %g", total) }

// take returns what the listener has heard since it was last called.
func (s *stage) take() (heard []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	heard, s.heard = s.heard, nil
	return heard
}

func (s *stage) want(lines ...string) {
	s.t.Helper()
	heard := s.take()
	// An agent is answered once its step is cut, which may be before the listener hears of the call.
	for limit := time.Now().Add(5 * time.Second); len(heard) < len(lines) && time.Now().Before(limit); time.Sleep(time.Millisecond) {
		heard = append(heard, s.take()...)
	}
	if !slices.Equal(heard, lines) {
		s.t.Fatalf("heard %.300q, want %.300q", heard, lines)
	}
}

func (s *stage) write(format string, args ...any) {
	_, _ = fmt.Fprintf(s.stdout, format+"\n", args...) // the turn may be over
}

// expect reads a message with the given method, which is none for an answer, and the given parts.
func (s *stage) expect(method string, parts ...string) (message envelope) {
	s.t.Helper()
	line, err := s.stdin.ReadString('\n')
	check(s.t, err)
	check(s.t, json.Unmarshal([]byte(line), &message))
	if message.Method != method || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
		s.t.Fatalf("got %s, want %q with %q", line, method, parts)
	}
	return message
}

func (s *stage) reply(to envelope, result string) {
	s.write(`{"jsonrpc":"2.0","id":%s,"result":%s}`, to.ID, result)
}

func (s *stage) refuse(to envelope, code int, message string) {
	s.write(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, to.ID, code, message)
}

func (s *stage) answer(method, result string, parts ...string) {
	s.t.Helper()
	s.reply(s.expect(method, parts...), result)
}

func (s *stage) update(kind, format string, args ...any) {
	s.write(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":%q,%s}}}`, kind, fmt.Sprintf(format, args...))
}

func (s *stage) text(text string) {
	s.update("agent_message_chunk", `"content":{"type":"text","text":%q}`, text)
}

func (s *stage) announce(title, kind, status string) {
	s.update("tool_call", `"toolCallId":%q,"title":%[1]q,"kind":%q,"status":%q`, title, kind, status)
}

func (s *stage) complete(title string) {
	s.update("tool_call_update", `"toolCallId":%q,"status":"completed"`, title)
}

func (s *stage) ask(title string) {
	s.write(`{"jsonrpc":"2.0","id":%q,"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":%[1]q,"title":%[1]q},"options":[`+
		`{"kind":"allow_always","name":"","optionId":"ever"},{"kind":"reject_once","name":"","optionId":"no"},{"kind":"allow_once","name":"","optionId":"once"}]}}`, title)
}

func (s *stage) finish() {
	s.t.Helper()
	s.reply(s.prompt, `{"stopReason":"end_turn"}`)
	check(s.t, s.Wait())
}

func (s *stage) wantFailure(part string) {
	s.t.Helper()
	if err := s.Wait(); err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
		s.t.Fatalf("got %v, want one line with %q", err, part)
	}
}
