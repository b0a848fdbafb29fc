package offline

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/secret/reference"
)

func validate(files []api.CharterFile) (results []api.Validation, err error) {
	for _, file := range files {
		results = append(results, api.Validation{Name: file.Name, Path: file.Path, Findings: findingsOf(file)})
	}
	_, err = requiredSigner()
	return results, err
}

func findingsOf(file api.CharterFile) []api.Finding {
	c, err := load(file)
	if err != nil {
		return []api.Finding{api.FindingOf("", err)}
	}
	s := &survey{Charter: c, file: file, findings: charter.Lint(c)}
	s.hostFiles()
	s.secrets()
	s.engine()
	slices.SortStableFunc(s.findings, func(a, b api.Finding) int { return cmp.Compare(a.Line, b.Line) })
	return s.findings
}

// A survey checks what a Charter needs from outside itself. What this host lacks is only a
// warning, since the Charter may be meant for another.
type survey struct {
	*charter.Charter
	file     api.CharterFile
	findings []api.Finding
}

func (s *survey) warn(place, fix, format string, args ...any) {
	s.findings = append(s.findings, api.Finding{
		Severity: api.SeverityWarn, Field: place, Line: s.Line(place), Message: fmt.Sprintf(format, args...), Fix: fix,
	})
}

func (s *survey) hostFiles() {
	s.path("host.copy_from", s.Host.CopyFrom, wantDirectory)
	if s.Host.Seccomp != charter.Unconfined {
		s.path("host.seccomp", s.Host.Seccomp, wantFile)
	}
	if local, ok := image.ParseLocal(s.Host.Image); ok {
		s.path("host.image", local.Path, func(fs.FileInfo) error { return nil })
	}
	for i, placed := range s.Files {
		s.path(fmt.Sprintf("file[%d].file", i), placed.File, wantFile)
	}
}

func (s *survey) path(place, written string, check func(fs.FileInfo) error) {
	if written == "" {
		return
	}
	path := locate(s.file, written)
	info, err := os.Stat(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	} else {
		err = check(info)
	}
	if err != nil {
		s.warn(place, "correct the path, or put it there before a sandbox is made", "names %s: %v", path, err)
	}
}

func wantDirectory(info fs.FileInfo) error {
	if !info.IsDir() {
		return errors.New("it is not a directory")
	}
	return nil
}

func wantFile(info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	return nil
}

func (s *survey) secrets() {
	// The parser drops entries that are empty or set again, which shifts the rest.
	shifted := s.Has(fmt.Sprintf("env[%d]", len(s.Env)))
	for i, variable := range s.Env {
		place := fmt.Sprintf("env[%d]", i)
		if shifted {
			place = fmt.Sprintf("env[%s]", variable.Name)
		}
		s.path(place+".file", variable.File, wantFile)
		s.reference(place+".op", variable.Op)
	}
	for i, credential := range s.Credentials {
		s.reference(fmt.Sprintf("credential[%d].source", i), credential.Source)
	}
}

func (s *survey) reference(place, written string) {
	switch source, err := reference.Parse(written); {
	case err != nil: // there is none: the parser has refused any that is malformed
	case source.Scheme == reference.File:
		s.path(place, source.Name, wantFile)
	case source.Scheme != reference.Env:
		s.warn(place, "`runeward doctor "+s.Name+"` tries it", "is kept in %s, which cannot be checked offline", source.Scheme)
	case os.Getenv(source.Name) == "":
		s.warn(place, "export it in the shell from which you run runeward", "needs %s, which is empty or not set", source.Name)
	}
}

func (s *survey) engine() {
	if s.Bundle.Ref != "" {
		s.warn("policy_bundle.ref", "`runeward archive pull` with --verify-key tries it", "is in a registry, which cannot be checked offline")
		return
	}
	_, stop, err := EvaluatorOf(s.file, s.Charter)
	if err != nil {
		s.findings = append(s.findings, api.FindingOf("", err))
		return
	}
	stop()
}
