package store

import (
	"time"

	"github.com/runeward/runeward/daemon/image"
)

// Images are what references last stood for, by reference.
const Images Table[CachedImage] = "images"

// CachedImage is an image from which new tasks start.
type CachedImage struct {
	Image        image.Image
	Stamp        string // of the file that it came from, if any
	Pulled, Used time.Time
}
