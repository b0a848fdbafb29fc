package main

import "fmt"

const ignoredFiles = 100_000

// fillIgnored spreads empty files over two ignored directories, a hundred to each subdirectory.
var fillIgnored = []string{"sh", "-ec", fmt.Sprintf(`for top in node_modules target; do for n in $(seq %d); do
	mkdir -p $top/p$n; (cd $top/p$n; touch $(seq -f f%%g.js 100))
done; done`, ignoredFiles/2/100)}

// ignoredCase has the commands that are timed on one folder.
type ignoredCase struct{ exec, unnamed, status *contender }

func ignoredRows(l *lab) []row {
	prepare := func(name string, inFolder, inCopy bool) ignoredCase {
		project := l.user.moduleCopy("ignored-" + name)
		project.output("sh", "-ec", `printf '/node_modules/\n/target/\n' >>.gitignore; git init -q; git add -f .; git commit -qm Start`)
		if inFolder {
			project.output(fillIgnored...)
		}
		id := project.newTask()
		if inCopy {
			project.output(inTask(id)(fillIgnored...)...)
		}
		if inFolder || inCopy {
			project.expect(fmt.Sprint(ignoredFiles), inTask(id)("sh", "-c", "find node_modules target -type f | wc -l")...)
		}
		project.appendLine(inTask(id), editedLine, project.spread(10)...)
		project.expect("10 file changes: +0 ~10 -0", "runeward", "status", id)
		const peer = "with none"
		return ignoredCase{
			exec:    sandboxed(peer, project, inTask(id)),
			unnamed: sandboxed(peer, project, prefixed("runeward", "exec", "--")),
			status:  project.contender(peer, "runeward", "status", id),
		}
	}
	none, made, present := prepare("none", false, false), prepare("made", false, true), prepare("present", true, false)
	l.race(100, none.exec, none.unnamed, none.status, made.exec, made.unnamed, made.status, present.exec, present.unnamed, present.status)

	rows := func(where string, with ignoredCase) []row {
		compare := func(work string, ours, peer *contender) row {
			return timeRow(fmt.Sprintf("%s, %d ignored files %s", work, ignoredFiles, where), ours, peer).atMost(1.2, "1.2")
		}
		return []row{
			compare("`exec -- true`", with.exec, none.exec),
			compare("`exec -- true`, task left out", with.unnamed, none.unnamed),
			compare("`status`", with.status, none.status),
		}
	}
	return append(rows("made in the task", made), rows("in the folder", present)...)
}
