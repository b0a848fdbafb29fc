package api

// MessageActing may precede a request. Its body is an [Acting].
const MessageActing = "acting"

// RootsEnv lists, as PATH does, the directories that hold every folder which a token names or a Charter copies from.
const RootsEnv = "RUNEWARD_COPY_FROM_ROOTS"

// Channel is the way by which a request came.
type Channel string

// Channels. The command line names none.
const (
	ChannelREST      Channel = "rest"
	ChannelMCP       Channel = "mcp" // never approves
	ChannelDashboard Channel = "dashboard"
)

// Acting says for whom a door speaks. It can only narrow what the door's own Unix user may do.
type Acting struct {
	Channel   Channel
	RequestID string
	Name      string // the actor in the Chronicle; empty is the Unix user
	// Holder tells a token's holder from others, where it can choose its Name. Empty is the Name.
	Holder string

	// Tenant owns what the request makes, apart from the Unix user's own tasks,
	// secrets, rules and home. Empty is the Unix user, to whom the rest does not apply.
	Tenant string
	// Admin reaches every tenant of the Unix user's, and Auditor reads their records.
	Admin, Auditor bool
	// Approves lets it answer tenants' questions, under the Charters that ApprovalCharters match, or any if there are none.
	Approves         bool
	ApprovalCharters []string
	// Roots hold the only host folders that it may name.
	Roots []string
}
