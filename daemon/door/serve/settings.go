package serve

import (
	"cmp"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/client/signer"
	"github.com/runeward/runeward/daemon/door/control"
)

const (
	rateEnv          = "RUNEWARD_RATE_LIMIT"
	principalRateEnv = "RUNEWARD_PRINCIPAL_RATE_LIMIT"
	rootsEnv         = "RUNEWARD_COPY_FROM_ROOTS"
	stdioTokenEnv    = "RUNEWARD_MCP_DEFAULT_TOKEN" //nolint:gosec // a variable's name
	stdioNameEnv     = "RUNEWARD_MCP_DEFAULT_PRINCIPAL"
	hardenedEnv      = "RUNEWARD_HARDENED"
	defaultRate      = 50
)

func badSetting(name, wanted string) error {
	return api.Errorf(api.KindRequest, "%s is %.80q", name, os.Getenv(name)).WithFix("set it to %s", wanted)
}

func startLogging() error {
	var level slog.Level
	if level.UnmarshalText([]byte(cmp.Or(os.Getenv("RUNEWARD_LOG_LEVEL"), "info"))) != nil {
		return badSetting("RUNEWARD_LOG_LEVEL", "debug, info, warn or error")
	}
	options := &slog.HandlerOptions{Level: level}
	switch strings.ToLower(os.Getenv("RUNEWARD_LOG_FORMAT")) {
	case "", "text":
		slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, options)))
	case "json":
		slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, options)))
	default:
		return badSetting("RUNEWARD_LOG_FORMAT", "text or json")
	}
	return nil
}

func rateLimit(name string, fallback float64) (float64, error) {
	text := strings.ToLower(strings.TrimSpace(os.Getenv(name)))
	switch text {
	case "":
		return fallback, nil
	case "off":
		return 0, nil
	}
	rate, err := strconv.ParseFloat(text, 64)
	if err != nil || rate < 0 || math.IsNaN(rate) || math.IsInf(rate, 0) {
		return 0, badSetting(name, "a number of requests a second, or off")
	}
	return rate, nil
}

func newPlane(options api.DoorOptions) (*control.Plane, error) {
	plane := &control.Plane{
		Daemon:   client.Client{Socket: options.Socket, Signer: sync.OnceValues(signer.Required)},
		Charters: client.CharterPath{{Path: options.ConfigDir}},
		Env:      withoutCredentials(os.Environ()),
	}
	if options.ConfigDir == "" {
		cwd, err := os.Getwd()
		if err != nil {
			return nil, api.Errorf(api.KindEnvironment, "the current directory is gone: %v", err).WithFix("change to one that exists")
		}
		plane.Charters = client.DefaultCharterPath(cwd)
	}
	for _, root := range filepath.SplitList(os.Getenv(rootsEnv)) {
		if root == "" {
			continue
		}
		resolved, err := filepath.EvalSymlinks(root)
		if err != nil || !filepath.IsAbs(root) {
			return nil, badSetting(rootsEnv, "absolute paths of directories that exist, with colons between them")
		}
		plane.Roots = append(plane.Roots, resolved)
	}
	return plane, nil
}

// withoutCredentials keeps the door's own tokens from Charters, which can name any variable, and from its children.
func withoutCredentials(environment []string) []string {
	return slices.DeleteFunc(environment, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == api.DoorOptionsEnv || name == api.TokenEnv || name == stdioTokenEnv
	})
}
