package rest

import (
	"cmp"
	"strconv"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
)

// These bound the events that one answer holds in memory.
const (
	defaultTail = 1000
	maxTail     = 10_000
)

type logPage struct {
	Events []api.LogEvent `json:"events"`
}

func (r *request) timeline() (api.TimelineRequest, error) {
	tail, err := r.optionalCount("tail")
	wanted := api.TimelineRequest{Task: r.task(), Tail: cmp.Or(tail, new(defaultTail))}
	for _, kind := range r.URL.Query()["kind"] {
		wanted.Kinds = append(wanted.Kinds, api.LogKind(kind))
	}
	return wanted, err
}

func taskLog(r *request, _ none) (page logPage, _ error) {
	wanted, err := r.timeline()
	if err != nil {
		return page, err
	}
	if *wanted.Tail > maxTail {
		return page, api.Errorf(api.KindRequest, "tail is at most %d", maxTail).WithFix("read more from the log's stream")
	}
	err = r.caller.Daemon.Log(r.Context(), wanted, func(events []api.LogEvent) error {
		page.Events = append(page.Events, events...)
		return nil
	})
	return logPage{list(page.Events)}, err
}

func followLog(r *request) error {
	wanted, err := r.timeline()
	if err != nil {
		return err
	}
	after, err := parseNumber("Last-Event-ID", r.Header.Get("Last-Event-ID"))
	if err != nil {
		return err
	}
	// Reading no events finds a wrong task or kind while the status can still say so.
	probe := api.TimelineRequest{Task: wanted.Task, Kinds: wanted.Kinds, Tail: new(0)}
	if err := r.caller.Daemon.Log(r.Context(), probe, func([]api.LogEvent) error { return nil }); err != nil {
		return err
	}
	if wanted.Follow = true; after > 0 {
		wanted.Tail = nil
	}
	stream := r.events()
	defer stream.close()
	return r.caller.Daemon.Log(r.Context(), wanted, func(events []api.LogEvent) error {
		for _, event := range events {
			if event.Seq > uint64(after) {
				stream.send(strconv.FormatUint(event.Seq, 10), "log", event)
			}
		}
		return nil
	})
}

func followQuestions(r *request) error {
	stream := r.events()
	defer stream.close()
	return r.caller.Daemon.WatchApprovals(r.Context(), false, client.Questions{
		Asked:    func(question api.Approval) { stream.send("", api.EventAsked, question) },
		Answered: func(decision api.Decision) { stream.send("", api.EventAnswered, decision) },
	})
}
