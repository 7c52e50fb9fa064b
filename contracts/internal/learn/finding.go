package learn

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Severity says what an enforcing pipeline does about a finding.
type Severity string

// The severities.
const (
	// Warning is for what is unusual, but happens to sound data too.
	Warning Severity = "warning"
	// Critical is for what only a fault is likely to cause.
	Critical Severity = "critical"
)

// Finding is one way in which data departs from its baseline.
type Finding struct {
	// Columns has the one most likely at fault first.
	Columns  []string `json:"columns"`
	Kind     string   `json:"kind"`
	Severity Severity `json:"severity"`
	// Message may hold a column's typical or largest number, but no text value.
	Message string `json:"message"`
	// Summary is Message without those numbers.
	Summary string `json:"summary"`
	Fix     *Fix   `json:"fix,omitempty"`
	// Windows counts those in a row that have had it, and Since is when the first began, if that is known.
	Windows int       `json:"-"`
	Since   time.Time `json:"since,omitzero"`
}

// Dated returns it as having begun at an earlier time, unless either is unknown.
func (f Finding) Dated(since time.Time) Finding {
	if !since.IsZero() && since.Before(f.Since) {
		reword := strings.NewReplacer(sinceWords(f.Since), sinceWords(since))
		f.Message, f.Summary, f.Since = reword.Replace(f.Message), reword.Replace(f.Summary), since
	}
	return f
}

func sinceWords(since time.Time) string { return " since " + since.Format("2006-01-02 15:04 UTC") }

// Fix is a change to the rows that would bring them back in line. Exactly one of Divide and Swap is set.
type Fix struct {
	// Divide is the exact decimal by which to divide the finding's first column.
	Divide string `json:"divide,omitempty"`
	// Swap says to exchange the values of the finding's two columns.
	Swap bool   `json:"swap,omitempty"`
	Text string `json:"text"`
}

// finding is one under way. Its message is the claim, the time, and the evidence.
type finding struct {
	about           []*view
	kind            string
	severity        Severity
	claim, evidence string
	// plain is the evidence that shows no value.
	plain string
	fix   *Fix
	// factor is how many times its usual size the first column is, if that is the claim.
	factor float64
}

func (v *view) finding(kind string, critical bool, format string, args ...any) *finding {
	f := &finding{about: []*view{v}, kind: kind, severity: Warning, claim: v.name + " " + fmt.Sprintf(format, args...)}
	if critical {
		f.severity = Critical
	}
	return f
}

func (f *finding) because(format string, args ...any) *finding {
	f.plain += "; " + fmt.Sprintf(format, args...)
	return f.showing(format, args...)
}

// showing adds evidence that may hold a row's value.
func (f *finding) showing(format string, args ...any) *finding {
	f.evidence += "; " + fmt.Sprintf(format, args...)
	return f
}

func (f *finding) done(now incident) Finding {
	claim := f.claim
	if !now.Since.IsZero() {
		claim += sinceWords(now.Since)
	}
	done := Finding{Kind: f.kind, Severity: f.severity, Message: claim + f.evidence, Summary: claim + f.plain, Fix: f.fix, Windows: now.Windows, Since: now.Since}
	for _, named := range f.about {
		done.Columns = append(done.Columns, named.name)
	}
	return done
}

func (f *finding) dividedBy(factor float64) *finding {
	text := fmt.Sprintf("divide %s by %s", f.about[0].name, digits(factor, 7))
	if inverse := rounded(1/factor, 7); math.Abs(factor) < 1 && inverse == math.Round(inverse) || factor == -1 {
		text = fmt.Sprintf("multiply %s by %s", f.about[0].name, digits(inverse, 7))
	}
	f.fix = &Fix{Divide: strconv.FormatFloat(rounded(factor, 7), 'f', -1, 64), Text: text}
	return f
}

func rounded(value float64, significant int) float64 {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', significant, 64), 64) // It was just printed.
	return value
}

func digits(value float64, significant int) string {
	if size := math.Abs(value); size >= 1e15 || size < 1e-9 {
		return strconv.FormatFloat(value, 'g', significant, 64)
	}
	return strconv.FormatFloat(rounded(value, significant), 'f', -1, 64)
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// times words a factor, to be followed by a noun.
func times(factor float64, significant int) string {
	if factor < 0.2 {
		return "1/" + digits(1/factor, significant) + " of"
	}
	return digits(factor, significant) + " times"
}

func names(views []*view, separator string) string {
	var all []string
	for _, v := range views {
		all = append(all, v.name)
	}
	return strings.Join(all, separator)
}
