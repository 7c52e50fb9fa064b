package worker

import (
	"context"
	"errors"
	"io/fs"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

// maxOfferedKeyBytes bounds the stored size of the keys that the source has been
// offered and has not taken on. Later requests wait their turn.
const maxOfferedKeyBytes = 16 << 20

// inbox passes the mailbox's requests to the source. It belongs to the committer's goroutine.
// A mailbox that fails holds up nothing else, and is tried again at the next poll.
type inbox struct {
	worker *Worker
	box    mailbox.Box
	// offered holds what this session's source was given and has not served.
	offered map[string]mailbox.Letter
	// served holds the ids of committed requests whose files may still be there.
	served   map[string]bool
	reported string
	// own takes the requests that are for the worker and not for its source.
	own func(mailbox.Letter) (taken bool)
}

func newInbox(w *Worker, head *lineage.Checkpoint) *inbox {
	in := &inbox{worker: w, box: mailbox.Open(w.Lake, w.Pipeline), offered: map[string]mailbox.Letter{}, served: map[string]bool{}}
	for _, request := range head.Requests {
		in.served[request.ID] = true
	}
	return in
}

// poll reports whether the source was offered anything.
func (in *inbox) poll(ctx context.Context) (offered bool, err error) {
	before := len(in.offered)
	if err = errors.Join(in.removeServed(), in.offerWaiting(ctx)); err == nil {
		in.reported = ""
	} else if err.Error() != in.reported && ctx.Err() == nil {
		in.reported = err.Error()
		in.worker.Logger.WarnContext(ctx, "requests have to wait", "problem", in.reported)
	}
	return len(in.offered) > before, err
}

func (in *inbox) offerWaiting(ctx context.Context) error {
	ids, err := in.box.Waiting()
	if err != nil {
		return err
	}
	var keyBytes int64
	for _, letter := range in.offered {
		keyBytes += letter.Keys.After.Size
	}
	for _, id := range ids {
		if _, offered := in.offered[id]; offered || in.served[id] {
			continue
		}
		if keyBytes >= maxOfferedKeyBytes {
			break
		}
		switch err := in.offer(ctx, id); {
		case errors.Is(err, mailbox.ErrBad):
			aside, moveErr := in.box.SetAside(id)
			if moveErr != nil {
				return moveErr
			}
			in.worker.Logger.WarnContext(ctx, "a request was set aside; make it again", "problem", err.Error(), "file", aside)
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err // Requests keep their order.
		}
		keyBytes += in.offered[id].Keys.After.Size
	}
	return nil
}

func (in *inbox) offer(ctx context.Context, id string) error {
	w := in.worker
	letter, err := in.box.Read(id)
	if err != nil {
		return err
	}
	if in.own(letter) || w.Source == nil {
		return nil
	}
	request, err := in.box.Unpack(ctx, letter)
	if err != nil {
		return err
	}
	if request.Kind == cdc.Repair {
		// The index may describe the rows as they should be, and not as they are.
		release := w.takeTurn()
		err := w.Index.Forget(request.Table)
		if release(); err != nil {
			return err
		}
	}
	attributes := []any{"request", string(letter.Kind), "by", letter.By}
	if letter.Table != (cdc.TableName{}) {
		attributes = append(attributes, "table", letter.Table.String())
	}
	if letter.Review != "" {
		attributes = append(attributes, "review", letter.Review)
	}
	w.Logger.InfoContext(ctx, "request received", attributes...)
	in.offered[id] = letter
	w.Source.Request(request)
	return nil
}

// describe returns the log's record of the requests that a cut lists.
func (in *inbox) describe(served []string) (requests []lineage.Request) {
	for _, id := range served {
		if letter, offered := in.offered[id]; offered {
			requests = append(requests, letter.Request)
		}
	}
	return requests
}

// committed removes the requests that a checkpoint lists.
func (in *inbox) committed(requests []lineage.Request) {
	for _, request := range requests {
		delete(in.offered, request.ID)
		in.served[request.ID] = true
	}
	_ = in.removeServed() // The next poll tries again, and reports.
}

func (in *inbox) removeServed() error {
	for id := range in.served {
		if err := in.box.Remove(id); err != nil {
			return err
		}
		delete(in.served, id)
	}
	return nil
}
