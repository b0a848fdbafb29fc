package store

import (
	"fmt"
	"slices"
)

// Settings has an owner's choices, by name.
const Settings Table[string] = "settings"

// SettingPolicy names the built-in Charter that judges an owner's changes.
const SettingPolicy = "policy"

// Setting returns an owner's choice, or "" if they have made none. A damaged
// one is an error, since the default may be laxer.
func (s *Store) Setting(uid uint32, name string) (string, error) {
	settings, damaged, err := Settings.All(s, uid)
	if err == nil && slices.Contains(damaged, name) {
		err = fmt.Errorf("the stored %s setting is damaged; set it again", name)
	}
	return settings[name], err
}
