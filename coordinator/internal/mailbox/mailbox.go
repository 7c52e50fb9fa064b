// Package mailbox carries requests from commands to a pipeline's worker through
// the warehouse, so that they can be made whether or not a node is running.
//
// A request is the file weir/pipelines/<pipeline>/requests/<id>.json. The keys of
// a repair are staged before it, in request_keys. Ids sort by time. The worker
// removes a request once a checkpoint says that the source has taken it on, and
// moves one that it cannot read to bad_requests.
package mailbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const (
	extension = ".json"
	// maxWaiting bounds the requests that pile up while no node runs.
	maxWaiting = 10_000
)

// ErrBad says that a request will never be readable.
var ErrBad = errors.New("bad request")

// Box is a pipeline's mailbox. It is safe for concurrent use, also by several processes.
type Box struct {
	lake   *lake.Lake
	folder string
}

// Open returns the mailbox of a pipeline.
func Open(in *lake.Lake, pipeline string) Box {
	return Box{in, path.Join(lineage.Namespace, "pipelines", pipeline)}
}

func (b Box) pathOf(id string) string { return path.Join(b.folder, "requests", id+extension) }

func (b Box) keysPathOf(id string) string { return path.Join(b.folder, "request_keys", id) }

// Submit durably leaves a request in the name of this process's user, and gives it an id.
func (b Box) Submit(request cdc.Request) (lineage.Request, error) { return b.submit(request, nil) }

// Place is Submit for an order.
func (b Box) Place(kind cdc.RequestKind, cause string, order Order) (lineage.Request, error) {
	return b.submit(cdc.Request{Kind: kind, Cause: cause}, &order)
}

func (b Box) submit(request cdc.Request, order *Order) (lineage.Request, error) {
	waiting, err := b.Waiting()
	if err != nil {
		return lineage.Request{}, err
	}
	if len(waiting) >= maxWaiting {
		return lineage.Request{}, &cdc.Problem{Cause: fmt.Sprintf("%d requests are waiting already", len(waiting)), Remedy: "start `weir run`, which serves them"}
	}
	id, err := uuid.NewV7()
	if err != nil {
		return lineage.Request{}, err
	}
	letter := Letter{Format: format, Order: order, Request: lineage.Request{
		ID: id.String(), Kind: request.Kind, Table: request.Table, Review: request.Review, Cause: request.Cause, By: WhoAmI(), Time: time.Now().UTC(),
	}}
	if order != nil && order.By != "" {
		letter.By = order.By
	}
	if fault := letter.fault(letter.ID); fault != "" {
		return lineage.Request{}, fmt.Errorf("%w: %s", ErrBad, fault)
	}
	if keys := request.Keys; keys != nil {
		letter.KeySchema = keys.Schema
		if letter.Keys, err = b.lake.Stage(plainRows(keys), lake.Staging{Path: b.keysPathOf(letter.ID)}); err != nil {
			return lineage.Request{}, err
		}
	}
	content, err := json.Marshal(letter)
	if err != nil {
		return lineage.Request{}, err
	}
	return letter.Request, b.lake.Post(b.pathOf(letter.ID), content)
}

// plainRows has keys staged as a single file, whether or not they have origins.
func plainRows(keys *cdc.Batch) *cdc.Batch {
	return &cdc.Batch{
		Table: keys.Table, Shard: keys.Shard, Schema: &cdc.Schema{Columns: keys.Schema.Columns, AppendOnly: true},
		After: cdc.Images{Columns: keys.After.Columns, Origins: []cdc.Origin{{Rows: keys.After.Len()}}},
	}
}

// WhoAmI names this process's user and machine.
func WhoAmI() string {
	name := fmt.Sprint("uid ", os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	if host, err := os.Hostname(); err == nil {
		name += "@" + host
	}
	return name
}

// Waiting returns the ids of the requests, oldest first.
func (b Box) Waiting() ([]string, error) {
	paths, err := b.lake.List(path.Join(b.folder, "requests"))
	var ids []string
	for _, file := range paths {
		if id, ok := strings.CutSuffix(path.Base(file), extension); ok {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Read returns a request. The error is ErrBad, fs.ErrNotExist, or one that may go away.
func (b Box) Read(id string) (Letter, error) {
	content, err := b.lake.Read(b.pathOf(id))
	if err != nil {
		return Letter{}, err
	}
	return parse(id, content)
}

// Unpack returns what a letter asks of the source. The error is ErrBad, or one that may go away.
func (b Box) Unpack(ctx context.Context, letter Letter) (request cdc.Request, err error) {
	request = cdc.Request{ID: letter.ID, Kind: letter.Kind, Table: letter.Table, Cause: letter.Cause, Review: letter.Review}
	if letter.KeySchema != nil {
		request.Keys, err = b.lake.Replay(ctx, letter.Table, letter.KeySchema, letter.Keys)
	}
	if errors.Is(err, lake.ErrDamaged) || errors.Is(err, cdc.ErrUnavailable) {
		err = fmt.Errorf("%w: its keys cannot be read: %w", ErrBad, err)
	}
	return request, err
}

// Remove deletes a request and its keys. The path of the keys follows from the
// id, so that no request can have any other file deleted.
func (b Box) Remove(id string) error {
	if err := b.lake.Remove(lake.File{Path: b.pathOf(id)}); err != nil {
		return err
	}
	return b.lake.Remove(lake.File{Path: b.keysPathOf(id) + ".parquet"})
}

// RemoveStrayKeys deletes the keys that were staged before a time and whose request does not
// wait: its command died before posting it, or it was set aside or half removed.
func (b Box) RemoveStrayKeys(ctx context.Context, before time.Time) (lake.Removed, error) {
	waiting, err := b.Waiting()
	if err != nil {
		return lake.Removed{}, err
	}
	var strays []lake.File
	err = b.lake.Walk(ctx, b.keysPathOf(""), func(file lake.StoredFile) error {
		if id, _, _ := strings.Cut(path.Base(file.Path), "."); file.Modified.Before(before) && !slices.Contains(waiting, id) {
			strays = append(strays, file.File)
		}
		return nil
	})
	if err != nil {
		return lake.Removed{}, err
	}
	return b.lake.RemoveAll(ctx, strays)
}

// SetAside moves a bad request out of the way, and returns its new path in the warehouse.
func (b Box) SetAside(id string) (string, error) {
	aside := path.Join(b.folder, "bad_requests", id+extension)
	content, err := b.lake.Read(b.pathOf(id))
	if errors.Is(err, fs.ErrNotExist) {
		return aside, nil
	}
	if err == nil {
		err = b.lake.Post(aside, content)
	}
	if err == nil {
		err = b.lake.Remove(lake.File{Path: b.pathOf(id)})
	}
	return aside, err
}
