package image

// Access is what it takes to reach a registry for a caller.
type Access struct {
	Env       []string // the caller's
	PlainHTTP bool     // is allowed beyond loopback

	// These are the administrator's. The caller's own proxy comes before Proxy.
	Proxy          string
	Direct         []string
	CAs            []byte
	AllowLinkLocal bool
}
