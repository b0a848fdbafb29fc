package citadel

import (
	"github.com/runeward/runeward/daemon/authority"
	"github.com/runeward/runeward/daemon/authority/truststore"
	"github.com/runeward/runeward/daemon/sandbox/mount"
	"github.com/runeward/runeward/daemon/worker/hostview"
)

var hostStores truststore.Host

// authority returns the task's, which lasts as long as this daemon. It needs no lock.
func (c *citadel) authority() (*authority.Authority, error) {
	if c.issuer.Load() == nil {
		made, err := authority.New(c.id)
		if err != nil {
			return nil, err
		}
		c.issuer.CompareAndSwap(nil, made)
	}
	return c.issuer.Load(), nil
}

// addTrust makes the programs in a view trust the task's authority.
func (c *citadel) addTrust(view *mount.View, plan hostview.Plan) error {
	issuer, err := c.authority()
	if err != nil {
		return err
	}
	certificate, err := issuer.Certificate()
	if err != nil {
		return err
	}
	if view.Image != nil {
		hostStores.ExtendImage(view, plan, certificate)
	} else {
		hostStores.Extend(view, plan, certificate)
	}
	return nil
}

// trustEnv is for the programs that bring roots of their own.
func trustEnv() []string { return truststore.Env() }
