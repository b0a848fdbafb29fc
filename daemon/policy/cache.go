package policy

import (
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
)

const maxCached = 64

// Cache keeps the layers that were last used, so that a Charter is not parsed
// and compiled again for each command. Its zero value is ready for use.
type Cache struct {
	mu     sync.Mutex
	layers *simplelru.LRU[cacheKey, Layer]
}

type cacheKey struct {
	name, path, content string
	parsed              *charter.Charter
}

// Parse returns the file's layer, untrusted.
func (c *Cache) Parse(file api.CharterFile) (Layer, error) {
	key := cacheKey{name: file.Name, path: file.Path, content: string(file.Content)}
	if layer, found := c.get(key); found {
		return layer, nil
	}
	parsed, err := charter.Parse(file)
	if err != nil {
		return Layer{}, err
	}
	return c.add(key, NewLayer(parsed)), nil
}

// Ceiling returns the layer of the administrator's Charter.
func (c *Cache) Ceiling(parsed *charter.Charter) Layer {
	key := cacheKey{parsed: parsed}
	layer, found := c.get(key)
	if !found {
		layer = c.add(key, NewLayer(parsed))
	}
	layer.Ceiling = true
	return layer
}

func (c *Cache) get(key cacheKey) (Layer, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.layers == nil {
		c.layers, _ = simplelru.NewLRU[cacheKey, Layer](maxCached, nil) // fails only for want of a size
	}
	return c.layers.Get(key)
}

func (c *Cache) add(key cacheKey, layer Layer) Layer {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.layers.Add(key, layer)
	return layer
}
