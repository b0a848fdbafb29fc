package api

// FactKind is what sort of effect a [Fact] is.
type FactKind string

// Kinds of fact.
const (
	FactCreate FactKind = "fs.create"
	FactModify FactKind = "fs.modify"
	FactDelete FactKind = "fs.delete"
	FactRef    FactKind = "git.ref"
	FactConfig FactKind = "git.config"
	FactHook   FactKind = "git.hook"
	FactStaged FactKind = "git.staged" // staged content that is unlike the file
	FactOther  FactKind = "git.other"
)

// Fact is one effect of a commit, as change rules see it.
type Fact struct {
	_ struct{} `cbor:",toarray"` // there may be a million

	Kind   FactKind
	Path   string // relative to the folder; of a git fact, its file, such as .git/config
	Detail string // tells apart facts of one path: a config key, or "in a new commit"
	Change Change // never Moved: a move is a deletion and a creation, each with Moved set
	Moved  bool
	Entry  EntryKind // Symlink if either side is one

	// Of a file or directory:
	GainsExecute, GainsWorldWrite bool
	KindTracked                   bool // the folder's git index has a file with this extension, or else name

	// Of a git fact:
	Nested      bool   // in a repository other than the folder's own or a submodule of it
	Ref         string // in full, or HEAD for a switch
	FastForward bool
	Commits     int
	Harmless    bool // config that can make git run nothing and reach nothing new, such as branch tracking
}

// Facts is all that a commit would do.
type Facts struct {
	List       []Fact
	Repository bool // the folder is in a git repository
}
