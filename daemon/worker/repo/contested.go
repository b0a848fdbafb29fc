package repo

import (
	"errors"
	"path"

	"github.com/runeward/runeward/daemon/worker/tree"
)

// Contested names the refs that the real repositories have moved too, to other values.
func (d *Delta) Contested() (refs []string, err error) {
	folder, err := d.place.real()
	if folder == nil {
		return nil, err
	}
	for _, r := range d.repositories {
		if len(r.edit.Refs) == 0 {
			continue
		}
		names, err := r.contestedIn(folder)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			refs = append(refs, r.qualified(name))
		}
	}
	return refs, nil
}

// contestedIn starts git only if the files that could hold the refs are new to it.
func (r *repository) contestedIn(folder *tree.Node) ([]string, error) {
	files := []string{"packed-refs", "reftable/tables.list", r.own("reftable/tables.list")}
	for _, ref := range sortedKeys(r.edit.Refs) {
		files = append(files, r.ofRef("", ref))
	}
	key, untouched := "", true
	for _, name := range files {
		before, errBase := r.top.Old.Find(path.Join(r.Common, name))
		now, err := folder.Find(path.Join(r.Common, name))
		if err := errors.Join(err, errBase); err != nil {
			return nil, err
		}
		if key += versionOf(now) + "\n"; untouched {
			untouched, _ = tree.Pair{Old: before, New: now}.Same() // git looks if this cannot
		}
	}
	if untouched {
		return nil, nil
	}
	if known, ok := r.contested.Load(key); ok {
		return known.([]string), nil
	}

	shop, err := r.engine.newWorkshop(reviewTime)
	if err != nil {
		return nil, err
	}
	defer shop.close()
	now, err := shop.snapshot(folder, r.location)
	var refs values
	if err == nil {
		refs, _, err = now.reading(r.place.realStores(r.location)...).readRefs()
	}
	if err != nil {
		return sortedKeys(r.edit.Refs), nil // none of them can land, and Land says why
	}
	_, names := r.edit.Refs.onto(refs)
	r.contested.Store(key, names)
	return names, nil
}
