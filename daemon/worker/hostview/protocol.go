// Package hostview decides what of its owner's machine a sandbox sees.
//
// It runs in the files worker, as the owner and with an empty environment: all
// that it knows of the caller comes in a [Request]. It mounts nothing itself.
//
// The view is an allow-list. Only a hole that names it opens a credential, and
// nothing opens a private path. No program in the folder is ever run, and no
// link in the folder widens the view, since a sandbox may have written either.
package hostview

import "github.com/runeward/runeward/client/api"

// Requests, each with its body and result.
const (
	// CallPlan takes a Request and returns a Plan.
	CallPlan = "plan-view"
	// CallOpen takes []Mount and returns the indexes of those that it opened,
	// as []int, with an O_PATH descriptor for each. An optional mount that has
	// vanished is left out.
	CallOpen = "open-view"
	// CallCheckRevealed takes a Request and fails unless all of its Revealed may be shown.
	CallCheckRevealed = "check-revealed"
	// CallSuggest takes a Request and returns []api.Suggestion.
	CallSuggest = "suggest-reveals"
	// CallCharters takes a folder's path and returns its [Plan.TaskCharters].
	CallCharters = "task-charters"
	// CallRegistries takes a Request and returns []Registry.
	CallRegistries = "registries"
	// CallImageRegistries takes the [ImageQuestions], with their Output, and returns []Registry.
	CallImageRegistries = "image-registries"
)

// Request describes a caller and a command's sandbox.
type Request struct {
	Env    []string // the caller's whole environment
	Folder string   // absolute and free of symlinks; empty if there is none
	Holes  api.Holes
	Image  *Image // nil for a view of the host
	// Bare is for a tenant, who sees the system directories and nothing of the owner's: no home, tools, settings or logins.
	Bare bool
	// Private is never visible: the state directory and the daemon's socket.
	Private []string
	// Projects, the folders of other tasks, are private unless a hole names them.
	Projects []string
	// Revealed and Tools are the directories that the owner has stored for the
	// folder and for all tasks. One that is no longer fit is left out, with a notice.
	Revealed, Tools []string
	RevealForbidden bool
	// Salt is the owner's, from which the placeholders of registry credentials are made.
	Salt []byte
}

// Access says what becomes of a sandbox's writes to a mount.
type Access uint8

// Kinds of access.
const (
	Cache    Access = iota // visible, with the task's writes caught on top
	ReadOnly               // writes fail
	Writable               // writes reach the real files
)

// Mount is a directory or a single file, shown at its real path.
type Mount struct {
	Path     string // absolute and free of symlinks
	Access   Access
	Required bool // a hole: failing to mount it is an error
}

// Plan is a sandbox's view, beyond the system directories, the private
// directories and the copy, which the daemon always mounts.
type Plan struct {
	User, Home string   // Home is free of symlinks
	OwnHome    string   // where the task's home appears: at Home, unless in an image
	Env        []string // the sandbox's environment, less RUNEWARD_TASK
	// Consulted has the caller's variables that say where settings lie. They stay outside.
	Consulted []string
	// Mounts lists parents first. One may be an ancestor of the folder, so the
	// copy is mounted after them.
	Mounts []Mount
	// Standing lists the mounts that come from Revealed and Tools.
	Standing []string
	// Hidden lists paths to cover once everything is mounted. One in the
	// copy, the task's home or its /tmp may be missing. A covered file should
	// read as empty: tools stop at settings that they cannot open.
	Hidden []string
	// Links maps each symlink to create in the view to its target.
	Links     map[string]string
	GitConfig string // the sandbox's /etc/gitconfig
	// TaskCharters has each .runeward/task.* from the real folder up to the top of its repository.
	TaskCharters []api.CharterFile
	// ToolStamp changes when a program is added to or taken from a mounted directory of PATH.
	ToolStamp string
	Notices   []string
}

// Registry is a server from which one of the user's tools fetches packages.
type Registry struct {
	Host string
	Port uint16
	Tool string
	// Secrets are the user's credentials for it. Registries of several tools may share a host.
	Secrets []RegistrySecret
}

// RegistrySecret is a credential for the proxy to add, in the shape of the proxy's Secret.
type RegistrySecret struct {
	Name, Placeholder, Value string
	Inject                   string // "bearer", "basic" or "header:NAME"
	PathPrefix               string // empty, or a path that ends in a slash
}
