package hostview

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const (
	// imageHome is where an image shows the task's home. The caller's own path could cover tools that the image keeps in /root.
	imageHome = "/home/runeward"
	// terminalVariables are all that an image gets of the caller's: the rest describe this machine.
	terminalVariables = "TERM COLORTERM NO_COLOR FORCE_COLOR TZ"
)

// Image stands in a [Request] for a root that is not the host's.
type Image struct{ Env []string }

// showsNothing reports whether the sandbox sees none of the host's files.
func (r Request) showsNothing() bool {
	holes := r.Holes
	return r.Image != nil && r.Folder == "" && len(slices.Concat(holes.AllowWrite, holes.Reveal, holes.Hide, r.Revealed, r.Tools)) == 0
}

// showsOwnTools reports whether the sandbox has the owner's toolchains and settings, and its home at the owner's path.
func (r Request) showsOwnTools() bool { return r.Image == nil && !r.Bare }

// Environ returns the image's environment, with a PATH, less what says where a sandbox can write.
func (i Image) Environ() []string { return formatEnv(i.variables()) }

func (i Image) variables() map[string]string {
	env := Request{Env: slices.Concat(i.Env, []string{"PATH=" + defaultPath})}.Variables()
	maps.DeleteFunc(env, func(name, _ string) bool { return name == "" || listed(fixedVariables, name) })
	return env
}

func (v *view) imageEnvironment() map[string]string {
	env := cmp.Or(v.request.Image, &Image{}).variables()
	env["HOME"], env["TMPDIR"] = imageHome, "/tmp"
	for name := range strings.FieldsSeq(terminalVariables) {
		if value, set := v.env[name]; set {
			env[name] = value
		}
	}
	return env
}

// ImageQuestions lists the commands that tell where an image's tools fetch from, and the variables to add for each.
func ImageQuestions() (questions []Question) {
	for _, manager := range imageManagers() {
		for _, question := range manager.questions {
			questions = append(questions, Question{
				Argv: append([]string{manager.program}, strings.Fields(question)...), Env: strings.Fields(manager.env + " " + offlineEnv),
			})
		}
	}
	return questions
}

// Question is a command to run in an image.
type Question struct {
	Argv, Env []string
	Output    []byte
}

// imageManagers adds those whose settings, on the host, are read rather than asked for.
func imageManagers() []packageManager {
	words := func(_ *caller, output []byte) []string {
		return strings.FieldsFunc(strings.ReplaceAll(string(output), `\n`, " "), func(r rune) bool { return strings.ContainsRune(" \t\n'", r) })
	}
	managers := append(packageManagers(),
		packageManager{tool: "apk", program: "grep", questions: []string{"^[^#] /etc/apk/repositories"}, addresses: words},
		packageManager{tool: "pip", program: "pip", questions: []string{"config list"}, addresses: words})
	for i := range managers {
		if managers[i].tool == "apt" {
			managers[i].addresses = words // a list of mirrors that it names is no file of the host's
		}
	}
	return managers
}

func imageRegistries(answered []Question) []Registry {
	var feeds []feed
	for _, manager := range imageManagers() {
		for _, question := range answered {
			if len(question.Argv) == 0 || question.Argv[0] != manager.program {
				continue
			}
			for _, address := range manager.addresses(nil, question.Output) {
				address, _ = stripCredentials(address)
				feeds = appendFeed(feeds, manager.tool, address, credential{})
			}
		}
	}
	return registriesOf(feeds, nil)
}
