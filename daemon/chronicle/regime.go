package chronicle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/evidence"
)

var (
	// regimesBucket maps a task and a rising number to a regime's JSON, less its policies' texts.
	regimesBucket = []byte("chronicle.regimes")
	// policiesBucket maps a policy's digest to its text.
	policiesBucket = []byte("chronicle.policies")
)

// A Regime is the Charters that one task is under for a while. It is stored
// with the first record that carries it and, like that, outlasts the task.
type Regime struct {
	// Policies has at least one. The first is the one that the task goes by.
	Policies []evidence.Policy
	Patterns []string // of text to mask
	// Verbatim spares text that only looks like a secret.
	Verbatim bool

	compile sync.Once
	masks   patterns
	stored  atomic.Bool
}

// Meta names the policies in an event. Keys alternate with values.
func (r *Regime) Meta() []string {
	var layers []string
	for _, policy := range r.Policies[1:] {
		layers = append(layers, policy.Role+" "+policy.SHA256)
	}
	return []string{"policy_sha256", r.Policies[0].SHA256, "policy_layers", strings.Join(layers, "\n")}
}

func storeRegimes(tx *bbolt.Tx, entries []Entry) error {
	for _, e := range entries {
		if err := e.Regime.store(tx, label(e.Task)); err != nil {
			return err
		}
	}
	return nil
}

// store adds the regime to its task's, unless it is the latest.
func (r *Regime) store(tx *bbolt.Tx, task string) error {
	if r == nil || r.stored.Load() {
		return nil
	}
	tx.OnCommit(func() { r.stored.Store(true) })
	regimes, texts := tx.Bucket(regimesBucket), tx.Bucket(policiesBucket)
	lean := &Regime{Policies: slices.Clone(r.Policies), Patterns: r.Patterns, Verbatim: r.Verbatim}
	for i, policy := range r.Policies {
		if lean.Policies[i].Resolved = ""; texts.Get([]byte(policy.SHA256)) == nil {
			if err := texts.Put([]byte(policy.SHA256), []byte(policy.Resolved)); err != nil {
				return err
			}
		}
	}
	encoded, err := json.Marshal(lean)
	if err != nil || bytes.Equal(encoded, latestOf(regimes, task)) {
		return err
	}
	number, err := regimes.NextSequence()
	return errors.Join(err, regimes.Put(indexKey(task, number), encoded))
}

// RegimeOf returns a task's latest stored regime, without its policies' texts, or nil.
func (c *Chronicle) RegimeOf(task string) (regime *Regime) {
	_ = c.db.View(func(tx *bbolt.Tx) error { // fails only once the database is closed
		regime = regimeIn(tx, task)
		return nil
	})
	return regime
}

func regimeIn(tx *bbolt.Tx, task string) *Regime {
	regime := &Regime{}
	if json.Unmarshal(latestOf(tx.Bucket(regimesBucket), label(task)), regime) != nil {
		return nil
	}
	regime.stored.Store(true)
	return regime
}

// policiesOf returns the policies of each of a task's regimes, oldest first and without their texts.
func policiesOf(tx *bbolt.Tx, task string) (all [][]evidence.Policy, _ error) {
	cursor, prefix := tx.Bucket(regimesBucket).Cursor(), taskPrefix(task)
	for key, encoded := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, encoded = cursor.Next() {
		var regime Regime
		if err := json.Unmarshal(encoded, &regime); err != nil || len(regime.Policies) == 0 {
			return nil, fmt.Errorf("%w: the policy of task %s is unreadable", errDamaged, task)
		}
		all = append(all, regime.Policies)
	}
	return all, nil
}
