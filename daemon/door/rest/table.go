package rest

import (
	"net/http"
	"slices"
)

// Routes returns the table: all that the door answers, but for /mcp and the dashboard's files.
func Routes() []Route {
	return slices.Concat(
		serverRoutes(),
		taskRoutes(),
	)
}

func serverRoutes() []Route {
	return []Route{
		jsonRoute("POST /v1/tickets", Authenticated, "Get a ticket for one stream or download", issueTicket).answering(http.StatusCreated),
	}
}
