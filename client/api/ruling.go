package api

// Verdict is what change rules make of an effect.
type Verdict string

// Verdicts, from the most lenient to the strictest.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// Ruling is the worst verdict on a set of changes, and its grounds.
type Ruling struct {
	Verdict    Verdict     `json:"verdict"`
	Judgements []Judgement `json:"judgements"`
}

// Judgement is the verdict on one effect.
type Judgement struct {
	Subject string   `json:"subject"`
	Verdict Verdict  `json:"verdict"`
	Rules   []string `json:"rules"`
}
