package socket

import (
	"maps"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/wire"
	"github.com/runeward/runeward/daemon/service/citadel"
)

type route func(*call, *wire.Message) (any, error)

// routes are open to whoever can connect. The service confines each to the
// caller's own objects, so that every door has the same rule. A tenant has only those of [tenantAccess].
func routes(s *citadel.Service) map[string]route {
	all := map[string]route{
		api.VerbVersion:      plain(s.Version),
		api.VerbEnclosure:    plain(s.Enclosure),
		api.VerbCapabilities: plain(s.Capabilities),
		api.VerbDoctor:       plain(s.Doctor),
		api.VerbIsolation:    plain(s.Isolation),
		api.VerbGC:           plain(s.GC),
		api.VerbImages:       plain(s.Images),
		api.VerbLimits:       plain(s.Limits),
		api.VerbNew:          plain(s.Create),
		api.VerbTasks:        plain(s.Tasks),
		api.VerbPath:         plain(s.Path),
		api.VerbStop:         plain(s.Stop),
		api.VerbRemove:       plain(s.Remove),
		api.VerbStatus:       plain(s.Status),
		api.VerbCommit:       plain(s.Commit),
		api.VerbSync:         plain(s.Sync),
		api.VerbUndo:         plain(s.Undo),
		api.VerbRollback:     plain(s.Rollback),
		api.VerbRestore:      plain(s.Restore),
		api.VerbDiscards:     plain(s.Discards),
		api.VerbCall:         plain(s.Call),
		api.VerbCounts:       plain(s.Counts),
		api.VerbExport:       plain(s.Export),
		api.VerbDiff: func(c *call, message *wire.Message) (any, error) {
			return plain(func(caller citadel.Caller, request api.DiffRequest) (api.DiffResult, error) {
				result, patch, err := s.Diff(caller, request)
				if err != nil {
					return result, err
				}
				defer patch.Close()
				return result, c.send(api.EventPatch, nil, patch)
			})(c, message)
		},
		api.VerbExec: func(c *call, message *wire.Message) (any, error) {
			return plain(func(caller citadel.Caller, request api.ExecRequest) (api.ExecResult, error) {
				return s.Exec(caller, request, c)
			})(c, message)
		},
	}
	maps.Copy(all, policyRoutes(s))
	maps.Copy(all, homeRoutes(s))
	maps.Copy(all, agentRoutes(s))
	maps.Copy(all, stepRoutes(s))
	maps.Copy(all, sessionRoutes(s))
	maps.Copy(all, portRoutes(s))
	maps.Copy(all, timelineRoutes(s))
	maps.Copy(all, chronicleRoutes(s))
	maps.Copy(all, perimeterRoutes(s))
	maps.Copy(all, budgetRoutes(s))
	maps.Copy(all, citadelRoutes(s))
	return all
}

func plain[Request, Result any](method func(citadel.Caller, Request) (Result, error)) route {
	return func(c *call, message *wire.Message) (any, error) {
		var request Request
		if err := message.Decode(&request); err != nil {
			return nil, api.Errorf(api.KindRequest, "%v", err)
		}
		caller := c.caller
		if ref, found := taskOf(request); found && tenantAccess(c.verb) != refused {
			caller = c.service.Toward(caller, ref)
		}
		return method(caller, request)
	}
}
