package hostview

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func (m *machine) wantRegistries(want string) {
	m.Helper()
	var found []Registry
	m.must(m.worker.Call(CallRegistries, m.request, &found))
	var got []string
	for _, registry := range found {
		got = append(got, fmt.Sprintf("%s=%s:%d", registry.Tool, registry.Host, registry.Port))
	}
	if strings.Join(got, " ") != want {
		m.Errorf("registries:\n got %s\nwant %s", strings.Join(got, " "), want)
	}
}

func TestRegistriesOfRealTools(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{"go", "npm", "node"} {
		path, err := exec.LookPath(name)
		m.must(err)
		m.write("@/bin/"+name, "-> "+path)
	}
	m.setenv("PATH=@/bin", "GOSUMDB=sum.test+key https://sums.test:8443/db")
	m.write("@/home/.config/go/env", "GOPROXY=https://me:"+canary+"@Go.test|plain.test/x,file:///x,direct\nGOTOOLCHAIN=go1.999.0\n",
		"@/home/.npmrc", "registry=http://npm.test:4873/\n@co:registry=https://me:"+canary+"@co.test/\n//co.test/:_authToken="+canary,
		"@/home/src/app/.npmrc", "registry=https://project.test/")
	before := m.run("@/home", "@/", "find .")
	m.wantRegistries("go=go.test:443 go=plain.test:443 go=sums.test:8443 npm=co.test:443 npm=npm.test:4873")
	if after := m.run("@/home", "@/", "find ."); after != before {
		t.Errorf("the tools wrote files:\n%s", after)
	}
	m.write("@/home/.npmrc", "registry=https://new.test/")
	m.setenv("GOSUMDB=off")
	m.wantRegistries("go=go.test:443 go=plain.test:443 npm=new.test:443")
}

func TestRegistriesOfAptAndConda(t *testing.T) {
	m := newMachine(t)
	m.setenv("PATH=@/bin")
	m.write("@/bin/apt-get", "#!/bin/sh\necho http://apt.test/debian/ file:/x mirror+file://@/mirrors",
		"@/mirrors", "# note\nhttps://mirror.test/debian\tpriority:1\n",
		"@/bin/conda", "#!/bin/sh\n"+`case $1 in info) echo '{"channels":["https://conda.test/t/x/main"]}';;
			*) echo '{"channel_alias":{"scheme":"https","location":"alias.test:444/x"}}'; esac`,
		"@/bin/micromamba", "#!/bin/sh\n"+`echo '{"channel_alias":"https://mamba.test"}'`)
	m.wantRegistries("apt=apt.test:80 apt=mirror.test:443 conda=alias.test:444 conda=conda.test:443 conda=mamba.test:443")
}

func TestNothingFromAFolderIsRun(t *testing.T) {
	m := newMachine(t)
	m.fill("#!/bin/sh\n"+`echo '{"registry":"https://ran.test"}'`, "@/home/src/app/bin/npm @/home/src/app/bin/helper @/task/npm @/state/npm @/elsewhere/npm")
	m.write("@/linked/npm", "-> @/home/src/app/bin/npm", "@/home/src/app/out", "-> @/elsewhere", "@/shim/npm", "#!/bin/sh\nhelper || $NODE_OPTIONS || $GOBIN/helper")
	m.request.Projects = m.list("@/task")
	m.setenv("NODE_OPTIONS=@/task/npm", "GOBIN=@/home/src/app/bin",
		"PATH="+strings.TrimPrefix(m.at("@/elsewhere"), "/")+":@/home/src/app/bin:@/home/src/app/out:@/task:@/state:@/linked:@/shim")
	m.wantRegistries("")
	m.setenv("PATH=@/elsewhere")
	m.wantRegistries("npm=ran.test:443")
}

func TestAnswersAreKept(t *testing.T) {
	m := newMachine(t)
	m.write("@/bin/npm", "#!/bin/sh\necho >>@/log/runs; echo '{\"registry\":\"https://npm.test\"}'", "@/log/runs", "")
	m.setenv("PATH=@/bin")
	runs := func() int64 {
		m.wantRegistries("npm=npm.test:443")
		info, err := os.Stat(m.at("@/log/runs"))
		m.must(err)
		return info.Size()
	}
	var before int64
	m.eventually("an answer is reused", func() bool {
		before = runs()
		return runs() == before
	})
	m.write("@/home/.npmrc", "fund=false")
	if runs() != before+1 {
		t.Error("npm was not asked again after its settings changed")
	}
}

func TestHungToolIsGivenUp(t *testing.T) {
	m := newMachine(t)
	m.write("@/bin/npm", "#!/bin/sh\n/bin/sleep 600 & wait")
	m.setenv("PATH=@/bin")
	finder, start := &registryFinder{timeout: 50 * time.Millisecond}, time.Now()
	if found := finder.find(m.request); len(found) > 0 || time.Since(start) > 5*time.Second {
		t.Errorf("got %v after %v", found, time.Since(start))
	}
}
