package render

import (
	"fmt"
	"io"
	"strconv"
	"strings"
)

// FileStat counts the lines that a patch changes in one file.
type FileStat struct {
	Path    string `json:"path"`
	From    string `json:"from,omitempty"` // where a moved file was
	Added   int    `json:"added"`
	Deleted int    `json:"deleted"`
	Binary  bool   `json:"binary,omitempty"`
}

// CountPatch sums up each file of a git patch.
func CountPatch(patch io.Reader) ([]FileStat, error) {
	var files []FileStat
	err := scanPatch(patch, func(next piece) bool {
		line := strings.TrimSuffix(next.text, "\n")
		switch {
		case !next.startsLine:
		case next.role == fileStart:
			// A change of type is a deletion and a creation of one path.
			if path := headingPath(line); len(files) == 0 || files[len(files)-1].Path != path {
				files = append(files, FileStat{Path: path})
			}
		case len(files) > 0:
			files[len(files)-1].count(next.role, line)
		}
		return true
	})
	return files, err
}

// headingPath reads `diff --git a/PATH b/PATH`. Only a move has two paths there, and its header repeats them.
func headingPath(heading string) string {
	both := strings.TrimPrefix(heading, fileHeading)
	return strings.TrimPrefix(unquotePath(both[:len(both)/2]), "a/")
}

func unquotePath(path string) string {
	if unquoted, err := strconv.Unquote(path); err == nil && path[0] == '"' {
		return unquoted
	}
	return path
}

func (f *FileStat) count(kind role, line string) {
	switch kind {
	case addedLine:
		f.Added++
	case deletedLine:
		f.Deleted++
	case fileHeader:
		if path, found := strings.CutPrefix(line, "rename from "); found {
			f.From = unquotePath(path)
		} else if path, found := strings.CutPrefix(line, "rename to "); found {
			f.Path = unquotePath(path)
		}
		f.Binary = f.Binary || line == "GIT binary patch" || strings.HasPrefix(line, "Binary files ")
	}
}

// PatchStat adds a row for each file of a patch, and their sum.
func (p *Printer) PatchStat(files []FileStat) {
	var rows [][]string
	var added, deleted int
	for _, file := range files {
		lines, path := fmt.Sprintf("+%d -%d", file.Added, file.Deleted), name(file.Path)
		if file.Binary {
			lines = "binary"
		}
		if file.From != "" {
			lines, path = "moved", name(file.From)+" → "+path
		}
		rows = append(rows, []string{lines, path})
		added, deleted = added+file.Added, deleted+file.Deleted
	}
	p.table(rows)
	p.styled(bold, "%s · +%d -%d lines", count(len(files), "file"), added, deleted)
}
