package socket

import (
	"reflect"

	"github.com/runeward/runeward/client/api"
)

// access is what a verb is to a tenant.
type access uint8

const (
	refused access = iota
	reads          // an auditor's too
	changes
)

// tenantAccess lists all that a tenant may ask. Whatever else reaches the patron's files, logins or settings.
func tenantAccess(verb string) access {
	switch verb {
	case api.VerbVersion, api.VerbDoctor, api.VerbPublicKey, api.VerbChronicle, api.VerbVerifyChronicle, api.VerbLog, api.VerbPerimeter, api.VerbCounts,
		api.VerbTasks, api.VerbStatus, api.VerbDiff, api.VerbSteps, api.VerbDiscards, api.VerbBudget, api.VerbApprovals,
		api.VerbCitadels, api.VerbCitadel, api.VerbRuns, api.VerbSnapshots, api.VerbConversation,
		api.VerbSessions, api.VerbFindSessions, api.VerbTranscript, api.VerbAttach:
		return reads
	case api.VerbNew, api.VerbExec, api.VerbStop, api.VerbRemove, api.VerbCommit, api.VerbSync, api.VerbUndo, api.VerbRollback,
		api.VerbRestore, api.VerbRewind, api.VerbFork, api.VerbSaveStep, api.VerbWorkspace, api.VerbDecide,
		api.VerbEnclosure, api.VerbCapabilities, api.VerbCall, api.VerbUsage,
		api.VerbLaunch, api.VerbForkCitadel, api.VerbKill, api.VerbSleep, api.VerbWake,
		api.VerbSnapshot, api.VerbRestoreSnapshot, api.VerbRemoveSnapshot,
		api.VerbPublishMessage, api.VerbTurn, api.VerbCancelSession:
		return changes
	}
	return refused
}

func checkVerb(verb string, acting api.Acting) error {
	switch granted := tenantAccess(verb); {
	case acting.Tenant == "":
	case granted == refused:
		return api.Errorf(api.KindPermission, "a token may not use %s", verb).WithFix("use the command line, as a user of the host")
	case granted == changes && acting.Auditor && !acting.Admin:
		return api.Errorf(api.KindPermission, "an auditor only reads").WithFix("use another principal for %s", verb)
	}
	return nil
}

// taskOf returns the task that a request is about: the request itself, or its field Task.
func taskOf(request any) (ref api.TaskRef, found bool) {
	if ref, found = request.(api.TaskRef); found {
		return ref, true
	}
	if value := reflect.ValueOf(request); value.Kind() == reflect.Struct {
		if field := value.FieldByName("Task"); field.IsValid() {
			return reflect.TypeAssert[api.TaskRef](field)
		}
	}
	return ref, false
}
