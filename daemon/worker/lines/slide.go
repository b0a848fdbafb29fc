package lines

// slider is a run of changed lines, and the run that faces it in the other version.
type slider struct {
	own, other  version
	run, facing Range
}

// slide gives each run of changed lines a definite place, where repeated lines
// allow several: the lowest that faces a change in other, or else the lowest.
// Runs that meet on the way become one.
func (v version) slide(other version) {
	s := slider{own: v, other: other}
	for i, j := 0, 0; i < len(v.ids); i, j = s.run.End+1, s.facing.End+1 {
		s.run, s.facing = v.runFrom(i), other.runFrom(j)
		if s.run.Len() > 0 {
			s.settle()
		}
	}
}

func (s *slider) settle() {
	canFace := false
	for size := 0; size != s.run.Len(); {
		size = s.run.Len()
		for s.canRise() {
			s.rise()
		}
		canFace = s.facing.Len() > 0
		for s.canSink() {
			s.sink()
			canFace = canFace || s.facing.Len() > 0
		}
	}
	for canFace && s.facing.Len() == 0 {
		s.rise()
	}
}

func (s *slider) canRise() bool {
	return s.run.Start > 0 && s.own.ids[s.run.Start-1] == s.own.ids[s.run.End-1]
}

func (s *slider) canSink() bool {
	return s.run.End < len(s.own.ids) && s.own.ids[s.run.Start] == s.own.ids[s.run.End]
}

func (s *slider) rise() {
	s.own.changed[s.run.Start-1], s.own.changed[s.run.End-1] = true, false
	s.run = Range{s.own.runTo(s.run.Start - 1).Start, s.run.End - 1}
	s.facing = s.other.runTo(s.facing.Start - 1)
}

func (s *slider) sink() {
	s.own.changed[s.run.Start], s.own.changed[s.run.End] = false, true
	s.run = Range{s.run.Start + 1, s.own.runFrom(s.run.End + 1).End}
	s.facing = s.other.runFrom(s.facing.End + 1)
}
