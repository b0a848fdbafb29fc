package store

import "github.com/runeward/runeward/client/api"

// Reveals has the directories that an owner shows to tasks, by id.
const Reveals Table[api.Reveal] = "reveals"
