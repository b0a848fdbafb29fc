package merge

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// language writes files whose symbols each have a name and two values on lines apart.
type language struct{ path, head, symbol, between, tail string }

var languages = []language{
	{"a.go", "package a\n\n", "// %[1]s is documented.\nfunc %[1]s() {\n\tuse(%d)\n\tstep()\n\tuse(%d)\n}", "\n\n", "\n"},
	{"b.go", "package a\n\ntype T struct {\n", "\t%s [%d][%d]int", "\n", "\n}\n"},
	{"a.py", "class A:\n", "    @wrap\n    def %s(self):\n        use(%d)\n        step()\n        use(%d)", "\n\n", "\n"},
	{"a.rs", "impl A {\n", "    fn %s() {\n        f(%d);\n        g();\n        f(%d);\n    }", "\n\n", "\n}"},
	{"a.ts", "import 'a';\n", "export function %s() { return %d + %d; }", "\n", "\nmain();\n"},
	{"a.md", "# Title\n\n", "## %s\n\n%d\n\ntext\n\n%d", "\n\n", "\n"},
	{"a.json", "{\n  \"o\": {\n", "    \"%s\": [\n      %d,\n      0,\n      %d\n    ]", ",\n", "\n  }\n}\n"},
	{"b.json", "{", `"%s": [%d, %d]`, ", ", "}"},
	{"a.toml", "[t]\n", "%s = [%d, %d]", "\n", "\n\n[u]\nx = 1\n"},
	{"a.yaml", "top:\n", "  %s: |\n    %d\n    text\n    %d", "\n", "\nlast: 1\n"},
}

type definition struct {
	name          string
	first, second int
}

func (l language) write(definitions []definition) string {
	var parts []string
	for _, d := range definitions {
		parts = append(parts, fmt.Sprintf(l.symbol, d.name, d.first, d.second))
	}
	return l.head + strings.Join(parts, l.between) + l.tail
}

// settle keeps one side of every conflict.
func settle(content string, keep side) string {
	var settled strings.Builder
	within := inBase
	for line := range strings.Lines(content) {
		if next, isMarker := map[string]side{taskMarker: inTask, middleMarker: inFolder, folderMarker: inBase}[strings.TrimSpace(line)]; isMarker {
			within = next
		} else if within == inBase || within == keep {
			settled.WriteString(line)
		}
	}
	return settled.String()
}

func TestEditsToSymbols(t *testing.T) {
	for _, l := range languages {
		t.Run(l.path, func(t *testing.T) {
			random := rand.New(rand.NewPCG(5, 5))
			for round := range *rounds {
				// versions has the inputs, and settled the outcome for either winner.
				var versions, settled three[[]definition]
				add := func(to *three[[]definition], d definition, sides ...side) {
					for _, s := range sides {
						to[s] = append(to[s], d)
					}
				}
				count, contested, justAdded := 2+random.IntN(6), round%3 == 0, false
				for i := range count {
					d, s := definition{name: fmt.Sprint("s", i)}, bothSides[random.IntN(2)]
					edited := definition{d.name, 100 + i, 0}
					add(&versions, d, inBase)
					switch action := random.IntN(4); {
					case contested && i == count/2:
						for _, to := range []*three[[]definition]{&versions, &settled} {
							add(to, edited, inTask)
							add(to, definition{d.name, 0, 200}, inFolder)
						}
					case action == 0 && i > 0 && !justAdded: // else the order of two additions is open
						add(&versions, d, inTask+inFolder-s)
						continue
					case action == 1:
						add(&versions, edited, inTask, inFolder)
						add(&settled, edited, inTask, inFolder)
					default:
						add(&versions, edited, s)
						add(&versions, d, inTask+inFolder-s)
						add(&settled, edited, inTask, inFolder)
					}
					justAdded = false
					for _, s := range bothSides {
						if random.IntN(3) == 0 {
							added := definition{name: fmt.Sprint("n", i, "by", s)}
							justAdded = true
							add(&versions, added, s)
							add(&settled, added, inTask, inFolder)
						}
					}
				}
				base, task, folder := l.write(versions[inBase]), l.write(versions[inTask]), l.write(versions[inFolder])
				got := Files(l.path, []byte(base), []byte(task), []byte(folder))
				named := len(got.Conflicts) == 1 && strings.HasSuffix(got.Conflicts[0], fmt.Sprint("s", count/2))
				wrong := func(s side) bool {
					return strings.TrimSpace(settle(string(got.Content), s)) != strings.TrimSpace(l.write(settled[s]))
				}
				if got.ByLines != "" || contested != named || !contested && got.Conflicts != nil || slices.ContainsFunc(bothSides[:], wrong) {
					t.Fatalf("base %q\ntask %q\nfolder %q\ngot %q, %q, %q\nwant %q", base, task, folder, got.Content, got.Conflicts, got.ByLines, l.write(settled[inFolder]))
				}
			}
		})
	}
}

func TestArbitraryEditsLoseNothing(t *testing.T) {
	for _, l := range languages {
		t.Run(l.path, func(t *testing.T) {
			random := rand.New(rand.NewPCG(6, 6))
			original := []definition{{name: "a"}, {name: "b"}, {name: "c"}, {name: "d"}}
			edited := func() string {
				all := slices.Clone(original)
				for range 1 + random.IntN(3) {
					switch i, j := random.IntN(len(all)), random.IntN(len(all)); random.IntN(5) {
					case 0:
						all[i], all[j] = all[j], all[i]
					case 1:
						all = slices.Delete(all, i, i+1)
					case 2:
						all[i].name = fmt.Sprint("n", random.IntN(4))
					case 3:
						all = slices.Insert(all, i, definition{name: fmt.Sprint("n", random.IntN(4))})
					default:
						all[i].first = 1000 + random.IntN(9000)
					}
				}
				text := slices.Collect(strings.Lines(l.write(all)))
				if i := random.IntN(2 * len(text)); i < len(text) {
					text[i] = []string{"", "\n" + text[i], text[i] + text[i]}[random.IntN(3)]
				}
				return strings.Join(text, "")
			}
			for range *rounds {
				base, task, folder := l.write(original), edited(), edited()
				got := Files(l.path, []byte(base), []byte(task), []byte(folder))
				if HasMarkers(got.Content) != (got.Conflicts != nil) {
					t.Fatalf("base %q\ntask %q\nfolder %q\ngot %q with conflicts %q", base, task, folder, got.Content, got.Conflicts)
				}
				for _, word := range strings.FieldsFunc(task+" "+folder, func(c rune) bool { return c != 'n' && (c < '0' || c > '9') }) {
					if len(word) > 1 && !strings.Contains(base, word) && !strings.Contains(string(got.Content), word) {
						t.Fatalf("%q is lost\nbase %q\ntask %q\nfolder %q\ngot %q", word, base, task, folder, got.Content)
					}
				}
			}
		})
	}
}
