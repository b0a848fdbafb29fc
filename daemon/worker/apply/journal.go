package apply

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"slices"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/sys/unix"

	"github.com/runeward/runeward/client/api"
)

const (
	journalName    = "journal"
	journalVersion = 1
	// journalReserve is set aside so that a commit can end on a full disk.
	journalReserve = 32 << 10
)

// phase is how far a commit has come.
type phase uint8

const (
	phaseNone       phase = iota
	phaseBegun            // the staging directory may exist
	phaseStaged           // the slots hold the new entries
	phaseInstalling       // any of the changes may have been made
	phaseInstalled        // all were made and checked: the point of no return
	phaseDecided          // the staging directory holds nothing of value
	phaseFinished         // it is gone
)

// record is one line of the journal: a CRC-32 in hex, a space, and the record
// as CBOR in base64. It holds only the fields that are news.
type record struct {
	Version int               `cbor:"version,omitempty"`
	Phase   phase             `cbor:"phase,omitempty"`
	Folder  string            `cbor:"folder,omitempty"`  // see identify
	Staging string            `cbor:"staging,omitempty"` // its name
	StageIn string            `cbor:"in,omitempty"`      // the directory that has it
	Undo    bool              `cbor:"undo,omitempty"`
	Locks   []string          `cbor:"locks,omitempty"` // sorted; any of them may be held from now on
	Guards  []guard           `cbor:"guards,omitempty"`
	Paths   []string          `cbor:"paths,omitempty"`
	Changes []*change         `cbor:"changes,omitempty"` // in the order of installation
	Stamps  map[string]string `cbor:"stamps,omitempty"`  // see stampRepository
	Skipped []int             `cbor:"skipped,omitempty"` // slots of changes that proved needless
	Kept    string            `cbor:"kept,omitempty"`    // about to be made
	Loan    *loan             `cbor:"loan,omitempty"`    // about to be taken
	Repaid  bool              `cbor:"repaid,omitempty"`  // the newest open loan
}

// journal is the log of one commit and the state that its records add up to.
type journal struct {
	file *os.File
	size int64 // of the whole records

	phase       phase
	applied     bool
	folderID    string
	stagingName string
	stageIn     string
	undoing     bool
	locks       []string
	guards      []guard
	paths       []string
	changes     []*change
	stamps      map[string]string
	skipped     []int
	kept        []string
	loans       []*loan
}

// openJournal reads a checkpoint's journal. Without one, the phase is phaseNone.
func openJournal(checkpoint *os.File) (*journal, error) {
	fd, err := unix.Openat(int(checkpoint.Fd()), journalName, unix.O_RDWR|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return &journal{}, pathError("open", journalName, ignore(err, unix.ENOENT))
	}
	j := &journal{file: os.NewFile(uintptr(fd), journalName)}
	if err := j.replay(); err != nil {
		j.close()
		return nil, err
	}
	return j, nil
}

func (j *journal) close() { _ = j.file.Close() }

func (j *journal) stagingPath() string { return join(j.stageIn, j.stagingName) }

// made returns a copy of changes without those that proved needless.
func (j *journal) made(changes []*change) []*change {
	skipped := map[int]bool{}
	for _, slot := range j.skipped {
		skipped[slot] = true
	}
	return slices.DeleteFunc(slices.Clone(changes), func(ch *change) bool { return skipped[ch.Slot] })
}

func (j *journal) replay() error {
	rest, err := io.ReadAll(j.file)
	if err != nil {
		return err
	}
	for len(rest) > 0 {
		line, after, whole := bytes.Cut(rest, []byte("\n"))
		r, err := decodeRecord(line)
		if err != nil && len(after) > 0 {
			return api.Errorf(api.KindEnvironment, "the commit's journal is damaged at byte %d: %v", j.size, err).
				WithFix("restore the state directory from a backup; displaced files may be in the folder's %s* directory", stagingPrefix)
		}
		if err != nil || !whole {
			return j.file.Truncate(j.size) // torn by a crash, so nothing relied on it
		}
		if j.size == 0 && r.Version != journalVersion {
			return api.Errorf(api.KindEnvironment, "the commit's journal has format %d; this Runeward reads format %d", r.Version, journalVersion).
				WithFix("upgrade Runeward")
		}
		j.absorb(r)
		j.size += int64(len(line)) + 1
		rest = after
	}
	return nil
}

// log returns once r is durable. The last record need not be: without it, recovery finds nothing left to do.
func (j *journal) log(r record) error {
	line, err := encodeRecord(r)
	if err != nil {
		return err
	}
	if _, err = j.file.WriteAt(line, j.size); err == nil && r.Phase != phaseFinished {
		err = j.file.Sync()
	}
	if err != nil {
		return errors.Join(err, j.file.Truncate(j.size))
	}
	j.size += int64(len(line))
	j.absorb(r)
	return nil
}

// reserve allocates room for the records to come, where the file system can.
func (j *journal) reserve() error {
	err := unix.Fallocate(int(j.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, j.size, journalReserve)
	return pathError("extend", journalName, ignore(err, unix.EOPNOTSUPP))
}

func (j *journal) absorb(r record) {
	j.phase = max(j.phase, r.Phase)
	switch {
	case r.Phase == phaseBegun:
		j.folderID, j.stagingName, j.stageIn, j.undoing = r.Folder, r.Staging, cmp.Or(r.StageIn, "."), r.Undo
	case r.Phase == phaseStaged:
		j.paths, j.changes, j.stamps, j.locks, j.guards = r.Paths, r.Changes, r.Stamps, r.Locks, r.Guards
	case r.Phase == phaseInstalled:
		j.applied, j.skipped = true, r.Skipped
	case r.Kept != "":
		j.kept = append(j.kept, r.Kept)
	case r.Loan != nil:
		j.loans = append(j.loans, r.Loan)
	case r.Repaid && len(j.loans) > 0:
		j.loans = j.loans[:len(j.loans)-1]
	}
}

func encodeRecord(r record) ([]byte, error) {
	body, err := cbor.Marshal(r)
	if err != nil {
		return nil, err
	}
	return append(base64.StdEncoding.AppendEncode(checksum(body), body), '\n'), nil
}

func decodeRecord(line []byte) (r record, err error) {
	_, text, _ := bytes.Cut(line, []byte(" "))
	body, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || !bytes.HasPrefix(line, checksum(body)) {
		return r, errors.New("wrong checksum")
	}
	decoder, err := cbor.DecOptions{
		UTF8:             cbor.UTF8DecodeInvalid, // file names are bytes
		MaxArrayElements: math.MaxInt32,
	}.DecMode()
	if err != nil {
		return r, err
	}
	err = decoder.Unmarshal(body, &r)
	return r, err
}

func checksum(body []byte) []byte { return fmt.Appendf(nil, "%08x ", crc32.ChecksumIEEE(body)) }
