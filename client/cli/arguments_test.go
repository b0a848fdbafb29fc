package cli

import (
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
)

func TestFlagsStandAnywhereAndTheCommandIsUntouched(t *testing.T) {
	w := newWorld(t)
	w.reply(api.VerbExec, api.ExecResult{})
	w.expect(`umask 027; socket=$RUNEWARD_SOCKET; RUNEWARD_SOCKET=$PWD/absent runeward exec --hide 'a,b ' help --no-network \
		--hide=~/x --socket $socket --reveal ../lib --pass-env A -- -x --help -- '' $'\xff' --socket`, 0, "", "")
	got := asked[api.ExecRequest](w, api.VerbExec)[0]
	want := api.ExecRequest{
		Task:  api.TaskRef{Name: "help", Cwd: w.dir},
		Argv:  []string{"-x", "--help", "--", "", "\xff", "--socket"},
		Holes: api.Holes{Hide: []string{w.dir + "/a,b ", w.bin + "/x"}, Reveal: []string{w.bin + "/lib"}, PassEnv: []string{"A"}, NoNetwork: true},
		Umask: 0o027, ReportLimit: 40, Env: got.Env,
	}
	if diff := cmp.Diff(want, got); diff != "" || !slices.Contains(got.Env, "TZ=UTC") {
		t.Errorf("%s\nenvironment %q", diff, got.Env)
	}
}

func TestUsageErrorsReachNoDaemon(t *testing.T) {
	w := newWorld(t)
	for arguments, want := range map[string]string{
		"stauts --json":                           `unknown verb or Charter "stauts"\nhint: did you mean status\?`,
		"zzz":                                     `unknown verb.*\nhint: see .*--help.`,
		"rules alow x":                            `unknown verb "alow" of rules\nhint: did you mean allow\?`,
		"exec t --no-netwrk -- true":              `unknown flag --no-netwrk\nhint: did you mean --no-network\?`,
		"exec ls -v":                              `unknown flag -v\nhint: usage: .* -- COMMAND\.\.\.`,
		"exec t ls":                               `unexpected argument "ls"; a command goes after .*\n.*`,
		"exec t":                                  `no command .*\n.*`,
		"exec t --new -- true":                    `--new makes a task.*\n.*`,
		"exec --no-network --open-network -- ls":  `.*contradict.*\n.*`,
		"exec --pass-env KEY=hunter2 -- ls":       `--pass-env takes a name, not a value\nhint: KEY=VALUE runeward exec --pass-env KEY \.\.\.`,
		"exec --hide -- ls":                       `--hide needs a value\n.*`,
		"rules allow a:1 --folder ''":             `--folder needs a value\n.*`,
		"rules allow a:1 --folder . --everywhere": `.*contradict.*\n.*`,
		"rm ''":                         `an argument is empty\n.*`,
		"status --json=maybe":           `invalid boolean value.*\n.*`,
		"isolation --accept-weaker yes": `.*on or off.*\n.*`,
		"new absent":                    `cannot use absent as a folder: no such file or directory\n.*`,
		"new /dev/null":                 `cannot use /dev/null as a folder: not a directory\n.*`,
		"new --charter x":               `no Charter x in .*\nhint: .runeward init.*`,
		"enter":                         `an argument is missing\n.*`,
		"-- ls":                         `a verb must come before .*\n.*`,
	} {
		w.expect("runeward "+arguments, 1, "", "runeward: "+want+`\n`)
	}
	if len(w.requests) > 0 {
		t.Errorf("the daemon was asked to %s", w.requests[0].Kind)
	}
}

func TestHelpAndVersionNeedNoDaemon(t *testing.T) {
	w := newWorld(t)
	for arguments, want := range map[string]string{
		"": "quickstart", "--help": "rollback", "help exec": "--allow-write", "status t -h": "--drift",
		"rules allow --help": "--everywhere", "--version": "runeward version dev", "version": `runeward dev\nrunewardd unknown: no daemon`,
	} {
		w.expect("RUNEWARD_SOCKET=absent runeward "+arguments, 0, anything+want+anything, "")
	}
}

func TestManualNamesEveryVerbAndFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for verbs := App().Commands; len(verbs) > 0; verbs = append(verbs[1:], verbs[0].Subcommands...) {
		words := []string{"`" + strings.TrimPrefix(strings.Split(verbs[0].UsageText, " [")[0], "runeward ")}
		for _, flag := range verbs[0].Flags {
			words = append(words, "--"+flag.Names()[0])
		}
		for _, word := range words {
			if !strings.Contains(string(manual), word) {
				t.Errorf("docs/cli.md lacks %s", word)
			}
		}
	}
}

func TestAbsentDaemon(t *testing.T) {
	w := newWorld(t)
	const start = `\nhint: sudo systemctl start runeward\n`
	w.expect("runeward tasks --socket absent.sock", 1, "", `runeward: no daemon at absent\.sock`+start)
	w.expect("runeward doctor --socket absent.sock --json | tr -d ' \n'; exit $PIPESTATUS", 1,
		`\{"ready":false,"checks":\[\{"name":"daemon","status":"fail",.*"fix":"sudo.*`, "")

	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: w.dir + "/stale.sock"})
	w.must(err)
	stale.SetUnlinkOnClose(false)
	stale.Close()
	w.eventually(func() string { return "a forked child to drop the socket" }, func() bool {
		conn, err := wire.Dial(w.dir + "/stale.sock")
		return err != nil || conn.Close() != nil
	})
	w.expect("runeward tasks --socket stale.sock", 1, "", `runeward: .*the socket is stale.*`+start)

	w.must(os.Chmod(w.socket, 0))
	limited := "runeward tasks"
	if syscall.Geteuid() == 0 {
		limited = "setpriv --bounding-set=-all --inh-caps=-all " + limited
	}
	w.expect(limited, 3, "", `runeward: no permission .*group runeward\nhint: sudo usermod -aG runeward .*\n`)
}

func TestRefusalIsReadAfterTheDaemonHangsUp(t *testing.T) {
	w := newWorld(t)
	w.listen(w.dir+"/curt.sock", func(conn *wire.Conn) {
		_ = conn.Reply(nil, &api.Error{Kind: api.KindCapacity, Cause: "too many", RequestID: "5f"})
	})
	// The request is larger than the socket's buffer, so sending it fails.
	w.expect(`big=$(printf %100000s); runeward exec --socket curt.sock --open-network -- "$big" "$big" "$big" "$big" "$big"`,
		4, "", `refused \(capacity, retryable=true, request_id=5f\): too many\n`)
}
