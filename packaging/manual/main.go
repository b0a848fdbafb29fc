// Command manual writes the manual pages and shell completions into a
// directory. All that they say of verbs, options and settings comes from the
// programs' own definitions and from host.toml.
package main

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"
	"time"

	"github.com/urfave/cli/v2"

	clientcli "github.com/runeward/runeward/client/cli"
	"github.com/runeward/runeward/daemon"
)

//go:embed templates
var templates embed.FS

func main() {
	app := &cli.App{
		Name: "manual", Usage: "write the manual pages and shell completions", HideHelpCommand: true,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "to", Required: true, Usage: "write into `DIR`"},
			&cli.StringFlag{Name: "settings", Required: true, Usage: "describe the commented host.toml in `FILE`"},
			&cli.Int64Flag{Name: "date", Required: true, Usage: "date the pages `SECONDS` after 1970"},
		},
		Action: func(c *cli.Context) error {
			settings, err := os.ReadFile(c.String("settings"))
			if err != nil {
				return err
			}
			return write(c.String("to"), string(settings), time.Unix(c.Int64("date"), 0))
		},
	}
	if err := app.Run(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func write(dir, settings string, date time.Time) error {
	parsed, err := template.New("").Funcs(template.FuncMap{
		"roff": roff, "quote": quote, "fishQuote": fishQuote, "zshLabel": zshLabel,
		"join":  strings.Join,
		"lines": func(text string) []string { return strings.Split(text, "\n") },
		"date":  func() string { return date.UTC().Format(time.DateOnly) },
	}).ParseFS(templates, "templates/*")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	render := func(name, source string, data any) {
		var text bytes.Buffer
		err = errors.Join(err, parsed.ExecuteTemplate(&text, source, data), os.WriteFile(filepath.Join(dir, name), text.Bytes(), 0o644))
	}
	client, server := describeApp(clientcli.App()), describeApp(daemon.App())
	render("runeward.1", "runeward.1", client)
	render("runewardd.8", "runewardd.8", server)
	render("runeward-host.toml.5", "runeward-host.toml.5", describeSettings(settings))
	for _, program := range []*verb{client, server} {
		for _, shell := range []string{"bash", "zsh", "fish"} {
			render(program.Name+"."+shell, "completion."+shell, program)
		}
	}
	return err
}
