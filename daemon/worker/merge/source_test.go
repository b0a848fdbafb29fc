package merge

import "testing"

func TestDifferentSymbolsCombine(t *testing.T) {
	for _, e := range []example{{
		name: "adjacent functions", path: "a.go",
		base:   "package a\nfunc A() {}\nfunc B() {}\n",
		task:   "package a\nfunc A() { t() }\nfunc B() {}\n",
		folder: "package a\nfunc A() {}\nfunc B() { f() }\n",
		want:   "package a\nfunc A() { t() }\nfunc B() { f() }\n",
	}, {
		name: "two additions and no final newline", path: "a.go",
		base:   "package a\n\nfunc A() {}",
		task:   "package a\n\nfunc A() {}\n\n// T is new.\nfunc T() {\n}",
		folder: "package a\n\nfunc A() {}\n\nfunc F() {\n}",
		want:   "package a\n\nfunc A() {}\n\nfunc F() {\n}\n\n// T is new.\nfunc T() {\n}",
	}, {
		name: "an import stays above a new function", path: "a.go",
		base:   "package a\n\nfunc A() {}\n",
		task:   "package a\n\nimport \"os\"\n\nfunc A() { os.Exit(0) }\n",
		folder: "package a\n\nfunc F() {}\n\nfunc A() {}\n",
		want:   "package a\n\nimport \"os\"\n\nfunc F() {}\n\nfunc A() { os.Exit(0) }\n",
	}, {
		name: "a move and an edit", path: "a.go",
		base:   "package a\n\nfunc A() {}\n\nfunc B() {}\n\nfunc C() {}\n",
		task:   "package a\n\nfunc B() {}\n\nfunc C() {}\n\nfunc A() {}\n",
		folder: "package a\n\nfunc A() { f() }\n\nfunc B() {}\n\nfunc C() {}\n",
		want:   "package a\n\nfunc B() {}\n\nfunc C() {}\n\nfunc A() { f() }\n",
	}, {
		name: "one addition at two spots", path: "a.go",
		base:   "package a\n\nfunc A() {}\n",
		task:   "package a\n\nfunc N() {}\n\nfunc A() {}\n",
		folder: "package a\n\nfunc A() {}\n\nfunc N() {}\n",
		want:   "package a\n\nfunc N() {}\n\nfunc A() {}\n",
	}, {
		name: "the top level merges by line", path: "a.py",
		base:   "import a\n\ndef f():\n    pass\n",
		task:   "import a\nimport b\n\ndef f():\n    pass\n",
		folder: "import a\n\nsetup()\n\ndef f():\n    pass\n",
		want:   "import a\nimport b\n\nsetup()\n\ndef f():\n    pass\n",
	}, {
		name: "methods of a renamed class", path: "a.py",
		base:   "class A:\n    def m(self):\n        pass\n",
		task:   "class B:\n    def m(self):\n        pass\n",
		folder: "class A:\n    def m(self):\n        return 1\n\n    def f(self):\n        pass\n",
		want:   "class B:\n    def m(self):\n        return 1\n\n    def f(self):\n        pass\n",
	}, {
		name: "keys of an empty object", path: "package.json",
		base:   "{\n  \"deps\": {}\n}\n",
		task:   "{\n  \"deps\": {\n    \"t\": 1\n  }\n}\n",
		folder: "{\n  \"deps\": {\n    \"f\": 1\n  }\n}\n",
		want:   "{\n  \"deps\": {\n    \"f\": 1,\n    \"t\": 1\n  }\n}\n",
	}, {
		name: "the last two keys go", path: "composer.lock",
		base:   "{\n  \"a\": 1,\n  \"b\": 2,\n  \"c\": 3\n}\n",
		task:   "{\n  \"a\": 1,\n  \"c\": 3\n}\n",
		folder: "{\n  \"a\": 1,\n  \"b\": 2\n}\n",
		want:   "{\n  \"a\": 1\n}\n",
	}, {
		name: "JSON on one line", path: "a.json",
		base: `{"a":1,"b":{}}`, task: `{"a":2,"b":{"t":1},"t":1}`, folder: `{"a":1,"b":{"f":1},"f":1}`,
		want: `{"a":2,"b":{"f":1,"t":1},"f":1,"t":1}`,
	}, {
		name: "variants with no last comma", path: "a.rs",
		base:   "enum E {\n    A\n}\n",
		task:   "enum E {\n    A,\n    T\n}\n",
		folder: "enum E {\n    A,\n    F\n}\n",
		want:   "enum E {\n    A,\n    F,\n    T\n}\n",
	}, {
		name: "a key stays out of a new table", path: "a.toml",
		base: "a = 1\n", task: "a = 1\nt = 1\n", folder: "a = 1\n\n[f]\nx = 1\n",
		want: "a = 1\nt = 1\n\n[f]\nx = 1\n",
	}, {
		name: "a paragraph stays in its section", path: "a.md",
		base: "# A\n\none\n", task: "# A\n\none\n\ntwo\n", folder: "# A\n\none\n\n## F\n\nf\n",
		want: "# A\n\none\n\ntwo\n\n## F\n\nf\n",
	}} {
		e.checkAsSaved(t)
	}
}

func TestTheSameSymbolConflicts(t *testing.T) {
	const middle = "\t1\n\t2\n\t3\n\t4\n"
	for _, e := range []example{{
		name: "distant lines", path: "a.go", conflicts: []string{"function A"},
		base:   "package a\nfunc A() {\n\ta\n" + middle + "\tb\n}\nfunc B() {}\n",
		task:   "package a\nfunc A() {\n\tt\n" + middle + "\tb\n}\nfunc B() { t() }\n",
		folder: "package a\nfunc A() {\n\ta\n" + middle + "\tf\n}\nfunc B() {}\n",
		want:   "package a\nfunc A() {\n" + marked("\tt\n", "\ta\n") + middle + marked("\tb\n", "\tf\n") + "}\nfunc B() { t() }\n",
	}, {
		name: "deleted and edited", path: "a.json", conflicts: []string{"key b"},
		base: "{\n\"a\": 1,\n\"b\": 2\n}\n", task: "{\n\"a\": 1\n}\n", folder: "{\n\"a\": 1,\n\"b\": 3\n}\n",
		want: "{\n" + marked("\"a\": 1\n", "\"a\": 1,\n\"b\": 3\n") + "}\n",
	}, {
		name: "added differently, far apart", path: "a.go", conflicts: []string{"function N"},
		base:   "package a\nfunc A() {}\n",
		task:   "package a\nfunc N() { t() }\nfunc A() {}\n",
		folder: "package a\nfunc A() {}\nfunc N() { f() }\n",
		want:   "package a\n" + marked("func N() { t() }\n", "func N() { f() }\n") + "func A() {}\n",
	}, {
		name: "renamed differently", path: "a.go", conflicts: []string{"function A"},
		base: "package a\nfunc A() {}\n", task: "package a\nfunc T() {}\n", folder: "package a\nfunc F() {}\n",
		want: "package a\n" + marked("func T() {}\n", "func F() {}\n"),
	}, {
		name: "a section's own text", path: "a.md", conflicts: []string{"section A"},
		base:   "# A\na\n" + middle + "b\n## B\nx\n",
		task:   "# A\nt\n" + middle + "b\n## B\ny\n",
		folder: "# A\na\n" + middle + "f\n## B\nx\n",
		want:   "# A\n" + marked("t\n", "a\n") + middle + marked("b\n", "f\n") + "## B\ny\n",
	}, {
		name: "a line of the top level", path: "a.go", conflicts: []string{"line 3"},
		base: "package a\n\nvar x = 1\n", task: "package a\n\nvar x = 2\n", folder: "package a\n\nvar x = 3\n",
		want: "package a\n\n" + marked("var x = 2\n", "var x = 3\n"),
	}, {
		name: "a result that does not parse", path: "a.go", conflicts: []string{unparsable},
		base:   "package a\n// 1\n// 2\n",
		task:   "package a\nvar t int\n// 1\n// 2\n",
		folder: "package a\n// 1\n// 2\nimport \"f\"\n",
		want:   "package a\n" + marked("var t int\n// 1\n// 2\n", "// 1\n// 2\nimport \"f\"\n"),
	}, {
		name: "a result that repeats a symbol", path: "a.py", conflicts: []string{misplaced},
		base:   "class A:\n    def m(self): pass\n",
		task:   "class B:\n    def m(self): pass\n",
		folder: "class A:\n    def m(self): pass\nclass B: pass\n",
		want:   marked("class B:\n    def m(self): pass\n", "class A:\n    def m(self): pass\nclass B: pass\n"),
	}} {
		e.checkAsSaved(t)
	}
}
