package socket

import (
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/runeward/runeward/client/api"
)

const (
	maxName     = 256
	maxPath     = 4096
	maxListings = 256
)

func isRequestID(id string) bool {
	return len(id) <= 128 && !strings.ContainsFunc(id, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._:-", r)
	})
}

// checkActing bounds what goes into records and logs as it is.
func checkActing(acting api.Acting) error {
	badName := func(name string) bool {
		return len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl)
	}
	badRoot := func(root string) bool { return len(root) > maxPath || !path.IsAbs(root) }
	switch {
	case !slices.Contains([]api.Channel{"", api.ChannelREST, api.ChannelMCP, api.ChannelDashboard}, acting.Channel):
		return api.Errorf(api.KindRequest, "there is no channel %.40q", acting.Channel)
	case !isRequestID(acting.RequestID):
		return api.Errorf(api.KindRequest, "a request id has at most 128 letters, digits and characters of ._:-")
	case badName(acting.Name) || badName(acting.Holder) || badName(acting.Tenant) || slices.ContainsFunc(acting.ApprovalCharters, badName):
		return api.Errorf(api.KindRequest, "the name of a principal, tenant or Charter is text of at most %d bytes, with no control characters", maxName)
	case strings.HasPrefix(acting.Name, "uid:") || strings.HasPrefix(acting.Tenant, "uid:"):
		return api.Errorf(api.KindRequest, "names that start with uid: stand for Unix users").WithFix("give the principal and its tenant other names")
	case len(acting.Roots) > maxListings || len(acting.ApprovalCharters) > maxListings:
		return api.Errorf(api.KindRequest, "a principal has at most %d roots, and as many patterns for approvals", maxListings)
	case slices.ContainsFunc(acting.Roots, badRoot):
		return api.Errorf(api.KindRequest, "each root is an absolute path").WithFix("check RUNEWARD_COPY_FROM_ROOTS")
	}
	return nil
}
