package render

import (
	"fmt"
	"strings"
)

// ShellCommand quotes words so that a shell reads them back, and so that [Escape] leaves them alone.
func ShellCommand(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellWord(word)
	}
	return strings.Join(quoted, " ")
}

func shellWord(word string) string {
	const ordinary = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@"
	if word != "" && strings.Trim(word, ordinary) == "" {
		return word
	}
	if Escape(word) == word {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	spelled := []byte("$'")
	for _, b := range []byte(word) {
		if strings.IndexByte(ordinary, b) >= 0 {
			spelled = append(spelled, b)
		} else {
			spelled = fmt.Appendf(spelled, `\%03o`, b)
		}
	}
	return string(spelled) + "'"
}
