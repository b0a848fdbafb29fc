package citadel

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/daemon/workspace"
)

// maxReveals bounds those of one folder, and the tools: each is a mount in every sandbox.
const maxReveals = 32

// reveals lists an owner's, oldest first. One that cannot be read shows nothing.
func (s *Service) reveals(uid uint32) ([]api.Reveal, error) {
	reveals, _, err := store.Reveals.All(s.Store, uid)
	return slices.SortedFunc(maps.Values(reveals), func(x, y api.Reveal) int {
		return cmp.Or(x.Created.Compare(y.Created), cmp.Compare(x.ID, y.ID))
	}), err
}

// addStanding puts the owner's stored directories into a request for a view.
func (s *Service) addStanding(view *hostview.Request, uid uint32) {
	reveals, _ := s.reveals(uid) // a failure only narrows the view
	for _, reveal := range reveals {
		switch reveal.Folder {
		case "":
			view.Tools = append(view.Tools, reveal.Path)
		case view.Folder:
			view.Revealed = append(view.Revealed, reveal.Path)
		}
	}
	view.RevealForbidden = !s.config.Load().Holes.Reveal
}

// Reveals lists the caller's revealed directories, or those of its tools.
func (s *Service) Reveals(caller Caller, request api.RevealRequest) ([]api.Reveal, error) {
	reveals, err := s.reveals(caller.UID)
	return slices.DeleteFunc(reveals, func(reveal api.Reveal) bool { return (reveal.Folder == "") != request.Tools }), err
}

func revealVerb(request api.RevealRequest) string {
	if request.Tools {
		return "tools"
	}
	return "reveal"
}

// revealFolder is the folder that a request is about, which for tools is none.
func (a *account) revealFolder(request api.RevealRequest) string {
	if request.Tools {
		return ""
	}
	if tasks := match(a.live(), api.TaskRef{Cwd: request.Cwd}); len(tasks) > 0 {
		return cmp.Or(request.Folder, tasks[0].record().Folder.Path)
	}
	return cmp.Or(request.Folder, request.Cwd)
}

// AddReveal stores a directory to show, read-only, from the next command on.
func (s *Service) AddReveal(caller Caller, request api.RevealRequest) (api.Reveal, error) {
	a, err := s.account(caller.UID)
	if err != nil {
		return api.Reveal{}, err
	}
	reveal := api.Reveal{ID: workspace.NewName(4), Path: request.Path, Folder: a.revealFolder(request), Created: time.Now()}
	event := callerEvent(caller, revealVerb(request), "add", "path", reveal.Path, "folder", reveal.Folder, "id", reveal.ID)
	if !s.config.Load().Holes.Reveal {
		event.Verdict, event.Meta["rule"] = string(policy.Deny), "host:holes"
		s.Chronicle.Witness(event)
		return api.Reveal{}, refusal(policy.Decision{Verdict: policy.Deny, Reason: "this host's administrator does not allow revealing directories"})
	}
	if !request.Tools {
		if err := s.checkFolder(reveal.Folder); err != nil {
			return api.Reveal{}, err
		}
	}
	view := s.viewRequest(a, reveal.Folder, request.Env, api.Holes{})
	view.Revealed, view.Tools = []string{reveal.Path}, nil
	if err := s.ask(caller, a, hostview.CallCheckRevealed, view, nil); err != nil {
		return api.Reveal{}, err
	}

	a.admitting.Lock()
	defer a.admitting.Unlock()
	known, err := s.reveals(caller.UID)
	if err != nil {
		return api.Reveal{}, err
	}
	known = slices.DeleteFunc(known, func(other api.Reveal) bool { return other.Folder != reveal.Folder })
	if i := slices.IndexFunc(known, func(other api.Reveal) bool { return other.Path == reveal.Path }); i >= 0 {
		return known[i], nil
	}
	if len(known) >= maxReveals {
		return api.Reveal{}, api.Errorf(api.KindRequest, "there are %d already, which is the limit", maxReveals).
			WithFix("drop one with `runeward %s remove`", revealVerb(request))
	}
	return reveal, s.transact(func(tx *bbolt.Tx) error { return store.Reveals.Put(tx, caller.UID, reveal.ID, reveal) }, event)
}

// RemoveReveal hides a directory from the next command on.
func (s *Service) RemoveReveal(caller Caller, request api.RevealRequest) (api.Reveal, error) {
	a, err := s.account(caller.UID)
	if err != nil {
		return api.Reveal{}, err
	}
	known, err := s.Reveals(caller, request)
	if err != nil {
		return api.Reveal{}, err
	}
	folder, verb := a.revealFolder(request), revealVerb(request)
	i := slices.IndexFunc(known, func(reveal api.Reveal) bool {
		return reveal.ID == request.ID || reveal.Path == request.Path && reveal.Folder == folder
	})
	if i < 0 {
		return api.Reveal{}, api.Errorf(api.KindNotFound, "%s has no entry %s", verb, cmp.Or(request.ID, request.Path)).
			WithFix("`runeward %s` lists yours", verb)
	}
	return known[i], s.transact(func(tx *bbolt.Tx) error {
		return store.Reveals.Delete(tx, caller.UID, known[i].ID)
	}, callerEvent(caller, verb, "remove", "path", known[i].Path, "id", known[i].ID))
}
