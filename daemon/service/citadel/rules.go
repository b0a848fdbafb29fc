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
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/hostname"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/engine"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/daemon/workspace"
	"github.com/runeward/runeward/internal/lexical"
)

const maxRules = 1024

// governance is every Charter that applies to a task, combined.
type governance struct {
	*policy.Policy
	readOnly bool
	regime   *regime
	// policies are the programs from outside the Charters, for the task's record.
	policies map[string]engine.Pulled
}

// policyFor reads the task's Charter and those of its real folder. One that
// cannot be read stops everything: it never means "no policy".
func (s *Service) policyFor(caller Caller, c *citadel, plan hostview.Plan, env []string) (governance, error) {
	unmatched, err := unmatchedVerdict(env)
	if err != nil {
		return governance{}, err
	}
	layers, err := s.layers(caller, c.account, c.record(), plan.TaskCharters)
	if err != nil {
		return governance{}, err
	}
	engines := engineLoader{citadel: c, caller: caller, plan: plan, env: env}
	if err := engines.attach(layers); err != nil {
		return governance{}, err
	}
	ancestors, err := s.parseAncestors(c.record().Origin.Ancestors)
	if err == nil {
		err = engines.attach(ancestors)
	}
	if err != nil {
		return governance{}, err
	}
	rules := policy.New(layers...).Beneath(ancestors...).In(c.record().Workdir).WithDefault(unmatched)
	readOnly := slices.ContainsFunc(layers, func(layer policy.Layer) bool { return layer.Charter.Host.ReadOnly })
	return governance{Policy: rules, readOnly: readOnly, regime: c.comeUnder(layers, engines.named), policies: engines.kept}, nil
}

// layers parses the ceiling, a task's own Charter and those of its folder. Their
// engines are not attached, so they serve for all but judging actions.
func (s *Service) layers(caller Caller, a *account, record *store.Task, ofFolder []api.CharterFile) (layers []policy.Layer, err error) {
	add := func(file api.CharterFile, trusted bool) error {
		if err := s.admitSigned(caller, file); err != nil {
			return err
		}
		layer, err := s.charters.Parse(file)
		layer.Trusted = trusted || s.trusts(a.uid, file)
		layers = append(layers, layer)
		return err
	}
	if ceiling := s.config.Load().Ceiling; ceiling != nil {
		layers = []policy.Layer{s.charters.Ceiling(ceiling)}
	}
	if record.Charter != nil {
		if err := add(*record.Charter, record.Trusted); err != nil {
			return nil, err
		}
		if record.Origin.Untrusted {
			layers[len(layers)-1].Trusted = false
		}
	}
	for _, file := range ofFolder {
		if err := add(file, false); err != nil {
			return nil, err
		}
	}
	return layers, nil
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

// Rules lists what the caller has allowed, oldest first.
func (s *Service) Rules(caller Caller, _ struct{}) ([]api.Rule, error) {
	return s.rulesOf(caller.UID)
}

func (s *Service) rulesOf(uid uint32) ([]api.Rule, error) {
	rules, _, err := store.Rules.All(s.Store, uid)
	return slices.SortedFunc(maps.Values(rules), func(x, y api.Rule) int {
		return cmp.Or(x.Created.Compare(y.Created), cmp.Compare(x.ID, y.ID))
	}), err
}

func covers(rule api.Rule, folder string) bool {
	return rule.Folder == "" || folder != "" && lexical.Within(folder, rule.Folder)
}

// AllowHost previews or stores a rule that lets one host and port pass.
func (s *Service) AllowHost(caller Caller, request api.AllowHostRequest) (result api.AllowResult, err error) {
	rule := api.Rule{Folder: request.Folder}
	if rule.Host, rule.Port, err = parseTarget(request.Target); err != nil {
		return result, err
	}
	if rule.ReadOnly = request.ReadOnly || policy.IsGitHost(rule.Host) && (rule.Port == 80 || rule.Port == 443); rule.ReadOnly && rule.Host == policy.Localhost {
		return result, api.Errorf(api.KindRequest, "requests to a service of this host are not read, so it cannot be read-only").WithFix("drop --read-only")
	}
	a, err := s.account(caller.UID)
	if err != nil {
		return result, err
	}
	admitted, err := s.pastRefusals(a, rule)
	if err != nil {
		return result, err
	}
	result, err = s.offer(caller, api.AllowResult{Rule: rule, Saved: request.Save, Admitted: admitted})
	if err == nil && request.Save {
		s.answerByRule(caller, result.Rule)
		s.bridgeRunning(caller, a, result.Rule)
	}
	return result, err
}

// bridgeRunning brings a change in the grant of a host's service to the commands that are running.
func (s *Service) bridgeRunning(caller Caller, a *account, rule api.Rule) {
	for _, c := range a.live() {
		if rule.Host != policy.Localhost || c.running.Load() == 0 || !covers(rule, c.record().Folder.Path) {
			continue
		}
		c.mu.Lock()
		for _, r := range c.rooms {
			if terms := r.gate.current(); terms != nil {
				c.logFailure("bridge the host's services", c.bridgeLocal(caller, r, terms.policy.LocalPorts(c.grants(terms))))
			}
		}
		c.mu.Unlock()
	}
}

// offer names a proposed rule, and stores it if it is to be Saved. If the
// caller has such a rule already, that is the answer.
func (s *Service) offer(caller Caller, proposed api.AllowResult) (api.AllowResult, error) {
	return s.offerTo(caller.UID, caller, proposed)
}

// offerTo is offer for an owner whose question the caller has approved.
func (s *Service) offerTo(owner uint32, caller Caller, proposed api.AllowResult) (api.AllowResult, error) {
	rules, err := s.rulesOf(owner)
	if err != nil {
		return proposed, err
	}
	for _, known := range rules {
		if unnamed(known) == proposed.Rule {
			proposed.Rule, proposed.Saved = known, true
			return proposed, nil
		}
	}
	if len(rules) >= maxRules {
		return proposed, api.Errorf(api.KindRequest, "you have %d rules, which is the limit", maxRules).
			WithFix("drop one with `runeward rules forget`, or use a wildcard in a Charter")
	}
	proposed.Rule = named(proposed.Rule)
	if !proposed.Saved {
		return proposed, nil
	}
	return proposed, s.saveRules(owner, caller, proposed.Rule)
}

func named(rule api.Rule) api.Rule {
	rule.ID, rule.Created = workspace.NewName(4), time.Now()
	return rule
}

func unnamed(rule api.Rule) api.Rule {
	rule.ID, rule.Created = "", time.Time{}
	return rule
}

func (s *Service) saveRules(owner uint32, caller Caller, rules ...api.Rule) error {
	events := make([]chronicle.Entry, len(rules))
	for i, rule := range rules {
		events[i] = callerEvent(caller, "rule", "allow",
			"path", rule.Path, "kind", rule.Kind, "rule", rule.Lifts, "folder", rule.Folder, "id", rule.ID)
		if events[i].Owner = owner; rule.Host != "" {
			events[i].Meta["target"], events[i].Meta["read_only"] = target(rule.Host, rule.Port), strconv.FormatBool(rule.ReadOnly)
		}
	}
	return s.transact(func(tx *bbolt.Tx) error {
		for _, rule := range rules {
			if err := store.Rules.Put(tx, owner, rule.ID, rule); err != nil {
				return err
			}
		}
		return nil
	}, events...)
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
	return hostname.FoldLoopback(host), uint16(port), nil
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
				summed, _ := strconv.Atoi(event.Meta["count"])
				count += max(summed, 1)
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
	err := s.transact(func(tx *bbolt.Tx) error {
		return store.Rules.Delete(tx, caller.UID, id)
	}, callerEvent(caller, "rule", "forget", "id", id))
	if err == nil {
		a := s.knownAccount(caller.UID)
		s.forgetAnswersOf(a, rule)
		s.bridgeRunning(caller, a, rule)
	}
	return rule, err
}
