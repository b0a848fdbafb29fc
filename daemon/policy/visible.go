package policy

// Visible returns the action of argv, then that of each command which it visibly starts.
func Visible(argv []string) (actions []string) {
	commands, _ := commandsOf(argv) // what precedes a failure is visible all the same
	for _, c := range commands {
		actions = append(actions, c.action)
	}
	return actions
}
