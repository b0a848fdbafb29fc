package outline

import (
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
)

func TestCompare(t *testing.T) {
	const (
		absent = "absent"
		pkg    = "package p\n\n"
		a, b   = "func a() {}\n", "func b() {}\n"
		typed  = "type T struct{ x int }\n\nfunc (T) M() {}\n"
	)
	marks := map[api.Change]string{api.Created: "+", api.Modified: "~", api.Deleted: "-"}
	content := func(text string) []byte {
		if text == absent {
			return nil
		}
		return []byte(text)
	}
	for _, c := range []struct{ name, path, before, after, want string }{
		{"equal files are not parsed", "a.go", "(", "(", ""},
		{"file order", "a.go", pkg + a + b + "func c() {}\n", pkg + "func a() { x() }\nfunc n() {}\nfunc c() { x() }\n",
			"~function a; -function b; +function n; ~function c"},
		{"doc comment", "a.go", pkg + a, pkg + "// Doc.\n" + a, "~function a"},
		{"import", "a.go", pkg + a, pkg + "import \"os\"\n\n" + a + "\n" + b, "~top level; +function b"},
		{"new type with methods", "a.go", pkg, pkg + typed, "+type T"},
		{"deleted type with methods", "a.go", pkg + typed, pkg, "-type T"},
		{"new method", "a.go", pkg + typed, pkg + typed + "func (T) N() {}\n", "+method T.N"},
		{"first field", "a.rs", "struct T {}\n", "struct T {\n  x: u8,\n}\n", "+field T.x"},
		{"reordered", "a.go", pkg + a + b, pkg + b + "func a() { x() }\n", "~top level; ~function a"},
		{"after no final newline", "a.go", pkg + "func a() {}", pkg + a + "\n" + b, "+function b"},
		{"only line endings", "a.py", "def a():\n  pass\n", "def a():\r\n  pass\r\n", "~top level"},
		{"only a BOM", "a.go", pkg + a, "\ufeff" + pkg + a, "~top level"},
		{"new file", "a.go", absent, pkg + a + typed, "+top level; +function a; +type T"},
		{"deleted file", "a.json", `{"a": {"b": 1}}`, absent, "-key a"},
		{"empty file", "a.json", "", `{"a": 1}`, "~top level; +key a"},
		{"new struct with impl", "a.rs", "use a;\n", "use a;\nstruct S<T>(T);\nimpl<T> S<T> { fn f() {} }\n", "+type S"},
		{"attribute", "a.rs", "impl S {\n  fn f() {}\n}\n", "impl S {\n  #[inline]\n  fn f() {}\n}\n", "~method S::f"},
		{"base class and method", "a.py", "class A:\n  def f(s): 1\n", "class A(B):\n  def f(s): 2\n", "~type A; ~method A.f"},
		{"indentation has meaning", "a.py", "def f(): 1\nif a:\n  b\n  c\n", "def f(): 2\nif a:\n  b\nc\n", "~top level; ~function f"},
		{"subsection", "a.md", "# A\nx\n## B\ny\n", "# A\nx\n## B\nz\n\n## C\n### D\n", "~section A › B; +section A › C"},
		{"a comma is no change", "a.json", "{\n \"a\": {\n  \"b\": 1 // c\n }\n}", "{\n \"a\": {\n  \"b\": 1, // c\n  \"d\": 2\n },\n \"e\": 3\n}",
			"+key a.d; +key e"},
		{"closing comment", "a.toml", "[t]\na = 1 # x\nb = 1\n", "[t]\na = 1 # y\nb = 1\n", "~key t.a"},
		{"item added in front", "Cargo.lock", "[[package]]\nname = 'b'\n", "[[package]]\nname = 'a'\n\n[[package]]\nname = 'b'\n", "+key package[a]"},
		{"second document", "a.yml", "a:\n  b: 1\n", "a:\n  b: 2\n---\na: 1\n", "~key a.b; +section document 2"},
		{"unusual line breaks", "a.yml", "a: \"x\u2028 y\"\nb: 1\nc: 1\n", "a: \"x\u2028 y\"\nb: 2\nc: 1\n", "~key b"},
		{"broken", "a.go", pkg, pkg + "func", "it does not parse (line 3)"},
	} {
		t.Run(c.name, func(t *testing.T) {
			symbols, err := Compare(c.path, content(c.before), content(c.after))
			var got []string
			for _, s := range symbols {
				got = append(got, strings.TrimSpace(marks[s.Change]+s.Kind+" "+s.Name))
			}
			if err != nil {
				got = append(got, err.Error())
			}
			if got := strings.Join(got, "; "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
