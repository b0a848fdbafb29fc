package subsume

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/internal/lexical"
)

// samePath reports whether two Charters name one host file. A relative path starts at its Charter.
func samePath(parent, child Side, ofParent, ofChild string) bool {
	anchored := ofChild == "" || filepath.IsAbs(ofChild) || strings.HasPrefix(ofChild, "~/")
	return ofParent == ofChild && (anchored || filepath.Dir(parent.Path) == filepath.Dir(child.Path))
}

func checkIsolation(parent, child Side) *Excess {
	return unmet(looser, demand{"isolation.minimum", !child.Isolation.Minimum.Below(parent.Isolation.Minimum)})
}

func checkHost(parent, child Side) *Excess {
	p, c := parent.Host, child.Host
	return unmet(differs,
		demand{"host.type", c.Type == p.Type},
		demand{"host.name", c.Name == p.Name},
		demand{"host.image", c.OwnImage() == p.OwnImage()},
		demand{"host.user", c.User == p.User},
		demand{"host.command", slices.Equal(c.Command, p.Command)},
		demand{"host.runtime", c.Runtime == p.Runtime},
		demand{"host.runtime_class", c.RuntimeClass == p.RuntimeClass},
		demand{"host.seccomp", samePath(parent, child, p.Seccomp, c.Seccomp)},
		demand{"host.apparmor", c.AppArmor == p.AppArmor},
		demand{"host.copy_from", c.CopyFrom == "" || samePath(parent, child, p.CopyFrom, c.CopyFrom)},
		demand{"host.read_only", c.ReadOnly || !p.ReadOnly})
}

func checkFilesystem(parent, child Side) *Excess {
	p, c := parent.Filesystem, child.Filesystem
	if p == nil {
		return nil
	}
	firmness := []string{charter.LandlockOff, charter.LandlockBestEffort, charter.LandlockRequired}
	if c == nil || slices.Index(firmness, c.Landlock) < slices.Index(firmness, p.Landlock) {
		return &Excess{Key: "filesystem.landlock", Detail: looser}
	}
	if p.Landlock == charter.LandlockOff {
		return nil
	}
	writable := slices.Clone(p.ReadWrite)
	if p.IncludeWorkdir {
		writable = append(writable, parent.Workdir)
	}
	return unmet("reaches beyond the parent's grants",
		demand{"filesystem.read_only", lacking(c.ReadOnly, slices.Concat(p.ReadOnly, writable), lexical.Within) < 0},
		demand{"filesystem.read_write", lacking(c.ReadWrite, writable, lexical.Within) < 0},
		demand{"filesystem.include_workdir", !c.IncludeWorkdir || p.IncludeWorkdir || lacking([]string{child.Workdir}, writable, lexical.Within) < 0})
}

func checkProcess(parent, child Side) *Excess {
	none := &charter.Process{}
	confined := func(s Side) bool { return s.Process != nil || s.Filesystem != nil }
	return unmet(differs, demand{"process", *cmp.Or(parent.Process, none) == *cmp.Or(child.Process, none) && (confined(child) || !confined(parent))})
}

func checkFeatures(parent, child Side) *Excess {
	return unmet("is on, and the parent's is off",
		demand{"workspace.persist", !child.Workspace.Persist || parent.Workspace.Persist},
		demand{"schedule.self_service", !child.Schedule.SelfService || parent.Schedule.SelfService},
		demand{"ide.enabled", !child.IDE.Enabled || parent.IDE.Enabled})
}

func checkRationing(parent, child Side) *Excess {
	p, c := parent.Rationing, child.Rationing
	tripsNoLater := func(parent, child charter.Loop) bool {
		return child.Threshold <= parent.Threshold && child.Window >= parent.Window
	}
	return unmet(looser,
		demand{"rationing.wall_clock", capped(p.WallClock, c.WallClock)},
		demand{"rationing.max_execs", capped(p.MaxExecs, c.MaxExecs)},
		demand{"rationing.egress_requests", capped(p.EgressRequests, c.EgressRequests)},
		demand{"rationing.max_tokens", capped(p.MaxTokens, c.MaxTokens)},
		demand{"rationing.max_cost_usd", capped(p.MaxCostUSD, c.MaxCostUSD)},
		demand{"rationing.memory", capped(p.Memory, c.Memory)},
		demand{"rationing.cpus", capped(p.CPUs, c.CPUs)},
		demand{"rationing.loop_threshold", lacking(p.Loops, c.Loops, tripsNoLater) < 0})
}

func checkSecrets(parent, child Side) *Excess {
	variable := lacking(child.Env, parent.Env, func(c, p charter.EnvVar) bool {
		return reflect.DeepEqual(c, p) && samePath(parent, child, p.File, c.File)
	})
	file := lacking(child.Files, parent.Files, func(c, p charter.File) bool { return c == p && samePath(parent, child, p.File, c.File) })
	return unmet("is not among the parent's",
		demand{fmt.Sprintf("env[%d]", variable), variable < 0},
		demand{fmt.Sprintf("file[%d]", file), file < 0})
}

func checkChronicle(parent, child Side) *Excess {
	p, c := parent.Chronicle, child.Chronicle
	return unmet(differs,
		demand{"chronicle.sink", c.Sink == p.Sink},
		demand{"chronicle.redact", c.Redact || !p.Redact},
		demand{"chronicle.scrub_patterns", lacking(p.ScrubPatterns, c.ScrubPatterns, equal) < 0})
}

// checkReview covers what a commit may do, and who answers questions.
func checkReview(parent, child Side) *Excess {
	return unmet(differs,
		demand{"change", reflect.DeepEqual(child.Changes, parent.Changes)},
		demand{"approval.by", child.Approval.By == charter.ByOther || parent.Approval.By != charter.ByOther})
}
