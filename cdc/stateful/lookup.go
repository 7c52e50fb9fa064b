package stateful

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/column"
	"github.com/weir/weir/cdc/stateful/internal/aggregate"
	"github.com/weir/weir/cdc/stateful/internal/codec"
	"github.com/weir/weir/cdc/stateful/internal/mirror"
	"github.com/weir/weir/cdc/steps"
)

// joinRows is about the most pairs that are tried, or passed on, at once.
const joinRows = 4 * frameRows

// joiner looks rows up. Its output has the width columns of its input, and then the table's.
type joiner struct {
	*Lookup
	step, width int
	// on has the places in the input of the values for the table's columns with ids.
	on, ids []int
	// taken has the places in the table of the columns that it adds.
	taken []int
	types []arrow.DataType
	where *program
	// asked has the places in the input that where reads.
	asked  []int
	finder *mirror.Finder
}

func (p *plan) bindLookup(step int, s *Lookup, table *cdc.Schema) *Fault {
	if !mirror.Keyed(table) {
		return faultf("give it a primary key, and leave out any explode", "%s has no key that identifies its rows", s.Table).at("table")
	}
	j := &joiner{Lookup: s, step: step, width: len(p.columns)}
	if fault := j.bindOn(p.columns, table); fault != nil {
		return fault.at("on")
	}
	columns := p.columns
	for place, c := range table.Columns {
		if !isOwn(c.Name) {
			columns = append(slices.Clip(columns), cdc.Column{Name: s.prefix() + c.Name, Type: c.Type})
			j.taken, j.types = append(j.taken, place), append(j.types, c.Type.Arrow())
		}
	}
	if fault := p.setColumns(columns); fault != nil {
		return faultf("choose another as, or rename the event's column first", "%s", fault.Cause).at("as")
	}
	if p.operators = append(p.operators, j); s.Where == "" {
		return nil
	}
	var err error
	if j.where, err = bindProgram(p.columns, steps.Step{Filter: s.Where}); err != nil {
		return faultOf(err).at("where")
	}
	j.asked = slices.DeleteFunc(slices.Clone(j.where.places), func(place int) bool { return place >= j.width })
	return nil
}

// bindOn puts the columns in the order of the table's key, which may spare an index.
func (j *joiner) bindOn(input []cdc.Column, table *cdc.Schema) *Fault {
	var pairs [][2]int
	for _, name := range sortedKeys(j.On) {
		own, ownTypes, ownFault := findKey(input, []string{name})
		other, otherTypes, otherFault := findKey(table.Columns, []string{j.On[name]})
		if otherFault != nil {
			otherFault.Cause = "in " + j.Table + ", " + otherFault.Cause
		}
		if fault := cmp.Or(ownFault, otherFault); fault != nil {
			return fault.at(name)
		}
		if a, b := ownTypes[0], otherTypes[0]; !aggregate.SameSpelling(a, b) && !aggregate.SameSpelling(b, a) {
			return faultf(fmt.Sprintf("cast %s to %s first", name, b), "%q is of type %s, and %q of %s is of type %s", name, a, j.On[name], j.Table, b).at(name)
		}
		pairs = append(pairs, [2]int{own[0], table.Columns[other[0]].ID})
	}
	slices.SortStableFunc(pairs, func(a, b [2]int) int {
		return cmp.Compare(uint(slices.Index(table.Key, a[1])), uint(slices.Index(table.Key, b[1])))
	})
	for _, pair := range pairs {
		j.on, j.ids = append(j.on, pair[0]), append(j.ids, pair[1])
	}
	return nil
}

func (j *joiner) follows(*run) *Fault { return nil }

func (j *joiner) attach(r *run) (err error) {
	j.finder, err = r.engine.copies[tableName(j.Table)].Finder(j.ids, r.Limits.Candidates)
	return err
}

// probe stands for the rows of a frame that are alike in all that the lookup reads.
type probe struct {
	row     int32
	matches []*mirror.Row
	failure string
}

// pairs are rows of a frame, each with a row of the table or nil.
type pairs struct {
	rows    []int32
	matches []*mirror.Row
}

func (j *joiner) column(added int, matches []*mirror.Row) arrow.Array {
	boxed := make([]any, len(matches))
	for i, match := range matches {
		if match != nil {
			boxed[i] = match.Values[j.taken[added]]
		}
	}
	return codec.Column(j.types[added], boxed)
}

func (j *joiner) run(ctx context.Context, r *run, f *frame, next func(*frame) error) error {
	probes, err := j.probe(ctx, r, f)
	if err != nil {
		return err
	}
	var made pairs
	for row, p := range probes {
		switch {
		case p.failure != "":
			r.reject(f, row, StageDerive, "", atStep(j.step, p.failure))
		case len(p.matches) > r.Limits.Matches:
			r.reject(f, row, StageDerive, "", atStep(j.step, fmt.Sprintf("it matches more than %d rows of %s; narrow the lookup, or raise limits.matches", r.Limits.Matches, j.Table)))
		case len(p.matches) > 0:
			for range p.matches {
				made.rows = append(made.rows, int32(row))
			}
			made.matches, r.counts.Added = append(made.matches, p.matches...), r.counts.Added+int64(len(p.matches)-1)
		case j.Unmatched == unmatchedKeep:
			made.rows, made.matches = append(made.rows, int32(row)), append(made.matches, nil)
		case j.Unmatched == unmatchedLetter:
			r.reject(f, row, StageDerive, "", atStep(j.step, "it matches no row of "+j.Table))
		default:
			r.counts.Unmatched++
		}
		if len(made.rows) >= joinRows || row == len(probes)-1 {
			if err := next(j.join(f, made)); err != nil {
				return err
			}
			made = pairs{made.rows[:0], made.matches[:0]}
		}
	}
	return nil
}

func (j *joiner) join(f *frame, made pairs) *frame {
	joined, names := f.take(made.rows), make([]string, len(made.rows))
	for added := range j.taken {
		joined.columns = append(joined.columns, j.column(added, made.matches))
	}
	for i, match := range made.matches {
		if match != nil {
			names[i] = match.Name
		}
	}
	joined.joined = append(joined.joined, names)
	return joined
}

// probe returns each row's probe.
func (j *joiner) probe(ctx context.Context, r *run, f *frame) ([]*probe, error) {
	on, asked, unknown := codec.Writers(f.columns, j.on, true), codec.Writers(f.columns, j.asked, false), nullIn(f.columns, j.on)
	probes, known := make([]*probe, f.length()), map[string]*probe{}
	var key []byte
	var tried pairs
	for row := range probes {
		key = on(key[:0], row)
		length := len(key)
		key = asked(key, row)
		if probes[row] = known[string(key)]; probes[row] != nil {
			continue
		}
		p := &probe{row: int32(row)}
		if probes[row], known[string(key)] = p, p; unknown(row) {
			continue
		}
		candidates, err := j.finder.Find(key[:length])
		switch {
		case len(candidates) > r.Limits.Candidates:
			p.failure = fmt.Sprintf("more than %d rows of %s would have to be tried; match more columns with on, or raise limits.candidates", r.Limits.Candidates, j.Table)
		case j.where == nil:
			p.matches = candidates
		default:
			for range candidates {
				tried.rows = append(tried.rows, p.row)
			}
			tried.matches = append(tried.matches, candidates...)
		}
		if err == nil && len(tried.rows) >= joinRows {
			err, tried = j.try(ctx, r, f, tried, probes), pairs{}
		}
		if err != nil {
			return nil, err
		}
	}
	return probes, j.try(ctx, r, f, tried, probes)
}

// try gives probes the rows that meet the condition, up to one more than they may have.
func (j *joiner) try(ctx context.Context, r *run, f *frame, tried pairs, probes []*probe) error {
	if len(tried.rows) == 0 {
		return nil
	}
	var columns []arrow.Array
	for _, place := range j.where.places {
		if place < j.width {
			columns = append(columns, column.Take(f.columns[place], tried.rows))
		} else {
			columns = append(columns, j.column(place-j.width, tried.matches))
		}
	}
	met, failures, err := j.where.meets(ctx, columns, len(tried.rows))
	for _, pair := range met {
		if p := probes[tried.rows[pair]]; len(p.matches) <= r.Limits.Matches {
			p.matches = append(p.matches, tried.matches[pair])
		}
	}
	for _, failure := range failures {
		p := probes[tried.rows[failure.Row]]
		p.failure = cmp.Or(p.failure, "where: "+failure.Reason)
	}
	return err
}
