package repo

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/internal/osthread"
)

func TestNothingConfiguredIsRun(t *testing.T) {
	f := newFolder(t, started)
	trap, sprung := filepath.Join(t.TempDir(), "trap"), filepath.Join(t.TempDir(), "sprung")
	must(t, os.WriteFile(trap, []byte("#!/bin/sh\necho >>"+sprung+"\nexit 1\n"), 0o755))
	k := f.newTask(`echo '* filter=x diff=x' >.gitattributes; git add .; save a 2; echo 1 >c; git add -N c
		for hook in reference-transaction post-index-change pre-auto-gc; do cp ` + trap + ` .git/hooks/$hook; done
		for key in core.fsmonitor core.pager core.alternateRefsCommand filter.x.clean diff.x.textconv diff.external; do git config $key ` + trap + `; done
		git config filter.x.required true`)

	// Each would fail the step that ran it, even if confinement kept it from reporting.
	_, _, err := k.review().Carry(f.open(f.freeze()))
	must(t, err)
	landing := k.land(true)
	must(t, f.reverse(landing))
	if _, err := os.Stat(sprung); err == nil {
		t.Fatal("a program that the copy configures was run")
	}

	k.exec("git status || true")
	_, err = os.Stat(sprung)
	must(t, err) // control: git itself does run it
}

func TestConfinement(t *testing.T) {
	scratch, store, private := t.TempDir(), t.TempDir(), t.TempDir()
	for _, dir := range []string{scratch, store, private} {
		must(t, os.WriteFile(dir+"/file", nil, 0o600))
	}
	allowed := map[string]bool{}
	must(t, osthread.Once(func() error {
		if err := confineThread(map[string]uint64{scratch: mayWrite, store: mayRead}); err != nil {
			return err
		}
		for name, dir := range map[string]string{"scratch": scratch, "store": store, "private": private} {
			_, err := os.ReadFile(dir + "/file")
			allowed["read "+name], allowed["write "+name] = err == nil, os.WriteFile(dir+"/file", nil, 0o600) == nil
		}
		socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if allowed["socket"] = !errors.Is(err, unix.EPERM); err == nil {
			return unix.Close(socket)
		}
		return nil
	}))
	equal(t, "what is allowed", allowed, map[string]bool{
		"read scratch": true, "write scratch": true, "read store": true, "write store": false,
		"read private": false, "write private": false, "socket": false,
	})
	must(t, os.WriteFile(private+"/file", nil, 0o600)) // other threads stay free
}

func TestGitThatHangsIsEnded(t *testing.T) {
	f := newFolder(t, started)
	shop, err := f.engine.newWorkshop(100 * time.Millisecond)
	must(t, err)
	defer shop.close()
	g, err := shop.snapshot(f.open(f.freeze()), location{".git", "."})
	must(t, err)
	silent, writer, err := os.Pipe()
	must(t, err)
	defer silent.Close()
	defer writer.Close()
	if err = g.run(&command{args: []string{"cat-file", "--batch"}, input: silent}); err == nil {
		t.Fatal("git ended by itself")
	}
	equal(t, "the error", err.Error(), "git cat-file takes too long")
}
