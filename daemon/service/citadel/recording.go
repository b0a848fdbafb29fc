package citadel

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/worker"
	"github.com/runeward/runeward/daemon/worker/recorder"
)

const (
	toolRecording = "recording"
	// relayPatience bounds the wait for a relay whose command has ended.
	relayPatience = 30 * time.Second
)

// recording is the cast of one command's terminal. Its methods accept nil, which records nothing.
type recording struct {
	*execution
	cast  *os.File
	lease *worker.Lease
	relay *wire.Conn // nil until the command has started
}

func (e *execution) isRecorded() bool {
	return slices.Contains(e.request.Stdio.Streams[:], api.Terminal) && switchedOn(api.RecordVariable, e.request.Env)
}

// beginRecording precedes the command's start. Unless it fails, the caller must call finish.
func (e *execution) beginRecording() (*recording, error) {
	if !e.isRecorded() {
		return nil, nil
	}
	c := e.citadel
	lease, err := e.Workers.Acquire(worker.Proxy, c.account.owner(e.caller.User).ProxyUser(), nil)
	if err != nil {
		return nil, err
	}
	cast, err := c.disk.NewRecording()
	if err == nil {
		err = e.Chronicle.Record(c.event(e.caller, toolRecording, "start", "path", cast.Name()))
	}
	if err != nil {
		_ = cast.Close()
		lease.Release()
		return nil, errUnrecorded("nothing ran", err)
	}
	e.caller.notice("this terminal's output is recorded in %s", cast.Name())
	return &recording{execution: e, cast: cast, lease: lease}, nil
}

// interpose gives the terminal's master, the last of a command's streams, to
// the relay, and returns the streams with the relay's two ends in its place.
func (r *recording) interpose(streams []*os.File) ([]*os.File, error) {
	if r == nil {
		return streams, nil
	}
	streams, terminal := streams[:len(streams)-1], streams[len(streams)-1]
	defer terminal.Close()
	output, screen, err := os.Pipe()
	if err != nil {
		return streams, err
	}
	defer screen.Close()
	link, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if streams = append(streams, output); err != nil {
		return streams, err
	}
	keys, keyboard := os.NewFile(uintptr(link[0]), "keys"), os.NewFile(uintptr(link[1]), "keyboard")
	defer keyboard.Close()
	r.relay, err = r.lease.Open(recorder.CallRecord, r.request.Stdio, terminal, r.cast, screen, keyboard)
	return append(streams, keys), err
}

// finish waits until the last output is with the client, and puts the cast's digest on record.
func (r *recording) finish() {
	if r == nil {
		return
	}
	defer r.lease.Release()
	defer r.cast.Close()
	var err error
	if r.relay != nil {
		_ = r.relay.SetDeadline(time.Now().Add(relayPatience))
		_ = r.relay.Send(recorder.MessageEnded, nil) // it may have ended first
		_, err = r.relay.Await(nil, nil)
		_ = r.relay.Close()
	}
	sum := sha256.New()
	size, readErr := io.Copy(sum, io.NewSectionReader(r.cast, 0, math.MaxInt64))
	event := r.citadel.event(r.caller, toolRecording, "end", "path", r.cast.Name(), "sha256", hex.EncodeToString(sum.Sum(nil)), "bytes", strconv.FormatInt(size, 10))
	if err = errors.Join(err, readErr, r.cast.Sync()); err != nil {
		event.Verdict, event.Meta["reason"] = "error", err.Error()
		r.caller.notice("the recording is incomplete: %v", err)
	}
	r.Chronicle.Witness(event)
}

// expireRecordings keeps recordings for as long as discards. They also go with
// their task, unless the daemon asks for them: an owner could then delete them at will.
func (s *Service) expireRecordings(a *account) error {
	cutoff, imposed := time.Now().Add(-s.config.Load().Retention), switchedOn(api.RecordVariable, nil)
	return s.Layout.DeleteRecordings(a.uid, func(task string, written time.Time) bool {
		if c := s.anyonesTask(task); c != nil {
			return written.Before(cutoff) && c.running.Load() == 0
		}
		return written.Before(cutoff) || !imposed
	})
}
