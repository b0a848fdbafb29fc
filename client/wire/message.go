package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

var encoding = sync.OnceValue(func() cbor.UserBufferEncMode {
	mode, err := cbor.EncOptions{String: cbor.StringToByteString, Time: cbor.TimeRFC3339NanoUTC}.UserBufferEncMode()
	if err != nil {
		panic(err)
	}
	return mode
})

var decoding = sync.OnceValue(func() cbor.DecMode {
	mode, err := cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed,
		ByteStringToTime:   cbor.ByteStringToTimeAllowed,
		MaxArrayElements:   1 << 21,
	}.DecMode()
	if err != nil {
		panic(err)
	}
	return mode
})

// Marshal encodes v as a message body is encoded, keeping strings byte for byte.
func Marshal(v any) ([]byte, error) { return encoding().Marshal(v) }

// Unmarshal is the inverse of [Marshal].
func Unmarshal(data []byte, v any) error { return decoding().Unmarshal(data, v) }

// Message is one received frame.
type Message struct {
	Kind  string
	Files []*os.File
	body  []byte
}

// Decode reads the body into v.
func (m *Message) Decode(v any) error {
	if err := Unmarshal(m.body, v); err != nil {
		return fmt.Errorf("malformed %q message: %w", m.Kind, err)
	}
	return nil
}

// Close closes the message's files.
func (m *Message) Close() { CloseFiles(m.Files) }

// CloseFiles closes descriptors that were only borrowed or passed on.
func CloseFiles(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func encodeFrame(kind string, body any) ([]byte, error) {
	frame := bytes.NewBuffer(make([]byte, headerSize, 512))
	for _, part := range []any{kind, body} {
		if err := encoding().MarshalToBuffer(part, frame); err != nil {
			return nil, fmt.Errorf("encode %s: %w", kind, err)
		}
	}
	size := frame.Len() - headerSize
	if size > math.MaxInt32 {
		return nil, fmt.Errorf("encode %s: %d bytes is too large", kind, size)
	}
	binary.BigEndian.PutUint32(frame.Bytes(), uint32(size))
	return frame.Bytes(), nil
}

func (m *Message) decodeFrame(frame []byte) (err error) {
	if m.body, err = decoding().UnmarshalFirst(frame, &m.Kind); err != nil {
		return fmt.Errorf("malformed message: %w", err)
	}
	return nil
}
