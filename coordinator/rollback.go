package coordinator

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/mailbox"
)

// RollBackOptions says how [RollBack] and [RestoreSavepoint] go back.
type RollBackOptions struct {
	// Pipeline may be empty if the file has only one.
	Pipeline string
	// Message says why, for the history.
	Message string
	// Unmask allows a version that lacks some of the running one's masks and exclusions.
	Unmask bool
	// DropState allows one that loses state of stateful steps, where that cannot be made again.
	DropState bool
}

// RollBack undoes the last apply that still stands: it goes back to that apply's savepoint, and forward again
// from the journal under the version before. It needs no node, and returns once the log has the result.
func RollBack(ctx context.Context, config *Config, options RollBackOptions) (Switch, error) {
	r, err := openRecord(ctx, config, options.Pipeline)
	if err != nil {
		return Switch{}, err
	}
	defer r.close()
	return r.rollBack(ctx, options)
}

func (r *record) rollBack(ctx context.Context, options RollBackOptions) (Switch, error) {
	savepoint, _ := r.register.Savepoint(r.current().Savepoint)
	return r.goBack(ctx, cdc.RollBack, r.current().Replaced, savepoint.Name, options)
}

// goBack returns to the version of a checkpoint. The worker refuses one that there is none of.
func (r *record) goBack(ctx context.Context, kind cdc.RequestKind, checkpoint uint64, savepoint string, options RollBackOptions) (Switch, error) {
	if target, found := r.register.At(checkpoint); found && !options.Unmask {
		running, err := r.config.withoutSource(r.lake, r.inFile, r.log.Head().Spec)
		if err != nil {
			return Switch{}, err
		}
		earlier, err := r.config.withoutSource(r.lake, r.inFile, target.Spec)
		if err != nil {
			return Switch{}, err
		}
		kept := earlier.concealments()
		if lost := slices.DeleteFunc(running.concealments(), func(c string) bool { return slices.Contains(kept, c) }); len(lost) > 0 {
			return Switch{}, api.Refuse(http.StatusBadRequest,
				fmt.Sprintf("version %s would show what is concealed now, since it lacks %s", target.ID, strings.Join(lost, ", ")),
				"apply the old steps with today's rules and --reprocess, or go back all the same with --unmask")
		}
	}
	done, err := r.switchBy(ctx, kind, options.Message, mailbox.Order{Savepoint: savepoint, DropState: options.DropState})
	done.Savepoint = savepoint
	return done, err
}

func (p Pipeline) concealments() (all []string) {
	for _, rule := range p.Tables {
		if rule.Columns != nil {
			all = append(all, fmt.Sprintf("the columns %v of %s", rule.Columns, rule.Match))
		}
		for _, column := range rule.ExcludeColumns {
			all = append(all, fmt.Sprintf("the exclusion of %s in %s", column, rule.Match))
		}
		for _, column := range slices.Sorted(maps.Keys(rule.Mask)) {
			all = append(all, fmt.Sprintf("the %s mask of %s in %s", rule.Mask[column], column, rule.Match))
		}
	}
	return all
}
