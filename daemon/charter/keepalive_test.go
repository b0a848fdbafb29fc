package charter

import (
	"strings"
	"testing"
)

func TestOnlySleeps(t *testing.T) {
	for command, want := range map[string]bool{
		"sleep,infinity":                                 true,
		"/usr/bin/sleep,365d":                            true,
		"tail,-f,/dev/null":                              true,
		"/sbin/tini,--,sleep,3600":                       true,
		"sh,-c,exec sleep infinity\n":                    true,
		"/bin/bash,-lc,sleep infinity":                   true,
		"sh,-c,trap : TERM INT; sleep infinity & wait":   true,
		"sh,-c,trap 'exit 0' TERM\nsleep 1d & wait $!":   true,
		"sh,-c,while sleep 1000; do :; done":             true,
		"sh,-c,while true ; do  /bin/sleep 0.5 ; done ;": true,

		"sleep,0":                              false,
		"sleep,infinty":                        false,
		"true":                                 false,
		"./sleep,1":                            false,
		"tail,-f,/var/log/app":                 false,
		"sh,-c,serve & sleep infinity":         false,
		"sh,-c,sleep 1\nserve":                 false,
		"sh,-c,trap 'save' TERM; sleep 1":      false,
		"sh,-c,while :; do sleep 1; job; done": false,
	} {
		if got := (Host{Command: strings.Split(command, ",")}).OnlySleeps(); got != want {
			t.Errorf("%q: got %t", command, got)
		}
	}
}
