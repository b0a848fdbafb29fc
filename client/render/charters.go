package render

import (
	"cmp"
	"fmt"

	"github.com/runeward/runeward/client/api"
)

// Charters adds a table, and beneath it why any of them does not load.
func (p *Printer) Charters(charters []api.CharterSummary) {
	rows := [][]string{{"NAME", "HOST", "IMAGE", "ENGINE", "NETWORK", "PATH"}}
	for _, c := range charters {
		rows = append(rows, []string{c.Name, cmp.Or(c.Host, "(error)"), cmp.Or(c.Image, "-"), cmp.Or(c.Engine, "-"), cmp.Or(c.Network, "-"), name(c.Path)})
	}
	p.table(rows)
	for _, c := range charters {
		if c.Error != "" {
			p.styled(red, "%s: %s", c.Name, c.Error)
		}
	}
}

// Validations adds each Charter's findings, then their sums.
func (p *Printer) Validations(results []api.Validation) {
	sums := map[string]int{}
	for _, result := range results {
		if len(result.Findings) == 0 {
			p.styled(green, "%s: ok", result.Name)
		}
		for _, finding := range result.Findings {
			sums[finding.Severity]++
			p.finding(result, finding)
		}
	}
	p.Line("%s, %s, %s", count(len(results), "Charter"), count(sums[api.SeverityError], "error"), count(sums[api.SeverityWarn], "warning"))
}

func (p *Printer) finding(in api.Validation, finding api.Finding) {
	look, text := yellow, finding.Message
	if finding.Severity == api.SeverityError {
		look = red
	}
	if finding.Field != "" {
		text = finding.Field + ": " + text
	}
	if finding.Line > 0 {
		text = fmt.Sprintf("%s:%d: %s", in.Path, finding.Line, text)
	}
	p.styled(look, "%s: %s: %s", in.Name, finding.Severity, text)
	if finding.Fix != "" {
		p.Line("  hint: %s", finding.Fix)
	}
}

// TestReport adds a line for each case, then the sums.
func (p *Printer) TestReport(report api.TestReport) {
	for _, c := range report.Cases {
		grounds := c.Rule
		if c.Reason != "" {
			grounds += ": " + c.Reason
		}
		if c.Passed {
			p.styled(green, "PASS %s: %s %q is %s (%s)", c.Name, c.Tool, c.Action, c.Verdict, grounds)
		} else {
			p.styled(red, "FAIL %s: %s %q is %s, not %s (%s)", c.Name, c.Tool, c.Action, c.Verdict, c.Expect, grounds)
		}
	}
	p.Line("%d passed, %d failed", report.Passed, report.Failed)
}

// Templates adds their names and summaries.
func (p *Printer) Templates(templates []api.Template) {
	rows := [][]string{{"TEMPLATE", "DOES"}}
	for _, template := range templates {
		rows = append(rows, []string{template.Name, template.Summary})
	}
	p.table(rows)
}

// KeyPair adds both keys.
func (p *Printer) KeyPair(keys api.KeyPair) {
	p.Line("private key: %s", keys.Private)
	p.Line("public key: %s", keys.Public)
	p.Line("key id: %s", keys.KeyID)
}

// Archive adds what was done with one.
func (p *Printer) Archive(done string, archive api.Archive) {
	signer := "signer not checked"
	if archive.Verified {
		signer = "signed by key " + archive.KeyID
	}
	p.Line("%s %s · %s · %s · %s", done, archive.Ref, archive.Engine, archive.Digest, signer)
}
