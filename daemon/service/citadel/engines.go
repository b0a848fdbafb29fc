package citadel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker"
	"github.com/runeward/runeward/daemon/worker/engine"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/internal/lexical"
)

// unmatchedVerdict reads [policy.DefaultVariable] from the daemon's environment and the caller's.
func unmatchedVerdict(env []string) (policy.Verdict, error) {
	values := []string{os.Getenv(policy.DefaultVariable)}
	for _, variable := range env {
		if value, found := strings.CutPrefix(variable, policy.DefaultVariable+"="); found {
			values = append(values, value)
		}
	}
	return policy.ParseDefault(values...)
}

// An engineLoader finds the programs of a task's layers, and has them compiled.
type engineLoader struct {
	*citadel
	caller Caller
	plan   hostview.Plan
	env    []string
	kept   map[string]engine.Pulled // what the task's record is to hold
	named  []namedProgram           // for the Chronicle
}

func (l *engineLoader) attach(layers []policy.Layer) error {
	for i, layer := range layers {
		if !policy.NeedsEngine(layer.Charter) {
			continue
		}
		program, err := l.programOf(layer)
		if err != nil {
			return err
		}
		l.named = append(l.named, namedBy(layer.Charter, program)...)
		workers, user := l.service.Workers, l.account.owner(l.caller.User).ProxyUser()
		layers[i].Engine, err = engine.Load(program, func() (engine.Worker, error) { return workers.Acquire(worker.Engine, user, nil) })
		if err != nil {
			return engine.Blame(layer.Charter, err)
		}
	}
	return nil
}

// programOf reads a rego.file as often as its Charter is read, and pulls a bundle once.
// A ceiling's rego.file is inline by now.
func (l *engineLoader) programOf(layer policy.Layer) (engine.Program, error) {
	c, own := layer.Charter, l.record().Charter
	switch {
	case c.Bundle.Ref != "":
		if err := checkBundle(layer, l.fileOf(c, l.plan)); err != nil {
			return engine.Program{}, err
		}
		return l.once(fmt.Sprintf("%#v", c.Bundle), func() (engine.Pulled, error) { return l.pull(c) })
	case c.Engine != charter.EngineRego || c.Rego.File == "":
		return engine.OfCharter(c, ""), nil
	case own != nil && own.Path == c.Path:
		return l.once(c.Digest, func() (read engine.Pulled, err error) {
			read.Program, err = l.readRego(layer)
			return read, err
		})
	default:
		return l.readRego(layer)
	}
}

func (l *engineLoader) once(key string, obtain func() (engine.Pulled, error)) (_ engine.Program, err error) {
	found, known := l.record().Policies[key]
	if !known {
		found, err = obtain()
	}
	if l.kept == nil {
		l.kept = map[string]engine.Pulled{}
	}
	l.kept[key] = found
	return found.Program, err
}

// fileOf returns the file that one of a task's Charters was read from.
func (c *citadel) fileOf(parsed *charter.Charter, plan hostview.Plan) api.CharterFile {
	bare := api.CharterFile{Name: parsed.Name, Path: parsed.Path}
	if parsed == c.service.config.Load().Ceiling {
		return bare // a caller's file can claim any path
	}
	if own := c.record().Charter; own != nil && own.Path == parsed.Path {
		return *own
	}
	if i := slices.IndexFunc(plan.TaskCharters, func(file api.CharterFile) bool { return file.Path == parsed.Path }); i >= 0 {
		return plan.TaskCharters[i]
	}
	return bare
}

func trustFix(file api.CharterFile) string {
	return fmt.Sprintf("read it, then run `runeward trust %s`", file.Name)
}

func checkBundle(layer policy.Layer, file api.CharterFile) error {
	c := layer.Charter
	switch {
	case layer.Ceiling && c.Bundle.VerifyKey == "" && !strings.Contains(c.Bundle.Ref, "@"):
		// A caller's proxy could serve any policy.
		return c.Blame("policy_bundle.ref", "is neither verified nor pinned, which a ceiling's must be").
			WithFix("ask this host's administrator to set verify_key")
	case !layer.Ceiling && !layer.Trusted:
		refused := c.Blame("policy_bundle.ref", "would be pulled with your registry login, and the Charter is not trusted").WithFix("%s", trustFix(file))
		refused.Kind = api.KindPolicy
		return refused
	}
	return nil
}

func (l *engineLoader) readRego(layer policy.Layer) (engine.Program, error) {
	c, file := layer.Charter, l.fileOf(layer.Charter, l.plan)
	named, fix := hostview.Named{Path: charter.Locate(file, c.Rego.File, l.plan.Home), MaxBytes: engine.MaxModuleBytes}, "check that path"
	if !layer.Trusted {
		named.Beneath, fix = charter.Locate(file, ".", ""), "check that path; if it is a link, "+trustFix(file)
		if !lexical.Within(named.Path, named.Beneath) {
			refused := c.Blame("rego.file", "lies outside the project, and the Charter is not trusted").WithFix("%s", trustFix(file))
			refused.Kind = api.KindPolicy
			return engine.Program{}, refused
		}
	}
	var module []byte
	if err := l.service.ask(l.caller, l.account, hostview.CallReadNamed, named, &module); err != nil {
		return engine.Program{}, c.Blame("rego.file", "cannot be read: %v", err).WithFix("%s", fix)
	}
	return engine.OfCharter(c, string(module)), nil
}

func (l *engineLoader) pull(c *charter.Charter) (pulled engine.Pulled, _ error) {
	ctx, cancel := context.WithTimeout(l.caller.Context, engine.PullLimit+time.Second)
	defer cancel()
	caller := l.caller
	caller.Context = ctx
	request := engine.PullRequest{Bundle: c.Bundle, Access: l.service.registryAccess(l.env)}
	err := l.service.askFetcher(caller, l.account, engine.CallPull, request, &pulled, nil)
	if err == nil {
		return pulled, nil
	}
	failed := c.Blame("policy_bundle.ref", "cannot be pulled: %v", err)
	if explained, found := errors.AsType[*api.Error](err); found {
		failed.Kind, failed.Fix = explained.Kind, explained.Fix
	}
	return pulled, failed
}

// keepPolicies stores what a Charter that has changed since the create has pulled.
func (c *citadel) keepPolicies(kept map[string]engine.Pulled) error {
	if maps.EqualFunc(kept, c.record().Policies, func(x, y engine.Pulled) bool { return x.Digest == y.Digest }) {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.removed() {
		return nil
	}
	return c.update(func(_ *bbolt.Tx, next *store.Task) error {
		next.Policies = kept
		return nil
	})
}
