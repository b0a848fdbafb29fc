package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const editedLine = "// edited"

func firstNewRows(l *lab) []row {
	tree := l.goTree()
	files, treeSize := len(tree.tracked()), l.diskUsage(tree.dir())
	ours := newContender(tree, func(id string, grew float64) {
		if grew < treeSize/2 {
			l.Fatalf("new stored %.0f bytes of a folder of %.0f, so it was not the first", grew, treeSize)
		}
		tree.output("runeward", "rm", id)
		tree.output("runeward", "gc", "--discards", "--yes")
	})
	checkout := tree.dir() + "-worktree"
	git := &contender{
		name: "`git worktree add`, `sync -f`",
		run: func() time.Duration {
			return tree.time("git", "worktree", "add", "--detach", checkout) + tree.time("sync", "-f", checkout)
		},
		after: func() { tree.output("git", "worktree", "remove", "--force", checkout) },
	}
	l.race(5, ours, git)
	return []row{timeRow(fmt.Sprintf("first `new`, %d files", files), ours, git).atMost(1.0/2, "1/2")}
}

func laterNewRows(l *lab) []row {
	tree := l.goTree()
	git := gitStatus(tree, 0)
	tree.newTask()
	var growth []float64
	ours := newContender(tree, func(_ string, grew float64) { growth = append(growth, grew) })
	l.race(30, ours, git)
	disk := sizeRow("later `new`, disk", median(growth))
	return []row{
		timeRow("later `new`", ours, git).atMost(1.5, "1.5"),
		disk.judged("< 1 MB", disk.measured < 1),
	}
}

// newContender times `new`, then tells done the task and the bytes that it added to the state directory.
func newContender(tree place, done func(id string, grew float64)) *contender {
	var before float64
	var printed strings.Builder
	return &contender{
		before: func() { printed.Reset(); before = tree.diskUsage(tree.daemon.StateDir) },
		run:    func() time.Duration { return tree.run(nil, &printed, "runeward", "new") },
		after:  func() { done(tree.taskID(printed.String()), tree.diskUsage(tree.daemon.StateDir)-before) },
	}
}

// diskUsage counts hard links once and leaves out mounted copies.
func (l *lab) diskUsage(dir string) float64 {
	size, _, _ := strings.Cut(l.root.output("du", "--summarize", "--one-file-system", "--block-size=1", dir), "\t")
	bytes, err := strconv.ParseFloat(size, 64)
	l.check(err)
	return bytes
}

func (p place) wantGitChanges(changes int) {
	if listed := p.output("git", "status", "--porcelain", "-z"); strings.Count(listed, "\x00") != changes {
		p.Fatalf("git status in %s should list %d changes: %q", p.dir(), changes, listed)
	}
}

func gitStatus(tree place, changes int) *contender {
	tree.wantGitChanges(changes)
	return tree.contender("`git status`", "git", "status")
}

func statusRows(l *lab) []row {
	ours, git := statusContenders(l.goTree())
	oursLarge, gitLarge := statusContenders(l.largeTree())
	l.race(50, ours, git, oursLarge, gitLarge)

	large := fmt.Sprintf("`status`, 10 changes in %d files", largeTreeFiles)
	first := timeRow("`status`, 10 changes in Go's tree", ours, git).atMost(1.0/4, "1/4")
	git.name, ours.name = "`git status` in Go's tree", "`status` in Go's tree"
	return []row{
		first,
		timeRow(large, oursLarge, gitLarge).atMost(1.0/4, "1/4"),
		timeRow(large, oursLarge, git).atMost(1.0/4, "1/4"),
		timeRow(large, oursLarge, ours),
	}
}

// statusContenders makes the same changes in a task and in a second checkout.
// In the folder itself, git's changes would be drift for the task.
func statusContenders(tree place) (ours, git *contender) {
	files := tree.spread(10)
	checkout := tree.checkout("changed")
	checkout.appendLine(outside, editedLine, files...)

	id := tree.newTask()
	tree.appendLine(inTask(id), editedLine, files...)
	tree.expect("10 file changes: +0 ~10 -0", "runeward", "status", id)
	return tree.contender("status", "runeward", "status", id), gitStatus(checkout, len(files))
}
