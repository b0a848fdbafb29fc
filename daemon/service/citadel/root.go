package citadel

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/user"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/identity"
	"github.com/runeward/runeward/daemon/image"
	"github.com/runeward/runeward/daemon/policy"
	"github.com/runeward/runeward/daemon/store"
	"github.com/runeward/runeward/daemon/worker/hostview"
)

// fallbackID stands for a caller's id that a user namespace is too small for, and for a tenant.
const fallbackID = 1000

// owner is the caller as this task's sandboxes and mounts know it.
func (c *citadel) owner(caller Caller) identity.Owner {
	owner := c.account.owner(caller.User)
	owner.As = c.record().RunAs
	return owner
}

// chooseRoot combines what the layers say of the root and the user. No value is stricter than another, so they must agree.
func chooseRoot(layers []policy.Layer, record *store.Task, plan hostview.Plan) (root store.Root, err error) {
	for _, layer := range layers {
		c, process := layer.Charter, cmp.Or(layer.Charter.Process, &charter.Process{})
		for _, key := range []struct {
			name, value string
			widens      bool
			chosen      *string
		}{
			{"host.image", locateImage(c, record, plan), true, &root.Image},
			{"host.user", c.Host.User, true, &root.User},
			{"process.run_as_user", process.RunAsUser, false, &root.RunAsUser},
			{"process.run_as_group", process.RunAsGroup, false, &root.RunAsGroup},
		} {
			switch {
			case key.value == "":
			case key.widens && !layer.Trusted && !layer.Ceiling:
				return root, needsTrust(c, key.name, "choose what commands run in, or as")
			case *key.chosen != "" && *key.chosen != key.value:
				return root, c.Blame(key.name, "is %q, but another Charter of the task has %q", key.value, *key.chosen).
					WithFix("make them agree, or leave the key to one of them")
			default:
				*key.chosen = key.value
			}
		}
	}
	return root, nil
}

func locateImage(c *charter.Charter, record *store.Task, plan hostview.Plan) string {
	local, onDisk := image.ParseLocal(c.Host.OwnImage())
	if !onDisk {
		return c.Host.OwnImage()
	}
	file := api.CharterFile{Path: c.Path, InProject: slices.ContainsFunc(plan.TaskCharters, func(f api.CharterFile) bool { return f.Path == c.Path })}
	if record.Charter != nil && record.Charter.Path == c.Path {
		file = *record.Charter
	}
	local.Path = charter.Locate(file, local.Path, plan.Home)
	return local.String()
}

// takeRoot gives a draft its image and user. Whatever the error, the caller calls release once the task is recorded, or never will be.
func (c *citadel) takeRoot(caller Caller, draft *store.Task, rules governance, plan hostview.Plan, env []string) (release func(), err error) {
	release = func() {}
	if draft.Root, err = chooseRoot(rules.Layers(), draft, plan); err != nil || draft.Root == (store.Root{}) && !caller.IsTenant() {
		return release, err
	}
	if draft.Root.Image != "" {
		if draft.Image, release, err = c.service.fetchImage(caller, c.account, draft.Root.Image, env); err != nil {
			return release, err
		}
	}
	draft.RunAs, err = c.resolveUser(caller, draft)
	return release, err
}

// checkRoot refuses to go on in a root, or as a user, that the Charters no longer ask for.
func (c *citadel) checkRoot(rules governance, plan hostview.Plan) error {
	had := c.record().Root
	wanted, err := chooseRoot(rules.Layers(), c.record(), plan)
	if err != nil || wanted == had {
		return err
	}
	what := "another user"
	if wanted.Image != had.Image {
		what = cmp.Or(wanted.Image, "the host's system") + " in place of " + cmp.Or(had.Image, "the host's system")
	}
	return api.Errorf(api.KindPolicy, "the Charters of task %s now ask for %s, which is settled when a task is made", c.id, what).
		WithFix("commit its work and make another task with `runeward new`, or take the change back")
}

// resolveUser finds who commands run as among the accounts of the image, or of the host's view.
func (c *citadel) resolveUser(caller Caller, draft *store.Task) (*identity.User, error) {
	root, where := draft.Root, "this host"
	usual := strconv.Itoa(namespaceID(caller.UID)) + ":" + strconv.Itoa(namespaceID(caller.GID))
	if caller.IsTenant() {
		usual = fmt.Sprintf("%d:%[1]d", fallbackID)
	}
	if draft.Image != nil {
		usual, where = draft.Image.User, "the image"
	}
	name, group, _ := strings.Cut(cmp.Or(root.RunAsUser, root.User, usual), ":")
	spec := strings.TrimSuffix(cmp.Or(name, "0")+":"+cmp.Or(root.RunAsGroup, group), ":")
	if spec == "0" || spec == "root" {
		return &identity.User{}, nil
	}
	passwd, groups, err := c.accountFiles(caller, draft.Image)
	if err != nil {
		return nil, err
	}
	found, err := user.GetExecUser(spec, nil, bytes.NewReader(passwd), bytes.NewReader(groups))
	if err != nil {
		return nil, api.Errorf(api.KindRequest, "%s has no user or group for %.100q", where, spec).
			WithFix("name one from its /etc/passwd and /etc/group in host.user or [process], or give numbers")
	}
	outOfRange := func(id int) bool { return id < 0 || id >= identity.RangeSize }
	switch {
	case outOfRange(found.Uid) || outOfRange(found.Gid):
		return nil, api.Errorf(api.KindRequest, "%.100q has the ids %d:%d, but a sandbox has none above %d", spec, found.Uid, found.Gid, identity.RangeSize-1).
			WithFix("name another user in host.user")
	case root.RunAsUser != "" && found.Uid == 0 || root.RunAsGroup != "" && found.Gid == 0:
		return nil, api.Errorf(api.KindRequest, "[process] names %.100q, which is root in %s", spec, where).WithFix("name another user and group")
	}
	inside := &identity.User{UID: uint32(found.Uid), GID: uint32(found.Gid)}
	const maxGroups = 128
	for _, gid := range slices.DeleteFunc(found.Sgids[:min(len(found.Sgids), maxGroups)], outOfRange) {
		inside.Groups = append(inside.Groups, uint32(gid))
	}
	slices.Sort(inside.Groups)
	return inside, nil
}

func namespaceID(id uint32) int {
	if id >= identity.RangeSize {
		return fallbackID
	}
	return int(id)
}

func (c *citadel) accountFiles(caller Caller, from *image.Image) (passwd, group []byte, err error) {
	read := func(path string) []byte {
		content, _ := os.ReadFile(path)
		return content
	}
	if from != nil {
		shelf := c.service.Sandboxes.Stage.NewShelf()
		defer shelf.Close()
		root, err := c.disk.Pristine(c.owner(caller), from, shelf)
		if err != nil {
			return nil, nil, err
		}
		defer root.Mount.Close()
		read = root.Read
	}
	return read("/etc/passwd"), read("/etc/group"), nil
}
