package hostview

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runeward/runeward/daemon/worker/git"
)

// maxIncludes bounds the files that one configuration reads, cycles included.
const maxIncludes = 32

const (
	harmlessGitSections = "color advice column"
	harmlessGitKeys     = `user.name user.email author.name author.email committer.name committer.email init.defaultbranch
		core.autocrlf core.eol core.safecrlf core.quotepath core.whitespace core.abbrev core.commentchar safe.directory
		pull.rebase pull.ff push.default push.autosetupremote fetch.prune merge.ff merge.conflictstyle
		rebase.autosquash rebase.autostash diff.algorithm diff.renames diff.colormoved branch.sort tag.sort log.date`
)

func isHarmlessToGit(s git.Setting) bool {
	switch s.Section {
	case "alias":
		return !strings.HasPrefix(s.Value, "!") && !holdsCredentials(s.Value)
	case "filter": // without it, each LFS file looks modified
		return s.Subsection == "lfs" && !holdsCredentials(s.Value)
	case "url": // a rewrite to SSH cannot work without the user's keys
		return s.Key == "insteadof" && strings.HasPrefix(s.Subsection, "http") && !holdsCredentials(s.Subsection+" "+s.Value)
	}
	return listed(harmlessGitSections, s.Section) || s.Subsection == "" && listed(harmlessGitKeys, s.Section+"."+s.Key)
}

func harmlessToGit(settings []git.Setting) []git.Setting {
	return slices.DeleteFunc(settings, func(s git.Setting) bool { return !isHarmlessToGit(s) })
}

// systemGitConfig also makes git compare only size and mtime. Inode and ctime
// differ in a copy, and git would read every file again.
func (v *view) systemGitConfig() string {
	var settings []git.Setting
	if v.request.Bare {
		settings = harmlessToGit(v.gitSettings("", "/etc/gitconfig"))
	} else if !listed("1 true yes on", v.env["GIT_CONFIG_NOSYSTEM"]) {
		settings = harmlessToGit(v.gitSettings("", cmp.Or(v.pathIn("GIT_CONFIG_SYSTEM"), "/etc/gitconfig")))
	}
	return git.FormatConfig(append(settings,
		git.Setting{Section: "core", Key: "checkstat", Value: "minimal"},
		git.Setting{Section: "core", Key: "trustctime", Value: "false"}))
}

// userGitFiles returns the harmless part of the user's configuration as it
// applies to the folder, and the user's own ignore rules.
func (v *view) userGitFiles() (config, ignore string) {
	files, gitDir := v.hostPaths("$XDG_CONFIG_HOME/git/config ~/.gitconfig"), ""
	if file := v.pathIn("GIT_CONFIG_GLOBAL"); file != "" {
		files = []string{file}
	}
	if v.folder != "" {
		if repository := git.Discover(v.folder); repository != nil {
			gitDir = repository.GitDir
		}
	}
	settings, ignoreFile := v.gitSettings(gitDir, files...), v.hostPath("$XDG_CONFIG_HOME/git/ignore")
	for _, s := range settings {
		if s.Section == "core" && s.Key == "excludesfile" {
			ignoreFile = v.expandHome(s.Value)
		}
	}
	// Any text passes for ignore rules, so only the name tells them from a private file.
	if name := strings.ToLower(filepath.Base(v.locate(ignoreFile).path)); strings.Contains(name, "ignore") || strings.Contains(name, "exclude") {
		ignore = v.readHarmless(ignoreFile)
	}
	return git.FormatConfig(harmlessToGit(settings)), ignore
}

// gitSettings reads files and what they include for the repository at gitDir.
func (v *view) gitSettings(gitDir string, files ...string) []git.Setting {
	var settings []git.Setting
	var read func(file string)
	budget := maxIncludes
	read = func(file string) {
		if budget--; budget < 0 || v.isConfidential(v.resolve(file, "").path) {
			return
		}
		for _, s := range git.ParseConfig([]byte(v.read(file))) {
			included := s.Section == "include" || s.Section == "includeif" && v.includeApplies(s.Subsection, file, gitDir)
			switch path := v.expandHome(s.Value); {
			case !included || s.Key != "path":
				settings = append(settings, s)
			case filepath.IsAbs(path):
				read(path)
			default:
				read(filepath.Dir(file) + "/" + path)
			}
		}
	}
	for _, file := range files {
		read(file)
	}
	return settings
}

// includeApplies knows the gitdir conditions, by which people pick an identity.
func (c *caller) includeApplies(condition, file, gitDir string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	switch {
	case strings.HasPrefix(pattern, "~/"):
		pattern = c.locate(c.home).path + pattern[1:]
	case strings.HasPrefix(pattern, "./"):
		pattern = filepath.Dir(file) + pattern[1:]
	case !filepath.IsAbs(pattern):
		pattern = "**/" + pattern
	}
	if kind == "gitdir/i" {
		kind, pattern, gitDir = "gitdir", strings.ToLower(pattern), strings.ToLower(gitDir)
	}
	return kind == "gitdir" && git.NewPatterns([]string{pattern}).Match(gitDir, true)
}
