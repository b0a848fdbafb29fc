package offline

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/signer"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/signature"
)

var requiredSigner = sync.OnceValues(signer.Required)

// load parses a Charter, once it has any signature that the environment requires.
func load(file api.CharterFile) (*charter.Charter, error) {
	key, err := requiredSigner()
	if err != nil {
		return nil, err
	}
	if err := signature.Admit(file, key); err != nil {
		return nil, err
	}
	return charter.Parse(file)
}

func list(files []api.CharterFile) (summaries []api.CharterSummary, err error) {
	for _, file := range files {
		summary := api.CharterSummary{Name: file.Name, Path: file.Path}
		if c, err := load(file); err != nil {
			summary.Error = err.Error()
		} else {
			summary.Host, summary.Image, summary.Engine = c.Host.Type, c.Host.OwnImage(), c.Engine
			summary.Network = string(cmp.Or(c.Network.Default, "ask"))
			if c.Bundle.Ref != "" {
				summary.Engine = "bundle"
			}
		}
		summaries = append(summaries, summary)
	}
	_, err = requiredSigner()
	return summaries, err
}

func resolve(file api.CharterFile) (api.Resolved, error) {
	c, err := load(file)
	if err != nil {
		return api.Resolved{}, err
	}
	text := c.Resolved()
	return api.Resolved{Name: file.Name, Path: file.Path, Text: text, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(text)))}, nil
}
