package offline

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/charter"
	"github.com/runeward/runeward/daemon/hostname"
)

const (
	toolNet    = "net"
	toolEgress = "egress"
)

// judgedTools are those whose actions [[policy]] decides. Events of other tools only tell what happened.
var judgedTools = []string{
	"browser", "citadel", "file.edit", "file.read", "file.write", "node", "python", "schedule", "shell", "terminal",
}

var byStrictness = []charter.Verdict{charter.Allow, charter.Ask, charter.Deny}

const learntPreface = `# Each rule repeats the strictest verdict that its action got. Review them, change
# a verdict where you want another, and put them above your broader rules.
`

func learn(request api.LearnRequest) (result api.Proposals, err error) {
	var rules, omissions strings.Builder
	for _, proposal := range strictestOf(request.Actions) {
		text, why := ruleFor(&proposal)
		if proposal.Why = why; why == "" {
			result.Rules = append(result.Rules, proposal)
			rules.WriteString("\n" + text)
		} else {
			result.Omitted = append(result.Omitted, proposal)
			fmt.Fprintf(&omissions, "\n# No rule for %s %.200q (%s): %s.", proposal.Tool, proposal.Action, proposal.Verdict, why)
		}
	}
	if result.Text = learntPreface + rules.String(); len(result.Rules) == 0 {
		result.Text = "# No rule to propose.\n"
	}
	if len(result.Omitted) > 0 {
		result.Text += omissions.String() + "\n"
	}
	return result, nil
}

// strictestOf returns each distinct action and host once, sorted.
func strictestOf(actions []api.PastAction) []api.Proposal {
	strictest := map[api.Proposal]int{}
	for _, past := range actions {
		subject := api.Proposal{Tool: past.Tool, Action: past.Action}
		if (past.Tool == toolNet || past.Tool == toolEgress) && !past.OfRequest {
			subject = api.Proposal{Tool: toolNet, Action: hostOf(past.Action)}
		} else if !slices.Contains(judgedTools, past.Tool) {
			continue
		}
		if rank := slices.Index(byStrictness, charter.Verdict(past.Verdict)); rank >= 0 {
			strictest[subject] = max(strictest[subject], rank)
		}
	}
	proposals := slices.SortedFunc(maps.Keys(strictest), func(a, b api.Proposal) int {
		return cmp.Or(cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.Action, b.Action))
	})
	for i, proposal := range proposals {
		proposals[i].Verdict = string(byStrictness[strictest[proposal]])
	}
	return proposals
}

// hostOf takes a host, HOST:PORT or a URL. It returns other text as it is.
func hostOf(target string) string {
	host := target
	if address, err := url.Parse(target); err == nil && address.Host != "" {
		host = address.Hostname()
	} else if name, _, err := net.SplitHostPort(target); err == nil {
		host = name
	}
	if host, err := hostname.Normalize(host); err == nil {
		return host
	}
	return target
}

// ruleFor writes the rule that matches just this action, or says why there can be none.
func ruleFor(p *api.Proposal) (text, whyNot string) {
	switch {
	case p.Action == "":
		return "", "an empty pattern matches everything"
	case strings.ContainsAny(p.Action, "*?"):
		return "", "a pattern cannot hold * or ? as plain text"
	case p.Tool != toolNet:
		text = fmt.Sprintf("[[policy]]\ntool = %s\nmatch = %s\nverdict = %s\n", quote(p.Tool), quote(p.Action), quote(p.Verdict))
	default:
		if _, err := hostname.Normalize(p.Action); err != nil {
			return "", "it is not a host's name"
		}
		if p.Verdict == string(charter.Ask) {
			p.Verdict = string(charter.Deny) // a network rule cannot ask
		}
		text = fmt.Sprintf("[[network.rule]]\nhostname = %s\nverdict = %s\n", quote(p.Action), quote(p.Verdict))
	}
	if _, err := charter.Parse(api.CharterFile{Path: "learnt.toml", Content: []byte(text)}); err != nil {
		return "", "a Charter cannot hold it"
	}
	return text, ""
}

// quote writes a TOML string in which a reviewer sees every character.
func quote(text string) string {
	quoted := []byte{'"'}
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			quoted = fmt.Appendf(quoted, `\%c`, r)
		case r == '\n':
			quoted = append(quoted, `\n`...)
		case unicode.IsPrint(r):
			quoted = fmt.Appendf(quoted, "%c", r)
		case r <= 0xffff:
			quoted = fmt.Appendf(quoted, `\u%04x`, r)
		default:
			quoted = fmt.Appendf(quoted, `\U%08x`, r)
		}
	}
	return string(quoted) + `"`
}
