package policy

import (
	"errors"
	"path"
	"slices"
	"strings"
)

// Limits on unwrapping one command line.
const (
	maxLaunchDepth = 16
	maxJudgedBytes = 16 << 20
)

var (
	errTooDeep  = errors.New("it is nested too deeply; split it up")
	errTooLarge = errors.New("it is too large; split it up")
)

var (
	shells = []string{"sh", "bash", "dash", "ash", "ksh", "zsh", "fish"}
	// plainBuiltins only steer the script that they are in.
	plainBuiltins = []string{
		":", "[", "break", "cd", "continue", "declare", "exit", "export", "false", "local",
		"readonly", "return", "set", "shift", "test", "true", "typeset", "unset", "wait",
	}
	systemPrograms = []string{"", "/bin/", "/usr/bin/", "/usr/local/bin/"}
)

// A command is one thing to judge.
type command struct {
	action   string
	alias    string   // another spelling that a rule may match, if any
	programs []string // what match_argv may match
	// An incidental command only starts or steers others, which are judged
	// themselves. A rule can refuse it, but the default does not.
	incidental bool
}

func (c command) forms(yield func(string) bool) {
	if yield(c.action) && c.alias != "" {
		yield(c.alias)
	}
}

func (c command) size() int {
	const overhead = 16
	size := overhead + len(c.action)
	for _, program := range c.programs {
		size += len(program)
	}
	return size
}

// A collector gathers the commands that a command line visibly starts.
type collector struct {
	commands []command
	bytes    int
}

func commandsOf(argv []string) ([]command, error) {
	if len(argv) == 0 {
		return nil, errors.New("it is empty")
	}
	var c collector
	err := c.addCommand(argv, "", 0)
	// A script that only steers can still write files, by redirection.
	if len(c.commands) > 0 && !slices.ContainsFunc(c.commands, func(c command) bool { return !c.incidental }) {
		c.commands[0].incidental = false
	}
	return c.commands, err
}

// addCommand adds argv and what it starts. shell runs the script that argv is part of, if any.
func (c *collector) addCommand(argv []string, shell string, depth int) error {
	if depth > maxLaunchDepth {
		return errTooDeep
	}
	directory, name := path.Split(argv[0])
	self := command{action: strings.Join(argv, " "), programs: programsOf(argv)}
	if c.bytes += self.size(); c.bytes > maxJudgedBytes {
		return errTooLarge
	}
	index := len(c.commands)
	c.commands = append(c.commands, self)

	var err error
	inScript := shell != ""
	switch inner := launched(argv); {
	case len(inner) > 0:
		err = c.addCommand(inner, shell, depth+1)
	case slices.Contains(shells, name):
		err = c.addScript(scriptOf(argv), name, depth+1)
	case inScript && argv[0] == "eval":
		err = c.addScript(strings.Join(argv[1:], " "), shell, depth+1)
	case inScript && argv[0] == "trap" && len(argv) > 2 && !strings.HasPrefix(argv[1], "-"):
		err = c.addScript(argv[1], shell, depth+1)
	}
	// A project's own ./sh is a program like any other.
	startsOthers := len(c.commands) > index+1 && slices.Contains(systemPrograms, directory)
	c.commands[index].incidental = startsOthers || inScript && slices.Contains(plainBuiltins, argv[0])
	return err
}

// programsOf returns the names of the program, and of the first word of any script that it is given.
func programsOf(argv []string) []string {
	programs := namesOf(argv[0])
	for word := range strings.FieldsSeq(scriptBehindLaunchers(argv)) {
		return append(programs, namesOf(word)...)
	}
	return programs
}

func namesOf(program string) []string {
	if base := path.Base(program); base != program {
		return []string{program, base}
	}
	return []string{program}
}

// scriptBehindLaunchers returns the script that argv hands to a shell, or nothing.
func scriptBehindLaunchers(argv []string) string {
	for depth := 0; depth <= maxLaunchDepth && len(argv) > 0; depth++ {
		if slices.Contains(shells, path.Base(argv[0])) {
			return scriptOf(argv)
		}
		argv = launched(argv)
	}
	return ""
}

// launched returns the command that a launcher such as env starts, or nothing.
func launched(argv []string) []string {
	args := argv[1:]
	switch path.Base(argv[0]) {
	case "env":
		return launchedByEnv(args)
	case "busybox", "nohup", "builtin":
		return afterOptions(args)
	case "exec":
		return afterOptions(args, "-a")
	case "command":
		if len(args) > 0 && strings.EqualFold(args[0], "-v") {
			return nil // only looks the name up
		}
		return afterOptions(args)
	default:
		return nil
	}
}

// afterOptions drops leading options, of which those named take a value.
func afterOptions(args []string, withValue ...string) []string {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		if slices.Contains(withValue, args[0]) && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

func launchedByEnv(args []string) []string {
	rest := afterOptions(args, "-u", "--unset", "-iu", "-C", "--chdir", "-iC", "-a", "--argv0")
	if options := args[:len(args)-len(rest)]; len(rest) > 0 &&
		(slices.Contains(options, "-S") || slices.Contains(options, "--split-string")) {
		rest = append(strings.Fields(rest[0]), rest[1:]...)
	}
	for len(rest) > 0 && strings.Contains(rest[0], "=") {
		rest = rest[1:]
	}
	return rest
}

// scriptOf returns the script of a shell's -c option, or nothing.
// The script is the first operand, which need not follow -c directly.
func scriptOf(argv []string) string {
	hasScript := false
	for i := 1; i < len(argv); i++ {
		switch arg := argv[i]; {
		case arg == "--rcfile" || arg == "--init-file":
			i++
		case arg == "--command":
			hasScript = true
		case strings.HasPrefix(arg, "--"):
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+"):
			hasScript = hasScript || strings.Contains(arg, "c")
			i += strings.Count(arg, "o") + strings.Count(arg, "O") // each names an option
		case hasScript:
			return arg
		default:
			return ""
		}
	}
	return ""
}
