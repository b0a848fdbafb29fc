package mcp

import (
	"context"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

type (
	usageArguments struct {
		inSandbox
		api.Usage
	}
	messageArguments struct {
		inSandbox
		Role    string `json:"role" jsonschema:"One of user, assistant, tool and system."`
		Content string `json:"content" jsonschema:"The message, of at most 64 KiB."`
		RunID   string `json:"run_id,omitempty"`
	}
	conversationArguments struct {
		inSandbox
		After int64 `json:"after_id,omitempty" jsonschema:"Only messages after the one with this id."`
		Limit int64 `json:"limit,omitempty" jsonschema:"At most this many, from 1 to 500."`
	}
)

func recordTools() []tool {
	return []tool{
		listing("list_runs", "runs", "List the record of each sandbox's life, also of those that are gone.",
			func(ctx context.Context, c *control.Caller) ([]api.CitadelRun, error) { return c.Daemon.Runs(ctx, "") }),
		define("report_usage", adds, "Add a model's tokens and cost to a sandbox's totals, which count against its budget. Returns the totals.",
			func(ctx context.Context, c *control.Caller, a usageArguments) (any, error) {
				return c.Daemon.ReportUsage(ctx, api.UsageReport{Task: a.ref(), Usage: a.Usage})
			}),
		define("publish_conversation", adds, "Add a message to the conversation that people watching a sandbox see. Secrets are scrubbed from it.",
			func(ctx context.Context, c *control.Caller, a messageArguments) (any, error) {
				return c.Daemon.PublishMessage(ctx, api.MessageRequest{Task: a.ref(), Role: a.Role, Content: a.Content, RunID: a.RunID})
			}),
		define("list_conversation", reads, "Read the messages published for a sandbox, oldest first.",
			func(ctx context.Context, c *control.Caller, a conversationArguments) (any, error) {
				messages, err := c.Messages(ctx, a.Sandbox, a.After, a.Limit)
				return object{"messages": messages}, err
			}),
		define("export_evidence", reads, "Export a sandbox's signed record, with the policies that governed it. It can be long.",
			func(ctx context.Context, c *control.Caller, a inSandbox) (any, error) {
				return c.Evidence(ctx, a.Sandbox)
			}),
		define("verify_chronicle", reads, "Check that the Chronicle, the signed log of all that sandboxes have done, is whole.",
			func(ctx context.Context, c *control.Caller, _ struct{}) (any, error) {
				check, err := c.VerifyChronicle(ctx)
				return api.ChainCheck{OK: check.OK, Error: check.Error}, err
			}),
	}
}
