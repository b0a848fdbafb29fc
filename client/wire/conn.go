// Package wire carries messages and descriptors over a Unix stream socket.
// Every link uses it: client to daemon, and daemon to worker or sandbox.
//
// A frame is a 4-byte big-endian length, then kind and body in CBOR.
// CBOR rather than JSON, because paths and arguments are bytes, not UTF-8.
// The peer is never trusted: sizes and descriptor counts are bounded.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// DefaultLimit bounds a received frame unless [Conn.SetLimit] says otherwise.
	DefaultLimit = 16 << 20
	// MaxFiles bounds the descriptors of one message; the kernel allows 253.
	MaxFiles = 250

	headerSize = 4
)

// Conn is one end of a link. Any goroutine may send; one at a time receives.
type Conn struct {
	file  *os.File
	raw   syscall.RawConn
	limit int

	sending sync.Mutex
	preface []byte
}

// FromFD takes over a connected Unix stream socket.
func FromFD(fd int) (*Conn, error) {
	unix.CloseOnExec(fd)
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return nil, fmt.Errorf("adopt socket: %w", err)
	}
	file := os.NewFile(uintptr(fd), "wire")
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Conn{file: file, raw: raw, limit: DefaultLimit}, nil
}

// FromFile takes over a connected Unix stream socket and closes file.
func FromFile(file *os.File) (*Conn, error) {
	defer file.Close()
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("adopt socket: %w", err)
	}
	return FromFD(fd)
}

// Pair returns a link and its far end, to be handed to another process.
func Pair() (*Conn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("make socket pair: %w", err)
	}
	far := os.NewFile(uintptr(fds[1]), "wire")
	conn, err := FromFD(fds[0])
	if err != nil {
		return nil, nil, errors.Join(err, far.Close())
	}
	return conn, far, nil
}

// Dial connects to the socket at path. Its error wraps the errno.
func Dial(path string) (*Conn, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("make socket: %w", err)
	}
	err = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Connect(fd, &unix.SockaddrUnix{Name: path})
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, &os.PathError{Op: "connect", Path: path, Err: err}
	}
	return FromFD(fd)
}

// SetLimit changes the largest frame that Receive accepts.
func (c *Conn) SetLimit(bytes int) { c.limit = bytes }

// SetDeadline bounds all sends and receives; the zero time lifts the bound.
func (c *Conn) SetDeadline(t time.Time) error { return c.file.SetDeadline(t) }

// SetSendDeadline bounds sends alone.
func (c *Conn) SetSendDeadline(t time.Time) error { return c.file.SetWriteDeadline(t) }

// Close hangs up, and wakes a pending Receive.
func (c *Conn) Close() error { return c.file.Close() }

// Preface holds a message back, to go out in one write with the next that is sent, which has no files.
func (c *Conn) Preface(kind string, body any) error {
	frame, err := encodeFrame(kind, body)
	c.sending.Lock()
	defer c.sending.Unlock()
	c.preface = append(c.preface, frame...)
	return err
}

// Send writes one message. The caller keeps its files.
func (c *Conn) Send(kind string, body any, files ...*os.File) error {
	frame, err := encodeFrame(kind, body)
	if err != nil {
		return err
	}
	rights, err := encodeRights(files)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(files)

	c.sending.Lock()
	defer c.sending.Unlock()
	if c.preface != nil {
		frame, c.preface = append(c.preface, frame...), nil
	}
	for len(frame) > 0 {
		var sent int
		var sendErr error
		err := c.raw.Write(func(fd uintptr) bool {
			sent, sendErr = unix.SendmsgN(int(fd), frame, rights, nil, unix.MSG_NOSIGNAL)
			return !errors.Is(sendErr, unix.EAGAIN)
		})
		if err = errors.Join(err, sendErr); err != nil {
			return fmt.Errorf("send %s: %w", kind, err)
		}
		frame, rights = frame[sent:], nil
	}
	return nil
}

func encodeRights(files []*os.File) ([]byte, error) {
	if len(files) == 0 {
		return nil, nil
	}
	if len(files) > MaxFiles {
		return nil, fmt.Errorf("%d descriptors in one message; the limit is %d", len(files), MaxFiles)
	}
	fds := make([]int, len(files))
	for i, file := range files {
		// File.Fd would switch a shared socket to blocking mode.
		raw, err := file.SyscallConn()
		if err == nil {
			err = raw.Control(func(fd uintptr) { fds[i] = int(fd) })
		}
		if err != nil {
			return nil, fmt.Errorf("pass descriptor: %w", err)
		}
	}
	return unix.UnixRights(fds...), nil
}

// Receive reads one message, whose files the caller then owns.
// It returns io.EOF when the peer has hung up between messages.
func (c *Conn) Receive() (*Message, error) {
	message := &Message{}
	err := c.receiveInto(message)
	if err != nil {
		message.Close()
		return nil, err
	}
	return message, nil
}

func (c *Conn) receiveInto(message *Message) error {
	header, err := c.receiveHeader(message)
	if err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(header))
	if size > int64(c.limit) {
		return fmt.Errorf("message of %d bytes; the limit is %d", size, c.limit)
	}
	// Memory follows the bytes that arrive, not the size that the peer claims.
	frame, err := io.ReadAll(io.LimitReader(c.file, size))
	if err != nil {
		return err
	}
	if int64(len(frame)) < size {
		return io.ErrUnexpectedEOF
	}
	return message.decodeFrame(frame)
}

// receiveHeader also collects the descriptors, which ride on a frame's first byte.
func (c *Conn) receiveHeader(message *Message) ([]byte, error) {
	header := make([]byte, headerSize)
	control := make([]byte, unix.CmsgSpace(MaxFiles*4))
	var size, controlSize, flags int
	var receiveErr error
	err := c.raw.Read(func(fd uintptr) bool {
		size, controlSize, flags, _, receiveErr = unix.Recvmsg(int(fd), header, control, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(receiveErr, unix.EAGAIN)
	})
	if errors.Is(receiveErr, unix.ECONNRESET) {
		return nil, io.EOF
	}
	if err = errors.Join(err, receiveErr); err != nil {
		return nil, err
	}
	if message.Files, err = decodeRights(control[:controlSize]); err != nil {
		return nil, err
	}
	if flags&unix.MSG_CTRUNC != 0 {
		return nil, errors.New("descriptors were lost: too many are open")
	}
	if size == 0 {
		return nil, io.EOF
	}
	_, err = io.ReadFull(c.file, header[size:])
	return header, err
}

func decodeRights(control []byte) ([]*os.File, error) {
	parts, err := unix.ParseSocketControlMessage(control)
	if err != nil {
		return nil, err
	}
	var files []*os.File
	for _, part := range parts {
		fds, err := unix.ParseUnixRights(&part)
		if err != nil {
			return files, err
		}
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "passed descriptor"))
		}
	}
	return files, nil
}
