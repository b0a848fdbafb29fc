package charter

import (
	"fmt"
	"slices"
	"strings"
)

func suggestKey(name string, siblings fields) string {
	var names []string
	for _, sibling := range siblings {
		names = append(names, sibling.name)
	}
	slices.Sort(names)
	if meant, found := nearMiss(name, names); found {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	if name == "fleet" {
		return `did you mean "cohort"?`
	}
	if home, found := schema().fields.homeOf(name); found {
		if len(home) == 0 {
			return name + " belongs at the top level, outside any section"
		}
		return fmt.Sprintf("%s belongs in the section %s", name, strings.Join(home, "."))
	}
	return "the keys here are " + strings.Join(names, ", ")
}

// homeOf returns the table, at or beneath f, that has the key.
func (f fields) homeOf(key string) (path []string, found bool) {
	if _, found := f.named(key); found {
		return nil, true
	}
	for _, child := range f {
		if path, found := child.fields.homeOf(key); found {
			return append([]string{child.name}, path...), true
		}
	}
	return nil, false
}

// suggestChoice words the fix for a word that is none of the choices.
func suggestChoice[Word ~string](word Word, choices []Word) string {
	if meant, found := nearMiss(word, choices); found && word != "" {
		return fmt.Sprintf("did you mean %q? Use one of %q", meant, choices)
	}
	return fmt.Sprintf("use one of %q", choices)
}

// nearMiss returns the candidate that word is most likely a slip for, if any.
func nearMiss[Word ~string](word Word, candidates []Word) (Word, bool) {
	const longestWord = 64
	if len(word) > longestWord {
		return "", false
	}
	best, least := Word(""), max(2, len(word)/3)+1
	for _, candidate := range candidates {
		if distance := editDistance(strings.ToLower(string(word)), string(candidate)); distance < least {
			best, least = candidate, distance
		}
	}
	return best, best != ""
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
