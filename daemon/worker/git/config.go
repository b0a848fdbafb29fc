package git

import "strings"

// Setting is one assignment of a git configuration file.
type Setting struct {
	Section    string // in lower case
	Subsection string
	Key        string // in lower case
	Value      string
}

// ParseConfig reads the syntax of git-config(1), up to the first malformed
// line. It follows no include.
func ParseConfig(content []byte) []Setting {
	text := strings.ReplaceAll(strings.TrimPrefix(string(content), "\ufeff"), "\r\n", "\n")
	var settings []Setting
	var current Setting
	for ok := true; ok; {
		switch text = strings.TrimLeft(text, " \t\r\n"); {
		case text == "":
			return settings
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			current.Section, current.Subsection, text, ok = cutSection(text[1:])
		default:
			if current.Key, current.Value, text, ok = cutAssignment(text); ok {
				settings = append(settings, current)
			}
		}
	}
	return settings
}

func cutName(text string) (name, rest string) {
	rest = strings.TrimLeftFunc(text, func(r rune) bool {
		return r == '-' || r == '.' || r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z'
	})
	return strings.ToLower(text[:len(text)-len(rest)]), strings.TrimLeft(rest, " \t")
}

func cutSection(text string) (section, subsection, rest string, ok bool) {
	section, text = cutName(text)
	text, quoted := strings.CutPrefix(text, `"`)
	if !quoted {
		section, subsection, _ = strings.Cut(section, ".")
		rest, ok = strings.CutPrefix(text, "]")
		return section, subsection, rest, ok
	}
	var name []byte
	for ; len(text) > 1 && text[0] != '"' && text[0] != '\n'; text = text[1:] {
		text = strings.TrimPrefix(text, `\`)
		name = append(name, text[0])
	}
	rest, ok = strings.CutPrefix(text, `"]`)
	return section, string(name), rest, ok
}

func cutAssignment(text string) (key, value, rest string, ok bool) {
	key, text = cutName(text)
	if text == "" || text[0] == '\n' {
		return key, "true", text, key != ""
	}
	text, assigned := strings.CutPrefix(text, "=")
	value, rest, ok = cutValue(text)
	return key, value, rest, ok && assigned && key != ""
}

func cutValue(text string) (value, rest string, ok bool) {
	var read []byte
	quoted, end := false, 0 // end leaves out unquoted blanks after the value
	for ; text != "" && text[0] != '\n'; text = text[1:] {
		switch c := text[0]; {
		case !quoted && (c == '#' || c == ';'):
			return string(read[:end]), text, true
		case !quoted && (c == ' ' || c == '\t'):
			if len(read) > 0 {
				read = append(read, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c != '\\':
			read = append(read, c)
		case len(text) > 1:
			text = text[1:]
			if i := strings.IndexByte(`ntb\"`, text[0]); i >= 0 {
				read = append(read, "\n\t\b\\\""[i])
			} else if text[0] != '\n' {
				return "", "", false
			}
		}
		end = len(read)
	}
	return string(read[:end]), text, !quoted
}

// FormatConfig writes settings as a configuration file.
func FormatConfig(settings []Setting) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var text strings.Builder
	previous := ""
	for _, setting := range settings {
		header := setting.Section
		if setting.Subsection != "" {
			header += ` "` + escape.Replace(setting.Subsection) + `"`
		}
		if header != previous {
			text.WriteString("[" + header + "]\n")
		}
		text.WriteString("\t" + setting.Key + ` = "` + escape.Replace(setting.Value) + "\"\n")
		previous = header
	}
	return text.String()
}
