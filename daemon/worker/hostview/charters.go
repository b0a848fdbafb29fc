package hostview

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
)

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
		found, err := readTaskCharter(filepath.Join(dir, ".runeward"))
		if err != nil {
			return nil, err
		}
		charters = append(charters, found...)
	}
	return charters, nil
}

// readTaskCharter returns at most one. It refuses a second format, which must neither hide the first nor be ignored.
func readTaskCharter(dir string) (found []api.CharterFile, err error) {
	if isMissing(dir) {
		return nil, nil
	}
	if err := refuseOtherCase(dir); err != nil {
		return nil, err
	}
	for _, extension := range charter.Extensions {
		file := api.CharterFile{Name: "task", Path: filepath.Join(dir, "task"+extension), InProject: true}
		switch file.Content, err = readSettings(file.Path); {
		case err != nil && isMissing(file.Path):
			continue
		case err != nil:
			return nil, api.Errorf(api.KindRequest, "cannot read %q: %v", file.Path, err).WithFix("repair or remove that file")
		case len(found) > 0:
			return nil, api.Errorf(api.KindRequest, "both %q and %q are the folder's Charter", found[0].Path, file.Path).WithFix("keep one")
		}
		// Where a signature is required, an unusable one is refused as a missing one is.
		if signature, err := readSettings(file.Path + api.SignatureSuffix); err == nil && len(signature) <= api.MaxSignatureSize {
			file.Signature = signature
		}
		found = append(found, file)
	}
	return found, nil
}

// refuseOtherCase keeps a file such as task.TOML from passing for no Charter.
func refuseOtherCase(dir string) error {
	entries, _ := os.ReadDir(dir) // the right names are opened even where they cannot be listed
	for _, entry := range entries {
		lower := strings.ToLower(entry.Name())
		if extension, isTask := strings.CutPrefix(lower, "task"); isTask && lower != entry.Name() && slices.Contains(charter.Extensions[:], extension) {
			return api.Errorf(api.KindRequest, "%q is not read as the folder's Charter: its name is not in lower case", filepath.Join(dir, entry.Name())).
				WithFix("rename it to %s", lower)
		}
	}
	return nil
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
