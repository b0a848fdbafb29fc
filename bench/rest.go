package main

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/runeward/runeward/integration/harness"
)

const (
	restClients = 16
	callsEach   = 100
	citadels    = "/v1/citadels"
)

// openCitadel returns a door, and the path of a Citadel there that has no folder.
func openCitadel(l *lab) (door *harness.Door, citadel string) {
	project := l.user.in("rest").session.For(l.T)
	project.Write(".runeward/plain.toml", "")
	door = project.Serve()
	return door, citadels + "/" + door.Do(http.MethodPost, citadels, map[string]any{"profile": "plain"}).Want(http.StatusCreated).Field("id")
}

// inParallel times all the clients' calls.
func inParallel(l *lab, name string, call func() error) *contender {
	return &contender{name: name, run: func() time.Duration {
		var clients errgroup.Group
		start := time.Now()
		for range restClients {
			clients.Go(func() (err error) {
				for i := 0; i < callsEach && err == nil; i++ {
					err = call()
				}
				return err
			})
		}
		l.check(clients.Wait())
		return time.Since(start)
	}}
}

func restExecRows(l *lab) []row {
	door, citadel := openCitadel(l)
	program, err := exec.LookPath("true")
	l.check(err)
	bare := inParallel(l, "bare fork and exec", func() error { return forkExec(program) })
	ours := inParallel(l, "REST", func() error { return postTrue(door, citadel) })
	l.race(5, ours, bare)

	var record struct {
		Events []struct {
			Tool string
			Meta map[string]string
		}
	}
	door.Do(http.MethodGet, citadel+"/chronicle", nil).Want(http.StatusOK).Decode(&record)
	verdicts := 0
	for _, event := range record.Events {
		if event.Tool == "shell" && event.Meta["phase"] == "" {
			verdicts++
		}
	}
	if timed := len(ours.seconds) * restClients * callsEach; verdicts < timed {
		l.Fatalf("the Chronicle has %d verdicts for %d calls", verdicts, timed)
	}
	door.Do(http.MethodGet, "/v1/chronicle/verify", nil).Want(http.StatusOK, `"ok":true`)
	work := fmt.Sprintf("REST `shell/exec` of `true`, %d clients", restClients)
	return []row{rateRow(work, restClients*callsEach, "/s", ours, bare).atLeast(1.0/4, "1/4")}
}

func forkExec(program string) error {
	pid, err := syscall.ForkExec(program, []string{"true"}, nil)
	if err != nil {
		return err
	}
	var status syscall.WaitStatus
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		_, err = syscall.Wait4(pid, &status, 0, nil)
	}
	if err == nil && status != 0 {
		err = fmt.Errorf("%s ended with status %d", program, status)
	}
	return err
}

// postTrue returns its failure, since only the benchmark's own goroutine may end it.
func postTrue(door *harness.Door, citadel string) error {
	request, err := http.NewRequest(http.MethodPost, door.Base+citadel+"/shell/exec", strings.NewReader(`{"command":["true"]}`)) //nolint:noctx // the client has a timeout
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+door.Token)
	response, err := door.Client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !strings.Contains(string(body), `"exit_code":0`)) {
		err = fmt.Errorf("shell/exec answered %d: %s", response.StatusCode, body)
	}
	return err
}

func restFileRows(l *lab) []row {
	const size = 10 << 20
	door, citadel := openCitadel(l)
	random := make([]byte, size/2)
	_, _ = rand.Read(random)
	content := hex.EncodeToString(random)
	body, err := json.Marshal(map[string]string{"path": "large", "content": content})
	l.check(err)
	var read harness.Reply
	ours := &contender{name: "REST", run: func() time.Duration {
		start := time.Now()
		door.Do(http.MethodPost, citadel+"/file/write", string(body)).Want(http.StatusOK)
		read = door.Do(http.MethodPost, citadel+"/file/read", `{"path":"large"}`).Want(http.StatusOK)
		return time.Since(start)
	}, after: func() {
		if read.Field("content") != content {
			l.Fatalf("the file was not read back as it was written")
		}
	}}
	l.race(10, ours)
	return []row{soloRow("REST `file/write` and `file/read` of 10 MB", ours)}
}

// restForkRows forks a Citadel whose workspace is a copy of Go's source tree, with one change.
func restForkRows(l *lab) []row {
	project := l.user.in("rest").session.For(l.T)
	project.Write(".runeward/tree.toml", fmt.Sprintf("[host]\ncopy_from = %q\n", l.goTree().dir()))
	project.Must("trust", "tree")
	door := project.With("RUNEWARD_COPY_FROM_ROOTS=" + project.Home).Serve()
	source := citadels + "/" + door.Do(http.MethodPost, citadels, `{"profile":"tree"}`).Want(http.StatusCreated).Field("id")
	door.Do(http.MethodPost, source+"/file/write", `{"path":"note","content":"inherited"}`).Want(http.StatusOK)
	var fork string
	ours := &contender{name: "REST", run: func() time.Duration {
		start := time.Now()
		fork = citadels + "/" + door.Do(http.MethodPost, source+"/fork", "{}").Want(http.StatusCreated).Field("id")
		return time.Since(start)
	}, after: func() {
		door.Do(http.MethodPost, fork+"/shell/exec", `{"command":["cat","note","VERSION"]}`).Want(http.StatusOK, "inheritedgo1")
		door.Do(http.MethodDelete, fork, nil).Want(http.StatusOK)
	}}
	l.race(10, ours)
	return []row{soloRow("REST `fork` of a Citadel that holds Go's source tree", ours)}
}
