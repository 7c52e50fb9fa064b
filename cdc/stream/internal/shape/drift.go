package shape

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

// FaultKind says how a record differs from its table.
type FaultKind string

// The kinds of fault.
const (
	// Missing is for a field that is required, or has always been there.
	Missing FaultKind = "missing"
	Retyped FaultKind = "retyped"
	// Unfit is for a key that holds other values.
	Unfit FaultKind = "unfit"
	// Ambiguous is for a field that comes under its old name and its new one, with two values.
	Ambiguous FaultKind = "ambiguous"
	// TooWide is for a struct that would take the table past its cap on columns.
	TooWide FaultKind = "too_wide"
	// TooSparse is for lists whose elements lack so many fields that the row would be huge.
	TooSparse FaultKind = "too_sparse"
)

const (
	// maxFaults bounds those of one record, and maxNamed those that a sentence names.
	maxFaults = 512
	maxNamed  = 8
)

// Fault is one way in which records differ. It is the same for all records that differ so.
type Fault struct {
	Kind FaultKind `json:"kind"`
	Path string    `json:"path,omitempty"`
}

// Drift is why a record does not fit. It holds no value.
type Drift struct {
	Faults []Fault
	// Added has the first paths that the table lacks.
	Added []Path
	// Similarity is Jaccard's, of the record's paths and the table's. Optional ones count as being there.
	Similarity float64
	// LostConcealed says that a concealed field is missing, so that an added one may hold its values.
	LostConcealed bool

	causes, remedies []string
}

func (d *Drift) add(fault Fault, found string, f *field) bool {
	if len(d.Faults) == maxFaults || slices.Contains(d.Faults, fault) {
		return false
	}
	if d.Faults = append(d.Faults, fault); len(d.causes) < maxNamed {
		cause, remedy := fault.explain(found, f)
		if d.causes = append(d.causes, cause); !slices.Contains(d.remedies, remedy) {
			d.remedies = append(d.remedies, remedy)
		}
	}
	return true
}

func (fault Fault) explain(found string, f *field) (cause, remedy string) {
	switch path := fault.Path; fault.Kind {
	case Missing:
		if f.Key > 0 {
			return "the key's " + path + " is missing or null", fmt.Sprintf("`rename: {%s: ITS_NEW_NAME}` if it has one", path)
		}
		if f.required {
			return "the required " + path + " is missing or null", fmt.Sprintf("`required` without %s", path)
		}
		return path + " is missing", fmt.Sprintf("`optional: [%s]`, or `rename: {%[1]s: ITS_NEW_NAME}`", path)
	case Retyped:
		own := string(f.Kind)
		if !f.nested() {
			own = f.columnType().String()
		}
		remedy = fmt.Sprintf("`columns: {%s: string}`, or another type that holds both", path)
		if f.Kind == cdc.Date || f.Kind == cdc.Timestamp || f.Kind == cdc.TimestampTZ {
			remedy = fmt.Sprintf("`time_formats: {%s: ITS_UNIT_OR_PATTERN}`, or %s", path, remedy)
		}
		return fmt.Sprintf("%s is of type %s, and has a value of type %s that does not fit", path, own, found), remedy
	case Unfit:
		return fmt.Sprintf("the key's %s is a %s", path, found), fmt.Sprintf("`columns: {%s: string}`", path)
	case Ambiguous:
		return path + " comes under its old name too, with another value", "`optional` in the place of `rename`"
	case TooWide:
		if path == "" {
			return "its new fields would pass the cap on columns", "a higher `max_columns`"
		}
		return "the new fields of " + path + " would pass the cap on columns",
			fmt.Sprintf("`columns: {%s: \"map<string, string>\"}` if their names are data, or a higher `max_columns`", path)
	default:
		return "the elements of its lists lack too many of their fields", "`columns` with a map or a string for those elements"
	}
}

var plainName = regexp.MustCompile(`^[\pL_][\pL_]*[0-9]{0,3}[\pL_]*[0-9]{0,3}$`)

// IsPlainName reports whether a programmer would call a field so. Any other name is more likely data.
func IsPlainName(name string) bool { return len(name) <= 64 && plainName.MatchString(name) }

// Cause says what differs, in a clause.
func (d *Drift) Cause() string {
	cause := strings.Join(d.causes, "; ")
	if more := len(d.Faults) - len(d.causes); more > 0 {
		cause += fmt.Sprintf("; %d more paths differ", more)
	}
	var added []string
	for _, path := range d.Added {
		if !d.Secretive() && !slices.ContainsFunc(path, func(s Step) bool { return !s.Inside && !IsPlainName(s.Name) }) {
			added = append(added, path.String())
		}
	}
	if len(added) > 0 {
		cause += "; new: " + strings.Join(added, ", ")
	}
	return cause
}

// Secretive reports whether the names or the values of the added fields may be what a rule is meant to conceal.
func (d *Drift) Secretive() bool {
	return d.LostConcealed && len(d.Added) > 0 || slices.ContainsFunc(d.Faults, func(f Fault) bool { return f.Kind == TooWide })
}

// Mend names the settings that would let such records in.
func (d *Drift) Mend() string { return strings.Join(d.remedies, ", and ") }

// Expectation sums up what a table expects where a fault is. It changes when other options may have mended that.
func (t *Table) Expectation(fault Fault) string {
	path, _ := ParsePath(fault.Path)
	f := t.Root.find(path)
	if f == nil {
		return ""
	}
	switch declared := fmt.Sprint(f.Kind, f.Precision, f.Scale); fault.Kind {
	case Missing, Ambiguous:
		return fmt.Sprint(f.needed(), f.required, f.Aliases) + t.movesOf(f)
	case TooWide:
		return fmt.Sprint(declared, t.options.MaxColumns)
	case TooSparse:
		return fmt.Sprint(len(t.options.Pins))
	default:
		format := any("")
		if f.format != nil {
			format = *f.format
		}
		return fmt.Sprint(declared, f.Loose, format, t.options.Compatibility)
	}
}
