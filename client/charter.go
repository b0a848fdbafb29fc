package client

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/runeward/runeward/client/api"
)

const (
	// ProjectDir is the directory of a project that holds its Charters.
	ProjectDir = ".runeward"
	// MaxCharterSize bounds a Charter file, in bytes.
	MaxCharterSize = 1 << 20
)

// charterExtensions are in order of preference.
var charterExtensions = []string{".toml", ".yaml", ".yml", ".json"}

// CharterDir is one place in which Charters are looked for.
type CharterDir struct {
	Path      string // absolute
	InProject bool
}

// CharterPath is searched in order; the first hit wins.
type CharterPath []CharterDir

// ProjectCharters is the Charter directory of the project in folder, which is absolute.
func ProjectCharters(folder string) CharterDir {
	return CharterDir{Path: filepath.Join(folder, ProjectDir), InProject: true}
}

// DefaultCharterPath is the project in cwd, then the user's configuration.
func DefaultCharterPath(cwd string) CharterPath {
	path := CharterPath{ProjectCharters(cwd)}
	if config := configDir(); config != "" {
		path = append(path, CharterDir{Path: config})
	}
	return path
}

func configDir() string {
	config, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(config, "runeward")
}

// holdsOther reports whether a file is one of the user's settings, which lie beside their Charters.
func (d CharterDir) holdsOther(file string) bool {
	return (file == "agents.toml" || file == "credentials.json") && d.Path == configDir()
}

// String names the directories.
func (p CharterPath) String() string {
	dirs := make([]string, len(p))
	for i, dir := range p {
		dirs[i] = dir.Path
	}
	return strings.Join(dirs, " or ")
}

// CheckCharterName refuses a name that would not stay inside its directory.
func CheckCharterName(name string) error {
	if name == "" || name == "." || name == ".." || strings.ContainsAny(name, `/\`) {
		return api.Errorf(api.KindRequest, "%q is not a Charter's name", name).
			WithFix("give the file's name without directory or extension, and its directory with --config-dir")
	}
	return nil
}

// Find reads the Charter of that name, and its signature, with the caller's rights.
// If the file is there but unusable, the result has its path.
func (p CharterPath) Find(name string) (api.CharterFile, error) {
	if err := CheckCharterName(name); err != nil {
		return api.CharterFile{}, err
	}
	for _, dir := range p {
		for _, extension := range charterExtensions {
			if dir.holdsOther(name + extension) {
				continue
			}
			path := filepath.Join(dir.Path, name+extension)
			content, err := ReadPolicyFile(path)
			found := api.CharterFile{Name: name, Path: path, InProject: dir.InProject}
			if err == nil {
				// Where a signature is required, an unusable one is refused as a missing one is.
				if signature, err := ReadPolicyFile(path + api.SignatureSuffix); err == nil && len(signature) <= api.MaxSignatureSize {
					found.Signature = signature
				}
				found.Content = content
				return found, nil
			}
			// A file that is there but unusable must not give way to a laxer one further on.
			if _, statErr := os.Lstat(path); !isAbsent(statErr) {
				return found, api.Errorf(api.KindRequest, "cannot read Charter %s: %v", name, err).
					WithFix("make %s a readable file of at most 1 MiB", path)
			}
		}
		for _, file := range dir.files() {
			if extension := filepath.Ext(file); strings.TrimSuffix(file, extension) == name {
				found := api.CharterFile{Name: name, Path: filepath.Join(dir.Path, file), InProject: dir.InProject}
				return found, api.Errorf(api.KindRequest, "%q is not read as a Charter: its extension is not in lower case", found.Path).
					WithFix("rename it to %q", name+strings.ToLower(extension))
			}
		}
	}
	missing := api.Errorf(api.KindNotFound, "no Charter %s in %s", name, p)
	if names := p.Names(); len(names) > 0 {
		return api.CharterFile{}, missing.WithFix("known Charters: %s", strings.Join(names, ", "))
	}
	return api.CharterFile{}, missing.WithFix("`runeward init` writes a starter")
}

// Names lists the Charters on the path, sorted. It passes over a directory that it cannot read.
func (p CharterPath) Names() []string {
	var names []string
	for _, dir := range p {
		for _, file := range dir.files() {
			if name := strings.TrimSuffix(file, filepath.Ext(file)); CheckCharterName(name) == nil {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// files lists what is meant as a Charter, whatever the case of its extension.
func (d CharterDir) files() (files []string) {
	entries, _ := os.ReadDir(d.Path)
	for _, entry := range entries {
		if !entry.IsDir() && !d.holdsOther(entry.Name()) && slices.Contains(charterExtensions, strings.ToLower(filepath.Ext(entry.Name()))) {
			files = append(files, entry.Name())
		}
	}
	return files
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

// ReadPolicyFile reads a regular file of at most [MaxCharterSize].
func ReadPolicyFile(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a FIFO would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(err, errors.New("it is not a regular file"))
	}
	content, err := io.ReadAll(io.LimitReader(file, MaxCharterSize+1))
	if len(content) > MaxCharterSize {
		return nil, errors.New("it is larger than 1 MiB")
	}
	return content, err
}
