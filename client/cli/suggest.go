package cli

import (
	"github.com/xrash/smetrics"

	"github.com/runeward/runeward/client/api"
)

// suggest makes the known word nearest to typed the fix of failure, if any is near.
func suggest(failure *api.Error, typed, prefix string, known []string) error {
	best := 0.8 // below this likeness a guess misleads
	for _, word := range known {
		if likeness := smetrics.JaroWinkler(typed, word, 0.7, 4); likeness > best && word != typed {
			best = likeness
			failure.Fix = "did you mean " + prefix + word + "?"
		}
	}
	return failure
}
