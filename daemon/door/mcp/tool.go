package mcp

import (
	"context"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

// effect is what a tool may do. A client decides by it when to ask its user.
type effect int

const (
	reads    effect = iota
	adds            // and loses nothing
	destroys        // may overwrite or remove
	executes        // may do that too, and reach the network
)

func (e effect) annotations() *sdk.ToolAnnotations {
	return &sdk.ToolAnnotations{
		ReadOnlyHint: e == reads, IdempotentHint: e == reads, DestructiveHint: new(e >= destroys), OpenWorldHint: new(e == executes),
	}
}

// object is a result that has no type of its own.
type object = map[string]any

type tool struct {
	*sdk.Tool
	handle sdk.ToolHandler
}

// define makes a tool whose arguments are the JSON fields of A. What run returns must encode as an object.
func define[A any](name string, does effect, description string, run func(context.Context, *control.Caller, A) (any, error)) tool {
	arguments := argumentsOf[A]()
	answer := func(ctx context.Context, requestID string, request *sdk.CallToolRequest) (any, error) {
		gated := control.CallerOf(ctx)
		if gated == nil {
			return nil, api.Errorf(api.KindPermission, "the call has no principal")
		}
		given, err := arguments.decode(request.Params.Arguments)
		if err != nil {
			return nil, err
		}
		return run(ctx, gated.Plane.For(gated.Principal, api.ChannelMCP, requestID), given)
	}
	return tool{
		Tool: &sdk.Tool{Name: serverName + "_" + name, Description: description, InputSchema: arguments.Schema(), Annotations: does.annotations()},
		handle: func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			ctx, cancel := untilOriginEnds(ctx)
			defer cancel()
			requestID := newRequestID()
			body, err := answer(ctx, requestID, request)
			if err != nil && ctx.Err() != nil {
				return nil, err // the client has given up, which is no failure to log
			} else if err != nil {
				body = outcomeOf(err, requestID)
			}
			return result(body)
		},
	}
}

// listing makes a tool that takes nothing, and returns a list under a key.
func listing[T any](name, key, description string, list func(context.Context, *control.Caller) ([]T, error)) tool {
	return define(name, reads, description, func(ctx context.Context, c *control.Caller, _ struct{}) (any, error) {
		items, err := list(ctx, c)
		return object{key: control.List(items)}, err
	})
}

// catalogue has every tool, in the order in which a client gets them.
func catalogue() []tool {
	var digest string
	var tools []tool
	tools = slices.Concat(accessTools(), callTools(), citadelTools(), recordTools(), taskTools(), []tool{
		define("server_info", reads, "Describe this server: its version, a digest of its tools, and who it takes you for.",
			func(_ context.Context, c *control.Caller, _ struct{}) (any, error) {
				return object{
					"name": serverName, "version": api.Version, "tool_count": len(tools), "tool_list_digest": digest, "digest_algorithm": digestAlgorithm,
					"caller": object{"name": c.Name, "tenant": c.Tenant, "admin": c.Admin, "rbac": c.Plane.RBAC},
				}, nil
			}),
	})
	slices.SortFunc(tools, func(a, b tool) int { return strings.Compare(a.Name, b.Name) })
	digest = digestOf(tools)
	return tools
}
