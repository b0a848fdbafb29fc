package citadel

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/hostname"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/daemon/workspace"
)

const maxRules = 1024

// governance is every Charter that applies to a task, combined.
type governance struct {
	*policy.Policy
	readOnly bool
}

// policyFor reads the task's Charter and those of its real folder. One that
// cannot be read stops everything: it never means "no policy".
func (s *Service) policyFor(c *citadel, plan hostview.Plan) (governance, error) {
	record := c.record()
	var result governance
	var layers []policy.Layer
	add := func(file api.CharterFile, trusted bool) error {
		parsed, err := charter.Parse(file)
		if err != nil {
			return err
		}
		result.readOnly = result.readOnly || parsed.Host.ReadOnly
		layers = append(layers, policy.Layer{Charter: parsed, Trusted: trusted || s.trusts(c.account.uid, file)})
		return nil
	}
	if ceiling := s.config.Load().Ceiling; ceiling != nil {
		result.readOnly, layers = ceiling.Host.ReadOnly, []policy.Layer{{Charter: ceiling, Ceiling: true}}
	}
	if record.Charter != nil {
		if err := add(*record.Charter, record.Trusted); err != nil {
			return result, err
		}
	}
	for _, file := range plan.TaskCharters {
		if err := add(file, false); err != nil {
			return result, err
		}
	}
	result.Policy = policy.New(layers...)
	return result, nil
}

func (s *Service) trusts(uid uint32, file api.CharterFile) bool {
	if !file.InProject {
		return true
	}
	_, trusted := store.Trust.Get(s.Store, uid, store.TrustKey(file))
	return trusted
}

// Trust lets a project's Charter, with exactly this content, widen the defaults.
func (s *Service) Trust(caller Caller, file api.CharterFile) (struct{}, error) {
	if _, err := charter.Parse(file); err != nil {
		return struct{}{}, err
	}
	if _, err := s.account(caller.UID); err != nil {
		return struct{}{}, err
	}
	key := store.TrustKey(file)
	return struct{}{}, s.transact(func(tx *bbolt.Tx) error {
		return store.Trust.Put(tx, caller.UID, key, time.Now())
	}, callerEvent(caller, "charter", "trust", "path", file.Path, "digest", key))
}

// Rules lists the connections that the caller has allowed, oldest first.
func (s *Service) Rules(caller Caller, _ struct{}) ([]api.Rule, error) {
	rules, _, err := store.Rules.All(s.Store, caller.UID)
	return slices.SortedFunc(maps.Values(rules), func(x, y api.Rule) int {
		return cmp.Or(x.Created.Compare(y.Created), cmp.Compare(x.ID, y.ID))
	}), err
}

func covers(rule api.Rule, folder string) bool {
	return rule.Folder == "" || folder != "" && within(folder, rule.Folder)
}

// AllowHost previews or stores a rule that lets one host and port pass.
func (s *Service) AllowHost(caller Caller, request api.AllowHostRequest) (result api.AllowHostResult, err error) {
	rule := api.Rule{ID: workspace.NewName(4), Folder: request.Folder, Created: time.Now()}
	if rule.Host, rule.Port, err = parseTarget(request.Target); err != nil {
		return result, err
	}
	a, err := s.account(caller.UID)
	if err != nil {
		return result, err
	}
	rules, err := s.Rules(caller, struct{}{})
	if err != nil {
		return result, err
	}
	result = api.AllowHostResult{Rule: rule, Saved: request.Save}
	if result.Admitted, err = s.pastRefusals(a, rule); err != nil {
		return result, err
	}
	for _, known := range rules {
		if known.Host == rule.Host && known.Port == rule.Port && known.Folder == rule.Folder {
			result.Rule, result.Saved = known, true
			return result, nil
		}
	}
	if len(rules) >= maxRules {
		return result, api.Errorf(api.KindRequest, "you have %d rules, which is the limit", maxRules).
			WithFix("drop one with `runeward rules forget`, or use a wildcard in a Charter")
	}
	if !request.Save {
		return result, nil
	}
	return result, s.transact(func(tx *bbolt.Tx) error {
		return store.Rules.Put(tx, caller.UID, rule.ID, rule)
	}, callerEvent(caller, "rule", "allow", "target", target(rule.Host, rule.Port), "folder", rule.Folder, "id", rule.ID))
}

func parseTarget(text string) (string, uint16, error) {
	const fix = "give one host and port, such as example.com:443"
	host, portText, err := net.SplitHostPort(text)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || port == 0 {
		return "", 0, api.Errorf(api.KindRequest, "%q is not HOST:PORT", text).WithFix(fix)
	}
	if host, err = hostname.Normalize(host); err != nil {
		return "", 0, api.Errorf(api.KindRequest, "%q: %v", text, err).WithFix(fix)
	}
	return host, uint16(port), nil
}

func target(host string, port uint16) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

func (s *Service) pastRefusals(a *account, rule api.Rule) (count int, err error) {
	wanted := target(rule.Host, rule.Port)
	for _, c := range a.live() {
		if !covers(rule, c.record().Folder.Path) {
			continue
		}
		err := s.Chronicle.Each(c.id, func(event evidence.Event) bool {
			if event.Tool == toolEgress && event.Action == wanted && event.Meta["rule"] == policy.RuleUnlisted {
				count++
			}
			return true
		})
		if err != nil {
			return 0, err
		}
	}
	return count, nil
}

// ForgetRule drops one of the caller's rules.
func (s *Service) ForgetRule(caller Caller, id string) (api.Rule, error) {
	rule, found := store.Rules.Get(s.Store, caller.UID, id)
	if !found {
		return rule, api.Errorf(api.KindNotFound, "no rule %s", id).WithFix("`runeward rules` lists yours")
	}
	return rule, s.transact(func(tx *bbolt.Tx) error {
		return store.Rules.Delete(tx, caller.UID, id)
	}, callerEvent(caller, "rule", "forget", "id", id))
}
