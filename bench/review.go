package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/runeward/runeward/client/api"
)

// changeSizes are the numbers of edited files, each with its rounds.
var changeSizes = []struct{ files, rounds int }{{10, 15}, {largeChange, 7}}

const largeChange = 1000

// A change is the same edits, which can be made anywhere.
type change struct {
	files []string
	round int
}

// edit makes each file differ from all its earlier versions, so that git has new objects to store.
func (c *change) edit(at place, launch launcher) {
	c.round++
	at.appendLine(launch, fmt.Sprint(editedLine, " ", c.round), c.files...)
}

func (c *change) work(verb string) string {
	return fmt.Sprintf("`%s`, %d files of Go's tree", verb, len(c.files))
}

// forEachChange gives measure two clones of Go's tree: the folder of a task, and one for git.
func forEachChange(l *lab, measure func(folder, peer place, id string, c *change, rounds int) []row) (rows []row) {
	tree := l.goTree()
	folder, peer := tree.checkout("folder"), tree.checkout("peer")
	id := folder.newTask()
	for _, size := range changeSizes {
		rows = append(rows, measure(folder, peer, id, &change{files: tree.spread(size.files)}, size.rounds)...)
	}
	return rows
}

// timeDiff times a process that must print a patch of every changed file.
func (c *change) timeDiff(at place, argv ...string) time.Duration {
	var stdout strings.Builder
	took := at.run(nil, &stdout, argv...)
	if got := strings.Count("\n"+stdout.String(), "\ndiff --git "); got != len(c.files) {
		at.Fatalf("%q printed a patch of %d files, not %d", argv, got, len(c.files))
	}
	return took
}

func diffRows(l *lab) []row {
	return forEachChange(l, func(folder, peer place, id string, c *change, rounds int) []row {
		c.edit(folder, inTask(id))
		c.edit(peer, outside)
		ours := &contender{run: func() time.Duration { return c.timeDiff(folder, "runeward", "diff", id) }}
		git := &contender{name: "`git diff`", run: func() time.Duration { return c.timeDiff(peer, "git", "diff") }}
		l.race(rounds, ours, git)
		folder.output("runeward", "rollback", id)
		peer.output("git", "checkout", ".")
		return []row{timeRow(c.work("diff"), ours, git)}
	})
}

func rollbackRows(l *lab) []row {
	return forEachChange(l, func(folder, peer place, id string, c *change, rounds int) []row {
		ours := &contender{
			before: func() { c.edit(folder, inTask(id)) },
			run: func() time.Duration {
				return folder.expect(fmt.Sprintf("rolled back %d changes", len(c.files)), "runeward", "rollback", id)
			},
		}
		git := &contender{
			name:   "`git checkout .`, `git clean -fd`",
			before: func() { c.edit(peer, outside) },
			run:    func() time.Duration { return peer.time("git", "checkout", ".") + peer.time("git", "clean", "-fd") },
			after:  func() { peer.wantGitChanges(0) },
		}
		l.race(rounds, ours, git)
		return []row{timeRow(c.work("rollback"), ours, git).atMost(1.0/2, "1/2")}
	})
}

func syncRows(l *lab) []row {
	return forEachChange(l, func(folder, _ place, id string, c *change, rounds int) []row {
		folder.appendLine(inTask(id), editedLine, "README.md") // work of its own, to be carried over
		ours := &contender{
			before: func() { c.edit(folder, outside) },
			run: func() time.Duration {
				var printed bytes.Buffer
				var result api.SyncResult
				took := folder.run(nil, &printed, "runeward", "sync", "--json", id)
				if l.check(json.Unmarshal(printed.Bytes(), &result)); len(result.Taken) != len(c.files) {
					l.Fatalf("sync took %d files, not %d", len(result.Taken), len(c.files))
				}
				return took
			},
		}
		l.race(rounds, ours)
		return []row{soloRow(c.work("sync"), ours)}
	})
}

func commitRows(l *lab) []row {
	return forEachChange(l, func(folder, peer place, id string, c *change, rounds int) []row {
		var commit []string
		ours := &contender{
			before: func() { c.edit(folder, inTask(id)); commit = folder.approvedCommit(id) },
			run: func() time.Duration {
				return folder.expect(fmt.Sprintf("committed %d changes", len(c.files)), commit...)
			},
		}
		git := &contender{
			name:   "`git add -A`, `git commit`, `sync -f`",
			before: func() { c.edit(peer, outside) },
			run: func() time.Duration {
				return peer.time("git", "add", "-A") +
					peer.expect(fmt.Sprintf(" %d files changed", len(c.files)), "git", "commit", "-m", "Edit") +
					peer.time("sync", "-f", ".")
			},
		}
		l.race(rounds, ours, git)
		committed := timeRow(c.work("commit"), ours, git)
		if len(c.files) == largeChange {
			committed = committed.atMost(1, "1")
		}

		// As many rounds again take back each of those commits.
		undo := &contender{run: func() time.Duration {
			return folder.expect(fmt.Sprintf("(%d changes)", len(c.files)), "runeward", "undo", id)
		}}
		l.race(rounds, undo)
		folder.wantGitChanges(0)
		return []row{committed, soloRow(c.work("undo"), undo)}
	})
}

// approvedCommit reviews a task, and returns the command that commits it even if a rule asks.
func (p place) approvedCommit(id string) []string {
	var status api.Status
	p.check(json.Unmarshal([]byte(p.output("runeward", "status", "--json", id)), &status))
	return []string{"runeward", "commit", id, "--approve", "--reviewed", status.Digest}
}
