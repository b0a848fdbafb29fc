package hostview

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// wholeSettings are copied as they are, unless they hold a credential.
// Cargo's need no copy: they lie in its cache.
const wholeSettings = `~/.condarc ~/.mambarc $XDG_CONFIG_HOME/conda/.condarc $XDG_CONFIG_HOME/uv/uv.toml ~/.yarnrc.yml
	~/.tool-versions`

// seedHome gives a new home the settings that tools need, and no secret.
func seedHome(request Request, home *os.File) error {
	c := newCaller(request)
	gitConfig, gitIgnore := c.userGitFiles()
	files := map[string]string{
		"~/.gitconfig":                  gitConfig,
		"$XDG_CONFIG_HOME/git/ignore":   gitIgnore,
		"~/.npmrc":                      formatSettings(c.npmSettings()),
		"$XDG_CONFIG_HOME/pip/pip.conf": formatSections(c.pipSettings()),
	}
	for entry := range strings.FieldsSeq(wholeSettings) {
		source := c.hostPath(entry)
		if entry == "~/.condarc" && c.pathIn("CONDARC") != "" {
			source = c.pathIn("CONDARC")
		}
		if text := c.readOutsideFolder(source); text != "" && !holdsCredentials(text) {
			files[entry] = text
		}
	}
	for entry, text := range files {
		if text == "" {
			continue
		}
		name := strings.TrimLeft(strings.TrimPrefix(c.sandboxPath(entry), c.home), "/")
		if err := createBeneath(int(home.Fd()), name, text); err != nil {
			return fmt.Errorf("write ~/%s in the task's home: %w", name, err)
		}
	}
	return nil
}

// readOutsideFolder is for text that is copied unparsed: a link in the folder
// could lead to any secret.
func (c *caller) readOutsideFolder(path string) string {
	if !filepath.IsAbs(path) || !c.locate(path).isFile() {
		return ""
	}
	return c.read(path)
}

func createBeneath(dir int, path, text string) error {
	const flags = unix.O_NOFOLLOW | unix.O_CLOEXEC
	name, rest, nested := strings.Cut(path, "/")
	if !nested {
		fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|flags, 0o644)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), name)
		_, err = file.WriteString(text)
		return errors.Join(err, file.Close())
	}
	if err := unix.Mkdirat(dir, name, 0o755); err != nil && !errors.Is(err, unix.EEXIST) {
		return err
	}
	below, err := unix.Openat(dir, name, unix.O_PATH|unix.O_DIRECTORY|flags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(below)
	return createBeneath(below, rest, text)
}
