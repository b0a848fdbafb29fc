package chronicle

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/runeward/runeward/client/api"
)

// ExportFrom is Export for a database that no daemon is using, by someone who can read it and the key beside it. It changes neither.
func ExportFrom(database string, to io.Writer, request api.RecordRequest) error {
	db, err := bbolt.Open(database, 0, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return api.Errorf(api.KindEnvironment, "a daemon is using %s, but not at this socket", database).WithFix("check --socket and RUNEWARD_SOCKET")
	}
	if err != nil {
		return api.Errorf(api.KindEnvironment, "cannot open %s: %v", database, err).WithFix("check RUNEWARD_STATE_DIR, or start the daemon")
	}
	defer db.Close()
	c := newChronicle(db)
	err = db.View(func(tx *bbolt.Tx) error {
		if tx.Bucket(regimesBucket) == nil || headIn(tx) == 0 {
			return api.Errorf(api.KindNotFound, "%s has no events", database).WithFix("check RUNEWARD_STATE_DIR")
		}
		signer, err := lastSigner(tx)
		if err == nil {
			c.key, err = readKey(filepath.Dir(database), signer)
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.Export(to, Reader{UID: uint32(os.Getuid()), SeesAll: true}, request)
}
