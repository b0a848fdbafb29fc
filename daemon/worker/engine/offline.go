package engine

import (
	"errors"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/worker"
)

// Offline returns the policy of one trusted Charter, as a live call meets it.
// ofFile is the content of its rego.file. Only runeward-tools may call it, since
// the worker is a child of the same program; stop ends that.
func Offline(c *charter.Charter, ofFile string) (rules *policy.Policy, stop func(), err error) {
	unmatched, err := policy.ParseDefault(os.Getenv(policy.DefaultVariable))
	if err != nil {
		return nil, nil, err
	}
	if c.Bundle.Ref != "" {
		return nil, nil, c.Blame("policy_bundle.ref", "names a policy in a registry, which is pulled only when a sandbox is made").
			WithFix("try its source instead: `runeward archive pull` writes it out")
	}
	layer, own := policy.NewLayer(c), &child{}
	layer.Trusted = true
	if policy.NeedsEngine(c) {
		if layer.Engine, err = Load(OfCharter(c, ofFile), own.acquire); err != nil {
			own.Discard()
			return nil, nil, Blame(c, err)
		}
	}
	return policy.New(layer).In(c.Host.Workdir).WithDefault(unmatched), own.Discard, nil
}

// Check compiles a program as [Offline] does.
func Check(program Program) error {
	own := &child{}
	defer own.Discard()
	_, err := Load(program, own.acquire)
	return asRequestError(err)
}

// A child is a worker that is started without the daemon.
type child struct {
	mu      sync.Mutex
	command *exec.Cmd // nil unless it runs
	link    *wire.Conn
}

func (c *child) acquire() (Worker, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.command != nil {
		return c, nil
	}
	link, far, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	command := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{api.ToolsProgram, string(worker.Engine)}, Env: []string{}, Dir: "/",
		ExtraFiles: []*os.File{far}, Stderr: os.Stderr, SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	}
	if err := command.Start(); err != nil {
		return nil, errors.Join(err, link.Close())
	}
	c.command, c.link = command, link
	return c, nil
}

func (c *child) Open(kind string, request any, files ...*os.File) (*wire.Conn, error) {
	c.mu.Lock()
	link := c.link
	c.mu.Unlock()
	return link.Open(kind, request, files...)
}

func (c *child) Discard() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.command != nil {
		_, _, _ = c.link.Close(), c.command.Process.Kill(), c.command.Wait()
		c.command = nil
	}
}

func (c *child) Release() {}
