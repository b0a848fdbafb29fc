package rest

import (
	"context"
	"net/http"
	"testing"

	"github.com/runeward/runeward/daemon/door/control"
)

// tenantByToken admits each token as the tenant of that name.
type tenantByToken struct{}

func (tenantByToken) Authenticate(_ context.Context, token string) (control.Principal, error) {
	return control.Principal{Name: token, Tenant: token}, nil
}

func TestABusyTenantLeavesRoomForOthers(t *testing.T) {
	var door http.Handler
	var held int
	door = New(Options{Plane: &control.Plane{RBAC: true}, Authenticator: tenantByToken{}, MaxInFlight: 8, MCP: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		held++
		if next := send(t, door, "POST /mcp", ""); next.Code != http.StatusOK {
			want(t, next, 503, "its share")
			want(t, send(t, door, "GET /v1/whoami", "", "Authorization", "Bearer other"), 200, "other")
		}
	})})
	for range 2 { // the places are given back
		held = 0
		if want(t, send(t, door, "POST /mcp", ""), 200, ""); held != 4 {
			t.Errorf("one tenant held %d of 8 places", held)
		}
	}
}
