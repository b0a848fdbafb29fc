package hostview

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	toolTimeout = 10 * time.Second
	// retryAfter keeps a broken tool from delaying every connection.
	retryAfter = time.Minute
)

// registryFinder asks the user's package managers where they fetch from, and
// keeps each answer until the program or its settings change.
type registryFinder struct {
	timeout time.Duration
	answers memo[answer]
	asking  singleflight.Group
}

type answer struct {
	feeds []feed
	retry time.Time // zero unless the tool failed
}

// learner reads the user's own settings. It keeps nothing, so a new token works at once.
type learner struct {
	*caller
	all map[string]string // the whole environment, where settings may name any variable
}

// find leaves out a tool that is missing or fails: its registries then ask.
func (f *registryFinder) find(request Request) []Registry {
	c := newCaller(request)
	trust := c.trust(request)
	trust.confine(c.env)
	maps.DeleteFunc(c.env, func(name, _ string) bool { return listed(irrelevantToTools, name) })
	env := formatEnv(c.env)

	managers := packageManagers()
	found := make([][]feed, len(managers))
	var running sync.WaitGroup
	for i, manager := range managers {
		if program, ok := trust.find(manager.program); ok {
			running.Go(func() { found[i] = f.recall(manager, c.apart(), program, env) })
		}
	}
	running.Wait()
	l := &learner{caller: c, all: request.Variables()}
	feeds := slices.Concat(l.npmFeeds(slices.Concat(found...)), l.yarnFeeds(), l.pipFeeds(), l.uvFeeds(), l.condaFeeds(), l.cargoFeeds())
	l.addNetrcLogins(feeds)
	registries := registriesOf(feeds, request.Salt)
	for i := range registries {
		if request.Bare {
			registries[i].Secrets = nil
		}
	}
	return registries
}

func (f *registryFinder) recall(manager packageManager, c *caller, program string, env []string) []feed {
	key := program + "\x00" + strings.Join(env, "\x00")
	result, _, _ := f.asking.Do(key, func() (any, error) {
		known, ok := f.answers.get(key)
		if !ok || !known.retry.IsZero() && time.Now().After(known.retry) {
			start := time.Now()
			for _, path := range manager.settings(c, c.watch(program).path) {
				c.watch(path)
			}
			known = f.ask(manager, c, program, env)
			f.answers.put(key, known, c.probe, start)
		}
		return known.feeds, nil
	})
	return result.([]feed)
}

func (f *registryFinder) ask(manager packageManager, c *caller, program string, env []string) (result answer) {
	ctx, cancel := context.WithTimeout(context.Background(), f.timeout)
	defer cancel()
	for _, question := range manager.questions {
		output, _, err := Program{Path: program, Env: slices.Concat(env, strings.Fields(manager.env+" "+offlineEnv))}.Run(ctx, strings.Fields(question)...)
		if err != nil {
			result.retry = time.Now().Add(retryAfter)
			continue
		}
		for _, address := range manager.addresses(c, output) {
			if !manager.showsLogins {
				address, _ = stripCredentials(address)
			}
			result.feeds = appendFeed(result.feeds, manager.tool, address, credential{})
		}
	}
	return result
}
