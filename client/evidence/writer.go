package evidence

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"io"
)

// Writer makes a sealed file, one event a line, without holding the events.
type Writer struct {
	out    *bufio.Writer // keeps its first error
	key    ed25519.PrivateKey
	scope  string
	seal   Seal
	hashes hash.Hash
	cover  *Cover
}

// NewWriter starts an evidence file, or a bare bundle if cover is nil. Of seal it takes Time and Selection.
func NewWriter(to io.Writer, key ed25519.PrivateKey, scope string, seal Seal, cover *Cover) *Writer {
	w := &Writer{out: bufio.NewWriterSize(to, 256<<10), key: key, scope: scope, seal: seal, hashes: sha256.New(), cover: cover}
	if cover != nil {
		_, _ = fmt.Fprintf(w.out, "%s,\n  \"chronicle\": ", bytes.TrimSuffix(indented(cover), []byte("\n}")))
	}
	public := Describe(key.Public().(ed25519.PublicKey))
	_, _ = fmt.Fprintf(w.out, "{\n  \"key_id\": %q,\n  \"public_key\": %q,\n  \"scope\": %s,\n  \"events\": [",
		public.ID, public.Key, indented(scope))
	return w
}

// Add writes the next event, given its hash and its JSON.
func (w *Writer) Add(hash string, encoded []byte) error {
	if w.seal.Count++; w.seal.Count > 1 {
		_ = w.out.WriteByte(',')
	}
	_, _ = io.WriteString(w.hashes, hash)
	_, _ = w.out.WriteString("\n    ")
	_, err := w.out.Write(bytes.TrimSpace(encoded))
	return err
}

// Seal ends the file.
func (w *Writer) Seal() error {
	w.seal.Hashes = hex.EncodeToString(w.hashes.Sum(nil))
	w.seal.Sig = sign(w.key, w.seal.message(w.scope))
	_, _ = fmt.Fprintf(w.out, "\n  ],\n  \"seal\": %s\n}", bytes.ReplaceAll(indented(w.seal), []byte("\n"), []byte("\n  ")))
	if w.cover != nil {
		_, _ = fmt.Fprintf(w.out, ",\n  \"seal\": %q\n}", sign(w.key, w.cover.message(&w.seal)))
	}
	_ = w.out.WriteByte('\n')
	return w.out.Flush()
}

func indented(value any) []byte {
	encoded, _ := json.MarshalIndent(value, "", "  ") // text and whole numbers cannot fail
	return encoded
}
