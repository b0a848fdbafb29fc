package guest

import (
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// list writes what `ls -lan` would.
func (t *fileTool) list() error {
	file, status, err := t.openFile(t.Path, unix.O_PATH)
	if err != nil {
		return err
	}
	_ = file.Close()
	output := t.output("")
	if status.Mode&unix.S_IFMT != unix.S_IFDIR {
		fmt.Fprintln(output, describeEntry(t.Path, &status))
		return output.Flush()
	}
	dir, _, err := t.openFile(t.Path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	slices.Sort(names)
	lines, blocks := t.describeEntries(dir, append([]string{".", ".."}, names...))
	fmt.Fprintln(output, "total", blocks/2)
	for _, line := range lines {
		fmt.Fprintln(output, line)
	}
	return output.Flush()
}

// describeEntries leaves out what has vanished, and counts blocks of 512 bytes.
func (t *fileTool) describeEntries(dir *os.File, names []string) (lines []string, blocks int64) {
	const turn = 256 // entries, after which a command may start
	fd, target := int(dir.Fd()), make([]byte, unix.PathMax)
	for batch := range slices.Chunk(names, turn) {
		_ = t.opener.Do(func() error {
			for _, name := range batch {
				var status unix.Stat_t
				if unix.Fstatat(fd, name, &status, unix.AT_SYMLINK_NOFOLLOW) != nil {
					continue
				}
				line := describeEntry(name, &status)
				if size, err := unix.Readlinkat(fd, name, target); err == nil {
					line += " -> " + string(target[:size])
				}
				lines, blocks = append(lines, line), blocks+status.Blocks
			}
			return nil
		})
	}
	return lines, blocks
}

func describeEntry(name string, status *unix.Stat_t) string {
	const kinds, halfYear = "?pc?d?b?-?l?s???", 182 * 24 * time.Hour
	mode := []byte(os.FileMode(status.Mode).Perm().String())
	mode[0] = kinds[status.Mode&unix.S_IFMT>>12]
	for i, bit := range []uint32{unix.S_ISUID, unix.S_ISGID, unix.S_ISVTX} {
		if place := &mode[3*i+3]; status.Mode&bit != 0 && *place == 'x' {
			*place = "sst"[i]
		} else if status.Mode&bit != 0 {
			*place = "SST"[i]
		}
	}
	modified, layout := time.Unix(status.Mtim.Unix()).UTC(), "Jan _2 15:04"
	if time.Since(modified).Abs() > halfYear {
		layout = "Jan _2  2006"
	}
	return fmt.Sprintf("%s %2d %d %d %8d %s %s", mode, status.Nlink, status.Uid, status.Gid, status.Size, modified.Format(layout), name)
}
