package hostview

import (
	"strings"
	"testing"
)

func TestSeededHomeHasSettingsAndNoSecret(t *testing.T) {
	m := newMachine(t)
	m.run("@/home", "@/home/src/app", "git init")
	m.write(
		"@/home/.gitconfig", "[user]\nname = Test User\nemail = home@git.test\n[includeIf \"gitdir:~/src/\"]\npath = work\n"+
			"[includeIf \"gitdir:~/play/\"]\npath = play\n[include]\npath = play.missing\n[core]\nexcludesFile = ~/ignore\n"+
			"[url \"https://"+canary+"@git.test/\"]\ninsteadOf = https://git.test/\n[http]\nextraHeader = "+canary+"\n[alias]\nx = !"+canary+"\n",
		"@/home/work", "[user]\nemail = work@git.test\n", "@/home/play", "[user]\nemail = "+canary, "@/home/ignore", "*.swp\n",
		"@/home/.npmrc", "\ufeffregistry = \"https://me:"+canary+"@npm.test/\"\r\n\r\n@co:registry=https://co.test/ ; "+canary+"\r\n//npm.test/:_authToken="+canary,
		"@/home/.config/pip/pip.conf", "[global]\nindex_url: https://me:"+canary+"@pip.test/\nproxy = "+canary+"\nextra-index-url =\n  https://a.test/\n  https://b.test/\n",
		"@/home/.condarc", "channels: [https://conda.test/main]\n", "@/home/.mambarc", "channels: [https://conda.test/t/"+canary+"/main]\n",
		"@/home/.yarnrc.yml", "npmAuthToken: "+canary, "@/home/.bashrc", canary,
		"@/home/.tool-versions", "-> src/app/versions", "@/home/src/app/versions", "-> @/state/key")
	for _, seed := range SurveyHome(m.request).Seeds {
		m.write("@/new/"+seed.Name, seed.Text)
	}

	m.wantLeaks(Plan{Mounts: []Mount{{Path: m.at("@/new")}}}, "")
	for line, want := range map[string]string{
		"git config user.name":                 "Test User",
		"git config user.email":                "work@git.test",
		"git check-ignore a.swp":               "a.swp",
		"npm config get registry @co:registry": "registry=https://npm.test/\n@co:registry=https://co.test/",
		"cat @/new/.config/pip/pip.conf":       "[global]\nextra-index-url=https://a.test/ https://b.test/\nindex-url=https://pip.test/",
		"cat @/new/.condarc":                   "channels: [https://conda.test/main]",
	} {
		if got := m.run("@/new", "@/home/src/app", line); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestSeedsCannotBeAimedAtOtherFiles(t *testing.T) {
	for name, files := range map[string][]string{
		"link to a startup file":   {"@/home/.config/git/ignore", "-> ../../.bashrc", "@/home/.condarc", "-> .bashrc"},
		"link to its target":       {"@/home/.zshrc", "-> notes", "@/home/.tool-versions", "-> notes"},
		"link to a key":            {"@/home/.yarnrc.yml", "-> .ssh/ignore", "@/home/.config/uv/uv.toml", "-> @/state/key"},
		"rules among credentials":  {"@/home/.gitconfig", "[core]\nexcludesFile = ~/.ssh/ignore\n"},
		"rules in any other file":  {"@/home/.gitconfig", "[core]\nexcludesFile = ~/notes\n"},
		"rules with a credential":  {"@/home/.config/git/ignore", "token=" + canary},
		"include of a secret file": {"@/home/.gitconfig", "[include]\npath = .aws/config\n", "@/home/.aws/config", "[user]\nname = " + canary},
	} {
		m := newMachine(t)
		m.fill(canary, "@/home/.bashrc @/home/.ssh/ignore @/home/notes")
		m.write(files...)
		for _, seed := range SurveyHome(m.request).Seeds {
			if strings.Contains(seed.Text, canary) {
				t.Errorf("%s: %s holds the secret", name, seed.Name)
			}
		}
	}
}

func TestSystemGitConfigIsMadeSafe(t *testing.T) {
	m := newMachine(t)
	m.write("@/system", "[init]\ndefaultBranch = trunk\n[credential]\nhelper = "+canary+"\n[core]\nhooksPath = /x\ntrustctime\n[include]\npath = system\n")
	m.setenv("GIT_CONFIG_NOSYSTEM=", "GIT_CONFIG_SYSTEM=@/system")
	m.write("@/safe", m.plan().GitConfig)
	got := m.run("@/home", "/", "git config -l -f @/safe")
	if rest := strings.ReplaceAll(got, "init.defaultbranch=trunk\n", ""); rest == got || rest != "core.checkstat=minimal\ncore.trustctime=false" {
		t.Errorf("got %q", got)
	}
}
