package identity

import (
	"slices"
	"syscall"
)

// strayID is the owner, on disk, of what host root creates through a mount
// in which 0 stands for someone else.
const strayID = 65534

// HostMaps are for mounts of the owner's real files.
//
// Only the owner's own ids are mapped. So overlayfs, which reads a layer with
// the daemon's capabilities, cannot use them on other people's files, and root
// in an image can neither use its own there nor give a file away.
func (o Owner) HostMaps() Maps {
	if o.As != nil {
		own := o.FilesUser()
		uid, gid := o.HostIDs()
		return Maps{[]syscall.SysProcIDMap{span(own.UID, uint32(uid), 1)}, []syscall.SysProcIDMap{span(own.GID, uint32(gid), 1)}}
	}
	if o.Shifted() {
		return o.LayerMaps()
	}
	const maxGroups = 128 // a map is written as at most one page of text
	maps := Maps{UIDs: []syscall.SysProcIDMap{span(o.UID, o.UID, 1)}}
	groups := slices.DeleteFunc(slices.Clone(o.Groups), func(gid uint32) bool { return gid == o.GID })
	for _, gid := range append(groups[:min(len(groups), maxGroups)], o.GID) {
		maps.GIDs = append(maps.GIDs, span(gid, gid, 1))
	}
	return maps
}

// LayerMaps are for mounts of what a shifted task has in the state directory.
// Host root needs a mapping too, or overlayfs could not write its work directory.
func (o Owner) LayerMaps() Maps {
	if o.As == nil {
		both := []syscall.SysProcIDMap{span(0, o.rangeStart(), strayID), span(strayID, 0, 1)}
		return Maps{both, both}
	}
	own := o.FilesUser()
	return Maps{o.layerMap(own.UID, o.As.UID), o.layerMap(own.GID, o.As.GID)}
}

// layerMap shows the owner's id as the inside user's. The namespace's other
// ids are stored as they are, so that a chown among them works.
func (o Owner) layerMap(own, inside uint32) []syscall.SysProcIDMap {
	start, hostRoot := o.rangeStart(), uint32(0)
	if own == 0 {
		hostRoot = strayID
	}
	at := start + inside
	spans := []syscall.SysProcIDMap{span(own, at, 1), span(hostRoot, 0, 1), span(start, start, inside), span(at+1, at+1, RangeSize-inside-1)}
	return slices.DeleteFunc(spans, func(each syscall.SysProcIDMap) bool { return each.Size == 0 })
}

// IsStray reports whether a uid or gid in one of the task's layers is host root's or another inside user's.
func (o Owner) IsStray(id uint32) bool {
	return o.Unix().UID == 0 && id == strayID || id-o.rangeStart() < RangeSize
}
