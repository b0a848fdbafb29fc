package citadel

import (
	"cmp"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/signature"
)

// admitSigned refuses a Charter that lacks a signature which the daemon or the caller requires.
// A caller's key only adds to the daemon's.
func (s *Service) admitSigned(caller Caller, file api.CharterFile) error {
	return cmp.Or(signature.Admit(file, s.Signer), signature.Admit(file, caller.Signer))
}
