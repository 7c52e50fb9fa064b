package inspect

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/contracts"
)

// tally is the rows that have broken a rule in one cut.
type tally struct {
	complaint string
	rows      int64
	// position is that of the first.
	position string
}

// contractFor returns nils for rows that no rule is about.
func (in *Inspector) contractFor(rows *cdc.Batch) (*table, *binding) {
	in.mu.Lock()
	defer in.mu.Unlock()
	t := in.table(rows.Table)
	if t == nil || isMarker(rows) {
		return nil, nil
	}
	if in.options.Replays {
		in.setSchema(rows.Table, rows.Schema)
	}
	return t, in.bind(t, rows.Schema)
}

// isMarker reports whether a batch is the row of a history that stands for a truncation or a read.
func isMarker(rows *cdc.Batch) bool {
	place := slices.IndexFunc(rows.Schema.Columns, func(c cdc.Column) bool { return c.Name == cdc.ReservedPrefix+"op" })
	if place < 0 || rows.After.Len() != 1 {
		return false
	}
	op, isText := rows.After.Columns[place].(*array.String)
	return isText && (op.Value(0) == "truncate" || op.Value(0) == "reread")
}

// Screen applies the rules that quarantine.
func (in *Inspector) Screen(ctx context.Context, rows *cdc.Batch, read bool) ([]transform.Rejection, error) {
	t, b := in.contractFor(rows)
	if t == nil || rows.After.Len() == 0 {
		return nil, nil
	}
	verdict, err := in.check(ctx, t, b, rows, read, true)
	if err != nil {
		return nil, err
	}
	rejections := rejectionsOf(verdict)
	if t.Impossible && in.options.Impossible != nil {
		for _, outlier := range in.options.Impossible(rows) {
			rejections = append(rejections, transform.Rejection{Row: outlier.Row, Stage: cdc.StageImpossible, Column: outlier.Column, Reason: outlier.Reason})
		}
	}
	return rejections, nil
}

func rejectionsOf(verdict contracts.Verdict) (rejections []transform.Rejection) {
	for _, broken := range verdict.Violations {
		for i := 0; broken.Action == contracts.Quarantine && i < len(broken.Rows); i++ {
			rejections = append(rejections, transform.Rejection{
				Row: int(broken.Rows[i]), Stage: cdc.StageContract, Column: strings.Join(broken.Columns, ", "), Reason: broken.Complaint,
			})
		}
	}
	return rejections
}

// Watch is given all rows just before they are staged: changes in order, and those that were read from any goroutine.
func (in *Inspector) Watch(ctx context.Context, rows *cdc.Batch, read bool) error {
	if t, b := in.contractFor(rows); t != nil && rows.After.Len() > 0 {
		verdict, err := in.check(ctx, t, b, rows, read, false)
		if err != nil {
			return err
		}
		in.mu.Lock()
		if t.Newest == nil {
			t.Newest = contracts.Newest{}
		}
		b.Observe(t.Newest, rows, verdict, time.Now())
		t.count(rows, verdict.Violations...)
		in.mu.Unlock()
	}
	if read {
		in.noteRead(rows.Table)
		return nil
	}
	return in.follow(ctx, rows)
}

// noteRead is for the reads that add to a table's rows, of which no decision tells.
func (in *Inspector) noteRead(name cdc.TableName) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.flows[name], in.outdated[name] = flow{stale: in.flows[name].stale, reading: true}, true
}

func (t *table) count(rows *cdc.Batch, violations ...contracts.Violation) {
	t.judged = true
	for _, broken := range violations {
		if t.tallies == nil {
			t.tallies = map[int]*tally{}
		}
		if t.tallies[broken.Rule] == nil {
			t.tallies[broken.Rule] = &tally{complaint: broken.Complaint, position: positionOf(rows.After, int(broken.Rows[0]))}
		}
		t.tallies[broken.Rule].rows += int64(len(broken.Rows))
	}
}

func positionOf(images cdc.Images, row int) string {
	for _, origin := range images.Origins {
		if row -= origin.Rows; row < 0 {
			return origin.Position
		}
	}
	return ""
}

// check applies the rules that quarantine, or else the others. What cannot be judged yet is left to an audit.
func (in *Inspector) check(ctx context.Context, t *table, b *binding, rows *cdc.Batch, read, quarantining bool) (contracts.Verdict, error) {
	applies, unjudged := make([]bool, len(t.Rules)), false
	for i, rule := range t.Rules {
		if applies[i] = (rule.Action == contracts.Quarantine) == quarantining; !applies[i] || !rule.Relates() {
			continue
		}
		alone := b.Only(func(other int) bool { return other == i })
		switch needs := alone.Projections(); {
		case needs == nil:
			unjudged = unjudged || in.awaitsTable(b, i)
		case in.options.Rows == nil:
			applies[i] = false
		case read:
			applies[i], unjudged = false, true
		default:
			ready, doubtful, err := in.prepare(ctx, t.name, needs[0])
			if err == nil && ready && doubtful {
				var tried contracts.Verdict
				tried, err = alone.Check(ctx, rows, in.index)
				ready = tried.Violations == nil
			}
			if err != nil {
				return contracts.Verdict{}, err
			}
			applies[i], unjudged = ready && !doubtful, unjudged || !ready
		}
	}
	if unjudged {
		in.mu.Lock()
		t.Unjudged = true
		in.mu.Unlock()
	}
	return b.Only(func(rule int) bool { return applies[rule] }).Check(ctx, rows, in.index)
}

// awaitsTable reports whether a rule refers to a table that the source may be about to give its schema.
func (in *Inspector) awaitsTable(b *binding, rule int) bool {
	return !in.program.Stream && !in.caughtUp.Load() &&
		slices.ContainsFunc(b.Unfit, func(fault *contracts.Fault) bool { return fault.Rule == rule && fault.Absent && fault.Entry == "table" })
}
