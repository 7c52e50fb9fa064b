package routing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// suspect notes concealed columns that are missing from a schema which has unknown ones.
func (s *secrets) suspect(next *cdc.Schema, concealed, known []string, renamed map[string]string) {
	if len(concealed) == 0 {
		return
	}
	var present, appeared []string
	for _, name := range known {
		if to, ok := renamed[name]; ok {
			known = union(known, to)
		}
	}
	for _, c := range next.Columns {
		name := subject(c.Name)
		if present = append(present, name); !slices.Contains(known, name) {
			appeared = append(appeared, name)
		}
		for _, former := range s.Former[name] {
			present = append(present, former.Name)
		}
	}
	vanished := slices.DeleteFunc(slices.Clone(concealed), func(name string) bool { return slices.Contains(present, name) })
	if len(vanished) > 0 && len(appeared) > 0 {
		s.Vanished, s.Appeared = union(s.Vanished, vanished...), union(s.Appeared, appeared...)
	}
}

// doubt blocks a feed that may show a concealed column under a new name, and forgets doubts that are over.
func (d door) doubt(f *feed) halt {
	s := &f.Secrets
	_, present := f.columnNames()
	s.Vanished = slices.DeleteFunc(slices.Clone(s.Vanished), func(name string) bool { return d.treatment(name) == ruleset.Plain })
	s.Appeared = slices.DeleteFunc(slices.Clone(s.Appeared), func(name string) bool {
		return d.treatment(name) != ruleset.Plain || !slices.Contains(present, name)
	})
	if len(s.Vanished) == 0 || len(s.Appeared) == 0 {
		s.Vanished, s.Appeared = nil, nil
		return halt{}
	}
	cause := fmt.Sprintf("%s has lost the concealed %s and gained %s, which may hold the same values", f.Name, strings.Join(s.Vanished, ", "), strings.Join(s.Appeared, ", "))
	id := reviewID(f.Name, 0, cause)
	return halt{cdc.ReadBlocked, cause, "conceal the new columns too, or show them with: weir review approve " + id, id}
}
