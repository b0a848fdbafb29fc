package wire

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// StartsWithText waits for the peer's first byte and leaves it unread. No frame within
// [DefaultLimit] starts with a capital letter, and every HTTP request does.
func (c *Conn) StartsWithText() bool {
	var first [1]byte
	_ = c.raw.Read(func(fd uintptr) bool {
		_, _, err := unix.Recvfrom(int(fd), first[:], unix.MSG_PEEK)
		return !errors.Is(err, unix.EAGAIN)
	})
	return 'A' <= first[0] && first[0] <= 'Z'
}

// File is the link's socket, to be handed to another process. Closing the link closes it.
func (c *Conn) File() *os.File { return c.file }
