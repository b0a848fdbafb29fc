package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/runeward/runeward/daemon/charter"
)

// Tools whose actions have more to them than their text.
const (
	toolCitadel    = "citadel"
	toolFileRead   = "file.read"
	toolFilePrefix = "file."
)

// Action is one governed call.
type Action struct {
	Tool, Text string
	// Argv defaults to Text, split on whitespace. A search's is its query and its path.
	Argv []string
}

// Judge is the policy's word on an action. A terminal and a fork never ask.
func (p *Policy) Judge(action Action) Decision {
	layers := p.layers
	if action.Tool == charter.ToolShell {
		layers = p.shell
	} else if len(p.ancestors) > 0 {
		layers = slices.Concat(layers, p.ancestors)
	}
	return p.judgeAction(layers, action).Decision
}

// JudgeCommand judges argv, and every command that it visibly starts, as the tool "shell".
func (p *Policy) JudgeCommand(argv []string) Decision {
	return p.Judge(Action{Tool: charter.ToolShell, Argv: argv})
}

// JudgeHostCommand judges a Charter's host.command. To name it is to allow it, unless a rule or another Charter does not.
func (p *Policy) JudgeHostCommand(of *charter.Charter) Decision {
	named := *p
	named.namedBy = of
	named.shell = slices.DeleteFunc(slices.Clone(p.shell), func(l Layer) bool { return l.ancestor }) // they name the same
	return named.JudgeCommand(of.Host.Command)
}

// JudgeFork judges copying the workspace into a Citadel of the Charter named target.
func (p *Policy) JudgeFork(target string) Decision {
	return p.Judge(Action{Tool: toolCitadel, Text: "fork", Argv: []string{target}})
}

// JudgeTerminal judges opening an interactive shell.
func (p *Policy) JudgeTerminal() Decision {
	return p.Judge(Action{Tool: charter.ToolTerminal, Text: "attach"})
}

// JudgesExecs reports whether [Policy.JudgeExec] could refuse anything.
func (p *Policy) JudgesExecs() bool { return len(p.shell) > 0 || p.deniesUnmatched }

// JudgeExec judges an execve of the file at program. Defaults and catch-alls
// apply only if it is direct, as when typed at a terminal: a command that is
// allowed must be able to run its helpers.
func (p *Policy) JudgeExec(program string, argv []string, direct bool) Decision {
	if !p.JudgesExecs() {
		return allowedByDefault()
	}
	commands, err := commandsOfExec(program, argv)
	if err != nil {
		return cannotJudge(err)
	}
	for i := range commands {
		commands[i].incidental = commands[i].incidental || !direct
	}
	return p.judge(p.shell, charter.ToolShell, commands).Decision
}

func (p *Policy) judgeAction(layers []Layer, action Action) finding {
	if len(layers) == 0 && !p.deniesUnmatched {
		return finding{Decision: allowedByDefault()}
	}
	commands, err := action.commands(p.workdir)
	if err != nil {
		return finding{Decision: cannotJudge(err)}
	}
	found := p.judge(layers, action.Tool, commands)
	if found.Verdict == Ask && (action.Tool == charter.ToolTerminal || action.Tool == toolCitadel) {
		found.Verdict = Deny
	}
	return found
}

// commands lists all that must pass for the action to.
func (a Action) commands(workdir string) ([]command, error) {
	argv, text := a.Argv, a.Text
	if len(argv) == 0 {
		argv = strings.Fields(text)
	}
	switch {
	case a.Tool == charter.ToolShell:
		commands, err := commandsOf(argv)
		if len(commands) > 0 && text != "" {
			commands[0].action = text
		}
		// Splitting tears quotes apart, so such a script is no fault of the action's.
		if len(commands) > 0 && len(a.Argv) == 0 {
			err = nil
		}
		return withExecs(commands), err
	case a.Tool == toolFileRead && len(a.Argv) == 2:
		return []command{{action: argv[0], programs: namesOf(argv[0])}, commandOfPath(argv[1], workdir)}, nil
	case strings.HasPrefix(a.Tool, toolFilePrefix):
		if text == "" && len(argv) > 0 {
			text = argv[0]
		}
		return []command{commandOfPath(text, workdir)}, nil
	case len(argv) == 0:
		return []command{{action: text}}, nil
	default:
		return []command{{action: text, programs: programsOf(argv)}}, nil
	}
}

// withExecs adds each command whose program has a directory as its execve will show it.
// It stays as written too, so that allowing "go *" does not allow ./go.
func withExecs(commands []command) []command {
	for _, c := range commands {
		program, _, _ := strings.Cut(c.action, " ")
		if directory, _ := path.Split(program); directory != "" {
			c.alias, c.incidental = c.action[len(directory):], true
			commands = append(commands, c)
		}
	}
	return commands
}

// commandOfPath has a cleaned path in its absolute form and, inside the workdir, its relative one.
func commandOfPath(name, workdir string) command {
	absolute := path.Clean(name)
	if !path.IsAbs(name) {
		absolute = path.Join(workdir, name)
	}
	if rest, inside := relative(workdir, absolute); inside {
		return command{action: rest, alias: absolute, programs: append(namesOf(rest), absolute)}
	}
	return command{action: absolute, programs: namesOf(absolute)}
}

// commandsOfExec also goes by the file's own name, since argv[0] is the caller's to choose.
func commandsOfExec(program string, argv []string) ([]command, error) {
	if len(argv) == 0 {
		argv = []string{program}
	}
	calledAs := func(name string) []string { return append([]string{name}, argv[1:]...) }
	called, name := path.Base(argv[0]), path.Base(program)
	if slices.Contains(shells, name) && !slices.Contains(shells, called) {
		argv, called = calledAs(program), name
	}
	commands, err := commandsOf(argv)
	if err != nil {
		return nil, err
	}
	self := &commands[0]
	self.programs = append(self.programs, namesOf(program)...)
	if called != argv[0] {
		self.alias = strings.Join(calledAs(called), " ")
	}
	if name != called {
		commands = append(commands, command{action: strings.Join(calledAs(name), " "), programs: self.programs, incidental: true})
	}
	return commands, nil
}
