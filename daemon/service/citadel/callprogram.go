package citadel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
)

// exitNoProgram is how a shell says it.
const exitNoProgram = 127

// catcher is the [Attachment] of a call. The input is empty.
type catcher struct {
	outputs []*output
	live    func() []io.Writer // nil unless they go elsewhere
	// ended hears first of the program's own end, and again when what it left running has ended.
	ended chan programEnd
}

type programEnd struct {
	result api.ExecResult
	err    error
}

// runProgram returns when the program has exited. Its supervision goes on for as long as anything that it started does.
func (e *execution) runProgram(r *room) (api.ExecResult, error) {
	catch := &catcher{live: e.call.live, ended: make(chan programEnd, 2)}
	e.attachment = catch
	e.outlived = func(code int) { catch.ended <- programEnd{result: api.ExecResult{ExitCode: code}} }
	e.background.Go(func() {
		finishWitness := e.witness(r)
		result, err := e.supervise(r)
		finishWitness()
		r.gate.witnessFence(e.terms)
		if len(result.Leftovers) > 0 && result.Stopped != "" {
			e.Chronicle.Witness(e.citadel.event(e.caller, e.verdict.Tool, e.verdict.Action, "phase", "background", "reason", result.Stopped))
		}
		catch.ended <- programEnd{result, err}
	})
	end := <-catch.ended
	if api.IsKind(end.err, api.KindNoProgram) {
		e.call.stderr = e.scrub("runeward: " + api.AsError(end.err).Cause + "\n")
		return api.ExecResult{ExitCode: exitNoProgram}, nil
	}
	if len(catch.outputs) == 2 {
		stdout, stderr := catch.outputs[0].finish(), catch.outputs[1].finish()
		e.call.stdout, e.call.stderr = e.scrub(stdout.String()), e.scrub(stderr.String())+stdout.cutNotice("stdout")+stderr.cutNotice("stderr")
	}
	for _, refused := range end.result.Refusals {
		e.call.stderr += e.scrub(fmt.Sprintf("runeward: refused %s: %s\n", refused.Path, refused.Reason))
	}
	return end.result, end.err
}

// scrub treats output as the task's events are treated.
func (e *execution) scrub(text string) string {
	if text == "" {
		return ""
	}
	return e.terms.regime.Scrub(text, e.citadel.fetched.secrets())
}

// Started implements [Attachment].
func (c *catcher) Started(_ api.Started, streams []*os.File) error {
	if len(streams) != 3 {
		return errors.New("init's answer is malformed")
	}
	live := make([]io.Writer, 2)
	if c.live != nil {
		live = c.live()
	}
	for i, stream := range streams[1:] {
		fd, err := unix.FcntlInt(stream.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return err
		}
		if err := unix.SetNonblock(fd, true); err != nil {
			return errors.Join(err, unix.Close(fd))
		}
		o := &output{live: live[i], pipe: os.NewFile(uintptr(fd), "output"), caught: make(chan struct{})}
		c.outputs = append(c.outputs, o)
		go o.catch(fd)
	}
	return nil
}

// Signals implements [Attachment].
func (*catcher) Signals() <-chan int { return nil }

// RunUnconfined implements [Attachment].
func (*catcher) RunUnconfined(context.Context, api.Unconfined) (int, error) {
	return 0, errors.ErrUnsupported
}

// bounded keeps the start of a text.
type bounded struct {
	bytes.Buffer
	cut bool
}

func (b *bounded) take(from io.Reader) error {
	_, err := b.ReadFrom(io.LimitReader(from, int64(api.MaxCallBytes-b.Len())))
	if err == nil && b.Len() == api.MaxCallBytes {
		var dropped int64
		dropped, err = io.Copy(io.Discard, from)
		b.cut = b.cut || dropped > 0
	}
	return err
}

func (b *bounded) cutNotice(name string) string {
	if !b.cut {
		return ""
	}
	return fmt.Sprintf("runeward: %s is cut after %d MiB\n", name, api.MaxCallBytes>>20)
}

// output is one stream of a call.
type output struct {
	pipe   *os.File
	text   *bounded
	live   io.Writer // if set, it takes the place of text
	caught chan struct{}
}

// catch keeps what is written up to finish, and then drains the pipe for those who still write to it.
func (o *output) catch(fd int) {
	defer o.pipe.Close()
	o.text = &bounded{}
	err := o.take(o.pipe)
	if err == nil {
		close(o.caught)
		return
	}
	_ = o.pipe.SetReadDeadline(time.Time{})
	waiting, _ := unix.IoctlGetInt(fd, unix.TIOCINQ)
	_ = o.take(io.LimitReader(o.pipe, int64(waiting)))
	close(o.caught)
	_, _ = io.Copy(io.Discard, o.pipe)
}

func (o *output) take(from io.Reader) error {
	if o.live == nil {
		return o.text.take(from)
	}
	_, err := io.Copy(o.live, from)
	return err
}

// finish follows the program's exit, by which time all that it wrote is in the pipe.
func (o *output) finish() (text *bounded) {
	_ = o.pipe.SetReadDeadline(time.Unix(1, 0)) // it may be closed already
	<-o.caught
	text, o.text = o.text, nil
	return text
}
