package citadel

import (
	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/files"
)

const customPolicy = "custom"

// Policy describes the change rules that apply in a directory, or switches the caller's built-in ones.
func (s *Service) Policy(caller Caller, request api.PolicyRequest) (api.Policy, error) {
	a, err := s.account(caller.UID)
	if err != nil {
		return api.Policy{}, err
	}
	here := s.recordAt(caller, request.Cwd)
	if request.Builtin == "" {
		changes, err := s.changePolicy(caller, a, here)
		if err != nil {
			return api.Policy{}, err
		}
		return describePolicy(changes), nil
	}
	builtin, err := charter.Builtin(request.Builtin)
	if err != nil {
		return api.Policy{}, err
	}
	if !request.Switch {
		return describePolicy(policy.NewChanges(builtin)), nil
	}
	layers, err := s.readLayers(caller, a, here)
	if err != nil {
		return api.Policy{}, err
	}
	result := describePolicy(policy.NewChanges(builtin, layers...))
	if result.Name == customPolicy {
		return api.Policy{}, api.Errorf(api.KindRequest, "%s has change rules, which replace the built-in ones here", result.Charters[0].Path).
			WithFix("edit those, or switch from a folder that has none")
	}
	return result, s.transact(func(tx *bbolt.Tx) error {
		return store.Settings.Put(tx, caller.UID, store.SettingPolicy, builtin.Name)
	}, callerEvent(caller, "policy", "switch", "policy", builtin.Name))
}

// recordAt is the record of a directory's only task, or else that of one made there now.
func (s *Service) recordAt(caller Caller, dir string) *store.Task {
	if c, err := s.find(caller, api.TaskRef{Cwd: dir}); err == nil {
		return c.record()
	}
	return &store.Task{Folder: files.Folder{Path: dir}}
}

func describePolicy(changes *policy.Changes) api.Policy {
	deciding, narrowing := changes.Charters()
	described := api.Policy{Name: customPolicy}
	if deciding[0].Path == "" {
		described.Name = deciding[0].Name
	}
	for _, c := range deciding {
		described.Charters = append(described.Charters, api.PolicyCharter{Name: c.Name, Path: c.Path, Text: c.Text})
	}
	for _, c := range narrowing {
		described.Narrowing = append(described.Narrowing, api.PolicyCharter{Name: c.Name, Path: c.Path})
	}
	return described
}
