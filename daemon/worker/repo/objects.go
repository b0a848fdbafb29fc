package repo

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/runeward/runeward/daemon/worker/tree"
)

// maxAlternates bounds the object stores that a real repository borrows from.
const maxAlternates = 32

var (
	// objectFile leaves out all that only speeds git up, and that git would believe.
	objectFile = regexp.MustCompile(`^objects/([0-9a-f]{2}/[0-9a-f]{38,62}|pack/[^/]+\.(pack|idx))$`)
	lfsFile    = regexp.MustCompile(`^lfs/objects/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{64}$`)
)

// realStores returns the real object directory and those that it borrows from.
func (p Place) realStores(at location) (stores []string) {
	if p.Top == nil {
		return nil
	}
	for queue := []string{filepath.Join(p.TopPath, at.Common, "objects")}; len(queue) > 0 && len(stores) < maxAlternates; queue = queue[1:] {
		store, err := filepath.EvalSymlinks(queue[0])
		if info, _ := os.Stat(store); err != nil || info == nil || !info.IsDir() || slices.Contains(stores, store) {
			continue
		}
		stores = append(stores, store)
		alternates, _ := readScratch(store + "/info/alternates") // git reports what it then misses
		for _, line := range records(alternates, "\n") {
			if !filepath.IsAbs(line) {
				line = store + "/" + line
			}
			queue = append(queue, line)
		}
	}
	return stores
}

// linkObjects makes an object directory of files from a git directory.
func (w *workshop) linkObjects(common string, files []tree.Pair) (string, error) {
	dir, made := w.newPath(), ""
	for _, file := range files {
		target := dir + strings.TrimPrefix(file.Path, common)
		if parent := filepath.Dir(target); parent != made {
			if err := os.MkdirAll(parent, 0o700); err != nil {
				return "", err
			}
			made = parent
		}
		if err := linkFile(file.New, target); err != nil {
			return "", err
		}
	}
	return dir + "/objects", os.MkdirAll(dir+"/objects", 0o700)
}

// withStores runs a job on the objects that the folder has had. The real store
// nearly always has them all, so those of the bases are linked only if git fails.
func (r *repository) withStores(shop *workshop, bases []*tree.Node, job func(stores []string) error) error {
	stores := r.place.realStores(r.location)
	if len(stores) > 0 {
		err := job(stores)
		if _, fromGit := errors.AsType[*gitError](err); !fromGit {
			return err
		}
	}
	for _, base := range bases {
		objects, err := base.Find(r.Common + "/objects")
		var files []tree.Pair
		err = errors.Join(err, walk("objects", objects, func(name string, node *tree.Node) error {
			if node.IsFile() && objectFile.MatchString(name) {
				files = append(files, tree.Pair{Path: r.Common + "/" + name, New: node})
			}
			return nil
		}))
		if err != nil {
			return err
		}
		store, err := shop.linkObjects(r.Common, files)
		if err != nil {
			return err
		}
		stores = append(stores, store)
	}
	return job(stores)
}

// existing returns those of the objects that are there, sorted.
func (g gitDir) existing(ids []string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	output, err := g.git(terminated(ids, "\n"), "cat-file", "--batch-check=%(objectname)", "--buffer")
	return slices.DeleteFunc(records(output, "\n"), func(line string) bool { return !isID(line) }), err
}

// revisions is the input that asks git for what wanted reaches and known does not.
func revisions(wanted, known []string) string {
	text := terminated(wanted, "\n")
	if len(known) > 0 {
		text += "^" + strings.Join(known, "\n^") + "\n"
	}
	return text
}

// admit packs what the roots need beyond the known tips, from stores that it
// does not trust. It returns an object directory that holds the checked pack, if
// one is needed, and with which g has the whole history of each root.
func (g gitDir) admit(roots, known []string, from ...string) (store string, err error) {
	store = g.shop.newPath()
	if err := os.MkdirAll(store+"/pack", 0o700); err != nil || len(roots) == 0 {
		return store, err
	}
	if known, err = g.existing(known); err != nil {
		return "", err
	}
	pack, err := os.Create(g.shop.newPath())
	if err != nil {
		return "", err
	}
	defer pack.Close()
	defer os.Remove(pack.Name())

	wanted := revisions(roots, known)
	write := []string{"pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset", "--window=0"}
	check := []string{"index-pack", "--stdin", "--strict"}
	connect := []string{"rev-list", "--objects", "--quiet", "--stdin"}
	if g.partial {
		write, check[2], connect = append(write, "--missing=allow-any"), "--fsck-objects", append(connect, "--missing=allow-promisor")
	}
	if err := g.reading(slices.Concat(g.stores, from)...).run(&command{args: write, input: strings.NewReader(wanted), output: pack}); err != nil {
		return "", err
	}
	var header struct{ Signature, Version, Objects uint32 }
	if err := binary.Read(io.NewSectionReader(pack, 0, 12), binary.BigEndian, &header); err != nil {
		return "", err
	}
	if header.Objects > 0 {
		if _, err := pack.Seek(0, io.SeekStart); err != nil {
			return "", err
		}
		if err := g.run(&command{args: check, input: pack, env: []string{"GIT_OBJECT_DIRECTORY=" + store}}); err != nil {
			return "", err
		}
	}
	_, err = g.and(store).git(wanted, connect...)
	return store, err
}

// and returns the same directory with one more store.
func (g gitDir) and(store string) gitDir { return g.reading(append(slices.Clone(g.stores), store)...) }

// packFiles returns an admitted pack as new files of the repository.
func (g gitDir) packFiles(store string) (files []tree.Pair, err error) {
	dir, err := g.shop.stack(store + "/pack")
	if err != nil {
		return nil, err
	}
	names, err := dir.Names()
	for _, name := range names {
		err = errors.Join(err, os.Chmod(store+"/pack/"+name, os.FileMode(g.fileMode&0o444)))
	}
	return files, errors.Join(err, dir.Each(func(name string, node *tree.Node) error {
		files = append(files, tree.Pair{Path: g.Common + "/objects/pack/" + name, New: node})
		return nil
	}))
}

// absentFrom leaves out the files that a tree has. An object's name tells its content.
func absentFrom(top *tree.Node, files []tree.Pair) (absent []tree.Pair, err error) {
	for _, file := range files {
		if node, err := top.Find(file.Path); err != nil {
			return nil, err
		} else if node == nil {
			absent = append(absent, file)
		}
	}
	return absent, nil
}

func checkLFS(file tree.Pair) error {
	hash := sha256.New()
	if err := copyContent(hash, file.New); err != nil {
		return err
	}
	if id := hex.EncodeToString(hash.Sum(nil)); !strings.HasSuffix(file.Path, "/"+path.Join(id[:2], id[2:4], id)) {
		return fmt.Errorf("the LFS object %s does not hold what its name says", path.Base(file.Path))
	}
	return nil
}
