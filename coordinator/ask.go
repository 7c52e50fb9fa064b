package coordinator

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/api"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

var (
	errNeverRan = errors.New("the pipeline has no log")
	errRefused  = errors.New("the worker has refused the order")
)

// ask is order in the name of whoever has called the API, if anybody has. Its error has a
// status below 500 only if it is known that nothing was done.
func (r *record) ask(ctx context.Context, kind cdc.RequestKind, cause string, order mailbox.Order) (*lineage.Checkpoint, error) {
	if isRemoved(r.log.Head()) && kind != cdc.Apply && kind != cdc.Remove {
		return nil, api.Refuse(http.StatusConflict, fmt.Sprintf("pipeline %s is removed", r.inFile.Name), "`weir pipeline apply` brings it back")
	}
	order.By = api.Asker(ctx)
	at, err := r.order(ctx, kind, cause, order)
	if !errors.Is(err, errRefused) || r.reload(ctx) != nil {
		return at, err
	}
	if order.Base != 0 && order.Base != r.current().Checkpoint || isRemoved(r.log.Head()) && kind != cdc.Apply {
		return nil, api.WithStatus(http.StatusConflict, err)
	}
	return nil, api.WithStatus(http.StatusBadRequest, err)
}

// refusedIfLasting is for an error from before anything was asked of the worker.
func refusedIfLasting(err error) error {
	if isLasting(err) {
		return api.WithStatus(http.StatusBadRequest, err)
	}
	return err
}

func isLasting(err error) bool {
	problem, ok := errors.AsType[*cdc.Problem](err)
	return ok && problem.Permanent
}

func (r *record) needInFile() error {
	if r.inFile.onlyInLake {
		return api.Refuse(http.StatusNotFound, "the file has no pipeline "+r.inFile.Name, "`weir pipeline show` prints it, to be put there")
	}
	return nil
}
