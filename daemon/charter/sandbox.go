package charter

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	maxFiles  = 256
	maxGrants = 256 // in each list of [filesystem]

	modeFix = `write 3 or 4 octal digits in quotes, such as "0644"`
)

// checkSandbox checks the sections that confine a sandbox or put files into it.
func (d *document) checkSandbox(c *Charter) error {
	return cmp.Or(
		d.checkIsolation(&c.Isolation),
		d.checkFilesystem(c.Filesystem),
		d.checkProcess(c.Process, c.Network),
		checkEach("file", c.Files, d.checkFile),
	)
}

func (d *document) checkIsolation(isolation *Isolation) error {
	if !d.has("isolation.minimum") {
		return nil
	}
	return checkChoice(d, "isolation.minimum", &isolation.Minimum, TierProcess, TierContainer, TierKernel, TierVM)
}

func (d *document) checkFilesystem(f *Filesystem) error {
	if f == nil {
		return nil
	}
	f.IncludeWorkdir = f.IncludeWorkdir || !d.has("filesystem.include_workdir")
	return cmp.Or(
		checkChoiceOr(d, "filesystem.landlock", &f.Landlock, LandlockBestEffort, LandlockRequired, LandlockOff),
		d.checkGrants("filesystem.read_only", f.ReadOnly),
		d.checkGrants("filesystem.read_write", f.ReadWrite),
	)
}

func (d *document) checkGrants(place string, trees []string) error {
	for i, tree := range trees {
		if err := d.checkPath(place, tree); err != nil {
			return err
		}
		if !path.IsAbs(tree) {
			return d.invalid(place, "cannot hold %.80q", tree).WithFix("give an absolute path inside the sandbox, such as /usr")
		}
		trees[i] = path.Clean(tree)
	}
	return nil
}

func (d *document) checkProcess(p *Process, network Network) error {
	if p == nil {
		return nil
	}
	const user, group = "process.run_as_user", "process.run_as_group"
	return cmp.Or(
		d.checkUser(user, p.RunAsUser, network), d.checkNotRoot(user, p.RunAsUser),
		d.checkAccount(group, p.RunAsGroup), d.checkNotRoot(group, p.RunAsGroup),
	)
}

func (d *document) checkNotRoot(place, account string) error {
	if id, numeric := idOf(account); account == "root" || numeric && id == 0 {
		return d.invalid(place, "cannot be root").WithFix("give an ordinary name or id, such as 1000")
	}
	return nil
}

func (d *document) checkFile(place string, f *File) error {
	if err := cmp.Or(d.checkPath(place+".path", f.Path), d.checkPath(place+".file", f.File)); err != nil {
		return err
	}
	f.Mode = cmp.Or(f.Mode, "0444")
	perm, err := strconv.ParseUint(f.Mode, 8, 32)
	switch clean := path.Clean(f.Path); {
	case f.Path == "":
		return d.invalid(place+".path", "is missing").WithFix("say where the file goes")
	case slices.Contains(strings.Split(f.Path, "/"), ".."):
		return d.invalid(place+".path", "%.80q climbs with ..", f.Path).WithFix("write the path without ..")
	case clean == "." || clean == "/" || strings.HasSuffix(f.Path, "/"):
		return d.invalid(place+".path", "%.80q names a directory", f.Path).WithFix("add the file's name")
	case f.Content != "" && f.File != "":
		return d.invalid(place, "has both content and file").WithFix("keep one")
	case err != nil || len(f.Mode) < 3 || len(f.Mode) > 4:
		return d.invalid(place+".mode", "cannot be %.80q", f.Mode).WithFix(modeFix)
	}
	f.Path, f.Perm = path.Clean(f.Path), uint32(perm)
	return nil
}
