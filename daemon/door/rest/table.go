package rest

import (
	"net/http"
	"slices"
)

// Routes returns the table: all that the door answers, but for /mcp and the dashboard's files.
func Routes() []Route {
	return slices.Concat(
		serverRoutes(),
		citadelRoutes(),
		callRoutes(),
		conversationRoutes(),
		sessionRoutes(),
		oversightRoutes(),
		taskRoutes(),
	)
}

func serverRoutes() []Route {
	return []Route{
		jsonRoute("GET "+healthPath, Anyone, "Say that the server is up", health),
		rawRoute("GET /metrics", Authenticated, "Read the metrics, for Prometheus", "text/plain", metrics).inLane(laneOversight),
		rawRoute("GET /v1/openapi.json", Authenticated, "Read this document", mediaJSON, openAPI),
		jsonRoute("GET /v1/whoami", Authenticated, "Describe the caller", whoami),
		jsonRoute("GET /v1/charters", Authenticated, "List the Charters that the caller may launch", listCharters),
		jsonRoute("GET /v1/readiness", Authenticated, "Check that a Charter can be launched", readiness).withQuery("profile"),
		jsonRoute("POST /v1/policy/simulate", Authenticated, "Judge actions without running them", simulate),
		jsonRoute("POST /v1/tickets", Authenticated, "Get a ticket for one stream or download", issueTicket).answering(http.StatusCreated),
	}
}

func citadelRoutes() []Route {
	return []Route{
		jsonRoute("POST /v1/citadels", Authenticated, "Make a Citadel from a Charter", launch).answering(http.StatusCreated),
		jsonRoute("GET /v1/citadels", Authenticated, "List Citadels", listCitadels),
		jsonRoute("GET /v1/citadels/{id}", Authenticated, "Describe a Citadel, with its usage and limits", describeCitadel),
		jsonRoute("DELETE /v1/citadels/{id}", Authenticated, "End a Citadel's commands and remove it", kill).inLane(laneOversight),
		jsonRoute("POST /v1/citadels/{id}/usage", Authenticated, "Add to a Citadel's usage", reportUsage),
		rawRoute("GET /v1/citadels/{id}/workspace", Authenticated, "Download the workspace", "application/x-tar", downloadWorkspace),
		jsonRoute("GET /v1/citadels/{id}/workspace/status", Authenticated, "Describe a persistent workspace", workspaceStatus),
		jsonRoute("POST /v1/citadels/{id}/fork", Authenticated, "Copy the workspace into a new Citadel", forkCitadel).answering(http.StatusCreated),
		jsonRoute("POST /v1/citadels/{id}/sleep", Authenticated, "End a persistent Citadel's processes", sleep),
		jsonRoute("POST /v1/citadels/{id}/wake", Authenticated, "Wake a Citadel", wake),
		jsonRoute("POST /v1/citadels/{id}/snapshot", Authenticated, "Store a copy of the workspace", snapshot).answering(http.StatusCreated),
		jsonRoute("GET /v1/snapshots", Authenticated, "List snapshots", listSnapshots),
		jsonRoute("POST /v1/snapshots/{id}/restore", Authenticated, "Make a Citadel from a snapshot", restoreSnapshot).answering(http.StatusCreated),
		jsonRoute("DELETE /v1/snapshots/{id}", Authenticated, "Remove a snapshot", removeSnapshot),
		jsonRoute("GET /v1/runs", Authenticated, "List the lives of Citadels, past and present", listRuns),
		jsonRoute("GET /v1/runs/{id}", Authenticated, "Describe a run", describeRun),
	}
}

func callRoutes() []Route {
	return []Route{
		jsonRoute("POST /v1/citadels/{id}/shell/exec", Authenticated, "Run a command, with no shell implied", shellExec).governed(),
		jsonRoute("POST /v1/citadels/{id}/code/python", Authenticated, "Run Python code", runPython).governed(),
		jsonRoute("POST /v1/citadels/{id}/code/node", Authenticated, "Run JavaScript code", runNode).governed(),
		jsonRoute("POST /v1/citadels/{id}/file/read", Authenticated, "Read a file", readFile).governed(),
		jsonRoute("POST /v1/citadels/{id}/file/write", Authenticated, "Write a file, and make its parents", writeFile).governed(),
		jsonRoute("POST /v1/citadels/{id}/file/list", Authenticated, "List a directory", listFiles).governed(),
		jsonRoute("POST /v1/citadels/{id}/file/search", Authenticated, "Search files", searchFiles).governed(),
		socketRoute("GET /v1/citadels/{id}/terminal", Authenticated, "Open a shell", ticketTerminal, terminal),
		jsonRoute("POST /v1/citadels/{id}/terminal-ticket", Authenticated, "Get a ticket for the terminal", issueTerminalTicket).answering(http.StatusCreated),
	}
}

func conversationRoutes() []Route {
	return []Route{
		jsonRoute("POST /v1/citadels/{id}/conversation", Authenticated, "Publish a message", publishMessage).answering(http.StatusCreated),
		jsonRoute("GET /v1/citadels/{id}/conversation", Authenticated, "List messages", listMessages).withQuery("after_id", "limit"),
		socketRoute("GET /v1/citadels/{id}/conversation/stream", Authenticated, "Follow the conversation", ticketConversation, followConversation),
	}
}

func sessionRoutes() []Route {
	return []Route{
		jsonRoute("POST /v1/citadels/{id}/agent-sessions", Authenticated, "Run a command in the background", startSession).answering(http.StatusAccepted),
		jsonRoute("GET /v1/agent-sessions", Authenticated, "List sessions", listSessions).withQuery("cohort_id"),
		jsonRoute("GET /v1/agent-sessions/{id}", Authenticated, "Describe a session", describeSession),
		jsonRoute("GET /v1/agent-sessions/{id}/events", Authenticated, "Read a session's transcript", sessionEvents).withQuery("after"),
		rawRoute("GET /v1/agent-sessions/{id}/stream", Authenticated, "Follow a session until its turn ends", mediaEvents, followSession).withQuery("after"),
		jsonRoute("POST /v1/agent-sessions/{id}/turns", Authenticated, "Start a session's next turn", nextTurn).answering(http.StatusAccepted),
		jsonRoute("POST /v1/agent-sessions/{id}/cancel", Authenticated, "Cancel a session's turn", cancelSession).inLane(laneOversight),
	}
}

func oversightRoutes() []Route {
	return []Route{
		jsonRoute("GET /v1/conclave", Approver, "List the open approvals", listApprovals).inLane(laneOversight),
		jsonRoute("POST /v1/conclave/{id}/approve", Approver, "Approve an action", approve).withQuery("actor").inLane(laneOversight),
		jsonRoute("POST /v1/conclave/{id}/deny", Approver, "Deny an action", deny).withQuery("actor").inLane(laneOversight),
		jsonRoute("GET /v1/citadels/{id}/perimeter", Authenticated, "List the latest network decisions", perimeter),
		jsonRoute("GET /v1/citadels/{id}/chronicle", Authenticated, "List a Citadel's signed events", citadelEvents),
		rawRoute("GET /v1/citadels/{id}/evidence", Authenticated, "Download a Citadel's evidence file", mediaJSON, downloadEvidence),
		jsonRoute("GET /v1/chronicle/verify", Authenticated, "Verify the Chronicle", verifyChronicle),
		jsonRoute("GET /v1/chronicle/pubkey", Authenticated, "Read the key that verifies the Chronicle", publicKey),
		rawRoute("GET /v1/chronicle/export", Auditor, "Download a signed bundle of events", mediaJSON, exportChronicle).withQuery("session"),
	}
}
