package main

import (
	"regexp"
	"strings"
)

var (
	roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "~", `\(ti`)
	roffRequest = regexp.MustCompile(`(?m)^\.`)
	codeSpan    = regexp.MustCompile("`([^`]*)`")
)

// roff escapes text for a manual page, and sets `code` in bold.
func roff(text string) string {
	return codeSpan.ReplaceAllString(roffRequest.ReplaceAllString(roffEscapes.Replace(text), `\&.`), `\fB$1\fR`)
}

// quote makes one word for bash or zsh.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func fishQuote(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text) + "'"
}

// zshLabel escapes what would end a description in a spec of _arguments.
func zshLabel(text string) string {
	return strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`).Replace(text)
}
