package citadel

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/hostname"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/sandbox"
	"github.com/runeward/runeward/daemon/sandbox/guest"
	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/daemon/sandbox/network"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/ebpf/witness"
)

const (
	interviewTimeout = 20 * time.Second
	maxAnswerBytes   = 256 << 10
)

// registryBook keeps where an owner's images fetch from.
type registryBook struct {
	mu       sync.Mutex // held while an image is asked
	byDigest map[string][]policy.Endpoint
}

// imageRegistries returns what learns, at its first call, where the image's own tools fetch from. It is nil without an image.
func (c *citadel) imageRegistries(caller Caller) func() []policy.Endpoint {
	from, book := c.record().Image, &c.account.registries
	if from == nil {
		return nil
	}
	caller.Context = c.service.stopping
	return sync.OnceValue(func() []policy.Endpoint {
		book.mu.Lock()
		defer book.mu.Unlock()
		if known, ok := book.byDigest[from.Digest]; ok {
			return known
		}
		var registries []hostview.Registry
		answered, err := c.interviewImage(caller)
		if err == nil {
			err = c.service.ask(caller, c.account, hostview.CallImageRegistries, answered, &registries)
		}
		if err != nil {
			c.logFailure("find the image's package registries", err)
			return nil
		}
		var endpoints []policy.Endpoint
		for _, registry := range registries {
			if host, err := hostname.Normalize(registry.Host); err == nil {
				endpoints = append(endpoints, policy.Endpoint{Host: host, Port: registry.Port})
			}
		}
		if book.byDigest == nil {
			book.byDigest = map[string][]policy.Endpoint{}
		}
		book.byDigest[from.Digest] = endpoints
		return endpoints
	})
}

// interviewImage runs the image's package managers in a sandbox that has no
// network and nothing of the task, so that no command can change their answers.
func (c *citadel) interviewImage(caller Caller) (_ []hostview.Question, err error) {
	s, owner, from := c.service, c.owner(caller), c.record().Image
	if err := s.Chronicle.Record(c.event(caller, "sandbox", "learn-registries", "image", from.Digest)); err != nil {
		return nil, errUnrecorded("nothing ran", err)
	}
	shelf := s.Sandboxes.Stage.NewShelf()
	defer shelf.Close()
	inside, err := s.Sandboxes.Start(sandbox.Spec{
		Task: c.id, Hostname: c.hostname(), Owner: owner, Network: network.None, Limits: s.config.Load().Allowance(owner.Unix().UID).Limits,
		Furnish: func() (mount.View, []string, error) {
			root, err := c.disk.Pristine(owner, from, shelf)
			return mount.View{Image: root}, nil, err
		},
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, inside.Close()) }()
	ctx, cancel := context.WithTimeout(caller.Context, interviewTimeout)
	defer cancel()
	env := slices.Concat([]string{"HOME=/dev/shm", "TMPDIR=/dev/shm"}, hostview.Image{Env: from.Env}.Environ())
	questions := hostview.ImageQuestions()
	var asking sync.WaitGroup
	for i, question := range questions {
		asking.Go(func() { questions[i].Output = outputOf(ctx, inside, question.Argv, slices.Concat(question.Env, env)) })
	}
	asking.Wait()
	return questions, ctx.Err()
}

// outputOf is empty for a program that is missing.
func outputOf(ctx context.Context, inside *sandbox.Sandbox, argv, env []string) (output []byte) {
	request := guest.Command{Argv: argv, Env: env, Dirs: []string{"/"}, Stdio: api.Stdio{Streams: [3]api.Stream{api.Pipe, api.Pipe, api.Pipe}}}
	command, streams, err := inside.Run(request, unobserved{}, nil)
	if err != nil {
		return nil
	}
	defer wire.CloseFiles(streams)
	defer context.AfterFunc(ctx, command.Abort)()
	var reading sync.WaitGroup
	read := func(stream *os.File) []byte {
		defer stream.Close()
		text, _ := io.ReadAll(io.LimitReader(stream, maxAnswerBytes))
		return text
	}
	if len(streams) == len(request.Stdio.Streams) {
		_ = streams[0].Close()
		reading.Go(func() { output = read(streams[1]) })
		reading.Go(func() { read(streams[2]) })
	}
	_, _ = command.Wait(nil)
	reading.Wait()
	return output
}

// unobserved is the observer of a command that is not the task's.
type unobserved struct{}

func (unobserved) Places() map[string]witness.Place { return nil }
func (unobserved) See(witness.Event)                {}
func (unobserved) Missed(witness.Loss, error)       {}
