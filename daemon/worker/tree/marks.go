package tree

import (
	"os"

	"github.com/runeward/runeward/client/wire"
)

// EventMarks carries directories of an upper to the daemon, which replies with a [Mark] for each.
const EventMarks = "marks"

// MarksFrom has the daemon read marks, which takes its privilege.
func MarksFrom(daemon *wire.Conn) MarkReader {
	return func(dirs []*os.File) (marks []Mark, err error) {
		if err = daemon.Send(EventMarks, nil, dirs...); err == nil {
			_, err = daemon.Await(&marks, nil)
		}
		return marks, err
	}
}
