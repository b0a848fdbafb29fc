package chronicle

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/evidence"
)

// Reader is whom an export is for.
type Reader struct {
	UID     uint32
	SeesAll bool
	// Others are the further owners whose tasks it may read.
	Others []uint32
	// Extracts gives it all of those tasks when it asks for the whole Chronicle, and does not see all.
	Extracts bool
}

func (r Reader) reads(owner string) bool {
	uid, err := strconv.ParseUint(owner, 10, 32)
	return r.SeesAll || err == nil && (uint32(uid) == r.UID || slices.Contains(r.Others, uint32(uid)))
}

func (r Reader) owns(event evidence.Event) bool {
	return event.Meta[metaOwner] == strconv.FormatUint(uint64(r.UID), 10)
}

// A selection is the events of an export, as they stood at one moment.
type selection struct {
	words    string
	tasks    []string // none for the whole Chronicle
	seqs     []uint64 // of the tasks' events, rising
	head     uint64
	policies []evidence.Policy // each once, the newest task's newest first
}

// A subject is a task as the Chronicle knows it, which may be long after its removal.
type subject struct {
	first    evidence.Event
	policies [][]evidence.Policy
}

func (c *Chronicle) choose(reader Reader, request api.RecordRequest) (s selection, err error) {
	err = c.db.View(func(tx *bbolt.Tx) (err error) {
		var subjects []subject
		switch s.head = headIn(tx); {
		case request.All && !reader.SeesAll && reader.Extracts:
			subjects, err = readableTasks(tx, reader)
			s.words = fmt.Sprintf("every task that uid %d may read", reader.UID)
		case request.All && !reader.SeesAll:
			return api.Errorf(api.KindPermission, "only an administrator or an auditor may export the whole Chronicle").WithFix("name a task of yours")
		case request.All && s.head == 0:
			return api.Errorf(api.KindNotFound, "the Chronicle has no events yet").WithFix("run a command first")
		case request.All:
			s.words = "the whole Chronicle"
			return nil
		case request.Task != nil:
			subjects, err = oneTask(tx, reader, request)
			s.words = "task " + label(request.Task.Name)
		default:
			subjects, err = tasksUnder(tx, reader, request)
			s.words = describeSelection(reader, request)
		}
		if err != nil {
			return err
		}
		slices.SortFunc(subjects, func(x, y subject) int { return cmp.Compare(y.first.Seq, x.first.Seq) })
		for _, each := range subjects {
			s.add(tx, each)
		}
		slices.Sort(s.seqs)
		return nil
	})
	return s, err
}

// describeSelection quotes what the caller has chosen, so that it cannot pass for the signer's words.
func describeSelection(reader Reader, request api.RecordRequest) string {
	own := fmt.Sprintf("the tasks of uid %d under Charter %q", reader.UID, request.Charter)
	if request.Source != "" {
		own += " from " + strconv.Quote(request.Source)
	}
	if reader.SeesAll {
		return own + ", and everyone else's under that name"
	}
	if slices.ContainsFunc(reader.Others, func(uid uint32) bool { return uid != reader.UID }) {
		return own + ", and those of the tenants that it may read"
	}
	return own
}

func (s *selection) add(tx *bbolt.Tx, task subject) {
	s.tasks = append(s.tasks, task.first.SessionID)
	cursor, prefix := tx.Bucket(tasksBucket).Cursor(), taskPrefix(task.first.SessionID)
	for key, _ := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, _ = cursor.Next() {
		s.seqs = append(s.seqs, binary.BigEndian.Uint64(seqOf(key)))
	}
	for _, policies := range slices.Backward(task.policies) {
		for _, policy := range policies {
			if !slices.ContainsFunc(s.policies, func(known evidence.Policy) bool {
				return known.SHA256 == policy.SHA256 && known.Source == policy.Source && known.Role == policy.Role
			}) {
				policy.Resolved = string(tx.Bucket(policiesBucket).Get([]byte(policy.SHA256)))
				s.policies = append(s.policies, policy)
			}
		}
	}
}

func oneTask(tx *bbolt.Tx, reader Reader, request api.RecordRequest) ([]subject, error) {
	task := label(request.Task.Name)
	if task == "" {
		return nil, api.Errorf(api.KindRequest, "no task to export").WithFix("give its full id")
	}
	missing := api.Errorf(api.KindNotFound, "no task %s", task).WithFix("`runeward tasks` lists yours; a removed one needs its full id")
	key, _ := tx.Bucket(tasksBucket).Cursor().Seek(taskPrefix(task))
	if !bytes.HasPrefix(key, taskPrefix(task)) {
		return nil, missing
	}
	found, err := subjectAt(tx, key)
	switch {
	case err != nil:
		return nil, err
	case !reader.reads(found.first.Meta[metaOwner]):
		return nil, missing
	case request.Charter != "" && !found.wasUnder(request.Charter, ""):
		return nil, api.Errorf(api.KindRequest, "task %s has not run under Charter %s", task, label(request.Charter)).WithFix("leave the Charter out")
	}
	return []subject{found}, nil
}

// eachTask reads the first event of each task, and no other. It visits those that the reader may read.
func eachTask(tx *bbolt.Tx, reader Reader, visit func(subject)) error {
	cursor := tx.Bucket(tasksBucket).Cursor()
	for key, _ := cursor.First(); key != nil; {
		found, err := subjectAt(tx, key)
		if err != nil {
			return err
		}
		if reader.reads(found.first.Meta[metaOwner]) {
			visit(found)
		}
		key, _ = cursor.Seek(binary.BigEndian.AppendUint64(bytes.Clone(key[:len(key)-seqLength]), math.MaxUint64))
	}
	return nil
}

func readableTasks(tx *bbolt.Tx, reader Reader) (subjects []subject, err error) {
	if err = eachTask(tx, reader, func(found subject) { subjects = append(subjects, found) }); err == nil && len(subjects) == 0 {
		err = api.Errorf(api.KindNotFound, "the Chronicle has no events of yours yet").WithFix("run a command first")
	}
	return subjects, err
}

func tasksUnder(tx *bbolt.Tx, reader Reader, request api.RecordRequest) (subjects []subject, _ error) {
	var elsewhere []string
	err := eachTask(tx, reader, func(found subject) {
		switch {
		case !found.wasUnder(request.Charter, ""):
		case reader.owns(found.first) && !found.wasUnder(request.Charter, request.Source):
			elsewhere = append(elsewhere, found.first.SessionID)
		default:
			subjects = append(subjects, found)
		}
	})
	switch {
	case err != nil:
		return nil, err
	case len(subjects) > 0:
		return subjects, nil
	case len(elsewhere) > 0:
		return nil, api.Errorf(api.KindNotFound, "no task has run under %s, only under another file of that name", request.Source).
			WithFix("export from that file's project, or name a task with --session: %s", strings.Join(elsewhere[:min(len(elsewhere), 5)], ", "))
	}
	return nil, api.Errorf(api.KindNotFound, "no task has run under Charter %s", label(request.Charter)).
		WithFix("`runeward list` shows the Charters; --session names a task")
}

func subjectAt(tx *bbolt.Tx, indexKey []byte) (found subject, err error) {
	if found.first, err = decode(tx.Bucket(eventsBucket).Get(seqOf(indexKey))); err == nil {
		found.policies, err = policiesOf(tx, found.first.SessionID)
	}
	return found, err
}

// wasUnder takes any source for an empty one.
func (s subject) wasUnder(charter, source string) bool {
	return slices.ContainsFunc(s.policies, func(policies []evidence.Policy) bool {
		return policies[0].Name == Escape(charter) && (source == "" || policies[0].Source == Escape(source))
	})
}
