package mcp

import (
	"context"

	"github.com/runeward/runeward/daemon/door/control"
)

type readinessArguments struct {
	Profile string `json:"profile"`
}

// accessTools tell a caller what it may do.
func accessTools() []tool {
	return []tool{
		define("whoami", reads, "Say who you are to Runeward, and which rights you have.",
			func(_ context.Context, c *control.Caller, _ struct{}) (any, error) { return c.Whoami(), nil }),
		listing("list_charters", "charters", `List the Charters that you may make a sandbox from. Other tools take a Charter's name as "profile".`,
			func(ctx context.Context, c *control.Caller) ([]control.CharterInfo, error) { return c.Charters(ctx) }),
		define("readiness", reads, "Check whether a sandbox could be made from a Charter, and say what is missing if not.",
			func(ctx context.Context, c *control.Caller, a readinessArguments) (any, error) {
				return c.Readiness(ctx, a.Profile)
			}),
		listing("list_conclave", "approvals", "List the actions that wait for approval. Only a person can answer them, with runeward approve or in the dashboard.",
			func(ctx context.Context, c *control.Caller) ([]control.Approval, error) { return c.Conclave(ctx) }),
	}
}
