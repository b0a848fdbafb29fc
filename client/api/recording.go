package api

// RecordVariable has terminals recorded, if it is set to 1 in the daemon's environment or in the caller's.
const RecordVariable = "RUNEWARD_RECORD_TERMINALS"

// MessageTerminal carries a [TerminalInput] to the relay of a recorded terminal.
const MessageTerminal = "terminal"

// TerminalInput is one thing for a terminal's master side to do.
type TerminalInput struct {
	Keys []byte `json:"keys,omitempty"`
	// Line says that the caller's terminal has edited and echoed the keys. Unless they end in a newline, Ctrl-D ended them.
	Line bool `json:"line,omitempty"`
	// Size is the new rows and columns, then the width and height in pixels.
	Size *[4]uint16 `json:"size,omitempty"`
	// Nudge takes the size only if a program manages the screen, as FullScreen says or the terminal's modes show.
	Nudge      bool `json:"nudge,omitempty"`
	FullScreen bool `json:"full_screen,omitempty"`
}
