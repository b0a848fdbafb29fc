// Package random makes names and secrets that cannot be guessed.
package random

import (
	"crypto/rand"
	"encoding/hex"
)

// Hex returns so many random bytes, as two digits each.
func Hex(bytes int) string {
	value := make([]byte, bytes)
	_, _ = rand.Read(value) // it never fails
	return hex.EncodeToString(value)
}
