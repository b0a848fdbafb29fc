package hostview

import (
	"os"
	"path/filepath"

	"github.com/runeward/runeward/client/api"
)

const taskCharterPath = ".runeward/task.toml"

// readTaskCharters takes only a missing file for no Charter: a moved folder, a
// dangling link or a closed directory must not lift a restriction.
func readTaskCharters(folder string) (charters []api.CharterFile, err error) {
	if folder == "" {
		return nil, nil
	}
	if info, err := os.Lstat(folder); isMissing(folder) || err == nil && !info.IsDir() {
		return nil, api.Errorf(api.KindEnvironment, "the folder %q has been moved or deleted", folder).
			WithFix("put it back at that path; `runeward status` and `runeward path` still show the task's work")
	}
	for _, dir := range projectDirs(folder) {
		path := filepath.Join(dir, taskCharterPath)
		if isMissing(filepath.Dir(path)) {
			continue
		}
		content, err := readSettings(path)
		if err == nil {
			charters = append(charters, api.CharterFile{Name: "task", Path: path, Content: content, InProject: true})
		} else if !isMissing(path) {
			return nil, api.Errorf(api.KindRequest, "cannot read %q: %v", path, err).WithFix("repair or remove that file")
		}
	}
	return charters, nil
}

// projectDirs returns the folder and, if it lies in a repository, its parents up to the top of that.
func projectDirs(folder string) []string {
	var dirs []string
	for dir := folder; dir != "/"; dir = filepath.Dir(dir) {
		if dirs = append(dirs, dir); stampAt(filepath.Join(dir, ".git")).exists() {
			return dirs
		}
	}
	return []string{folder}
}
