package api

// ToolsRelay is the argument that has [ToolsProgram] stand in for a daemon, for one call, by way of a REST door.
const ToolsRelay = "relay"

// MessageRemote comes first on a relay's link. Its body is a [Remote].
const MessageRemote = "remote"

// Remote is a running `serve`.
type Remote struct {
	Base  string
	Token string // empty stands for the saved login
}
