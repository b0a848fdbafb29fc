package cli

import (
	"bufio"
	"context"
	"strconv"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/render"
	"github.com/runeward/runeward/client/terminal"
)

// canAsk reports whether a person would see a question and could answer it.
func canAsk() bool {
	return terminal.Stdin.IsTerminal() && terminal.Stderr.IsTerminal() && terminal.Stdin.InForeground()
}

// ask returns the line that the user types; the end of input is an empty one.
func (v *invocation) ask(format string, args ...any) (string, error) {
	v.flush()
	v.stderr.Prompt(format, args...)
	v.stderr.Flush()
	answer := make(chan string, 1)
	go func() { // abandoned if a signal comes first
		line, _ := bufio.NewReader(terminal.Stdin).ReadString('\n')
		answer <- strings.TrimSpace(line)
	}()
	select {
	case line := <-answer:
		return line, nil
	case <-v.ctx.Done():
		return "", context.Cause(v.ctx)
	}
}

func (v *invocation) confirm(question string) (bool, error) {
	answer, err := v.ask("%s [y/N]", question)
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), err
}

// acceptRisk returns nil only if a person, told of the risk, says yes.
func (v *invocation) acceptRisk(risk *api.Error, question string) error {
	if !canAsk() {
		return risk
	}
	v.stderr.Notice("%s", risk.Cause)
	yes, err := v.confirm(question)
	if err == nil && !yes {
		return exitStatus(1)
	}
	return err
}

// onTask calls the daemon about the named task, or else the current folder's.
// If several fit, it lets a person choose and calls again.
func onTask[Result any](v *invocation, name string, call func(context.Context, api.TaskRef) (Result, error)) (Result, error) {
	var none Result
	cwd, err := workingDir()
	if err != nil && name == "" {
		return none, err
	}
	result, err := call(v.ctx, api.TaskRef{Name: name, Cwd: cwd})
	if !api.IsKind(err, api.KindAmbiguous) || len(api.AsError(err).Choices) == 0 || !canAsk() {
		return result, err
	}
	chosen, err := v.choose(api.AsError(err))
	if err != nil {
		return none, err
	}
	return call(v.ctx, api.TaskRef{Name: chosen.ID, Cwd: cwd})
}

func (v *invocation) choose(ambiguity *api.Error) (api.Task, error) {
	v.stderr.Notice("%s", ambiguity.Cause)
	for i, task := range ambiguity.Choices {
		v.stderr.Line("%3d) %s", i+1, render.Choice(task))
	}
	answer, err := v.ask("Which task? [1-%d]", len(ambiguity.Choices))
	if err != nil {
		return api.Task{}, err
	}
	for i, task := range ambiguity.Choices {
		if answer == strconv.Itoa(i+1) || answer == task.ID {
			return task, nil
		}
	}
	return api.Task{}, api.Errorf(api.KindRequest, "no task was chosen").WithFix("answer with a number from the list, or name the task in the command")
}
