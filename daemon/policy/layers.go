package policy

// Layers returns those that have a Charter. Callers must not change them.
func (p *Policy) Layers() []Layer { return p.layers }
