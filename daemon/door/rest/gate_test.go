package rest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/auth"
	"github.com/runeward/runeward/daemon/door/control"
)

const testToken = "token"

// testDoor answers what needs no daemon.
func testDoor(options Options) http.Handler {
	options.Plane, options.Authenticator = &control.Plane{}, auth.Shared(testToken)
	return New(options)
}

// send makes a request with the token. Headers alternate names and values.
func send(t *testing.T, door http.Handler, route, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequestWithContext(t.Context(), method, "http://localhost:8080"+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+testToken)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	reply := httptest.NewRecorder()
	door.ServeHTTP(reply, request)
	return reply
}

func want(t *testing.T, reply *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if reply.Code != status || !strings.Contains(reply.Body.String(), text) {
		t.Errorf("got %d %.300s, want %d and %q", reply.Code, reply.Body, status, text)
	}
}

func TestARouteWithNoAccessLevelAdmitsNobody(t *testing.T) {
	if Access("").check(control.Unix()) == nil {
		t.Error("an administrator was admitted")
	}
}

func TestBodiesAreStrict(t *testing.T) {
	door := testDoor(Options{})
	for _, good := range []string{"", " \n", "null", `{"kind":null,"path":""}`, `{"path":"/v1/\ud83d\ude00\\ud800"}`} {
		want(t, send(t, door, "POST /v1/tickets", good), 201, `"kind":"download"`)
	}
	for bad, cause := range map[string]string{
		`{"nope":1}`: "unknown field", `{} {}`: "more follows", `{"kind":`: "invalid JSON", `[]`: "invalid JSON", `"\`: "invalid JSON",
		"{\"path\":\"\xff\"}": "not UTF-8", `{"path":"\udc80"}`: "not UTF-8", strings.Repeat(" ", maxBody+1): "16 MiB",
	} {
		want(t, send(t, door, "POST /v1/tickets", bad), 400, cause)
	}
}

func TestWrongPathsAndMethods(t *testing.T) {
	door := testDoor(Options{})
	want(t, send(t, door, "GET /v1/nothing", ""), 404, `"code":"not_found"`)
	want(t, send(t, door, "GET /v1/nothing", "", "Authorization", ""), 401, `"code":"authentication_required"`)
	reply := send(t, door, "PUT /v1/citadels", "")
	if want(t, reply, 405, `"code":"invalid_request"`); reply.Header().Get("Allow") != "GET, POST" {
		t.Errorf("Allow is %q", reply.Header().Get("Allow"))
	}
}

func TestHostsAndOrigins(t *testing.T) {
	door := testDoor(Options{Hosts: []string{"proxy.example"}})
	for host, status := range map[string]int{
		"localhost": 200, "LOCALHOST:9": 200, "127.0.0.2:1": 200, "[::1]:80": 200, "proxy.example:443": 200,
		"": 403, "localhost.example": 403, "127.0.0.1.example": 403, "0.0.0.0": 403,
	} {
		want(t, send(t, door, "GET /healthz", "", "Host", host), status, "")
	}
	for origin, status := range map[string]int{"http://localhost:8080": 201, "http://localhost:8081": 403, "null": 403, "http://other.example:8080": 403} {
		want(t, send(t, door, "POST /v1/tickets", "", "Origin", origin), status, "")
	}
}

func TestRequestIDsAndHeaders(t *testing.T) {
	door := testDoor(Options{})
	for given, length := range map[string]int{"a.b:C_1-": 8, "": 16, "a b": 16, strings.Repeat("a", 129): 16} {
		reply := send(t, door, "GET /v1/nothing", "", "X-Request-Id", given)
		id := reply.Header().Get("X-Request-Id")
		if want(t, reply, 404, `"request_id":"`+id+`"`); len(id) != length || reply.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("for %q the headers are %v", given, reply.Header())
		}
	}
}

func TestRateLimitsRefill(t *testing.T) {
	for _, options := range []Options{{RateLimit: 2}, {PrincipalRateLimit: 2}} {
		synctest.Test(t, func(t *testing.T) {
			door := testDoor(options)
			for range 4 {
				want(t, send(t, door, "GET /v1/whoami", ""), 200, "")
			}
			want(t, send(t, door, "GET /v1/whoami", ""), 429, `"reason":"capacity","retryable":true`)
			time.Sleep(time.Second)
			want(t, send(t, door, "GET /v1/whoami", ""), 200, "")
		})
	}
}

func TestBucketsAreBounded(t *testing.T) {
	b := newBuckets(1)
	for i := range maxBuckets + 10 {
		b.take(strconv.Itoa(i))
	}
	if b.byKey.Len() != maxBuckets {
		t.Errorf("%d buckets are kept", b.byKey.Len())
	}
}

func TestAFullDoorShedsCallsButHearsApprovers(t *testing.T) {
	var door http.Handler
	door = testDoor(Options{MaxInFlight: 1, MCP: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		shed := send(t, door, "GET /v1/whoami", "")
		if want(t, shed, 503, `"reason":"shed","retryable":true`); shed.Header().Get("Retry-After") == "" {
			t.Error("there is no Retry-After")
		}
		want(t, send(t, door, "POST /v1/conclave/x/approve", `{"remember":true}`), 403, "cannot save a rule")
		_, _ = w.Write([]byte(control.CallerOf(r.Context()).Daemon.Acting.Channel))
	})})
	want(t, send(t, door, "POST /mcp", ""), 200, string(api.ChannelMCP))
	want(t, send(t, door, "POST /mcp", "", "Authorization", ""), 401, "")
	want(t, send(t, door, "GET /v1/whoami", ""), 200, "")
}

func TestTicketsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		door := testDoor(Options{})
		for wait, status := range map[time.Duration]int{119 * time.Second: 200, 121 * time.Second: 401} {
			var issued issuedTicket
			if err := json.Unmarshal(send(t, door, "POST /v1/tickets", `{"path":"/v1/whoami","ttl_seconds":999}`).Body.Bytes(), &issued); err != nil {
				t.Fatal(err)
			}
			time.Sleep(wait)
			want(t, send(t, door, "GET /v1/whoami?ticket="+issued.Ticket, "", "Authorization", ""), status, "")
		}
	})
}

func TestOpenAPIHasEveryRoute(t *testing.T) {
	var document struct {
		Paths map[string]map[string]struct{ Summary string }
	}
	reply := send(t, testDoor(Options{}), "GET /v1/openapi.json", "")
	want(t, reply, 200, `"required":["command"]`)
	if err := json.Unmarshal(reply.Body.Bytes(), &document); err != nil {
		t.Fatal(err)
	}
	for _, route := range Routes() {
		if document.Paths[route.Path()][strings.ToLower(route.Method())].Summary == "" {
			t.Errorf("%s is not described", route.Pattern)
		}
	}
}
