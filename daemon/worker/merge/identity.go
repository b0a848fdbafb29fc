package merge

import "maps"

const keySeparator = "\x00"

// renames gives a renamed symbol's old key, for the path of keys that ends in its new one.
type renames map[string]string

// find gives the renamed symbols beneath changed the keys that they have beneath
// base, so that a new title or class name does not read as deleting all within.
// A symbol is renamed if most of its children have moved to a new one untouched.
func (r renames) find(path string, base, changed *item) {
	old, kept := byKey(base.children), byKey(changed.children)
	homes := map[[2]string]*item{}
	for _, lost := range base.children {
		if kept[lost.key] == nil {
			for _, child := range lost.children {
				homes[[2]string{child.key, child.text}] = lost
			}
		}
	}
	for _, it := range changed.children {
		if old[it.key] == nil {
			if was := formerSelf(it, homes); was != nil && kept[was.key] == nil {
				r[path+keySeparator+it.key] = was.key
				it.key, kept[was.key] = was.key, it
			}
		}
		if was := old[it.key]; was != nil && was.text != it.text {
			r.find(path+keySeparator+it.key, was, it)
		}
	}
}

func formerSelf(it *item, homes map[[2]string]*item) *item {
	votes := map[*item]int{}
	for _, child := range it.children {
		if home := homes[[2]string{child.key, child.text}]; home != nil && home.kind == it.kind {
			if votes[home]++; 2*votes[home] > max(len(home.children), len(it.children)) {
				return home
			}
		}
	}
	return nil
}

func byKey(symbols []*item) map[string]*item {
	found := make(map[string]*item, len(symbols))
	for _, it := range symbols {
		found[it.key] = it
	}
	return found
}

// census counts the symbols of a file by their paths of keys.
func (r renames) census(file *item) map[string]int {
	counts := map[string]int{}
	var walk func(path string, parent *item)
	walk = func(path string, parent *item) {
		for _, child := range parent.children {
			childPath := path + keySeparator + child.key
			if key, renamed := r[childPath]; renamed {
				childPath = path + keySeparator + key
			}
			counts[childPath]++
			walk(childPath, child)
		}
	}
	walk("", file)
	return counts
}

// expectedCensus has each symbol that a side added or that neither deleted, once.
func expectedCensus(files three[*item]) map[string]int {
	var counts three[map[string]int]
	for s := range files {
		counts[s] = renames(nil).census(files[s])
	}
	expected := maps.Clone(counts[inFolder])
	maps.Copy(expected, counts[inTask])
	maps.DeleteFunc(expected, func(path string, _ int) bool {
		return counts[inBase][path] > 0 && (counts[inTask][path] == 0 || counts[inFolder][path] == 0)
	})
	return expected
}
