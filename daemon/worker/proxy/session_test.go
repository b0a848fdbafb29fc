package proxy

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

// channelGate allows everything, once the test has read of it.
type channelGate chan string

func (g channelGate) Judge(host string, port uint16) Verdict {
	g <- fmt.Sprint("judge ", host, " ", port)
	return Verdict{Allow: true}
}

func (g channelGate) Witness(host string, _ uint16, outcome api.Outcome, detail string) {
	g <- fmt.Sprint(outcome, " ", host, " ", detail)
}

// attachToTest lets the test play the worker.
func attachToTest(t *testing.T) (*Session, *wire.Conn, channelGate) {
	near, file, err := wire.Pair()
	if err != nil {
		t.Fatal(err)
	}
	far, gate := must(wire.FromFile(file)), make(channelGate)
	session := must(Attach(near, []*os.File{os.Stdin, os.Stdin}, false, gate))
	request := must(far.Receive())
	defer request.Close()
	worker := must(wire.FromFile(request.Files[0]))
	t.Cleanup(func() { near.Close(); far.Close(); worker.Close(); session.Close() })
	return session, worker, gate
}

func TestTheWorkersWordsAreCleaned(t *testing.T) {
	_, worker, gate := attachToTest(t)
	for _, c := range []struct {
		kind    string
		sent    note
		want    string
		allowed bool
	}{
		{kindJudge, note{Host: "OK.test.", Port: 80}, "judge ok.test 80", true},
		{kindJudge, note{Host: "ok.test\n"}, "refused (malformed) ", false},
		{kindWitness, note{Host: "\x1b", Outcome: "fine", Detail: "a\x1b[2J\n"}, "failed (malformed) a?[2J?", false},
		{kindWitness, note{Host: "A.test", Outcome: api.Cut, Detail: strings.Repeat("x", 3000)}, "cut a.test xxx", false},
	} {
		_ = worker.Send(c.kind, c.sent)
		if got := <-gate; !strings.HasPrefix(got, c.want) || len(got) > 2*maxDetail {
			t.Errorf("%+v: the gate heard %q, want %q", c.sent, got, c.want)
		}
		if c.kind == kindJudge {
			var answer note
			if err := must(worker.Receive()).Decode(&answer); err != nil || answer.Verdict.Allow != c.allowed {
				t.Errorf("%+v: answered %+v, %v", c.sent, answer, err)
			}
		}
	}
}

func TestAWorkerThatBreaksTheProtocolIsDropped(t *testing.T) {
	for name, misbehave := range map[string]func(*wire.Conn){
		"unknown kind": func(c *wire.Conn) { _ = c.Send("other", note{}) },
		"wrong body":   func(c *wire.Conn) { _ = c.Send(kindJudge, "text") },
		"huge frame":   func(c *wire.Conn) { _ = c.Send(kindWitness, note{Detail: strings.Repeat("x", maxFrame)}) },
		"flood": func(c *wire.Conn) {
			for range 2*maxConnections + 1 {
				_ = c.Send(kindJudge, note{Host: "ok.test"})
			}
		},
	} {
		session, worker, _ := attachToTest(t)
		misbehave(worker)
		if <-session.Done(); session.Flush() == nil {
			t.Errorf("%s: Flush succeeded", name)
		}
	}
}

func TestAStandInNeverChangesItsName(t *testing.T) {
	var table standIns
	given := map[netip.Addr]string{}
	for i := range maxNames + 10 {
		name := fmt.Sprint(i, ".test")
		if address, ok := table.address(name); ok != (i < maxNames) {
			t.Fatalf("name %d: given %v", i, ok)
		} else if ok {
			given[address] = name
		}
	}
	if len(given) != maxNames {
		t.Fatalf("%d names share %d addresses", maxNames, len(given))
	}
	for address, name := range given {
		again, _ := table.address(name)
		if host, stale := table.host(address); host != name || stale || again != address || address.As4()[2] == 0 {
			t.Fatalf("%s was %s, and is %s at %s", address, name, host, again)
		}
	}
	var fresh standIns
	old, _ := table.address("0.test")
	fresh.address("other.test")
	if host, stale := fresh.host(old); !stale {
		t.Errorf("after a restart %s means %s", old, host)
	}
}
