package git

import (
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// trackedPaths lists the paths of an index in order.
type trackedPaths []string

// holds reports whether path is tracked, or is a directory with tracked content.
func (t trackedPaths) holds(path string, isDir bool) bool {
	if _, found := slices.BinarySearch(t, path); found || !isDir {
		return found
	}
	next, _ := slices.BinarySearch(t, path+"/")
	return next < len(t) && strings.HasPrefix(t[next], path+"/")
}

// maxCachedBytes bounds the cache. The newest index stays even if it is larger.
const maxCachedBytes = 32 << 20

// fileVersion changes with each write: git replaces an index by rename.
type fileVersion struct {
	dev, ino     uint64
	size         int64
	mtime, ctime unix.Timespec
}

type cachedIndex struct {
	gitDir  string
	version fileVersion
	paths   trackedPaths
	bytes   int
}

// indexCache holds the most recently used index first.
var indexCache struct {
	sync.Mutex
	entries []cachedIndex
}

func cachedPaths(version fileVersion) (trackedPaths, bool) {
	indexCache.Lock()
	defer indexCache.Unlock()
	entries := indexCache.entries
	i := slices.IndexFunc(entries, func(c cachedIndex) bool { return c.version == version })
	if i < 0 {
		return nil, false
	}
	hit := entries[i]
	copy(entries[1:], entries[:i])
	entries[0] = hit
	return hit.paths, true
}

func cachePaths(gitDir string, version fileVersion, paths trackedPaths) {
	const entryOverhead, stringOverhead = 64 << 10, 16 // the first also bounds the number of entries
	newest := cachedIndex{gitDir: gitDir, version: version, paths: paths, bytes: entryOverhead}
	for _, path := range paths {
		newest.bytes += len(path) + stringOverhead
	}
	indexCache.Lock()
	defer indexCache.Unlock()
	kept, total := []cachedIndex{newest}, newest.bytes
	for _, older := range indexCache.entries {
		if older.gitDir != gitDir && total+older.bytes <= maxCachedBytes {
			kept, total = append(kept, older), total+older.bytes
		}
	}
	indexCache.entries = kept
}

func loadTracked(gitDir string) (trackedPaths, error) {
	file, err := openRegular(unix.AT_FDCWD, filepath.Join(gitDir, "index"), 0)
	if file == nil {
		return nil, err
	}
	defer file.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return nil, err
	}
	version := fileVersion{dev: stat.Dev, ino: stat.Ino, size: stat.Size, mtime: stat.Mtim, ctime: stat.Ctim}
	if paths, ok := cachedPaths(version); ok {
		return paths, nil
	}
	parsed, err := readIndex(file)
	if err != nil {
		return nil, err
	}
	shared, err := sharedEntries(gitDir, parsed)
	if err != nil {
		return nil, err
	}
	paths := make(trackedPaths, 0, len(shared)+len(parsed.entries))
	for _, entries := range [][]indexEntry{shared, parsed.entries} {
		for _, entry := range entries {
			paths = append(paths, entry.path)
		}
	}
	slices.Sort(paths)
	cachePaths(gitDir, version, paths)
	return paths, nil
}

// sharedEntries returns the shared index of a split one. Deleted entries lose
// their path, as the entries that replace others have none either.
func sharedEntries(gitDir string, split *index) ([]indexEntry, error) {
	link := &cursor{rest: []byte(split.required["link"])}
	id := link.take(split.idSize)
	if allZero(id) {
		return nil, nil
	}
	name := "sharedindex." + hex.EncodeToString(id)
	file, err := openRegular(unix.AT_FDCWD, filepath.Join(gitDir, name), 0)
	if err != nil {
		return nil, err
	}
	if file == nil {
		return nil, fmt.Errorf("%s is missing", name)
	}
	defer file.Close()
	shared, err := readIndex(file)
	if err != nil {
		return nil, err
	}
	if len(link.rest) > 0 && !clearMarked(shared.entries, link) {
		return nil, errMalformedIndex
	}
	return shared.entries, nil
}

// clearMarked zeroes the entries that an EWAH bitmap marks. Each of its marker
// words holds a bit, how many words repeat it, and how many plain words follow.
func clearMarked(entries []indexEntry, in *cursor) bool {
	in.uint32() // the number of bits
	words := &cursor{rest: in.take(8 * int(in.uint32()))}
	position := 0
	for len(words.rest) > 0 && position < len(entries) {
		marker := words.number(8)
		end := position + 64*int(uint32(marker>>1))
		if marker&1 != 0 {
			clear(entries[position:min(end, len(entries))])
		}
		position = end
		for plain := marker >> 33; plain > 0 && !words.failed; plain-- {
			word := words.number(8)
			for bit := range 64 {
				if word>>bit&1 != 0 && position < len(entries) {
					entries[position] = indexEntry{}
				}
				position++
			}
		}
	}
	return !in.failed && !words.failed
}
