package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Role says why git acts on an ordinary path. It reads well after the path.
type Role string

// Roles.
const (
	InHooks    Role = "among git's hooks"
	HookTarget Role = "a git hook links to it"
	Settings   Role = "git reads it as config"
	LeadsThere Role = "leads to git's hooks or config"
)

// maxLinks is the most that the kernel follows in one path.
const maxLinks = 40

// hookNames are those of githooks(5).
const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
	post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
	reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman post-index-change
	p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit`

// Triggers knows the paths, present or not, that the host's git would run as
// hooks or read as config. Every value of a setting counts and every condition
// of an include holds, since a switch of branch can change which one applies.
//
// Its paths are absolute, and match in any case.
type Triggers struct {
	homes       []string
	sharedHooks []string // core.hooksPath of the system and the user
	roles       map[string]Role
	links       map[string]string // "" for what is no link
	err         error
}

// NewTriggers reads the config of the system and of each possible home.
func NewTriggers(homes []string) *Triggers {
	t := &Triggers{homes: homes, roles: map[string]Role{}, links: map[string]string{}}
	files := []string{"/etc/gitconfig"}
	for _, home := range homes {
		files = append(files, home+"/.gitconfig", home+"/.config/git/config")
	}
	t.sharedHooks = t.readConfigs(files)
	return t
}

// Err tells of config or hooks that could not be read, so that paths may be missing.
func (t *Triggers) Err() error { return t.err }

// AddWorkTree adds the repository whose work tree is exactly dir, if there is one.
func (t *Triggers) AddWorkTree(dir string) { t.Add(repositoryAt(dir)) }

// Add adds the paths of a repository, which may be nil.
func (t *Triggers) Add(r *Repository) {
	if r == nil {
		return
	}
	own := t.readConfigs([]string{r.CommonDir + "/config", r.GitDir + "/config.worktree"})
	t.addHooks(r.CommonDir+"/hooks", r)
	for _, value := range slices.Concat(t.sharedHooks, own) {
		// The hooks of a push start in the git directory, all others in the work tree.
		for _, dir := range slices.Concat(t.expand(value, r.WorkTree), t.expand(value, r.GitDir)) {
			t.addHooks(dir, r)
		}
	}
	if r.GitDir != r.CommonDir && filepath.Base(r.CommonDir) == dotGit {
		t.mirror(filepath.Dir(r.CommonDir), r.WorkTree)
	}
}

// RoleOf returns the role of a path, or "".
func (t *Triggers) RoleOf(path string) Role {
	path = strings.ToLower(path)
	own := t.roles[path]
	for at := path; at != "" && (own == "" || own == LeadsThere); at = at[:max(strings.LastIndexByte(at, '/'), 0)] {
		if t.roles[at] == InHooks {
			return InHooks
		}
	}
	return own
}

// mark lets no role displace one that covers more.
func (t *Triggers) mark(path string, role Role) {
	path = strings.ToLower(path)
	if known := t.roles[path]; known == "" || known == LeadsThere || role == InHooks {
		t.roles[path] = role
	}
}

// mirror gives a linked worktree's files the roles that they get once they are merged into the main one.
func (t *Triggers) mirror(main, linked string) {
	mirrored := map[string]Role{}
	for path, role := range t.roles {
		if inner, ok := strings.CutPrefix(path, strings.ToLower(main)+"/"); ok {
			mirrored[linked+"/"+inner] = role
		}
	}
	for path, role := range mirrored {
		t.mark(path, role)
	}
}

// readConfigs marks files and all that they include, and returns their values of core.hooksPath.
func (t *Triggers) readConfigs(files []string) (hooksPaths []string) {
	seen := map[[2]string]bool{}
	for ; len(files) > 0; files = files[1:] {
		// An include starts from where the file is named, not from where a link leads.
		dir, name := filepath.Split(files[0])
		dir = t.follow(dir)
		file := t.follow(dir + "/" + name)
		if seen[[2]string{dir, file}] {
			continue
		}
		seen[[2]string{dir, file}] = true
		t.mark(file, Settings)
		content, err := readRegular(unix.AT_FDCWD, file, 0, maxTextSize)
		t.fail(file, err)
		for _, s := range ParseConfig(content) {
			switch {
			case s.Value == "":
			case s.Section == "core" && s.Key == "hookspath":
				hooksPaths = append(hooksPaths, s.Value)
			case (s.Section == "include" || s.Section == "includeif") && s.Key == "path":
				files = append(files, t.expand(s.Value, dir)...)
			}
		}
	}
	return hooksPaths
}

func (t *Triggers) addHooks(dir string, r *Repository) {
	if dir = t.follow(dir); strings.HasPrefix(r.WorkTree+"/", dir+"/") {
		// The directory holds the whole project, most of which is no hook.
		for name := range strings.FieldsSeq(hookNames) {
			t.mark(t.follow(dir+"/"+name), InHooks)
		}
		return
	}
	t.mark(dir, InHooks)
	entries, err := os.ReadDir(dir)
	if !isUnreachable(err) {
		t.fail(dir, err)
	}
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink && !strings.HasSuffix(entry.Name(), ".sample") {
			t.mark(t.follow(dir+"/"+entry.Name()), HookTarget)
		}
	}
}

// expand returns what a path in a setting can mean, if relative ones start at dir.
func (t *Triggers) expand(value, dir string) (paths []string) {
	first, rest, _ := strings.Cut(value, "/")
	switch name, inHome := strings.CutPrefix(first, "~"); {
	case first == "":
		return []string{value}
	case !inHome:
		return []string{dir + "/" + value}
	case name == "":
		for _, home := range t.homes {
			paths = append(paths, home+"/"+rest)
		}
	default:
		if account, err := user.Lookup(name); err == nil {
			paths = append(paths, account.HomeDir+"/"+rest)
		}
	}
	return paths
}

// follow resolves a path as if each missing directory were there, and marks
// all that it passes. The root is "".
func (t *Triggers) follow(path string) (at string) {
	names, followed := strings.Split(path, "/"), 0
	for len(names) > 0 {
		name := names[0]
		switch names = names[1:]; name {
		case "", ".":
			continue
		case "..":
			at = at[:max(strings.LastIndexByte(at, '/'), 0)]
			continue
		}
		next := at + "/" + name
		t.mark(next, LeadsThere)
		target := t.readlink(next)
		if target == "" || followed == maxLinks {
			at = next
			continue
		}
		if followed++; filepath.IsAbs(target) {
			at = ""
		}
		names = append(strings.Split(target, "/"), names...)
	}
	return at
}

func (t *Triggers) readlink(path string) string {
	target, known := t.links[path]
	if !known {
		var err error
		if target, err = os.Readlink(path); !errors.Is(err, unix.EINVAL) && !isUnreachable(err) {
			t.fail(path, err)
		}
		t.links[path] = target
	}
	return target
}

func (t *Triggers) fail(path string, err error) {
	if err != nil && t.err == nil {
		t.err = fmt.Errorf("read %q: %w", path, err)
	}
}
