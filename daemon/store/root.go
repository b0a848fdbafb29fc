package store

// Root is what a task's Charters said of its root and its user when it was made. The zero value is the host, as the caller.
type Root struct {
	Image                 string // with an absolute path, if it lies on disk
	User                  string
	RunAsUser, RunAsGroup string
}
