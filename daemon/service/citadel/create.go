package citadel

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/chronicle"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/files"
	"github.com/runeward/runeward/daemon/worker/hostview"
	"github.com/runeward/runeward/daemon/workspace"
	"github.com/runeward/runeward/internal/lazy"
	"github.com/runeward/runeward/internal/lexical"
)

const maxExcludes = 1024

var validName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// Create makes a task and exposes its copy.
func (s *Service) Create(caller Caller, request api.NewRequest) (api.NewResult, error) {
	a, err := s.account(caller.UID)
	if err != nil {
		return api.NewResult{}, err
	}
	var suggestions []api.Suggestion
	var suggesting sync.WaitGroup
	if request.Folder != "" && !caller.IsTenant() && s.config.Load().Holes.Reveal && s.admit(a, request) == nil {
		suggesting.Go(func() {
			// Advice is not worth failing for.
			_ = s.ask(caller, a, hostview.CallSuggest, s.viewRequest(a, request.Folder, request.Env, api.Holes{}), &suggestions)
		})
	}
	c, skipped, err := s.create(caller, a, request)
	if err == nil && c.untried {
		err = s.try(caller, c, request.Env)
	}
	if suggesting.Wait(); err != nil {
		return api.NewResult{}, err
	}
	task, err := c.present(caller)
	return api.NewResult{Task: task, Skipped: skipped, Suggestions: suggestions}, err
}

// present describes a new task, and exposes its copy if that is of a folder.
func (c *citadel) present(caller Caller) (api.Task, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.record().Folder.Path != "" {
		if err := c.expose(caller); err != nil {
			return api.Task{}, err
		}
	}
	c.announceVeil(caller)
	task := c.describe()
	task.Path = c.disk.Path()
	return task, nil
}

func (s *Service) create(caller Caller, a *account, request api.NewRequest) (*citadel, []api.Skipped, error) {
	return s.createFrom(caller, a, request, descent{})
}

func (s *Service) createFrom(caller Caller, a *account, request api.NewRequest, from descent) (*citadel, []api.Skipped, error) {
	if err := s.admit(a, request); err != nil {
		return nil, nil, err
	}
	if err := s.checkNamedFolder(caller, a, cmp.Or(request.Folder, from.copyFrom)); err != nil {
		return nil, nil, err
	}
	view, plan, err := s.planNew(caller, a, request)
	if err != nil {
		return nil, nil, err
	}
	record, source, err := s.draft(caller, request, plan, from)
	if err != nil {
		return nil, nil, err
	}
	if request.Folder == "" {
		if err := s.checkCopyFrom(caller, a, source.Path, request.Env); err != nil {
			return nil, nil, err
		}
	}
	c := s.newCitadel(a, record)
	release, err := c.outfit(caller, view, plan, request.Lenient)
	defer release()
	if err != nil {
		return nil, nil, err
	}

	defer a.lockFolder(source.Path)()
	defer s.tidySoon() // after a failure, or for a base that a new one has replaced
	// Before the copy, whose last step syncs the disk.
	if err := s.makeHome(caller, c, plan); err != nil {
		return nil, nil, err
	}
	build, err := s.boundedBuildRequest(a, source)
	if err != nil {
		return nil, nil, err
	}
	var built files.Built
	if err := s.ask(caller, a, files.CallCreate, build, &built); err != nil {
		return nil, nil, err
	}
	err = s.enrol(c, request, func(tx *bbolt.Tx, next *store.Task) error {
		return adopt(tx, next, source, built)
	}, c.creation(caller, source.Path), from.events(c)...)
	if err != nil {
		return nil, nil, err
	}
	// The user's tools are slow to say where their registries are, so ask ahead.
	if record.Image == nil {
		s.background.Go(func() { s.registries(c, caller, view) })
	}
	return c, built.Skipped, nil
}

// planNew plans the view of a task that is about to be made.
func (s *Service) planNew(caller Caller, a *account, request api.NewRequest) (view hostview.Request, plan hostview.Plan, err error) {
	view = s.viewRequest(a, request.Folder, request.Env, api.Holes{})
	if s.namesImage(request.Charter) {
		view.Image = &hostview.Image{} // which spares planning a view of the host
	}
	err = s.ask(caller, a, hostview.CallPlan, view, &plan)
	return view, plan, err
}

// outfit completes a draft by its Charters, and refuses what they cannot be given.
// Whatever the error, the caller calls release once the task is recorded, or never will be.
func (c *citadel) outfit(caller Caller, view hostview.Request, plan hostview.Plan, lenient bool) (release func(), err error) {
	release, record := func() {}, c.record()
	rules, err := c.service.policyFor(caller, c, plan, view.Env)
	if err != nil {
		return release, err
	}
	record.Policies, record.Persists, c.fetched.lenient = rules.policies, persists(rules.Layers()), lenient
	wanted, err := c.planWalls(caller, rules.Policy, view, plan)
	if err != nil {
		return release, err
	}
	c.untried, c.idleAfter = wanted.needsTrial(), wanted.idle
	if release, err = c.takeRoot(caller, record, rules, plan, view.Env); err == nil && !lenient {
		_, err = c.provide(caller, rules.Policy, view, plan.Home)
	}
	return release, err
}

// namesImage is only a guess: the Charter is checked later, and another can name one too.
func (s *Service) namesImage(file *api.CharterFile) bool {
	if file == nil {
		return false
	}
	layer, err := s.charters.Parse(*file)
	return err == nil && layer.Charter.Host.OwnImage() != ""
}

func (c *citadel) creation(caller Caller, folder string, meta ...string) chronicle.Entry {
	if from := c.record().Image; from != nil {
		meta = append(meta, "image", from.Reference, "image_digest", from.Digest)
	}
	evidence := backendEvidence()
	meta = append(meta, "isolation_runtime", evidence.Runtime, "isolation_guest_kernel", evidence.GuestKernel, "isolation_host_kernel", evidence.HostKernel)
	return c.event(caller, "sandbox", "create", append(meta, "isolation", string(deliveredTier), "folder", folder)...)
}

// makeHome needs account.layers.
func (s *Service) makeHome(caller Caller, c *citadel, plan hostview.Plan) error {
	home, err := s.Layout.NewTask(c.account.owner(caller.User), c.id)
	if err != nil {
		return err
	}
	return errors.Join(s.prepareHome(caller, c, plan, true), home.Close())
}

// enrol records a new task. It admits it again, so that no other takes the name or the last of the allowance.
func (s *Service) enrol(c *citadel, request api.NewRequest, complete func(*bbolt.Tx, *store.Task) error, event chronicle.Entry, others ...chronicle.Entry) error {
	a := c.account
	a.admitting.Lock()
	defer a.admitting.Unlock()
	if err := s.admit(a, request); err != nil {
		return err
	}
	c.regime.Load().name(&event)
	if err := c.update(complete, append([]chronicle.Entry{event}, others...)...); err != nil {
		return err
	}
	if c.record().Persists {
		c.restartIdleTimer()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tasks[c.id] = c
	a.counts.add(api.Counts{Created: 1})
	return nil
}

// admit checks what does not depend on the caller's files.
func (s *Service) admit(a *account, request api.NewRequest) error {
	if request.Folder == "" && request.Charter == nil {
		return api.Errorf(api.KindRequest, "a task needs a folder or a Charter")
	}
	if len(request.Exclude) > maxExcludes {
		return api.Errorf(api.KindRequest, "%d exclusions; the limit is %d", len(request.Exclude), maxExcludes)
	}
	if request.Name != "" && !validName().MatchString(request.Name) {
		return api.Errorf(api.KindRequest, "%q cannot name a task", request.Name).
			WithFix("use up to 63 letters, digits, dots, dashes and underscores, starting with a letter or digit")
	}
	if err := checkCohort(request.Cohort); err != nil {
		return err
	}
	if other := a.named(request.Name); other != nil {
		return api.Errorf(api.KindRequest, "task %s is already named %s", other.id, request.Name).WithFix("pick another name")
	}
	if err := s.checkAllowance(a); err != nil {
		return err
	}
	if request.Folder == "" {
		return nil
	}
	return s.checkFolder(request.Folder)
}

func (a *account) named(name string) *citadel {
	if name == "" {
		return nil
	}
	for _, c := range a.live() {
		if c.record().Name == name || c.id == name {
			return c
		}
	}
	return nil
}

func (s *Service) checkAllowance(a *account) error {
	if limit := s.config.Load().Allowance(a.patron()).Tasks; limit > 0 {
		tasks, snapshots := len(s.householdTasks(a)), 0
		for _, member := range s.household(a.patron()) {
			snapshots += len(s.snapshotsOf(member))
		}
		if snapshots > 0 && tasks+snapshots >= limit {
			return api.Errorf(api.KindBudget, "you have %d tasks and snapshots, which is this host's allowance", limit).
				WithFix("remove one with `runeward rm` or `runeward citadel rm-snapshot`")
		}
		if tasks >= limit {
			return api.Errorf(api.KindBudget, "you have %d tasks, which is this host's allowance", limit).
				WithFix("remove one with `runeward rm`")
		}
	}
	return nil
}

// Folders that the view needs for itself: these exactly, and all beneath kernelDirs.
var (
	systemFolders = []string{"/", "/bin", "/dev", "/dev/shm", "/etc", "/lib", "/lib64", "/sbin", "/tmp", "/usr", "/usr/bin", "/usr/lib", "/var", "/var/tmp"}
	kernelDirs    = []string{"/proc", "/sys", "/dev/pts"}
)

func (s *Service) checkFolder(path string) error {
	const pickAnother = "pick the folder of one project"
	switch {
	case !filepath.IsAbs(path) || path != filepath.Clean(path) || strings.ContainsRune(path, 0):
		return api.Errorf(api.KindRequest, "the folder %q is not an absolute, clean path", path)
	case lexical.Within(s.StateDir, path):
		return api.Errorf(api.KindRequest, "%s holds Runeward's state directory, %s", path, s.StateDir).
			WithFix(pickAnother + ", or move the state directory with RUNEWARD_STATE_DIR")
	case lexical.Within(path, s.StateDir):
		return api.Errorf(api.KindRequest, "%s is inside Runeward's state directory", path).
			WithFix("run this in the real folder, or name a task")
	case slices.Contains(systemFolders, path) || slices.ContainsFunc(kernelDirs, func(dir string) bool { return lexical.Within(path, dir) }):
		return api.Errorf(api.KindRequest, "%s is a system directory", path).WithFix(pickAnother)
	}
	return nil
}

// draft returns a new task's record, less its layers, and the folder to copy.
func (s *Service) draft(caller Caller, request api.NewRequest, plan hostview.Plan, from descent) (*store.Task, files.Folder, error) {
	record := &store.Task{
		ID: s.unusedID(), Name: request.Name, Cohort: request.Cohort, User: caller.User, Created: time.Now(),
		Folder: files.Folder{Path: request.Folder, Exclude: request.Exclude}, Workdir: request.Folder,
		Origin: from.Origin, Policies: from.policies,
	}
	record.Origin.Actor = caller.actor()
	source := record.Folder
	if request.Charter != nil {
		parsed, err := charter.Parse(*request.Charter)
		if err != nil {
			return nil, source, err
		}
		record.Charter, record.Trusted = request.Charter, s.trusts(caller.Unix().UID, *request.Charter) && !from.Untrusted
		if request.Folder == "" {
			record.Workdir = parsed.Host.Workdir
			if source.Path = from.copyFrom; source.Path != "" {
				err = s.checkFolder(source.Path)
			} else {
				source.Path, err = s.seedFolder(record, parsed.Host.CopyFrom, plan.Home)
			}
			if err != nil {
				return nil, source, err
			}
		}
	}
	if source.Path != "" && lexical.Within(plan.Home, source.Path) {
		return nil, source, api.Errorf(api.KindRequest, "a copy of %s would hold your whole home, credentials included", source.Path).
			WithFix("pick the folder of one project")
	}
	return record, source, nil
}

// seedFolder resolves a Charter's host.copy_from.
func (s *Service) seedFolder(record *store.Task, copyFrom, home string) (string, error) {
	if copyFrom == "" {
		return "", nil
	}
	if !record.Trusted {
		return "", api.Errorf(api.KindPolicy, "%s would copy %s into the sandbox, and is not trusted", record.Charter.Path, copyFrom).
			WithFix("read it, then run `runeward trust %s`", record.Charter.Name)
	}
	copyFrom = charter.Locate(*record.Charter, copyFrom, home)
	return copyFrom, s.checkFolder(copyFrom)
}

// unusedID returns an id that no task of any owner has.
func (s *Service) unusedID() string {
	for {
		if id := workspace.NewName(4); s.anyonesTask(id) == nil {
			return id
		}
	}
}

// buildRequest asks for a base of the folder as it is now. It needs the folder's lock.
func (s *Service) buildRequest(a *account, folder files.Folder) files.CreateRequest {
	shared, _ := store.Bases.Get(s.Store, a.uid, store.BaseKey(folder))
	return files.CreateRequest{Folder: folder, Latest: shared.Base, LatestVeil: shared.Veil}
}

// boundedBuildRequest is buildRequest for a base that must fit the owner's headroom.
func (s *Service) boundedBuildRequest(a *account, folder files.Folder) (files.CreateRequest, error) {
	request := s.buildRequest(a, folder)
	headroom, err := s.headroom(a)
	if err != nil {
		return request, err
	}
	space, err := s.Layout.Space()
	request.Reserve = space.Free - headroom
	return request, err
}

// adopt switches a record to new layers, and offers their base to the folder's next task.
func adopt(tx *bbolt.Tx, record *store.Task, folder files.Folder, built files.Built) error {
	record.Copy = built.Copy
	return store.Bases.Put(tx, record.User.UID, store.BaseKey(folder), store.SharedBase{Base: built.Latest, Veil: built.LatestVeil, Used: time.Now()})
}
