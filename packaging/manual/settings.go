package main

import "strings"

// paragraph is a run of lines in host.toml: "##" explains, and "#" shows a setting.
type paragraph struct {
	Table    string // that starts here
	Text     string
	Settings []string
}

func describeSettings(file string) (paragraphs []paragraph) {
	for block := range strings.SplitSeq(strings.TrimSpace(file), "\n\n") {
		var p paragraph
		for line := range strings.SplitSeq(block, "\n") {
			if text, isText := strings.CutPrefix(line, "##"); isText {
				p.Text += strings.TrimSpace(text) + "\n"
			} else if setting, isSetting := strings.CutPrefix(line, "#"); isSetting {
				p.Settings = append(p.Settings, setting)
			} else {
				p.Table = line
			}
		}
		p.Text = strings.TrimSpace(p.Text)
		paragraphs = append(paragraphs, p)
	}
	return paragraphs
}
