package home

import (
	"crypto/rand"
	"strings"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/worker/mask"
	"github.com/runeward/runeward/daemon/worker/patch"
	"github.com/runeward/runeward/daemon/worker/tree"
)

// maxDiff bounds a patch, and each file that it shows.
const maxDiff = 32 << 20

// diff compares with what the task was given, so no real secret is even read.
// Nothing that the task wrote is hidden: it could be anything.
func (l *layer) diff(request Request) (result api.HomeDiff, err error) {
	changes, err := l.scan(request, neverFold)
	if err != nil {
		return result, err
	}
	var text strings.Builder
	for _, c := range changes {
		if c.node.IsDir() || c.was.Given.Size > maxDiff || c.node != nil && c.node.Stat.Size > maxDiff {
			result.Omitted = append(result.Omitted, c.effect().Effect)
			continue
		}
		if err := l.writePatch(&text, c); err != nil && !tree.Vanished(err) {
			return result, err
		}
		if text.Len() > maxDiff {
			return result, api.Errorf(api.KindRequest, "the patch is larger than %d MiB", maxDiff>>20).WithFix("name the paths to show")
		}
	}
	result.Patch = mask.Conceal([]byte(rand.Text()), text.String())
	return result, nil
}

func (l *layer) writePatch(text *strings.Builder, c change) error {
	var before, after *patch.Side
	if given := c.was.Given; given.exists() {
		file, err := l.open(given)
		if err != nil {
			return err
		}
		defer file.Close()
		before = &patch.Side{Path: c.path, Mode: given.Mode, Size: given.Size, Content: file}
	}
	if !c.deletes() {
		content, done, err := contentOf(c.node)
		if err != nil {
			return err
		}
		defer done()
		after = &patch.Side{Path: c.path, Mode: c.node.Stat.Mode, Size: c.node.Stat.Size, Content: content}
	}
	return patch.Write(text, before, after, false)
}
