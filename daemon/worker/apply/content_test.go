package apply

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/runeward/runeward/daemon/worker/tree"
)

func TestSumsGoByBytesAndNotByHoles(t *testing.T) {
	offsets := rapid.SampledFrom([]int{0, 1, 4096, blockSize - 1, blockSize, blockSize + 1, 3 * blockSize, 3*blockSize + 5000})
	check(t, func(t *rapid.T) {
		var files []content
		var images [][]byte
		for range 2 {
			file, err := model{}.Open("f")
			must(t, err)
			defer file.Close()
			image := make([]byte, offsets.Draw(t, "size"))
			must(t, file.Truncate(int64(len(image))))
			for _, at := range rapid.SliceOfN(offsets, 0, 2).Draw(t, "marks") {
				if at < len(image) {
					image[at] = 1
					_, err = file.WriteAt([]byte{1}, int64(at))
					must(t, err)
				}
			}
			dense, err := model{"f": {Data: string(image)}}.Open("f")
			must(t, err)
			defer dense.Close()
			files, images = append(files, contentOf(file, int64(len(image))), contentOf(dense, int64(len(image)))), append(images, image, image)
		}
		first, same, err := files[0].compare(files)
		must(t, err)
		for i, file := range files {
			sum, err := file.sum()
			must(t, err)
			equal(t, bytes.Equal(images[0], images[i]), same[i])
			equal(t, same[i], bytes.Equal(first, sum))
			equal(t, true, len(images[i]) >= blockSize || bytes.Equal(sum, sumShort(images[i])))
		}
	})
}

func bytesRead(t tester) (count int64) {
	counters, err := os.ReadFile("/proc/self/io")
	must(t, err)
	_, err = fmt.Sscanf(string(counters), "rchar: %d", &count)
	must(t, err)
	return count
}

func TestHolesAreNotReadByACommitOrAnUndo(t *testing.T) {
	const size, middle = 1 << 30, 1 << 29
	s := newScene(t, nil, nil)
	mountTmpfs(t, s.checkpoint, "1m")
	write := func(at, text string) {
		file, err := os.Create(at)
		must(t, err)
		_, err = file.WriteAt([]byte(text), middle)
		must(t, errors.Join(err, file.Truncate(size), file.Chown(owner, owner), file.Close()))
	}
	expect := func(want string) {
		file, err := os.Open(s.folder + "/f")
		must(t, err)
		text := make([]byte, len(want))
		_, err = file.ReadAt(text, middle)
		must(t, errors.Join(err, file.Close()))
		equal(t, want, string(text))
		equal(t, size, statOf(t, s.folder+"/f").Size)
	}
	side := func(text string) Tree {
		at, err := os.MkdirTemp(s.top, "side")
		must(t, errors.Join(err, os.Chown(at, owner, owner)))
		write(at+"/f", text)
		return tree.Paths{Top: openNodes(t, at)}
	}
	run := func(s *scene) {
		before := bytesRead(t)
		s.runAll()
		equal(t, true, bytesRead(t)-before < size/100)
	}
	write(s.folder+"/f", "old")
	s.plan = Plan{Base: side("old"), Copy: side("new"), Paths: []string{"f"}}
	run(s)
	expect("new")
	run(s.undo(nil))
	expect("old")
}
