package api

// VerbExport copies a task's workspace to a directory of the caller's: ExportRequest → Export.
const VerbExport = "export"

// ExportRequest names a directory, by its absolute path, that is empty or absent.
type ExportRequest struct {
	Task        TaskRef `json:"task"`
	Destination string  `json:"destination"`
	Umask       uint32  `json:"umask"` // for the directories that lead to the files
}

// Export describes a workspace that has been copied out.
type Export struct {
	Task        Task   `json:"task"`
	Destination string `json:"destination,omitempty"`
	Files       int    `json:"files"` // links included
	Bytes       int64  `json:"bytes"`
	Digest      string `json:"digest"` // the SHA-256 of the tar stream
	// Skipped has the first of the sockets, pipes and devices.
	Skipped []Skipped `json:"skipped,omitempty"`
	// Masked names the files that hold placeholders, and Withheld those that are empty for the same reason.
	Masked   string `json:"masked,omitempty"`
	Withheld string `json:"withheld,omitempty"`
}

// VerbWorkspace takes a TaskRef. The workspace comes as a tar, in [EventRecord]s.
const VerbWorkspace = "workspace"
