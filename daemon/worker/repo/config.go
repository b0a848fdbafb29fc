package repo

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// maxConfigChanges bounds the keys that a task changes in a file, at one process each.
const maxConfigChanges = 1000

func (l location) configFiles() []string { return []string{"config", l.own("config.worktree")} }

// readConfig gives each key its values, each ended by a NUL. It follows no include.
func (g gitDir) readConfig(file string) (values, error) {
	keys := values{}
	info, err := os.Stat(g.aside(file))
	if errors.Is(err, os.ErrNotExist) {
		return keys, nil
	}
	if err == nil && (info.IsDir() || info.Size() > maxConfigSize) {
		return nil, fmt.Errorf("%s is not a file of up to %d MiB", file, maxConfigSize>>20)
	}
	output, err := g.git("", "config", "--file", g.aside(file), "--no-includes", "--list", "-z")
	if failure, ok := errors.AsType[*gitError](err); ok {
		line, _, _ := strings.Cut(failure.complaint, " in file ")
		return nil, fmt.Errorf("%s: %s", file, line)
	}
	for _, record := range records(output, "\x00") {
		key, value, assigned := strings.Cut(record, "\n")
		if !assigned {
			value = "true"
		}
		keys[key] += value + "\x00"
	}
	return keys, err
}

func configValues(value string) []string { return records(value, "\x00") }

// writeConfig keeps the comments and the order of each file.
func (g gitDir) writeConfig(files map[string]moves) error {
	for file, keys := range files {
		for _, key := range sortedKeys(keys) {
			steps := [][]string{{"--unset-all", "--", key}}
			for i, value := range configValues(keys[key].New) {
				if i == 0 {
					steps[0] = []string{"--replace-all", "--", key, value}
				} else {
					steps = append(steps, []string{"--add", "--", key, value})
				}
			}
			for _, step := range steps {
				if _, err := g.git("", slices.Concat([]string{"config", "--file", g.aside(file)}, step)...); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// isHarmless reports whether a key's new value can make git run nothing and
// reach nothing that the configuration did not name before.
func isHarmless(key, value string, before values) bool {
	if key == "user.name" || key == "user.email" {
		return true
	}
	rest, isBranch := strings.CutPrefix(key, "branch.")
	if !isBranch || !strings.HasSuffix(rest, ".remote") {
		return isBranch && strings.HasSuffix(rest, ".merge")
	}
	return !slices.ContainsFunc(configValues(value), func(remote string) bool {
		return before["remote."+remote+".url"] == ""
	})
}
