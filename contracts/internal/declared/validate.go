package declared

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

const (
	// MaxRules is the most that one contract has.
	MaxRules        = 1024
	maxValues       = 65536
	maxColumns      = 32
	maxNameBytes    = 255
	maxPatternBytes = 16 << 10
)

// Validate finds the first mistake that shows without a schema. Its error is a [*Fault].
func (c Config) Validate() error {
	if len(c.Rules) > MaxRules {
		return &Fault{Rule: MaxRules, Cause: fmt.Sprintf("there are more than %d rules", MaxRules), Remedy: "join some in one check"}
	}
	for i := range c.Rules {
		rule := &c.Rules[i]
		keys := rule.keys()
		switch {
		case len(keys) == 0:
			return &Fault{Rule: i, Cause: "the rule is empty", Remedy: "give it one of required, range, set, pattern, unique, reference, freshness and check"}
		case len(keys) > 1:
			return &Fault{Rule: i, Key: keys[1], Cause: "the rule has both " + keys[0] + " and " + keys[1], Remedy: "start each with a dash of its own"}
		case !slices.Contains([]Action{Warn, Quarantine, Hold}, rule.action()):
			return &Fault{Rule: i, Key: "action", Cause: fmt.Sprintf("%.40q is not an action", rule.Action), Remedy: "write warn, quarantine or hold"}
		case rule.Freshness != nil && rule.Action == Quarantine:
			return &Fault{Rule: i, Key: "action", Cause: "a table that is not fresh has no row to quarantine", Remedy: "write warn or hold"}
		case rule.Name != "" && !isName(rule.Name):
			return &Fault{Rule: i, Key: "name", Cause: fmt.Sprintf("%.40q is not a name", rule.Name), Remedy: nameRemedy}
		}
		if fault := rule.validate(); fault != nil {
			fault.Rule, fault.Key = i, keys[0]
			return fault
		}
	}
	return nil
}

func (r *Rule) validate() *Fault {
	switch {
	case r.Required != "":
		return checkNames("", r.Required)
	case r.Range != nil:
		return r.Range.validate()
	case r.Set != nil:
		if len(r.Set.Values) == 0 || len(r.Set.Values) > maxValues {
			return faultf("values", fmt.Sprintf("list 1 to %d, or refer to a table of them", maxValues), "the set has %d values", len(r.Set.Values))
		}
		return checkNames("column", r.Set.Column)
	case r.Pattern != nil:
		if size := len(r.Pattern.Matches); size == 0 || size > maxPatternBytes {
			return faultf("matches", "write one of up to 16 KiB", "the pattern has %d bytes", size)
		}
		if _, err := regexp.Compile(r.Pattern.Matches); err != nil {
			return faultf("matches", "write it in RE2, which has no lookaround and no backreferences", "%v", err)
		}
		return checkNames("column", r.Pattern.Column)
	case r.Reference != nil:
		return r.Reference.validate()
	case r.Freshness != nil:
		if r.Freshness.Within <= 0 {
			return faultf("within", "write a duration such as 90m", "the rule allows no age at all")
		}
		if r.Freshness.Column == "" {
			return nil
		}
		return checkNames("column", r.Freshness.Column)
	case r.Check != "":
		return faultOf("", steps.Validate([]steps.Step{{Filter: r.Check}}))
	}
	return checkNames("", r.Unique...)
}

func (r *Range) validate() *Fault {
	switch {
	case r.Min+r.Above+r.Max+r.Below == "":
		return faultf("", "give it min or above, max or below, or one of each", "the range has no bound")
	case r.Min != "" && r.Above != "":
		return faultf("above", "keep one", "the range has both min and above")
	case r.Max != "" && r.Below != "":
		return faultf("below", "keep one", "the range has both max and below")
	}
	return checkNames("column", r.Column)
}

func (r *Reference) validate() *Fault {
	if _, err := cdc.ParseTableName(r.Table); err != nil || strings.ContainsAny(r.Table, "*?") {
		return faultf("table", "write namespace.table", "%.80q is not a table's name", r.Table)
	}
	if fault := checkNames("columns", r.Columns...); fault != nil {
		return fault
	}
	if len(r.To) != len(r.Columns) {
		return faultf("to", "name a column of "+r.Table+" for each", "there are %d columns, and %d that they refer to", len(r.Columns), len(r.To))
	}
	return checkNames("to", r.To...)
}

const nameRemedy = "write 1 to 255 bytes without control characters"

func isName(name string) bool {
	return name != "" && len(name) <= maxNameBytes && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

func checkNames(entry string, names ...string) *Fault {
	if len(names) == 0 || len(names) > maxColumns {
		return faultf(entry, fmt.Sprintf("name 1 to %d", maxColumns), "the rule names %d columns", len(names))
	}
	for _, name := range names {
		if !isName(name) {
			return faultf(entry, nameRemedy, "%.40q is not a column's name", name)
		}
	}
	return nil
}

// faultOf converts an error of package steps.
func faultOf(entry string, err error) *Fault {
	if err == nil {
		return nil
	}
	if fault, ok := errors.AsType[*steps.Fault](err); ok {
		return &Fault{Entry: entry, Cause: fault.Cause, Remedy: fault.Remedy, Absent: fault.Absent}
	}
	return faultf(entry, "report this as a bug", "%v", err)
}
