package outline

// samples hold a file of each language and its symbols, as listing prints them.
var samples = []struct{ path, content, want string }{
	{"server.go", `package p

const limit = 1

// Server serves.
type Server[T any] struct {
	// Addr is where.
	Addr string // with a port
	a, b int
	*sync.Mutex
}

type (
	ID     int
	Closer interface{ Close() error }
)

func (s *Server[T]) Close() {}

func init() {}

func init() {}
`, `type Server 5-11
  field Server.Addr 7-8
  field Server.a, b 9-9
  field Server.Mutex 10-10
type ID 14-14
type Closer 15-15
  method Closer.Close 15-15
method Server.Close 18-18
function init 20-20
function init (2) 22-22
`},
	{"lib.rs", `//! A crate.
/// A stack.
#[derive(Debug)]

pub struct Stack<T> {
    len: usize, // in items
    /// The rest.
    items: Vec<T>,
}
enum Colour { Red, Green(u8) }
impl<T> Stack<T> {
    fn len(&self) -> usize { self.len }
}
impl Drop for Colour {
    fn drop(&mut self) {}
}
// Detached.

macro_rules! twice { () => {} }
#[cfg(test)]
mod tests {
    #[test]
    fn works() {}
}
`, `type Stack 2-9
  field Stack.len 6-6
  field Stack.items 7-8
type Colour 10-10
  field Colour::Red 10-10
  field Colour::Green 10-10
type impl Stack<T> 11-13
  method Stack::len 12-12
type impl Drop for Colour 14-16
  method <Colour as Drop>::drop 15-15
function twice! 19-19
section tests 20-24
  function tests::works 22-23
`},
	{"app.py", `#!/usr/bin/env python3
@dataclass
class Point:
    # Across.
    x: int = 0

    @property
    def size(self):
        def inner(): pass

    @size.setter
    def size(self, value): pass

    class Meta:
        pass

# Starts it.
async def main():
    text = """
def fake(): pass
"""

if windows:
    def path(): pass
else:
    def path(): pass
`, `type Point 2-15
  field Point.x 4-5
  method Point.size 7-12
  type Point.Meta 14-15
function main 17-21
function path 24-24
function path (2) 26-26
`},
	{"view.jsx", `import x from 'x'; // trailing
/** Shows it. */
export default function View() { return <p>it's {x}</p> }
export const add = (a, b) => a + b;
const limit = 3
class Store extends Base {
  #items = [];
  onClick = () => {}
  static async *all() {}
}
exports.run = function () {}
module.exports = {
  start() {},
  stop: () => {},
  port: 1,
}
`, `function View 2-3
function add 4-4
type Store 6-10
  field Store.#items 7-7
  method Store.onClick 8-8
  method Store.all 9-9
function exports.run 11-11
method module.exports.start 13-13
method module.exports.stop 14-14
`},
	{"api.ts", `export interface Shape {
  sides: number;
  area(): number;
}
type Id = string;
enum Level { Low, High = 2 }
export function cast(a: string): Id;
export function cast(a: any) { return <Id>a }
@Injectable()
export abstract class Service {
  @Get()
  list(): void {}
}
declare namespace Util {
  function trim(): void;
}
`, `type Shape 1-4
  field Shape.sides 2-2
  method Shape.area 3-3
type Id 5-5
type Level 6-6
  field Level.Low 6-6
  field Level.High 6-6
function cast 7-8
type Service 9-13
  method Service.list 11-12
section Util 14-16
  function Util.trim 15-15
`},
	{"button.tsx", `type Props = {
  label: string
}
export const Button = ({ label }: Props) => <b>{label}</b>
`, `type Props 1-3
  field Props.label 2-2
function Button 4-4
`},
	{"guide.md", `---
# not a heading
title: x
---
# Guide

~~~sh
# nor this
~~~

### Deep ##
> # quoted

Install
-------
<!--
# hidden
-->
# Guide
`, `section Guide 5-18
  section Guide › Deep 11-13
  section Guide › Install 14-18
section Guide (2) 19-19
`},
	{"tsconfig.json", `{
  "scripts": { // trailing
    // Runs them.
    "test": "a // b", /* why */
    "a.b": [{"c": 1}],
  },
  /* Detached. */

  "é": {"x": 1, "y": 2}
}
// The end.
`, `key scripts 2-6
  key scripts.test 3-4
  key scripts."a.b" 5-5
key é 9-9
  key é.x 9-9
  key é.y 9-9
`},
	{"config.toml", `title = """
[fake]
# fake"""
# About it.
[ package ] # trailing
a.b = [
  1,
]

[[bin]]
name = "tool"
[bin.extra]
name = "other"
[[bin]]
[target.'cfg(a.b)']
`, `key title 1-3
key package 4-8
  key package.a.b 6-8
key bin[tool] 10-13
key bin 14-14
key target."cfg(a.b)" 15-15
`},
	{"ci.yaml", `# About it.
jobs: &jobs
  run: |
    echo
    # still the script

  # The steps.
  steps:
  - a: 1
env: {a: 1}
---
other: 1
...
---
kind: Pod
metadata:
  name: web
`, `key jobs 1-9
  key jobs.run 3-5
  key jobs.steps 7-9
key env 10-10
section document 2 11-12
  key document 2 › other 12-12
section Pod/web 14-17
  key Pod/web › kind 15-15
  key Pod/web › metadata 16-17
    key Pod/web › metadata.name 17-17
`},
}
