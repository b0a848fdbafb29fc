package citadel

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/fetch"
)

// usePrecision spares most starts from a cached image a write.
const usePrecision = time.Hour

// imageLocks are one owner's.
type imageLocks struct {
	// unnamed is read-locked while an image's layers are needed and no task's record names them.
	unnamed sync.RWMutex
	pulling sync.Map // by reference, a channel that is closed when its pull ends
}

// awaitTurn lets one caller at a time pull a reference.
func (l *imageLocks) awaitTurn(caller Caller, reference string) (done func(), err error) {
	for mine := make(chan struct{}); ; {
		other, busy := l.pulling.LoadOrStore(reference, mine)
		if !busy {
			return func() {
				l.pulling.Delete(reference)
				close(mine)
			}, nil
		}
		caller.notice("waiting for another pull of %s", reference)
		select {
		case <-other.(chan struct{}):
		case <-caller.Context.Done():
			return nil, caller.Context.Err()
		}
	}
}

// fetchImage returns an image, which it pulls unless it is cached. Whatever the
// error, the caller calls release, once a task's record names the image or never will.
func (s *Service) fetchImage(caller Caller, a *account, reference string, env []string) (_ *image.Image, release func(), _ error) {
	a.images.unnamed.RLock()
	cached, err := s.imageSince(caller, a, reference, env, time.Time{})
	if err == nil && time.Since(cached.Used) > usePrecision {
		cached.Used = time.Now()
		err = s.transact(func(tx *bbolt.Tx) error { return store.Images.Put(tx, a.uid, reference, cached) })
	}
	if err != nil {
		return nil, a.images.unnamed.RUnlock, err
	}
	return &cached.Image, a.images.unnamed.RUnlock, nil
}

// imageSince pulls an image, unless that was done after the given time. It needs account.images.unnamed.
func (s *Service) imageSince(caller Caller, a *account, reference string, env []string, since time.Time) (cached store.CachedImage, err error) {
	stamp, err := s.imageStamp(caller, a, reference)
	if err != nil {
		return cached, err
	}
	current := func() (found bool) {
		cached, found = store.Images.Get(s.Store, a.uid, reference)
		return found && cached.Stamp == stamp && cached.Pulled.After(since)
	}
	if current() {
		return cached, nil
	}
	done, err := a.images.awaitTurn(caller, reference)
	if err != nil {
		return cached, err
	}
	defer done()
	if current() {
		return cached, nil
	}
	defer s.tidySoon() // for the layers of the image that this one replaces
	pulled, err := s.pullImage(caller, a, fetch.Request{Reference: reference, Access: s.registryAccess(env)})
	if err != nil {
		return cached, err
	}
	cached = store.CachedImage{Image: pulled, Stamp: stamp, Pulled: time.Now(), Used: time.Now()}
	return cached, s.transact(func(tx *bbolt.Tx) error { return store.Images.Put(tx, a.uid, reference, cached) },
		callerEvent(caller, "image", "pull", "image", reference, "digest", pulled.Digest))
}

// imageStamp is empty for an image in a registry.
func (s *Service) imageStamp(caller Caller, a *account, reference string) (stamp string, err error) {
	local, onDisk := image.ParseLocal(reference)
	if !onDisk {
		return "", nil
	}
	if !filepath.IsAbs(local.Path) {
		return "", api.Errorf(api.KindRequest, "the image %q has no absolute path", reference)
	}
	return stamp, s.ask(caller, a, fetch.CallStamp, local, &stamp)
}

// registryAccess keeps back the password of the administrator's proxy, since the worker runs as the caller.
func (s *Service) registryAccess(env []string) image.Access {
	network := s.config.Load().Network
	access := image.Access{Env: env, Direct: network.Direct, CAs: network.CAs, AllowLinkLocal: network.AllowLinkLocal}
	if proxy, err := url.Parse(network.UpstreamProxy); err == nil {
		proxy.User = nil
		access.Proxy = proxy.String()
	}
	return access
}

// imageCheck says whether a task could start from an image. It downloads no layer.
func (s *Service) imageCheck(caller Caller, a *account, reference string, env []string) api.Check {
	check := api.Check{Name: "image", Status: api.CheckOK}
	stamp, err := s.imageStamp(caller, a, reference)
	if cached, found := store.Images.Get(s.Store, a.uid, reference); err == nil && found && cached.Stamp == stamp {
		check.Message = fmt.Sprintf("%s is cached, as %s", reference, cached.Image.Digest)
		return check
	}
	var manifest fetch.Manifest
	if err == nil {
		request := fetch.Request{Reference: reference, Access: s.registryAccess(env)}
		err = s.askFetcher(caller, a, fetch.CallInspect, request, &manifest, nil)
	}
	if err == nil {
		_, err = s.imageBounds(a, manifest.Layers)
	}
	if err != nil {
		failure := api.AsError(aboutImage(reference, err))
		check.Status, check.Message, check.Fix = api.CheckFail, failure.Cause, failure.Fix
		return check
	}
	check.Message = fmt.Sprintf("%s can be pulled, as %s", reference, manifest.Digest)
	return check
}

// Images lists the caller's cached images, after pulling or forgetting one if asked.
func (s *Service) Images(caller Caller, request api.ImagesRequest) ([]api.Image, error) {
	absolute := func(reference string) string {
		local, onDisk := image.ParseLocal(reference)
		if !onDisk {
			return reference
		}
		// The path resolves as it would in a Charter in that directory.
		local.Path = charter.Locate(api.CharterFile{Path: filepath.Join(request.Dir, "charter")}, local.Path, request.Home)
		return local.String()
	}
	a, err := s.account(caller.UID)
	if err == nil && request.Pull != "" {
		a.images.unnamed.RLock()
		_, err = s.imageSince(caller, a, absolute(request.Pull), request.Env, time.Now())
		a.images.unnamed.RUnlock()
	}
	if err == nil && request.Remove != "" {
		err = s.forgetImage(caller, a, absolute(request.Remove))
	}
	if err != nil {
		return nil, err
	}
	all, _, err := store.Images.All(s.Store, a.uid)
	images := []api.Image{}
	for _, reference := range slices.Sorted(maps.Keys(all)) {
		cached := all[reference]
		listed := api.Image{Reference: reference, Digest: cached.Image.Digest, Layers: len(cached.Image.Layers), Pulled: cached.Pulled}
		listed.Tasks = len(tasksOfImage(a.live(), cached.Image))
		images = append(images, listed)
	}
	return images, err
}

func tasksOfImage(tasks []*citadel, wanted image.Image) []*citadel {
	return slices.DeleteFunc(tasks, func(c *citadel) bool { return c.record().Image == nil || c.record().Image.Digest != wanted.Digest })
}

func (s *Service) forgetImage(caller Caller, a *account, reference string) error {
	if _, found := store.Images.Get(s.Store, a.uid, reference); !found {
		return api.Errorf(api.KindNotFound, "no image %s is cached", reference).WithFix("`runeward images` lists yours")
	}
	defer s.tidySoon()
	return s.transact(func(tx *bbolt.Tx) error { return store.Images.Delete(tx, a.uid, reference) },
		callerEvent(caller, "image", "remove", "image", reference))
}

// collectImages forgets the images that no task has and that were last used
// before the cutoff, then deletes the layers that no record names. It needs account.collecting.
func (s *Service) collectImages(a *account, cutoff time.Time, result *api.GCResult) error {
	if !a.images.unnamed.TryLock() {
		s.tidySoon()
		result.Warnings = append(result.Warnings, "an image is being pulled or started; unused images are kept")
		return nil
	}
	paths, count, err := s.retireImages(a, cutoff)
	a.images.unnamed.Unlock()
	result.Layers += count
	return errors.Join(err, s.deleteAll(paths))
}

func (s *Service) retireImages(a *account, cutoff time.Time) (paths []string, layerCount int, err error) {
	// An unreadable entry loses nothing: a task names its layers itself, and the next pull replaces it.
	all, _, err := store.Images.All(s.Store, a.uid)
	if err != nil {
		return nil, 0, err
	}
	var kept []image.Image
	for _, c := range a.list() {
		if own := c.record().Image; own != nil {
			kept = append(kept, *own)
		}
	}
	for reference, cached := range all {
		if cached.Used.After(cutoff) || len(tasksOfImage(a.list(), cached.Image)) > 0 {
			kept = append(kept, cached.Image)
		} else if err := s.transact(func(tx *bbolt.Tx) error { return store.Images.Delete(tx, a.uid, reference) }); err != nil {
			return nil, 0, err
		}
	}
	named := map[string]bool{}
	for _, each := range kept {
		for _, layer := range each.Layers {
			named[layer] = true
		}
	}
	return s.Layout.RetireImageLayers(a.uid, named)
}
