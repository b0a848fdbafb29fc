package integration

import (
	"strings"
	"testing"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/integration/harness"
)

func TestCitadelForkKeepsItsSourcesTerms(t *testing.T) {
	t.Parallel()
	k := newKeep(t, harness.Start(t, harness.Options{}), api.Acting{Tenant: "blue"})
	const terms = "rationing.max_tokens = 100\n[[policy]]\ntool = 'citadel'\nmatch_argv = 'barred'\nverdict = 'deny'\n"
	source := k.launch(charterOf("parent", terms))
	_, err := k.fork(source, charterOf("barred", terms))
	k.wantFailure(err, api.KindPolicy, "denied")

	use := func(task api.TaskRef, tokens int64) {
		_, err := k.ReportUsage(t.Context(), api.UsageReport{Task: task, Usage: api.Usage{Tokens: tokens}})
		harness.Check(t, err)
	}
	use(source, 90)
	child, err := k.fork(source, nil)
	harness.Check(t, err)
	use(child, 9)
	wantEqual(t, "within what was left", k.sh(child, "true").Verdict, api.Allow)
	use(child, 1)
	wantEqual(t, "past it", k.sh(child, "true").Reason, "token budget exhausted: 10 of 10 used")

	_, err = k.Call(t.Context(), api.CallRequest{Task: source, Tool: api.CallWrite, Path: "new/", Env: k.env})
	k.wantFailure(err, api.KindRequest, "names a directory")
}

func TestCitadelTranscriptHidesAKeyThatComesInParts(t *testing.T) {
	t.Parallel()
	k := newKeep(t, harness.Start(t, harness.Options{}), api.Acting{})
	task := k.launch(charterOf("plain", ""))
	// A turn's output is stored as it comes, so the pauses are what splits the key.
	k.sh(task, `echo 'k="RSA PRIVATE KEY-----"; echo before; for line in "-----BEGIN $k" c2hvcnQ= "-----END $k" after; do echo "$line"; sleep .1; done' > script`)
	session, err := k.Turn(t.Context(), api.TurnRequest{Task: task, Argv: []string{"sh", "script"}, Env: k.env})
	harness.Check(t, err)
	var output strings.Builder
	_, err = k.Attach(t.Context(), api.AttachRequest{SessionRef: api.SessionRef{ID: session.ID, Task: task}}, client.Follower{
		Transcript: func(events []api.SessionEvent) {
			for _, event := range events {
				if event.Stream == api.StreamText {
					output.WriteString(event.Data)
				}
			}
		},
	})
	harness.Check(t, err)
	wantEqual(t, "the transcript", output.String(), "before\n[REDACTED]\nafter\n")
}
