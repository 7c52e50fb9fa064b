package follow

import (
	"slices"

	"github.com/weir/weir/cdc"
)

// planWithSink is plan, with the rewrites left out that the sink can do without.
func (f *follower) planWithSink(all fates) []*step {
	steps := f.plan(all, f.Follows)
	defaults, able := f.sink.(cdc.Defaults)
	for _, s := range steps {
		if able && s.action == Rewrite && s.from == s.name && defaults.TakesDefaults(s.name) {
			s.useDefaults()
		}
	}
	return steps
}

// useDefaults makes a rewrite an alter, if all that it does is fill added columns.
func (s *step) useDefaults() {
	fields := slices.Clone(s.fields)
	for place, field := range fields {
		if !field.Filled {
			continue
		}
		value, err := s.layout.Constant(place, field.Fill, 1)
		if err != nil {
			return
		}
		text, ok := cdc.DefaultOf(value)
		if !ok {
			return
		}
		fields[place] = carried{From: -1, initial: text}
	}
	if rewriteCause(s.source, fields, s.layout) == "" {
		s.action, s.cause, s.fields = Alter, "", fields
	}
}
